/* Memory ports. A word of lanes visits each row that its lanes name, so the cost never follows the depth. */
#include "engine.h"

/* Looking for lanes that share an address pays while there can be few addresses, or for the first few. */
enum { FEW_ADDRESS_BITS = 5, FEW_VISITS = 3 };

struct addresses {
    const struct access *access;
    const vector *frame;
    vector common;   /* each word's address, if its lanes agree */
    vector disagree; /* not 0 where they do not */
    int listed;
    vector of_lane[64]; /* once listed */
};

struct visit {
    uint64_t row, lanes;
};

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

static void list_addresses(struct addresses *found) {
    if (found->listed) return;
    for (int bit = 0; bit < 64; bit++)
        found->of_lane[bit] = bit < found->access->address_bits ? found->frame[found->access->address[bit]] : repeat(0);
    transpose(found->of_lane);
    found->listed = 1;
}

/* The row that the first of `lanes` names, with all of them that name it too. */
static struct visit first_visit(const struct addresses *found, int word, uint64_t lanes) {
    int lane = __builtin_ctzll(lanes);
    struct visit visit = {0, lanes};
    for (int bit = 0; bit < found->access->address_bits; bit++) {
        uint64_t values = found->frame[found->access->address[bit]][word], value = values >> lane & 1;
        visit.row |= value << bit;
        visit.lanes &= values ^ (value - 1);
    }
    return visit;
}

/* The visits of one word's lanes, without those past the memory's end. Gives their number. */
static int list_visits(struct addresses *found, int word, uint64_t lanes, uint64_t depth, struct visit *visits) {
    if (!found->disagree[word]) {
        visits[0] = (struct visit){found->common[word], lanes};
        return lanes && visits[0].row < depth;
    }
    int count = 0;
    for (int tried = 0; lanes && (tried < FEW_VISITS || found->access->address_bits <= FEW_ADDRESS_BITS); tried++) {
        visits[count] = first_visit(found, word, lanes);
        lanes &= ~visits[count].lanes;
        count += visits[count].row < depth;
    }
    if (lanes) list_addresses(found);
    for (; lanes; lanes &= lanes - 1) {
        visits[count] = (struct visit){found->of_lane[__builtin_ctzll(lanes)][word], lanes & -lanes};
        count += visits[count].row < depth;
    }
    return count;
}

static uint64_t *first_row(const struct memory *memory, int64_t copy) {
    return memory->contents + copy * memory->depth * memory->width;
}

static void merge_rows(uint64_t *merged, const uint64_t *contents, int64_t width, const struct visit *visits,
                       int count) {
    for (int64_t bit = 0; bit < width; bit += TILE_WORDS) { /* both arrays have room for the overrun */
        vector bits = {0};
        for (int i = 0; i < count; i++) bits |= load(contents + visits[i].row * width + bit) & visits[i].lanes;
        store(merged + bit, bits);
    }
}

static void read_own(const struct memory *memory, struct addresses *found, const struct lanes *lanes, vector *frame,
                     uint64_t *rows) {
    int64_t width = memory->width;
    const uint64_t *read[TILE_WORDS];
    for (int word = 0; word < TILE_WORDS; word++) {
        const uint64_t *contents = first_row(memory, lanes->copy[word]);
        struct visit visits[64];
        int count = list_visits(found, word, lanes->live[word], memory->depth, visits);
        read[word] = rows + word * width;
        if (count == 1 && visits[0].lanes == lanes->live[word]) read[word] = contents + visits[0].row * width;
        else if (lanes->live[word]) merge_rows(rows + word * width, contents, width, visits, count);
    }
    const int32_t *places = found->access->data;
    for (int64_t bit = 0; bit < width; bit++) {
        uint64_t *to = (uint64_t *)&frame[places[bit]];
#pragma GCC unroll 8
        for (int word = 0; word < TILE_WORDS; word++) to[word] = read[word][bit];
    }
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

void read_memory(const struct memory *memory, const struct access *read, const struct lanes *lanes, vector *frame,
                 uint64_t *rows) {
    struct addresses found;
    compare_addresses(&found, read, frame, lanes->live);
    if (memory->shared) read_shared(memory, &found, lanes, frame);
    else read_own(memory, &found, lanes, frame, rows);
}

static void write_row(uint64_t *row, const uint64_t *data, const uint64_t *enable, uint64_t lanes, int64_t width) {
    int64_t bit = 0;
    for (; bit + TILE_WORDS <= width; bit += TILE_WORDS) {
        vector old = load(row + bit);
        store(row + bit, old ^ ((old ^ load(data + bit)) & load(enable + bit) & lanes));
    }
    for (; bit < width; bit++) row[bit] ^= (row[bit] ^ data[bit]) & enable[bit] & lanes;
}

void write_memory(const struct memory *memory, const struct access *write, const struct lanes *lanes,
                  const vector *frame, uint64_t *rows) {
    int64_t width = memory->width;
    vector writing = {0};
    for (int64_t bit = 0; bit < width; bit++) writing |= frame[write->enable[bit]];
    writing &= lanes->live;
    if (!any(writing)) return;
    struct addresses found;
    compare_addresses(&found, write, frame, writing);
    uint64_t *data = rows, *enable = rows + width;
    for (int word = 0; word < TILE_WORDS; word++) {
        struct visit visits[64];
        int count = list_visits(&found, word, writing[word], memory->depth, visits);
        for (int64_t bit = 0; count && bit < width; bit++) {
            data[bit] = frame[write->data[bit]][word];
            enable[bit] = frame[write->enable[bit]][word];
        }
        uint64_t *contents = first_row(memory, lanes->copy[word]);
        for (int i = 0; i < count; i++)
            write_row(contents + visits[i].row * width, data, enable, visits[i].lanes, width);
    }
}

/* Move `row_count` rows of a memory, from `first_copy` on, between its own form and `plain`. That is
 * [data set][row][64 bits], with the data sets `stride` words apart.
 */
void gatec_move_rows(const struct memory *memory, int64_t first_copy, int64_t datasets, int64_t row, int64_t row_count,
                     uint64_t *plain, int64_t stride, int64_t to_plain) {
    int64_t words = (datasets + 63) / 64, columns = (memory->width + 63) / 64;
    for (int64_t word = 0; word < words; word++) {
        uint64_t *own = first_row(memory, first_copy + word) + row * memory->width;
        int lane_count = least(64, datasets - 64 * word);
        for (int64_t first = 0; first < row_count * columns; first += TILE_WORDS) {
            int count = least(TILE_WORDS, row_count * columns - first);
            uint64_t *lanes = plain + 64 * word * stride + first;
            vector square[64] = {0};
            if (!to_plain) {
                for (int lane = 0; lane < lane_count; lane++)
                    copy_words((uint64_t *)&square[lane], lanes + lane * stride, count);
                transpose(square);
            }
            for (int i = 0; i < count; i++) {
                int64_t first_bit = (first + i) % columns * 64;
                uint64_t *bits = own + (first + i) / columns * memory->width + first_bit;
                for (int bit = 0; bit < least(64, memory->width - first_bit); bit++) {
                    if (to_plain) square[bit][i] = bits[bit];
                    else if (bits[bit] != square[bit][i]) bits[bit] = square[bit][i]; /* pages of zeros stay unmapped */
                }
            }
            if (to_plain) {
                transpose(square);
                for (int lane = 0; lane < lane_count; lane++)
                    copy_words(lanes + lane * stride, (uint64_t *)&square[lane], count);
            }
        }
    }
}
