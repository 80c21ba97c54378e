/* One net across the lanes of a tile. The engine is built once for each target, with that target's TILE_WORDS. */
#ifndef GATEC_VECTOR_H
#define GATEC_VECTOR_H

#include <stdint.h>
#if TILE_WORDS > 2
#include <immintrin.h>
#endif

typedef uint64_t vector __attribute__((vector_size(8 * TILE_WORDS), may_alias));
typedef uint64_t unaligned_vector __attribute__((vector_size(8 * TILE_WORDS), aligned(1), may_alias));

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static inline vector load(const void *from) { return *(const unaligned_vector *)from; }

static inline void store(void *to, vector value) { *(unaligned_vector *)to = value; }

/* A store that bypasses the cache. Other threads see it after `finish_streams`. */
static inline void stream(vector *to, vector value) {
#if TILE_WORDS == 8
    _mm512_stream_si512((__m512i *)to, (__m512i)value);
#elif TILE_WORDS == 4
    _mm256_stream_si256((__m256i *)to, (__m256i)value);
#else
    *to = value;
#endif
}

static inline void finish_streams(void) {
#if TILE_WORDS > 2
    _mm_sfence();
#endif
}

static inline vector repeat(uint64_t word) { return (vector){0} + word; }

static inline int any(vector value) {
#if TILE_WORDS == 8
    return _mm512_test_epi64_mask((__m512i)value, (__m512i)value) != 0;
#elif TILE_WORDS == 4
    return !_mm256_testz_si256((__m256i)value, (__m256i)value);
#else
    return (value[0] | value[1]) != 0;
#endif
}

static inline void copy_words(uint64_t *to, const uint64_t *from, int64_t count) {
    int64_t word = 0;
    for (; word + TILE_WORDS <= count; word += TILE_WORDS) store(to + word, load(from + word));
    for (; word < count; word++) to[word] = from[word];
}

/* Three of the six rounds of a transposition, on eight rows that lie `step` apart and so fit in registers. */
static inline __attribute__((always_inline)) void swap_blocks(vector *rows, int step) {
    vector held[8];
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) held[i] = rows[i * step];
#pragma GCC unroll 3
    for (int round = 0; round < 3; round++) {
        int distance = 1 << round, shift = distance * step;
        uint64_t low = UINT64_MAX / ((1ull << shift) + 1);
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            if (i & distance) continue;
            vector moved = (held[i] >> shift ^ held[i + distance]) & low;
            held[i] ^= moved << shift;
            held[i + distance] ^= moved;
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) rows[i * step] = held[i];
}

/* Transpose TILE_WORDS squares of 64 by 64 bits, side by side. */
static inline void transpose(vector rows[64]) {
    for (int i = 0; i < 8; i++) swap_blocks(rows + i, 8);
    for (int i = 0; i < 8; i++) swap_blocks(rows + 8 * i, 1);
}

#endif
