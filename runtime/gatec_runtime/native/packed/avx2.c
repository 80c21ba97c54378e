/* The cycle with AVX2 and BMI2. */
#include "packing.h"

#ifdef __x86_64__
#include <immintrin.h>
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,bmi,bmi2,popcnt"))), apply_to = function)
#else
#pragma GCC target("avx2,bmi,bmi2,popcnt")
#endif

static inline __m256i choose(__m256i zero, __m256i one, __m256i which) {
    __asm__("vpblendvb %3, %2, %1, %0" : "=x"(zero) : "x"(zero), "xm"(one), "x"(which)); /* GCC 12 adds a compare */
    return zero;
}

#include "x86.h"

static inline struct hits find_hits(const struct chip *chip, const struct readers *readers, uint32_t change) {
    __m256i bits = load(readers->bits), changes = _mm256_set1_epi32(change);
    __m256i missed = _mm256_cmpeq_epi32(_mm256_and_si256(bits, changes), _mm256_setzero_si256());
    unsigned hit = _mm256_movemask_ps(_mm256_castsi256_ps(missed)) ^ 0xFF;
    __m256i order = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)chip->compactions[hit]));
    __m256i places = _mm256_permutevar8x32_epi32(load(readers->place), order);
    return (struct hits){_mm256_permutevar8x32_epi32(bits, order), places, changes, __builtin_popcount(hit)};
}

#include "cycle.h"

static uint64_t random_bits(uint64_t counter, int lane, int count) {
    return portable_target.random_bits(counter, lane, count);
}

const struct target avx2_target = {settle, commit, random_bits, {cost_by_windows, sweep_by_windows}};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
