/* Ports of copies that are by lane. Each lane moves its own word, 64 bits at a time, through a transposition. */
#include "memory.h"

/* Nearly every load misses the cache, so the loop is kept short, for many to be on their way at once. */
INLINE void fetch_words(vector *to, const uint64_t *contents, const vector *places) {
#pragma GCC unroll 8
    for (int word = 0; word < TILE_WORDS; word++) ((uint64_t *)to)[word] = contents[((const uint64_t *)places)[word]];
}

/* Words that are not live keep what the frame has. */
void read_by_lane(const struct memory *memory, struct addresses *found, const struct lanes *lanes, vector live,
                  vector *frame) {
    uint64_t width = memory->width, depth = memory->depth;
    vector others = (vector)(live != lanes->live), first_rows = load(lanes->copy) * depth, starts[64], wanted[64];
    list_addresses(found);
    for (int lane = 0; lane < 64; lane++) {
        wanted[lane] = (vector)(found->of_lane[lane] < depth) & ~others;
        starts[lane] = (first_rows + (found->of_lane[lane] & wanted[lane])) * width;
    }
    for (uint64_t first = 0; first < width; first += 64) {
        int count = least(64, width - first);
        vector square[64], rest[64];
        for (uint64_t lane = 0, place = first; lane < 64; lane++, place += width) {
            fetch_words(&square[lane], memory->contents + place / 64, &starts[lane]);
            if (place % 64 + count > 64) fetch_words(&rest[lane], memory->contents + place / 64 + 1, &starts[lane]);
        }
        for (uint64_t lane = 0, place = first; lane < 64; lane++, place += width) {
            vector bits = square[lane] >> place % 64;
            if (place % 64 + count > 64) bits |= rest[lane] << -place % 64;
            square[lane] = bits & wanted[lane];
        }
        transpose(square);
        const int32_t *places = found->access->data + first;
        if (any(others))
            for (int bit = 0; bit < count; bit++) square[bit] |= frame[places[bit]] & others;
        for (int bit = 0; bit < count; bit++) frame[places[bit]] = square[bit];
    }
}

/* Each lane's value of `count` bits of the frame. */
static void list_values(vector values[64], const vector *frame, const int32_t *places, int count) {
    for (int bit = 0; bit < 64; bit++) values[bit] = bit < count ? frame[places[bit]] : repeat(0);
    transpose(values);
}

void write_by_lane(const struct memory *memory, struct addresses *found, const struct lanes *lanes, vector writing) {
    const struct access *write = found->access;
    uint64_t width = memory->width;
    list_addresses(found);
    for (uint64_t first = 0; first < width; first += 64) {
        int count = least(64, width - first);
        vector data[64], enable[64], some = {0}, all = writing;
        for (int bit = 0; bit < count; bit++) {
            vector enabled = found->frame[write->enable[first + bit]] & writing;
            some |= enabled, all &= enabled;
        }
        if (!any(some)) continue;
        int is_partial = any(some ^ all);
        list_values(data, found->frame, write->data + first, count);
        if (is_partial) list_values(enable, found->frame, write->enable + first, count);
        for (int word = 0; word < TILE_WORDS; word++) {
            uint64_t *contents = row_of(memory, lanes->copy[word], 0);
            for (uint64_t left = some[word]; left; left &= left - 1) {
                int lane = __builtin_ctzll(left);
                uint64_t row = found->of_lane[lane][word], mask = is_partial ? enable[lane][word] : low_bits(count);
                if (row < (uint64_t)memory->depth)
                    put_bits(contents + row * width, lane * width + first, data[lane][word], mask);
            }
        }
    }
}

/* Up to TILE_WORDS rows, through room for as many. */
static void rearrange_rows(uint64_t *rows, int64_t row_count, int64_t width, uint64_t *sliced) {
    uint64_t ones = 0;
    for (int64_t i = 0; i < row_count * width; i++) ones |= sliced[i] = rows[i];
    for (int64_t first = 0; ones && first < width; first += 64) { /* pages of zeros stay unmapped */
        int count = least(64, width - first);
        vector square[64] = {0};
        for (int row = 0; row < row_count; row++)
            for (int bit = 0; bit < count; bit++) square[bit][row] = sliced[row * width + first + bit];
        transpose(square);
        for (int row = 0; row < row_count; row++)
            for (int lane = 0; lane < 64; lane++)
                put_bits(rows + row * width, lane * width + first, square[lane][row], low_bits(count));
    }
}

void rearrange_by_lane(const struct memory *memory, int64_t copy, uint64_t *rows) {
    for (int64_t row = 0; row < memory->depth; row += TILE_WORDS)
        rearrange_rows(row_of(memory, copy, row), least(TILE_WORDS, memory->depth - row), memory->width, rows);
    memory->detours[copy] = BY_LANE;
}
