// Memory ports. cuda_program.py describes the records and their operands, and storage.py the layouts.

// Up to 32 bits of a read port, or of all the write ports of a memory. Strides are in bytes.
struct Access {
    u64 cells, instance_stride, row_stride;
    u64 stride;      // between the cells of two lanes, or between the words of two bits
    u64 cell_bytes;  // 1, 2 or 4; or 0 if the memory has a word for each bit
    u64 depth, width, first_bit, bits;
    u64 record, ports;
};

// One instance for one word of data sets, as a memory port sees it.
struct Slots {
    const u32 *state;
    u32 *scratch;
    u32 instance, word;

    __device__ u32 operator[](u32 operand) const {
        if (operand < 2) return 0u - operand;
        return (operand & 1 ? scratch : state)[32ull * (operand >> 2)];
    }
};

HELPER u64 row_address(const Access &access, u32 instance, u64 row) {
    return access.cells + instance * access.instance_stride + row * access.row_stride;
}

HELPER u32 load_cell(u64 address, u64 bytes) {
    return bytes == 4 ? *(const u32 *)address : bytes == 2 ? *(const u16 *)address : *(const u8 *)address;
}

HELPER void store_cell(u64 address, u64 bytes, u32 value) {
    if (bytes == 1) *(u8 *)address = value;
    if (bytes == 2) *(u16 *)address = value;
    if (bytes == 4) *(u32 *)address = value;
}

// What one data set holds there, in either layout.
HELPER u32 peek(const Access &access, u32 instance, u32 dataset, u64 row) {
    u64 address = row_address(access, instance, row);
    if (access.cell_bytes) return load_cell(address + dataset * access.stride, access.cell_bytes);
    u32 value = 0;
#pragma unroll 1
    for (u32 bit = 0; bit < access.bits; bit++)
        value |= (((const u32 *)(address + bit * access.stride))[dataset / 32] >> dataset % 32 & 1) << bit;
    return value;
}

// ---- By lane: a whole warp takes a word, with a thread for each lane ----

// Bit j of thread i's word changes places with bit i of thread j's.
HELPER u32 transpose_across(u32 word) {
#pragma unroll
    for (int distance = 16; distance; distance /= 2) {
        const u32 low = 0xFFFFFFFFu / ((1u << distance) + 1), other = __shfl_xor_sync(~0u, word, distance);
        word = threadIdx.x & distance ? (other >> distance & low) | (word & ~low)
                                      : (word & low) | (other << distance & ~low);
    }
    return word;
}

// Thread i fetches operand i of a list.
HELPER u32 own_operand(Slots slots, const u32 *operands, u32 count) {
    return threadIdx.x % 32 < count ? slots[operands[threadIdx.x % 32]] : 0;
}

HELPER u64 own_cell(const Access &access, Slots slots, u32 row) {
    return row_address(access, slots.instance, row) + (32ull * slots.word + threadIdx.x % 32) * access.stride;
}

HELPER void read_by_lane(const Access &access, const u32 *records, Slots slots) {
    const u32 *record = records + access.record, *places = record + 1 + record[0] + access.first_bit;
    u32 row = transpose_across(own_operand(slots, record + 1, record[0]));
    u32 word = transpose_across(row < access.depth ? load_cell(own_cell(access, slots, row), access.cell_bytes) : 0);
    u32 place = threadIdx.x % 32 < access.bits ? places[threadIdx.x % 32] : 0;
    if (place) slots.scratch[32ull * (place >> 2)] = word;
}

HELPER void write_by_lane(const Access &access, const u32 *records, Slots slots) {
    const u32 *record = records + access.record;
#pragma unroll 1
    for (u32 port = 0; port < access.ports; port++, record += 1 + record[0] + 2 * access.width) {
        const u32 *data = record + 1 + record[0] + access.first_bit;
        u32 enables = own_operand(slots, data + access.width, access.bits);
        if (!__any_sync(~0u, enables)) continue;
        u32 written = transpose_across(enables), value = transpose_across(own_operand(slots, data, access.bits));
        u32 row = transpose_across(own_operand(slots, record + 1, record[0]));
        if (!written || row >= access.depth) continue;
        u64 cell = own_cell(access, slots, row);
        store_cell(cell, access.cell_bytes, (load_cell(cell, access.cell_bytes) & ~written) | (value & written));
    }
}

