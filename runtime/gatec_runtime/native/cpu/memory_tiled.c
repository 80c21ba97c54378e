/* Ports of tiled memories: a decoder and a multiplexer, over the rows that some lane names. */
#include "memory.h"

enum { MOST_ROWS = 16 }; /* `_MOST_TILED_ROWS` in layout.py */

struct choice {
    int count;
    vector *row[MOST_ROWS];
    vector lanes[MOST_ROWS];
};

/* `wanted` has a lane, and the tile's copies are those of one tile of the contents. */
INLINE void decode(struct choice *choice, const struct memory *memory, const struct access *access,
                   const struct lanes *lanes, vector wanted, const vector *frame) {
    int word = 0, rows = 1;
    while (!lanes->live[word]) word++;
    vector *contents = (vector *)row_of(memory, lanes->copy[word] - word, 0), *naming = choice->lanes;
    int telling = least(access->address_bits, __builtin_ctz(MOST_ROWS));
    for (int bit = telling; bit < access->address_bits; bit++) wanted &= ~frame[access->address[bit]];
    naming[0] = wanted;
    for (int bit = 0; bit < telling; bit++, rows *= 2) {
        vector ones = frame[access->address[bit]];
        for (int row = 0; row < rows; row++) naming[rows + row] = naming[row] & ones, naming[row] &= ~ones;
    }
    int count = 0;
    for (int row = 0; row < least(rows, memory->depth); row++) {
        choice->row[count] = contents + row * memory->width;
        choice->lanes[count] = naming[row];
        count += any(naming[row]);
    }
    choice->count = count;
}

void read_tiled(const struct memory *memory, const struct access *read, const struct lanes *lanes, vector *frame) {
    struct choice choice;
    choice.count = 0; /* the queues of an unused bus stay out of the cache */
    if (__atomic_load_n(memory->written, __ATOMIC_RELAXED)) decode(&choice, memory, read, lanes, lanes->live, frame);
    const int32_t *places = read->data;
    int64_t width = memory->width, count = choice.count;
    if (count == 1) {
        const vector *row = choice.row[0], naming = choice.lanes[0];
        for (int64_t bit = 0; bit < width; bit++) frame[places[bit]] = row[bit] & naming;
        return;
    }
    for (int64_t bit = 0; bit < width; bit++) {
        vector bits = {0};
        for (int i = 0; i < count; i++) bits |= choice.row[i][bit] & choice.lanes[i];
        frame[places[bit]] = bits;
    }
}

void write_tiled(const struct memory *memory, const struct access *write, const struct lanes *lanes, vector writing,
                 const vector *frame) {
    struct choice choice;
    if (!__atomic_load_n(memory->written, __ATOMIC_RELAXED)) __atomic_store_n(memory->written, 1, __ATOMIC_RELAXED);
    decode(&choice, memory, write, lanes, writing, frame);
    const int32_t *data = write->data, *enable = write->enable;
    for (int64_t i = 0, width = memory->width; i < choice.count; i++) {
        vector *row = choice.row[i], naming = choice.lanes[i];
        for (int64_t bit = 0; bit < width; bit++)
            row[bit] ^= (row[bit] ^ frame[data[bit]]) & frame[enable[bit]] & naming;
    }
}
