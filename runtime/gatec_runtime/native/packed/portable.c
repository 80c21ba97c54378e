/* The cycle in plain C. */
#include "packing.h"

static inline uint32_t look_up(const struct group *group, const uint64_t *window) {
    uint8_t bits[WINDOW];
    uint32_t results = 0;
    for (int bit = 0; bit < 8; bit++)
        for (int half = 0; half < 2; half++) {
            uint64_t bytes = window[half] >> bit & 0x0101010101010101;
            memcpy(&bits[16 * bit + 8 * half], &bytes, 8);
        }
    for (int lane = 0; lane < LANES; lane++) {
        unsigned row = 0;
#pragma GCC unroll 6
        for (int i = OPERANDS - 1; i >= 0; i--) row = 2 * row + bits[group->picks[i][lane]];
        results |= (group->tables[row / 8][lane] >> row % 8 & 1u) << lane;
    }
    return results;
}

static inline uint32_t flagged(const uint8_t *flags) {
    uint32_t found = 0;
    for (int i = 0; i < 32; i += 8) {
        uint64_t eight;
        memcpy(&eight, flags + i, 8);
        found |= (eight & 0x8040201008040201) * 0x0101010101010101 >> 56 << i;
    }
    return found;
}

static inline uint32_t extract(uint32_t value, uint32_t bits) {
    uint32_t result = 0;
    for (uint32_t next = 1; value & bits; bits &= bits - 1, next *= 2) result |= value & bits & -bits ? next : 0;
    return result;
}

static inline void append_run(uint32_t *list, uint32_t first, uint32_t step) {
    for (int i = 0; i < 8; i++) list[i] = first + i * step;
}

struct hits { uint32_t bits[READERS], places[READERS], changes[READERS], count; };

static inline struct hits find_hits(const struct chip *chip, const struct readers *readers, uint32_t change) {
    struct hits hits = {0};
    append_run(hits.changes, change, 0);
    for (int i = 0; i < READERS; i++) {
        hits.bits[hits.count] = readers->bits[i];
        hits.places[hits.count] = readers->place[i];
        hits.count += (readers->bits[i] & change) != 0;
    }
    return hits;
}

#include "cycle.h"

static uint64_t random_bits(uint64_t counter, int lane, int count) {
    uint64_t bits = 0;
    for (int i = 0; i < count; i++, counter += GOLDEN << 32) bits |= (mix(counter) >> lane & 1) << i;
    return bits;
}

const struct target portable_target = {settle, commit, random_bits, {cost_by_windows, sweep_by_windows}};