// ---- By word: one thread takes a word, and visits each distinct address of its lanes once ----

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

HELPER void read_by_word(const Access &access, const u32 *records, Slots slots) {
    const u32 *record = records + access.record, bits = access.bits;
    const u64 stride = access.stride;
    u32 data[32] = {};
    for (u32 waiting = ~0u, lanes; waiting; waiting &= ~lanes) {
        lanes = waiting;
        u64 row = first_row(slots, record, lanes), address = row_address(access, slots.instance, row);
        if (row >= access.depth) continue;
        if (access.cell_bytes) {  // held once for all data sets
            u32 value = *(const u32 *)address;
#pragma unroll
            for (u32 bit = 0; bit < 32; bit++) data[bit] |= value >> bit & 1 ? lanes : 0;
        } else {
#pragma unroll
            for (u32 bit = 0; bit < 32; bit++)
                if (bit < bits) data[bit] |= ((const u32 *)(address + bit * stride))[slots.word] & lanes;
        }
    }

    const u32 *places = record + 1 + record[0] + access.first_bit;
#pragma unroll
    for (u32 bit = 0; bit < 32; bit++)
        if (bit < bits && places[bit]) slots.scratch[32ull * (places[bit] >> 2)] = data[bit];
}

HELPER void write_by_word(const Access &access, const u32 *records, Slots slots) {
    const u32 *record = records + access.record, bits = access.bits;
    for (u32 port = 0; port < access.ports; port++, record += 1 + record[0] + 2 * access.width) {
        const u32 *data = record + 1 + record[0] + access.first_bit, *enables = data + access.width;
        u32 waiting = 0;
#pragma unroll 1
        for (u32 bit = 0; bit < bits; bit++) waiting |= slots[enables[bit]];

        for (u32 lanes; waiting; waiting &= ~lanes) {
            lanes = waiting;
            u64 row = first_row(slots, record, lanes);
            if (row >= access.depth) continue;
            u32 *cell = (u32 *)row_address(access, slots.instance, row) + slots.word;
#pragma unroll 1
            for (u32 bit = 0; bit < bits; bit++, cell += access.stride / 4) {
                u32 written = slots[enables[bit]] & lanes, kept = written == ~0u ? 0 : *cell & ~written;
                if (written) *cell = kept | (slots[data[bit]] & written);
            }
        }
    }
}

// ---- A word that ends a data set ----

// Each data set has a record of 64-bit words: the cycle that ended it plus 1, the same for the watched word alone, the
// rows of that word, and the outputs that are kept. A cycle that has not come is all ones.
struct WatchedWord {
    const Access *limbs;
    u64 limb_count, instance, rows;
    const u64 *first_rows;
    const u32 *masks;  // [data set][row][limb], with an even number of limbs
    u64 *records, record_words;
};

HELPER void look_at_word(const WatchedWord &watched, u32 dataset, u64 cycle) {
    u64 *record = watched.records + dataset * watched.record_words, limbs = (watched.limb_count + 1) / 2 * 2;
    if (~(record[0] & record[1])) return;
    const u32 *mask = watched.masks + dataset * watched.rows * limbs;
#pragma unroll 1
    for (u32 row = 0; row < watched.rows; row++)
#pragma unroll 1
        for (u32 limb = 0; limb < watched.limb_count; limb++) {
            u32 value = peek(watched.limbs[limb], watched.instance, dataset, watched.first_rows[dataset] + row);
            if (!(value &= mask[row * limbs + limb])) continue;
            ((u32 *)(record + 2))[row * limbs + limb] = value;
            record[1] = cycle + 1;
        }
}

