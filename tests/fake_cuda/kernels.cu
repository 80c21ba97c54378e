// Kernels for testing the stand-in itself. Each takes two arrays of words and a count.
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

#ifndef __CUDACC__
// The host compiles `workout` too, which gives the right answers.
#define __device__
#define __noinline__
#define __constant__
static u32 __popc(u32 x) { return __builtin_popcount(x); }
static u32 __clzll(u64 x) { return x ? __builtin_clzll(x) : 64; }
static u32 __ffs(u32 x) { return __builtin_ffs(x); }
static u32 __umulhi(u32 a, u32 b) { return (u64)a * b >> 32; }
static i64 __mul64hi(i64 a, i64 b) { return (__int128)a * b >> 64; }
static u32 __funnelshift_l(u32 low, u32 high, u32 n) { return ((u64)high << 32 | low) << (n & 31) >> 32; }
static u32 __funnelshift_rc(u32 low, u32 high, u32 n) { return ((u64)high << 32 | low) >> (n < 32 ? n : 32); }
static u32 __brev(u32 x) {
    u32 reversed = 0;
    for (int i = 0; i < 32; i++) reversed |= (x >> i & 1) << (31 - i);
    return reversed;
}
static u32 __byte_perm(u32 low, u32 high, u32 selector) {
    u32 picked = 0;
    for (int i = 0; i < 4; i++) picked |= (((u64)high << 32 | low) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
    return picked;
}
#endif

__constant__ short table[5] = {-3, 1, 400, -32768, 9};

struct Pair {
    u32 steps;
    u64 peak;
};

__device__ __noinline__ Pair collatz(u32 start, u32* trail) {
    Pair pair = {0, 0};
    for (u64 n = start; n > 1; n = n & 1 ? 3 * n + 1 : n / 2) {
        trail[pair.steps++ % 7] ^= n;
        if (n > pair.peak) pair.peak = n;
    }
    return pair;
}

extern "C" __device__ void workout(u32 a, u32 b, u32* out) {
    int x = a, y = b;
    u64 wide = (u64)a << 32 | b;
    u32 trail[7] = {a, b, 2, 3, 4, 5, 6};
    Pair pair = collatz(a & 63, trail);
    u64 results[] = {
        a / (b | 1), a % (b >> 20 | 1), (u64)(x / (y >> 12 << 1 | 2)), (u64)(x % (y >> 20 << 1 | 2)),
        wide / (b | 1), (u64)((i64)wide % (y | 2)), wide / 10, (u64)((i64)x * y),
        a << (b & 31), a >> (b & 31), (u64)(x >> (b & 31)), wide << (b & 63), (u64)((i64)wide >> (b & 63)),
        (u64)(x < y ? x : y), a < b ? b : a, x < 0 ? -a : a, (u64)((i64)wide < y),
        a >> 7 & 0x3FF, (u64)((int)(a << 9) >> 21),
        (u64)(signed char)a, (u64)((short)a * (unsigned char)b), (u64)((short)a < (short)b),
        (a & ~0xFF0u) | (b & 0xFF0),
        __popc(a), (u64)__clzll(wide >> (b & 63)), (u64)__ffs(a), __brev(a), __umulhi(a, b), (u64)__mul64hi(wide, y),
        __funnelshift_l(a, b, a), __funnelshift_rc(a, b, a & 63), __byte_perm(a, b, a & 0x7777),
        (u64)table[a % 5], pair.steps, pair.peak, trail[b % 7],
    };
    for (int i = 0; i < 36; i++) out[2 * i] = results[i], out[2 * i + 1] = results[i] >> 32;
    for (u32 i = 0; i < b % 5; i++) {
        switch ((a + i) % 7) {
            case 0: out[0] += out[9]; break;
            case 1: out[1] ^= out[3];
            case 2: out[2] *= 3; break;
            case 3: continue;
            case 4: return;
            default: ((unsigned char*)out)[a & 15] = i;
        }
        out[4]++;
    }
}

#ifdef __CUDACC__
#define KERNEL(name) extern "C" __global__ void name(u32* in, u32* out, u64 count)
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(arithmetic) {
    if (THREAD >= count) return;
    uint2 pair = ((uint2*)in)[THREAD];
    workout(pair.x, pair.y, out + 72 * THREAD);
}

KERNEL(together) {
    __shared__ u32 total;
    u32 value = in[THREAD], all = ~0u;
    out += 8 * THREAD;
    if (!threadIdx.x) total = 0;
    out[0] = __syncthreads_count(value & 1);
    atomicAdd(&total, value);
    out[1] = __ballot_sync(all, value & 1);
    for (u32 i = 0; i < value % 3; i++) out[2] = in[i];  // the lanes part, and must meet again
    out[2] = __shfl_xor_sync(all, value, 5);
    out[3] = __shfl_up_sync(all, value, 3, 8);
    out[4] = __match_any_sync(all, value & 3);
#if __CUDA_ARCH__ >= 800
    out[5] = __reduce_max_sync(all, value);
#else
    u32 most = value;
    for (int step = 16; step; step /= 2) most = max(most, __shfl_down_sync(all, most, step));
    out[5] = __shfl_sync(all, most, 0);
#endif
    out[6] = __any_sync(all, value % 40 == 0);
    __syncthreads();
    out[7] = total;
}

KERNEL(majority) {
    u32* mine = in + 3 * THREAD;
    asm("lop3.b32 %0, %1, %2, %3, 0xE8;" : "=r"(out[THREAD]) : "r"(mine[0]), "r"(mine[1]), "r"(mine[2]));
}

KERNEL(increment) {
    if (THREAD < count) out[THREAD] = in[THREAD] + 1;
}

KERNEL(misaligned) { *(uint4*)(in + 2) = make_uint4(1, 2, 3, count); }

KERNEL(last_one_wins) { out[0] = THREAD; }

KERNEL(changes_what_it_takes_for_constant) { in[THREAD] = __ldg(in + THREAD) + 1; }

KERNEL(jump_table) {
    asm("{ targets: .branchtargets first, second, third; brx.idx %1, targets;"
        "  second: mov.u32 %0, 20; bra done; first: mov.u32 %0, 10; bra done; third: mov.u32 %0, 30; done: }"
        : "=r"(out[THREAD]) : "r"(in[THREAD]));
}

template <bool barrier>
__device__ void mirror_block(u32* in, u32* out, u64 count) {
    __shared__ u32 values[64];
    values[threadIdx.x] = in[THREAD];
    if (barrier) __syncthreads();
    out[THREAD] = ((u32*)values)[count - 1 - threadIdx.x];
}

KERNEL(mirror) { mirror_block<true>(in, out, count); }
KERNEL(mirror_without_barrier) { mirror_block<false>(in, out, count); }
#endif
