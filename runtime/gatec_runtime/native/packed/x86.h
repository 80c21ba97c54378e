/* What AVX2 and AVX-512 do alike. cycle.h explains the functions. */
#include <immintrin.h>

struct hits {
    __m256i bits, places, changes;
    size_t count;
};

static inline __m256i load(const void *from) { return _mm256_loadu_si256(from); }
static inline void store(void *to, __m256i values) { _mm256_storeu_si256(to, values); }
static inline uint32_t flagged(const uint8_t *flags) { return _mm256_movemask_epi8(load(flags)); }
static inline uint32_t extract(uint32_t value, uint32_t bits) { return _pext_u32(value, bits); }

static inline void append_run(uint32_t *list, uint32_t first, uint32_t step) {
    __m256i steps = _mm256_setr_epi32(0, step, 2 * step, 3 * step, 4 * step, 5 * step, 6 * step, 7 * step);
    store(list, _mm256_add_epi32(_mm256_set1_epi32(first), steps));
}

/* In halves, as they were stored: one load of both would have to wait for the stores to finish. */
static inline __m256i load_window(const uint64_t *window) {
    return _mm256_blend_epi32(_mm256_set1_epi64x(window[0]), _mm256_set1_epi64x(window[1]), 0xCC);
}

/* 0xFF in the lanes whose operand is 1. */
static inline __m256i pick(__m256i window, const uint8_t *picks) {
    __m256i places = load(picks), numbers = _mm256_and_si256(_mm256_srli_epi16(places, 4), _mm256_set1_epi8(7));
    __m256i bits = _mm256_shuffle_epi8(_mm256_set1_epi64x(0x8040201008040201), numbers);
    return _mm256_cmpeq_epi8(_mm256_and_si256(_mm256_shuffle_epi8(window, places), bits), bits);
}

/* The last three operands choose a byte of each table, and the first three shift its bit to the top. */
static inline __attribute__((always_inline)) uint32_t look_up(const struct group *group, const uint64_t *from) {
    __m256i window = load_window(from), rows[4], operand = pick(window, group->picks[5]);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) rows[i] = choose(load(group->tables[i]), load(group->tables[i + 4]), operand);
    operand = pick(window, group->picks[4]);
    __m256i low = choose(rows[0], rows[2], operand), high = choose(rows[1], rows[3], operand);
    __m256i byte = choose(low, high, pick(window, group->picks[3]));
    byte = choose(_mm256_slli_epi16(byte, 4), byte, pick(window, group->picks[2]));
    byte = choose(_mm256_slli_epi16(byte, 2), byte, pick(window, group->picks[1]));
    return _mm256_movemask_epi8(choose(_mm256_add_epi8(byte, byte), byte, pick(window, group->picks[0])));
}
