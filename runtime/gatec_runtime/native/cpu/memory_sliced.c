/* Ports of sliced copies. A word of lanes visits each row that its lanes name, so the cost never follows the depth. */
#include "memory.h"

/* Looking for lanes that share an address pays while there can be few addresses, or for the first few. */
enum { FEW_ADDRESS_BITS = 5, FEW_VISITS = 3 };
enum { VISITS_OF_A_PORT_BY_LANE = 4 }; /* what that costs, estimated from the instructions of each */

struct visit {
    uint64_t row, lanes;
};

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

static void note_visits(const struct memory *memory, int64_t copy, int count) {
    int64_t *detours = &memory->detours[copy], sum = *detours + count - VISITS_OF_A_PORT_BY_LANE;
    if (sum > 0 || *detours) *detours = sum > 0 ? sum : 0; /* other threads have the neighbours */
}

static void merge_rows(uint64_t *merged, const uint64_t *contents, int64_t width, const struct visit *visits,
                       int count) {
    for (int64_t bit = 0; bit < width; bit += TILE_WORDS) { /* both arrays have room for the overrun */
        vector bits = {0};
        for (int i = 0; i < count; i++) bits |= load(contents + visits[i].row * width + bit) & visits[i].lanes;
        store(merged + bit, bits);
    }
}

void read_sliced(const struct memory *memory, struct addresses *found, const struct lanes *lanes, vector live,
                 vector *frame, uint64_t *rows) {
    int64_t width = memory->width;
    const uint64_t *read[TILE_WORDS];
    for (int word = 0; word < TILE_WORDS; word++) {
        const uint64_t *contents = row_of(memory, lanes->copy[word], 0);
        struct visit visits[64];
        int count = list_visits(found, word, live[word], memory->depth, visits);
        if (live[word]) note_visits(memory, lanes->copy[word], count);
        read[word] = rows + word * width;
        if (count == 1 && visits[0].lanes == live[word]) read[word] = contents + visits[0].row * width;
        else if (live[word]) merge_rows(rows + word * width, contents, width, visits, count);
    }
    const int32_t *places = found->access->data;
    for (int64_t bit = 0; bit < width; bit++) {
        uint64_t *to = (uint64_t *)&frame[places[bit]];
#pragma GCC unroll 8
        for (int word = 0; word < TILE_WORDS; word++) to[word] = read[word][bit];
    }
}

static void write_row(uint64_t *row, const uint64_t *data, const uint64_t *enable, uint64_t lanes, int64_t width) {
    int64_t bit = 0;
    for (; bit + TILE_WORDS <= width; bit += TILE_WORDS) {
        vector old = load(row + bit);
        store(row + bit, old ^ ((old ^ load(data + bit)) & load(enable + bit) & lanes));
    }
    for (; bit < width; bit++) row[bit] ^= (row[bit] ^ data[bit]) & enable[bit] & lanes;
}

void write_sliced(const struct memory *memory, struct addresses *found, const struct lanes *lanes, vector writing,
                  uint64_t *rows) {
    const struct access *write = found->access;
    const vector *frame = found->frame;
    int64_t width = memory->width;
    uint64_t *data = rows, *enable = rows + width;
    for (int word = 0; word < TILE_WORDS; word++) {
        struct visit visits[64];
        int count = list_visits(found, word, writing[word], memory->depth, visits);
        if (count > VISITS_OF_A_PORT_BY_LANE) note_visits(memory, lanes->copy[word], count);
        for (int64_t bit = 0; count && bit < width; bit++) {
            data[bit] = frame[write->data[bit]][word];
            enable[bit] = frame[write->enable[bit]][word];
        }
        uint64_t *contents = row_of(memory, lanes->copy[word], 0);
        for (int i = 0; i < count; i++)
            write_row(contents + visits[i].row * width, data, enable, visits[i].lanes, width);
    }
}
