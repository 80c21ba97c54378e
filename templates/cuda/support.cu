// The kernels that every chip needs: they move vectors in and out, compare them, and access memories.
//
// Every parameter is 64 bits wide, so that the host cannot get a type wrong, and every kernel takes a line of threads,
// one for each of its `items`.

#define KERNEL extern "C" __global__ __launch_bounds__(128) void

HELPER u64 item_number() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }

// Takes the fastest index off an item's number.
HELPER u64 peel(u64 &item, u64 count) {
    u64 rest = item / count, index = item - rest * count;
    item = rest;
    return index;
}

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
    store_cell(value_address(limb, step, dataset), limb.value_bytes, value);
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

// Lowers each data set's `first_wrong` to (cycle << 32) + port, wherever an output is not as expected. The lanes
// that differ are marked in `wrong`, of shape (cycles, ports, words), where a mask's key is its port's place.
KERNEL compare(u64 items, const Limb *expected, const Limb *masks, u64 steps, u64 words, u64 datasets,
               u64 first_cycle, u64 *first_wrong, u32 *wrong, u64 ports) {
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
    if (wrong_lanes) atomicOr(&wrong[((first_cycle + share.step) * ports + mask.key) * words + share.word], wrong_lanes);
#pragma unroll 1
    for (; wrong_lanes; wrong_lanes &= wrong_lanes - 1) {
        u64 dataset = 32 * share.word + __ffs(wrong_lanes) - 1;
        atomicMin(&first_wrong[dataset], (first_cycle + share.step) << 32 | limb.key);
    }
}

struct PortBits {
    u32 first, count;
};

// Word `number` of the value that a port has in one data set, from one cycle's [bit][word].
HELPER u64 port_word(const u32 *sampled, u64 words, PortBits port, u64 number, u64 dataset) {
    u64 value = 0;
#pragma unroll 1
    for (u64 bit = 64 * number; bit < min(64 * number + 64, (u64)port.count); bit++)
        value |= (u64)(sampled[(port.first + bit) * words + dataset / 32] >> dataset % 32 & 1) << bit % 64;
    return value;
}

// For each data set that first went wrong in the cycles just sampled, keeps the value that the port had.
KERNEL keep_wrong_values(u64 items, u64 *seen, u64 seen_words, const u64 *first_wrong, u64 first_cycle, u64 cycles,
                         const u32 *sampled, u64 sampled_bits, u64 words, const PortBits *ports) {
    u64 dataset = item_number();
    if (dataset >= items) return;
    u64 seen_word = peel(dataset, seen_words), wrong = first_wrong[dataset], cycle = (wrong >> 32) - first_cycle;
    if (cycle >= cycles) return;
    sampled += cycle * sampled_bits * words;
    seen[dataset * seen_words + seen_word] = port_word(sampled, words, ports[(u32)wrong], seen_word, dataset);
}

// ---- Endings ----

// `counters` ends with the number of the stretch's first cycle. The launch is beside `apply_inputs`.
KERNEL watch_word(u64 items, const WatchedWord *watched, const u32 *counters) {
    if (item_number() < items) look_at_word(*watched, item_number(), ((const u64 *)counters)[1] + counters[0]);
}

// Ends the data sets in which the first of `ports` or the watched word stopped being 0 in the cycles just sampled.
// The values of the other ports then go to the record, from its word `first_kept`.
KERNEL latch_endings(u64 items, u64 *records, u64 record_words, u64 first_kept, const PortBits *ports, u64 port_count,
                     const u32 *sampled, u64 sampled_bits, u64 words, u64 first_cycle, u64 cycles) {
    u64 dataset = item_number(), *record = records + dataset * record_words, cycle = 0;
    if (dataset >= items || ~record[0]) return;
    const PortBits until = ports[0];
    const u64 by_word = record[1] - 1 - first_cycle;
    for (; cycle < min(cycles, by_word); cycle++, sampled += sampled_bits * words) {
        u32 any = 0;
#pragma unroll 1
        for (u32 bit = 0; bit < until.count; bit++) any |= sampled[(until.first + bit) * words + dataset / 32];
        if (any >> dataset % 32 & 1) break;
    }
    if (cycle == cycles) return;
    record[0] = first_cycle + cycle + 1;
    record += first_kept;
#pragma unroll 1
    for (u32 port = 1; port < port_count; port++)
#pragma unroll 1
        for (u32 number = 0; 64 * number < ports[port].count; number++)
            *record++ = port_word(sampled, words, ports[port], number, dataset);
}

