// The kernels that every chip needs: they move vectors in and out, compare them, and access memories.
//
// A word holds one bit of 32 data sets. Every parameter is 64 bits wide, so that the host cannot get a type wrong,
// and every kernel takes a line of threads, one for each of its `items`.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__ __launch_bounds__(128) void
#define HELPER static __device__ __forceinline__

HELPER u64 item_number() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }

// Takes the fastest index off an item's number.
HELPER u64 peel(u64 &item, u64 count) {
    u64 rest = item / count, index = item - rest * count;
    item = rest;
    return index;
}

// State and scratch are laid out as [tile][slot][thread of the tile]. This is the place of a thread's slot 0.
HELPER u64 tile_start(u64 thread, u64 slots) { return thread / 32 * slots * 32 + thread % 32; }

// ---- The edges of a cycle ----
//
// A graph's arguments are frozen, so the cycle's number lives on the device. Each of the two kernels reads one
// counter and writes the other, so no thread reads what its own launch writes.

KERNEL apply_inputs(u64 items, u32 *signals, const u32 *applied, u32 *counters) {
    u64 item = item_number();
    u32 cycle = counters[0];
    if (item == 0) counters[1] = cycle;
    if (item < items) signals[item] = applied[cycle * items + item];
}

HELPER u32 chosen_signal(u64 item, const u32 *signals, const u32 *chosen, u64 words) {
    u64 word = peel(item, words);
    return signals[chosen[item] * words + word];
}

KERNEL sample_outputs(u64 items, u32 *sampled, const u32 *signals, const u32 *chosen, u64 words, u32 *counters) {
    u64 item = item_number();
    u32 cycle = counters[1];
    if (item == 0) counters[0] = cycle + 1;
    if (item < items) sampled[cycle * items + item] = chosen_signal(item, signals, chosen, words);
}

KERNEL gather_signals(u64 items, u32 *gathered, const u32 *signals, const u32 *chosen, u64 words) {
    u64 item = item_number();
    if (item < items) gathered[item] = chosen_signal(item, signals, chosen, words);
}

// ---- Values and words ----

// Up to 32 bits of a port or a memory, both as a value for each data set and as words for each bit. A step is a
// cycle of the port or a row of the memory. Strides are in bytes.
struct Limb {
    u64 values, dataset_stride, step_stride;
    u64 value_bytes;  // 1, 2 or 4; or 0 where there are no values: a random input, or no mask
    u64 packed, packed_bit_stride, packed_step_stride;
    u64 first_bit, bits;
    u64 key;  // what a random input is made from, or the number of the port that is compared
};

// One thread's share: one limb, at one step, for the 32 data sets of one word.
struct Share {
    u64 limb, step, word;
};

// Steps come fastest, because a data set's values lie side by side.
HELPER Share share_of(u64 item, u64 steps, u64 words) {
    u64 step = peel(item, steps), word = peel(item, words);
    return {item, step, word};
}

HELPER u32 *packed_word(const Limb &limb, Share share, u32 bit) {
    return (u32 *)(limb.packed + share.step * limb.packed_step_stride + bit * limb.packed_bit_stride) + share.word;
}

HELPER u64 value_address(const Limb &limb, u64 step, u64 dataset) {
    return limb.values + step * limb.step_stride + dataset * limb.dataset_stride;
}

// A narrow value comes with its neighbours in the bits above it.
HELPER u32 load_value(const Limb &limb, u64 step, u64 dataset) {
    u64 address = value_address(limb, step, dataset);
    return *(const u32 *)(address & ~3ull) >> 8 * (address & 3);
}

HELPER void store_value(const Limb &limb, u64 step, u64 dataset, u32 value) {
    u64 address = value_address(limb, step, dataset);
    if (limb.value_bytes == 1) *(u8 *)address = value;
    if (limb.value_bytes == 2) *(u16 *)address = value;
    if (limb.value_bytes == 4) *(u32 *)address = value;
}

// Bit j of rows[i] changes places with bit i of rows[j].
HELPER void transpose(u32 (&rows)[32]) {
#pragma unroll
    for (int stage = 4; stage >= 0; stage--) {
        const int distance = 1 << stage;
        const u32 low = 0xFFFFFFFFu / ((1u << distance) + 1);
#pragma unroll
        for (int i = 0; i < 32; i++) {
            if (i & distance) continue;
            u32 upper = rows[i], lower = rows[i + distance];
            rows[i] = (upper & low) | (lower << distance & ~low);
            rows[i + distance] = (upper >> distance & low) | (lower & ~low);
        }
    }
}

// The values of the share's 32 data sets.
HELPER void load_transposed(const Limb &limb, Share share, u32 (&values)[32]) {
#pragma unroll
    for (u32 bit = 0; bit < 32; bit++) values[bit] = bit < limb.bits ? *packed_word(limb, share, bit) : 0;
    transpose(values);
}

