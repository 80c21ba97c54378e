/* Memory ports and loading, for whichever form the contents have. */
#include "memory.h"

enum { DETOURS_A_ROW = 2 }; /* a copy is rearranged once its visits have cost a good part of what that does */

static void compare_addresses(struct addresses *found, const struct access *access, const vector *frame, vector lanes) {
    vector common = {0}, disagree = {0};
    for (int bit = 0; bit < access->address_bits; bit++) {
        vector ones = frame[access->address[bit]] & lanes;
        vector some = (vector)(ones != 0);
        common |= some & 1ull << bit;
        disagree |= some & (ones ^ lanes);
    }
    found->access = access;
    found->frame = frame;
    found->common = common;
    found->disagree = disagree;
    found->listed = 0;
}

/* Bits `64 * column` and up of the row that each word names, in a shared memory. */
static vector packed_bits(const struct memory *memory, const struct lanes *lanes, const vector *rows, int64_t column) {
    int64_t columns = (memory->width + 63) / 64;
    vector bits;
#pragma GCC unroll 8
    for (int word = 0; word < TILE_WORDS; word++) {
        uint64_t row = (*rows)[word];
        const uint64_t *contents = memory->contents + lanes->instance[word] * memory->depth * columns;
        bits[word] = row < (uint64_t)memory->depth ? contents[row * columns + column] : 0;
    }
    return bits;
}

static void read_shared(const struct memory *memory, struct addresses *found, const struct lanes *lanes,
                        vector *frame) {
    int agree = !any(found->disagree);
    if (!agree) list_addresses(found);
    for (int64_t column = 0; 64 * column < memory->width; column++) {
        const int32_t *places = found->access->data + 64 * column;
        int count = least(64, memory->width - 64 * column);
        if (agree) {
            vector bits = packed_bits(memory, lanes, &found->common, column);
            for (int bit = 0; bit < count; bit++, bits >>= 1) frame[places[bit]] = -(bits & 1);
        } else {
            vector square[64];
            for (int lane = 0; lane < 64; lane++)
                square[lane] = packed_bits(memory, lanes, &found->of_lane[lane], column);
            transpose(square);
            for (int bit = 0; bit < count; bit++) frame[places[bit]] = square[bit];
        }
    }
}

/* Those of the `wanted` lanes whose copies are by lane, which any that are due become now. */
static vector lanes_by_lane(const struct memory *memory, const struct lanes *lanes, vector wanted, uint64_t *rows) {
    vector found = {0};
    for (int word = 0; word < TILE_WORDS; word++) {
        int64_t copy = lanes->copy[word];
        if (!wanted[word] || !memory->detours[copy]) continue;
        if (memory->detours[copy] > DETOURS_A_ROW * memory->depth) rearrange_by_lane(memory, copy, rows);
        if (is_by_lane(memory, copy)) found[word] = wanted[word];
    }
    return found;
}

void read_memory(const struct memory *memory, const struct access *read, const struct lanes *lanes, vector *frame,
                 uint64_t *rows) {
    if (memory->tiled) return read_tiled(memory, read, lanes, frame);
    struct addresses found;
    compare_addresses(&found, read, frame, lanes->live);
    if (memory->shared) return read_shared(memory, &found, lanes, frame);
    vector by_lane = lanes_by_lane(memory, lanes, lanes->live, rows), sliced = lanes->live ^ by_lane;
    if (any(sliced)) read_sliced(memory, &found, lanes, sliced, frame, rows);
    if (any(by_lane)) read_by_lane(memory, &found, lanes, by_lane, frame);
}

void write_memory(const struct memory *memory, const struct access *write, const struct lanes *lanes,
                  const vector *frame, uint64_t *rows) {
    vector writing = {0};
    for (int64_t bit = 0, width = memory->width; bit < width; bit++) writing |= frame[write->enable[bit]];
    writing &= lanes->live;
    if (!any(writing)) return;
    if (memory->tiled) return write_tiled(memory, write, lanes, writing, frame);
    struct addresses found;
    compare_addresses(&found, write, frame, writing);
    vector by_lane = lanes_by_lane(memory, lanes, writing, rows), sliced = writing ^ by_lane;
    if (any(sliced)) write_sliced(memory, &found, lanes, sliced, rows);
    if (any(by_lane)) write_by_lane(memory, &found, lanes, by_lane);
}

/* Some rows of one copy, and the same in plain form: [lane][row][64 bits], with the lanes `stride` words apart. */
struct move {
    uint64_t *own, *plain;
    int64_t width, row_count, lane_count, stride, to_plain;
};

static void move_by_lane(struct move move) {
    for (int lane = 0; lane < move.lane_count; lane++) {
        uint64_t *plain = move.plain + lane * move.stride;
        for (uint64_t *row = move.own; row < move.own + move.row_count * move.width; row += move.width) {
            for (int64_t first = 0; first < move.width; first += 64, plain++) {
                int count = least(64, move.width - first);
                uint64_t bits = get_bits(row, lane * move.width + first, count);
                if (move.to_plain) *plain = bits;
                else if (bits != *plain) put_bits(row, lane * move.width + first, *plain, low_bits(count));
            }
        }
    }
}

/* The copy's bits lie `step` words apart. */
static void move_bits(struct move move, int64_t step) {
    int64_t columns = (move.width + 63) / 64;
    for (int64_t first = 0; first < move.row_count * columns; first += TILE_WORDS) {
        int count = least(TILE_WORDS, move.row_count * columns - first);
        vector square[64] = {0};
        if (!move.to_plain) {
            for (int lane = 0; lane < move.lane_count; lane++)
                copy_words((uint64_t *)&square[lane], move.plain + first + lane * move.stride, count);
            transpose(square);
        }
        for (int i = 0; i < count; i++) {
            int64_t first_bit = (first + i) % columns * 64;
            uint64_t *own = move.own + ((first + i) / columns * move.width + first_bit) * step;
            for (int bit = 0; bit < least(64, move.width - first_bit); bit++, own += step) {
                if (move.to_plain) square[bit][i] = *own;
                else if (*own != square[bit][i]) *own = square[bit][i]; /* pages of zeros stay unmapped */
            }
        }
        if (move.to_plain) {
            transpose(square);
            for (int lane = 0; lane < move.lane_count; lane++)
                copy_words(move.plain + first + lane * move.stride, (uint64_t *)&square[lane], count);
        }
    }
}

/* Move `row_count` rows of a memory, from `first_copy` on, between its own form and `plain`. That is
 * [data set][row][64 bits], with the data sets `stride` words apart.
 */
void gatec_move_rows(const struct memory *memory, int64_t first_copy, int64_t datasets, int64_t row, int64_t row_count,
                     uint64_t *plain, int64_t stride, int64_t to_plain) {
    if (memory->tiled && !to_plain) *memory->written = 1;
    for (int64_t first = 0, copy = first_copy; first < datasets; first += 64, copy++) {
        uint64_t *own = row_of(memory, copy, row), *lanes = plain + first * stride;
        struct move move = {own, lanes, memory->width, row_count, least(64, datasets - first), stride, to_plain};
        if (is_by_lane(memory, copy)) move_by_lane(move);
        else move_bits(move, memory->tiled ? TILE_WORDS : 1);
    }
}
