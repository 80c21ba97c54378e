/* The forms of a memory's contents. A *copy* is one instance's memory in one word of 64 data sets.
 *
 * - Tiled, for shallow memories: [tile of copies][row][bit][copy]. A port works on whole vectors, as logic does.
 * - Sliced: [copy][row][bit]. A port costs the width for each row that the copy's lanes name.
 * - By lane: [copy][row][lane][bit], packed, so that a row takes the same room. A port costs the same whatever the
 *   lanes name. A sliced copy takes this form, in place and for good, once its *detours* have added up: the
 *   rows that it has visited of late, beyond what a port by lane costs.
 */
#ifndef GATEC_MEMORY_H
#define GATEC_MEMORY_H

#include "engine.h"

enum { BY_LANE = -1 }; /* in place of a copy's detours */

/* A port's address in each lane of a tile. */
struct addresses {
    const struct access *access;
    const vector *frame;
    vector common;   /* each word's address, if its lanes agree */
    vector disagree; /* not 0 where they do not */
    int listed;
    vector of_lane[64]; /* once listed */
};

static inline void list_addresses(struct addresses *found) {
    if (found->listed) return;
    for (int bit = 0; bit < 64; bit++)
        found->of_lane[bit] = bit < found->access->address_bits ? found->frame[found->access->address[bit]] : repeat(0);
    transpose(found->of_lane);
    found->listed = 1;
}

static inline uint64_t *row_of(const struct memory *memory, int64_t copy, int64_t row) {
    int64_t word = memory->tiled ? copy % TILE_WORDS : 0, step = memory->tiled ? TILE_WORDS : 1;
    return memory->contents + ((copy - word) * memory->depth + row * step) * memory->width + word;
}

static inline int is_by_lane(const struct memory *memory, int64_t copy) {
    return !memory->tiled && memory->detours[copy] == BY_LANE;
}

static inline uint64_t low_bits(int count) { return UINT64_MAX >> (64 - count); }

/* From 1 to 64 bits, at any place in a row that is by lane. */
INLINE uint64_t get_bits(const uint64_t *row, uint64_t place, int count) {
    uint64_t bits = row[place / 64] >> place % 64;
    if (place % 64 + count > 64) bits |= row[place / 64 + 1] << -place % 64;
    return bits & low_bits(count);
}

INLINE void put_bits(uint64_t *row, uint64_t place, uint64_t bits, uint64_t mask) {
    uint64_t *word = row + place / 64, shift = place % 64, beyond = mask >> 1 >> (63 - shift);
    word[0] ^= (word[0] ^ bits << shift) & mask << shift;
    if (beyond) word[1] ^= (word[1] ^ bits >> (64 - shift)) & beyond;
}

/* `live` or `writing` are the lanes to serve. */
void read_tiled(const struct memory *memory, const struct access *read, const struct lanes *lanes, vector *frame);
void write_tiled(const struct memory *memory, const struct access *write, const struct lanes *lanes, vector writing,
                 const vector *frame);
void read_sliced(const struct memory *memory, struct addresses *found, const struct lanes *lanes, vector live,
                 vector *frame, uint64_t *rows);
void write_sliced(const struct memory *memory, struct addresses *found, const struct lanes *lanes, vector writing,
                  uint64_t *rows);
void read_by_lane(const struct memory *memory, struct addresses *found, const struct lanes *lanes, vector live,
                  vector *frame);
void write_by_lane(const struct memory *memory, struct addresses *found, const struct lanes *lanes, vector writing);

void rearrange_by_lane(const struct memory *memory, int64_t copy, uint64_t *rows);

#endif