HELPER u64 mix(u64 x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ull;
    x = (x ^ x >> 27) * 0x94D049BB133111EBull;
    return x ^ x >> 31;
}

// `Random` in engine.py defines these bits. The word's first data set need not be a multiple of anything.
HELPER u32 random_word(u64 key, u64 cycle, u64 bit, u64 dataset) {
    const u64 golden = 0x9E3779B97F4A7C15ull;
    u64 counter = mix(key + golden * (cycle + 1)) + golden * ((bit << 32) + dataset / 64 + 1);
    u32 shift = dataset % 64;
    u64 bits = mix(counter) >> shift;
    if (shift > 32) bits |= mix(counter + golden) << (64 - shift);
    return (u32)bits;
}

KERNEL pack(u64 items, const Limb *limbs, u64 steps, u64 words, u64 datasets, u64 first_cycle, u64 first_dataset) {
    if (item_number() >= items) return;
    Share share = share_of(item_number(), steps, words);
    const Limb limb = limbs[share.limb];
    if (limb.value_bytes == 0) {
        u64 cycle = first_cycle + share.step, dataset = first_dataset + 32 * share.word;
#pragma unroll 1
        for (u32 bit = 0; bit < limb.bits; bit++)
            *packed_word(limb, share, bit) = random_word(limb.key, cycle, limb.first_bit + bit, dataset);
        return;
    }
    // The lanes of padding repeat the last data set, so that they ask memories for no rows of their own.
    u32 rows[32];
#pragma unroll
    for (u32 lane = 0; lane < 32; lane++)
        rows[lane] = load_value(limb, share.step, min(32 * share.word + lane, datasets - 1));
    transpose(rows);
#pragma unroll
    for (u32 bit = 0; bit < 32; bit++)
        if (bit < limb.bits) *packed_word(limb, share, bit) = rows[bit];
}

KERNEL unpack(u64 items, const Limb *limbs, u64 steps, u64 words, u64 datasets) {
    if (item_number() >= items) return;
    Share share = share_of(item_number(), steps, words);
    const Limb limb = limbs[share.limb];
    u32 values[32];
    load_transposed(limb, share, values);
#pragma unroll
    for (u32 lane = 0; lane < 32; lane++)
        if (32 * share.word + lane < datasets) store_value(limb, share.step, 32 * share.word + lane, values[lane]);
}

// Lowers each data set's `first_wrong` to (cycle << 32) + port, wherever an output is not as expected.
KERNEL compare(u64 items, const Limb *expected, const Limb *masks, u64 steps, u64 words, u64 datasets,
               u64 first_cycle, u64 *first_wrong) {
    if (item_number() >= items) return;
    Share share = share_of(item_number(), steps, words);
    const Limb limb = expected[share.limb], mask = masks[share.limb];
    u32 values[32], wrong_lanes = 0, in_limb = (u32)((1ull << limb.bits) - 1);
    load_transposed(limb, share, values);
#pragma unroll
    for (u32 lane = 0; lane < 32; lane++) {
        u64 dataset = 32 * share.word + lane;
        if (dataset >= datasets) break;
        u32 wrong_bits = (values[lane] ^ load_value(limb, share.step, dataset)) & in_limb;
        if (mask.value_bytes) wrong_bits &= load_value(mask, share.step, dataset);
        if (wrong_bits) wrong_lanes |= 1u << lane;
    }
#pragma unroll 1
    for (; wrong_lanes; wrong_lanes &= wrong_lanes - 1) {
        u64 dataset = 32 * share.word + __ffs(wrong_lanes) - 1;
        atomicMin(&first_wrong[dataset], (first_cycle + share.step) << 32 | limb.key);
    }
}

struct PortBits {
    u32 first, count;
};

// For each data set that first went wrong in the cycles just sampled, keeps the value that the port had.
KERNEL keep_wrong_values(u64 items, u64 *seen, u64 seen_words, const u64 *first_wrong, u64 first_cycle, u64 cycles,
                         const u32 *sampled, u64 sampled_bits, u64 words, const PortBits *ports) {
    u64 dataset = item_number();
    if (dataset >= items) return;
    u64 seen_word = peel(dataset, seen_words), wrong = first_wrong[dataset], cycle = (wrong >> 32) - first_cycle;
    if (cycle >= cycles) return;
    PortBits port = ports[(u32)wrong];
    u64 value = 0;
#pragma unroll 1
    for (u64 bit = 64 * seen_word; bit < min(64 * seen_word + 64, (u64)port.count); bit++) {
        u32 word = sampled[(cycle * sampled_bits + port.first + bit) * words + dataset / 32];
        value |= (u64)(word >> dataset % 32 & 1) << bit % 64;
    }
    seen[dataset * seen_words + seen_word] = value;
}