// ---- State ----

struct WatchedSlot {
    const u32 *copies[2];  // the slot, in the first tile of each copy of the state
    u64 thread, slots;     // the first thread that is watched, and the slots of a tile
};

KERNEL record_state(u64 items, u32 *row, const WatchedSlot *watched, u64 words, u64 turn) {
    u64 item = item_number(), number = item;
    if (item >= items) return;
    u64 word = peel(number, words);
    row[item] = watched[number].copies[turn][tile_start(watched[number].thread + word, watched[number].slots)];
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

// Between cells and a plain array of shape (instances, data sets, rows, halves of 64-bit words). Where that has one
// instance or one data set, or too few for the padding, its last serves for the rest.
KERNEL move_cells(u64 items, const Access *limbs, u64 limb_count, u32 *plain, u64 first_instance, u64 instances,
                  u64 first_lane, u64 lanes, u64 datasets, u64 first_row, u64 rows, u64 into_cells) {
    u64 instance = item_number();
    if (instance >= items) return;
    u64 lane = peel(instance, lanes), limb = peel(instance, limb_count), row = peel(instance, rows);
    const Access &access = limbs[limb];
    u64 cell = row_address(access, first_instance + instance, first_row + row) + (first_lane + lane) * access.stride;
    u64 held = min(instance, instances - 1) * datasets + min(lane, datasets - 1);
    plain += (held * rows + row) * ((limb_count + 1) / 2 * 2) + limb;
    if (into_cells)
        store_cell(cell, access.cell_bytes, *plain & (u32)((1ull << access.bits) - 1));
    else
        *plain = load_cell(cell, access.cell_bytes);
}

#define OPERANDS const u32 *records, const u32 *state, u64 state_slots, u32 *scratch, u64 scratch_slots, u64 words
#define SLOTS_OF(thread)                                                                             \
    Slots{state + tile_start(thread, state_slots), scratch + tile_start(thread, scratch_slots),      \
          thread / (u32)words, thread % (u32)words}

// Each access is made for `count` words from `first`, by `team` threads for each. Those leave together.
#define PORT_KERNEL(name, function, team)                                                            \
    KERNEL name(u64 items, const Access *accesses, u64 first, u64 count, OPERANDS) {                 \
        if (item_number() >= items) return;                                                          \
        u64 number = item_number() / team;                                                           \
        u32 thread = first + peel(number, count);                                                    \
        const Access access = accesses[number];                                                      \
        function(access, records, SLOTS_OF(thread));                                                 \
    }

PORT_KERNEL(read_words, read_by_word, 1)
PORT_KERNEL(write_words, write_by_word, 1)
PORT_KERNEL(read_lanes, read_by_lane, 32)
PORT_KERNEL(write_lanes, write_by_lane, 32)

// Before one memory is written: for each instance, data set and port, the row plus 1 and what it holds. The log
// starts as zeros, which stay where a port does not write.
KERNEL log_writes(u64 items, const Access *limbs, u64 limb_count, u64 first_dataset, u64 datasets, u64 *log, OPERANDS) {
    u64 instance = item_number(), entry_words = 1 + (limb_count + 1) / 2;
    if (instance >= items) return;
    u32 dataset = first_dataset + peel(instance, datasets), thread = instance * words + dataset / 32;
    const Slots slots = SLOTS_OF(thread);
    const u32 *record = records + limbs->record, width = limbs->width;
    log += item_number() * limbs->ports * entry_words;
#pragma unroll 1
    for (u32 port = 0; port < limbs->ports; port++, record += 1 + record[0] + 2 * width, log += entry_words) {
        u32 enabled = 0, lane = 1u << dataset % 32;
#pragma unroll 1
        for (u32 bit = 0; bit < width; bit++) enabled |= slots[record[1 + record[0] + width + bit]];
        if (!(enabled & lane)) continue;
        u64 row = first_row(slots, record, lane);
        if (row >= limbs->depth) continue;
        log[0] = row + 1;
#pragma unroll 1
        for (u32 limb = 0; limb < limb_count; limb++) ((u32 *)(log + 1))[limb] = peek(limbs[limb], instance, dataset, row);
    }
}
