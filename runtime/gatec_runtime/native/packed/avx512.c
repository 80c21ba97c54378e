/* The cycle with AVX-512's selects, compressions and multiplications. */
#include "packing.h"

#ifdef __x86_64__
#include <immintrin.h>
#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512vl,avx512dq,bmi,bmi2,popcnt"))), apply_to = function)
#else
#pragma GCC target("avx512vl,avx512dq,bmi,bmi2,popcnt")
#endif

static inline __m256i choose(__m256i zero, __m256i one, __m256i which) {
    return _mm256_ternarylogic_epi32(zero, which, one, 0xB8);
}

#include "x86.h"

static inline struct hits find_hits(const struct chip *chip, const struct readers *readers, uint32_t change) {
    __m256i bits = load(readers->bits), places = load(readers->place), changes = _mm256_set1_epi32(change);
    __mmask8 hit = _mm256_test_epi32_mask(bits, changes);
    places = _mm256_mask_compress_epi32(places, hit, places);
    return (struct hits){_mm256_mask_compress_epi32(bits, hit, bits), places, changes, __builtin_popcount(hit)};
}

#include "cycle.h"

static uint64_t random_bits(uint64_t counter, int lane, int count) {
    typedef uint64_t eight __attribute__((vector_size(64)));
    eight counters = counter + (GOLDEN << 32) * (eight){0, 1, 2, 3, 4, 5, 6, 7};
    uint64_t bits = 0;
    for (int i = 0; i < count; i += 8, counters += GOLDEN << 35) {
        eight x = counters;
        MIX(x);
        bits |= (uint64_t)_mm512_test_epi64_mask((__m512i)x, _mm512_set1_epi64(1ull << lane)) << i;
    }
    return bits;
}

const struct target avx512_target = {settle, commit, random_bits, {cost_by_windows, sweep_by_windows}};

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