// Between tiles and a plain array of shape (instances, slots, words).
KERNEL move_state(u64 items, u32 *tiles, u32 *plain, u64 first_instance, u64 slots, u64 words, u64 into_tiles) {
    u64 item = item_number(), instance = item;
    if (item >= items) return;
    u64 word = peel(instance, words), slot = peel(instance, slots);
    u32 *tiled = tiles + tile_start((first_instance + instance) * words + word, slots) + 32 * slot;
    if (into_tiles)
        *tiled = plain[item];
    else
        plain[item] = *tiled;
}

// ---- Memories ----
//
// A memory is laid out as [row][bit][thread], so lanes that share an address cost one load a bit. A thread visits
// each distinct address of its lanes once. A shared memory is plain values: [instance][row][64-bit word].
// program.py describes the records and their operands.

// Up to 32 bits of a read port, or of all the write ports of a memory.
struct Access {
    u64 record, ports, first_bit;
    u64 cells, width, depth, shared;
};

// A thread's own state and scratch.
struct Slots {
    const u32 *state;
    u32 *scratch;

    __device__ u32 operator[](u32 operand) const {
        if (operand < 2) return 0u - operand;
        return (operand & 1 ? scratch : state)[32ull * (operand >> 2)];
    }
};

// The row that the first of `lanes` asks for. Narrows `lanes` to those that ask for the same.
HELPER u32 first_row(Slots slots, const u32 *record, u32 &lanes) {
    u32 first_lane = lanes & (0u - lanes), row = 0;
#pragma unroll 1
    for (u32 bit = 0; bit < record[0]; bit++) {
        u32 word = slots[record[1 + bit]];
        bool set = word & first_lane;
        row |= (u32)set << bit;
        lanes &= set ? word : ~word;
    }
    return row;
}

KERNEL read_memories(u64 items, const Access *accesses, const u32 *records, const u32 *state, u64 state_slots,
                     u32 *scratch, u64 scratch_slots, u64 first_thread, u64 thread_count, u64 threads, u64 words) {
    u64 item = item_number();
    if (item >= items) return;
    u64 thread = first_thread + peel(item, thread_count), instance = thread / words;
    const Access access = accesses[item];
    const u32 *record = records + access.record, *cells = (const u32 *)access.cells;
    Slots slots = {state + tile_start(thread, state_slots), scratch + tile_start(thread, scratch_slots)};
    u32 bits = min(32ull, access.width - access.first_bit), data[32] = {};

    for (u32 waiting = ~0u, lanes; waiting; waiting &= ~lanes) {
        lanes = waiting;
        u64 row = first_row(slots, record, lanes);
        if (row >= access.depth) continue;
        if (access.shared) {
            u64 row_words = (access.width + 63) / 64 * 2;
            u32 value = cells[(instance * access.depth + row) * row_words + access.first_bit / 32];
#pragma unroll
            for (u32 bit = 0; bit < 32; bit++) data[bit] |= value >> bit & 1 ? lanes : 0;
        } else {
            const u32 *cell = cells + (row * access.width + access.first_bit) * threads + thread;
#pragma unroll
            for (u32 bit = 0; bit < 32; bit++)
                if (bit < bits) data[bit] |= cell[bit * threads] & lanes;
        }
    }

    const u32 *places = record + 1 + record[0] + access.first_bit;
#pragma unroll
    for (u32 bit = 0; bit < 32; bit++)
        if (bit < bits && places[bit]) slots.scratch[32ull * (places[bit] >> 2)] = data[bit];
}

KERNEL write_memories(u64 items, const Access *accesses, const u32 *records, const u32 *state, u64 state_slots,
                      u32 *scratch, u64 scratch_slots, u64 threads) {
    u64 item = item_number();
    if (item >= items) return;
    u64 thread = peel(item, threads);
    const Access access = accesses[item];
    const u32 *record = records + access.record;
    Slots slots = {state + tile_start(thread, state_slots), scratch + tile_start(thread, scratch_slots)};
    u32 bits = min(32ull, access.width - access.first_bit);

    for (u64 port = 0; port < access.ports; port++, record += 1 + record[0] + 2 * access.width) {
        const u32 *data = record + 1 + record[0] + access.first_bit, *enables = data + access.width;
        u32 waiting = 0;
#pragma unroll 1
        for (u32 bit = 0; bit < bits; bit++) waiting |= slots[enables[bit]];

        for (u32 lanes; waiting; waiting &= ~lanes) {
            lanes = waiting;
            u64 row = first_row(slots, record, lanes);
            if (row >= access.depth) continue;
            u32 *cell = (u32 *)access.cells + (row * access.width + access.first_bit) * threads + thread;
#pragma unroll 1
            for (u32 bit = 0; bit < bits; bit++, cell += threads) {
                u32 written = slots[enables[bit]] & lanes, kept = written == ~0u ? 0 : *cell & ~written;
                if (written) *cell = kept | (slots[data[bit]] & written);
            }
        }
    }
}
