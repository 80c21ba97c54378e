/* Speed up the CRC-32 that an .npz file needs, which with zlib alone takes a tenth of a fast run.
 *
 * A CRC is a remainder of polynomials over GF(2), so 16 bytes can be moved 64 bytes on, and added to the data there,
 * by multiplying them by a power of x. Doing so all along leaves 64 bytes with the same remainder, for zlib to finish.
 */
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <wmmintrin.h>

enum { LANES = 4 };

__attribute__((target("pclmul"))) static void fold(const __m128i *data, size_t lines, uint32_t crc, __m128i *rest) {
    const __m128i powers = _mm_set_epi64x(0x1c6e41596, 0x154442bd4); /* x^(512 - 32) and x^(512 + 32), reflected */
    __m128i sum[LANES];
    for (int lane = 0; lane < LANES; lane++) sum[lane] = _mm_loadu_si128(data + lane);
    sum[0] ^= _mm_cvtsi32_si128((int)~crc);
    for (size_t line = 1; line < lines; line++) {
        data += LANES;
        __builtin_prefetch(data + 64 * LANES);
#pragma GCC unroll 4
        for (int lane = 0; lane < LANES; lane++) {
            __m128i moved = _mm_clmulepi64_si128(sum[lane], powers, 0x00) ^ _mm_clmulepi64_si128(sum[lane], powers, 0x11);
            sum[lane] = moved ^ _mm_loadu_si128(data + lane);
        }
    }
    for (int lane = 0; lane < LANES; lane++) _mm_storeu_si128(rest + lane, sum[lane]);
}
#endif

/* Fold `lines` of 64 bytes, which follow data whose CRC was `crc`, into the 64 at `rest`. Gives 0 if it cannot. */
int gatec_fold_crc(const void *data, size_t lines, uint32_t crc, void *rest) {
#if defined(__x86_64__)
    if (lines && __builtin_cpu_supports("pclmul")) {
        fold(data, lines, crc, rest);
        return 1;
    }
#endif
    return 0;
}
