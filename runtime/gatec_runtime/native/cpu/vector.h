/* One net across the lanes of a tile. The engine is built once for each target, with that target's TILE_WORDS. */
#ifndef GATEC_VECTOR_H
#define GATEC_VECTOR_H

#include <stdint.h>
#include <string.h>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))

typedef uint64_t vector __attribute__((vector_size(8 * TILE_WORDS), may_alias));
typedef uint64_t unaligned_vector __attribute__((vector_size(8 * TILE_WORDS), aligned(1), may_alias));

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static inline vector load(const void *from) { return *(const unaligned_vector *)from; }

static inline void store(void *to, vector value) { *(unaligned_vector *)to = value; }

/* These three stop at the end of a vector, or sooner if there is less room. */
INLINE vector load_bytes(const void *from, int64_t room) {
    if (room >= (int64_t)sizeof(vector)) return load(from);
    vector value = {0};
    memcpy(&value, from, room);
    return value;
}

INLINE void store_bytes(void *to, vector value, int64_t room) {
    if (room >= (int64_t)sizeof(vector)) store(to, value);
    else memcpy(to, &value, room);
}

INLINE void store_words(uint64_t *to, vector value, int64_t room) {
    if (room == 1) *to = value[0];
    else store_bytes(to, value, 8 * room);
}

/* A store that bypasses the cache. Other threads see it after `finish_streams`. */
static inline void stream(vector *to, vector value) {
#if TILE_WORDS == 8 && defined(__AVX512F__)
    _mm512_stream_si512((__m512i *)to, (__m512i)value);
#elif TILE_WORDS == 4 && defined(__AVX2__)
    _mm256_stream_si256((__m256i *)to, (__m256i)value);
#else
    *to = value;
#endif
}

static inline void finish_streams(void) {
#if defined(__AVX2__)
    _mm_sfence();
#endif
}

static inline vector repeat(uint64_t word) { return (vector){0} + word; }

/* 0, 1, 2 and so on. */
static inline vector counting(void) {
    static const uint64_t numbers[8] = {0, 1, 2, 3, 4, 5, 6, 7};
    return load(numbers);
}

static inline int any(vector value) {
#if TILE_WORDS == 8 && defined(__AVX512F__)
    return _mm512_test_epi64_mask((__m512i)value, (__m512i)value) != 0;
#elif TILE_WORDS == 4 && defined(__AVX2__)
    return !_mm256_testz_si256((__m256i)value, (__m256i)value);
#else
    uint64_t all = 0;
    for (int i = 0; i < TILE_WORDS; i++) all |= value[i];
    return all != 0;
#endif
}

/* Fewer than a vector holds. */
INLINE void copy_few_words(uint64_t *to, const uint64_t *from, int64_t count) {
#pragma GCC unroll 3
    for (int size = TILE_WORDS / 2; size; size /= 2)
        if (count & size) memcpy(to, from, 8 * size), to += size, from += size;
}

static inline void copy_words(uint64_t *to, const uint64_t *from, int64_t count) {
    int64_t word = 0;
    for (; word + TILE_WORDS <= count; word += TILE_WORDS) store(to + word, load(from + word));
    copy_few_words(to + word, from + word, count - word);
}

/* Transpose squares of 8 by 8 fields, which are bits or bytes. */
INLINE void transpose_eight(vector rows[8], int field_bits) {
#pragma GCC unroll 3
    for (int round = 0; round < 3; round++) {
        int distance = 1 << round, shift = distance * field_bits;
        uint64_t low = UINT64_MAX / ((1ull << shift) + 1);
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) {
            if (i & distance) continue;
            vector moved = (rows[i] >> shift ^ rows[i + distance]) & low;
            rows[i] ^= moved << shift;
            rows[i + distance] ^= moved;
        }
    }
}

/* The same on rows that lie as far apart as a field is wide. */
INLINE void transpose_fields(vector *rows, int field_bits) {
    vector held[8];
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) held[i] = rows[i * field_bits];
    transpose_eight(held, field_bits);
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) rows[i * field_bits] = held[i];
}

/* Transpose TILE_WORDS squares of 64 by 64 bits, side by side. */
static inline void transpose(vector rows[64]) {
    for (int i = 0; i < 8; i++) transpose_fields(rows + i, 8);
    for (int i = 0; i < 8; i++) transpose_fields(rows + 8 * i, 1);
}

/* The words of two vectors, laid end to end, that `places` names. */
INLINE vector pick(vector first, vector second, vector places) {
#if defined(__clang__)
    vector picked;
    for (int i = 0; i < TILE_WORDS; i++) picked[i] = (places[i] < TILE_WORDS ? first : second)[places[i] % TILE_WORDS];
    return picked;
#else
    return __builtin_shuffle(first, second, places);
#endif
}

/* Transpose a square of words. */
INLINE void transpose_words(vector *to, const vector *from) {
    vector held[TILE_WORDS], place = counting();
#pragma GCC unroll 8
    for (int i = 0; i < TILE_WORDS; i++) held[i] = from[i];
#pragma GCC unroll 3
    for (int round = 0; round < __builtin_ctz(TILE_WORDS); round++) {
        int distance = 1 << round;
        vector lower = place + (place >> round & 1) * (TILE_WORDS - distance);
#pragma GCC unroll 8
        for (int i = 0; i < TILE_WORDS; i++) {
            if (i & distance) continue;
            vector first = held[i], second = held[i + distance];
            held[i] = pick(first, second, lower);
            held[i + distance] = pick(first, second, lower + distance);
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < TILE_WORDS; i++) to[i] = held[i];
}

#endif
