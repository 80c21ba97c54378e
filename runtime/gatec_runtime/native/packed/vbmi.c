/* A sweep with AVX-512 VBMI, in which one instruction takes all that half a window needs from a *page* of 1,024 nets.
 *
 * To be on few pages, the groups' results and the state are copied side by side, to the room before the sources.
 */
#include "packing.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VBMI __attribute__((target("avx512vl,avx512bw,avx512vbmi,bmi2,popcnt")))
#define BOTH(k) _Pragma("GCC unroll 2") for (int k = 0; k < 2; k++)

enum { PAGE_BYTES = 128, HALF = WINDOW / 2, PAGES_COST = 2, STAGE_COST = 20 };

/* Its window has a byte for each net, in their order. */
struct paged_group {
    uint8_t bytes[WINDOW], bits[WINDOW]; /* where each lies in its page, and a mask for that byte */
    uint8_t picks[OPERANDS * LANES], tables[8][LANES];
};

/* One page for each half of a window: the lanes that are on it, and its start. */
struct pages { uint64_t lanes[2]; const __m512i *start[2]; };

struct wanted { uint32_t net, place, start; }; /* among the copies, in the group's own window, and of its page */

static int by_net(const void *a, const void *b) {
    uint32_t first = ((const struct wanted *)a)->net, second = ((const struct wanted *)b)->net;
    return (first > second) - (first < second);
}

static uint32_t net_of(const struct network *network, const struct packing *packing, uint32_t source, uint32_t bit) {
    int32_t own = source - network->first_group_source;
    if (own < 0) return LANES * (packing->sources - packing->copies + source) + bit;
    if (own % 2 == 0) return LANES * (own / 2) + bit;
    return 8 * packing->first_state[own / 2] + __builtin_popcount(packing->held[own / 2] & ((1u << bit) - 1));
}

static uint32_t list_wanted(const struct network *network, const struct packing *packing, size_t group,
                            struct wanted *wanted) {
    uint32_t count = 0;
    for (uint32_t i = packing->first_by_window[2 * group]; i < packing->first_by_window[2 * group + 2]; i++)
        for (struct reader left = packing->by_window[i]; left.bits; left.bits &= left.bits - 1, count++)
            wanted[count] = (struct wanted){net_of(network, packing, left.source, __builtin_ctz(left.bits)), count};
    qsort(wanted, count, sizeof *wanted, by_net);
    return count;
}

/* Gives how many nets the first half of the window takes, so that both are on about as many pages. */
static uint32_t choose_pages(struct wanted *wanted, uint32_t count) {
    uint32_t firsts[WINDOW + 1] = {0}, pages = 0, start = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t byte = wanted[i].net / 8;
        if (!i || byte >= start + PAGE_BYTES) start = byte - byte % 64, firsts[pages++] = i;
        wanted[i].start = start;
    }
    uint32_t split = firsts[pages / 2];
    return split > HALF ? HALF : count - split > HALF ? count - HALF : split;
}

static void wire_pages(const struct network *network, struct packing *packing, size_t group) {
    struct paged_group *paged = &packing->paged[group];
    struct wanted wanted[WINDOW];
    uint8_t lane_of[WINDOW] = {0};
    uint32_t count = list_wanted(network, packing, group, wanted), split = choose_pages(wanted, count);
    uint32_t first = packing->first_pages[group], stops[2] = {first, first};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t half = i >= split, lane = half ? HALF + i - split : i, start = wanted[i].start;
        stops[half] += stops[half] == first || start != wanted[i - 1].start;
        packing->pages[stops[half] - 1].start[half] = (const __m512i *)packing->copies + start / 64;
        packing->pages[stops[half] - 1].lanes[half] |= 1ull << lane % HALF;
        paged->bytes[lane] = wanted[i].net / 8 - start, paged->bits[lane] = 1 << wanted[i].net % 8;
        lane_of[wanted[i].place] = lane;
    }
    packing->first_pages[group + 1] = stops[stops[1] > stops[0]];
    for (uint32_t i = first; i < packing->first_pages[group + 1]; i++)
        BOTH(k) if (i >= stops[k]) packing->pages[i].start[k] = (const __m512i *)packing->copies;
    memcpy(paged->tables, packing->groups[group].tables, sizeof paged->tables);
    for (int i = 0; i < OPERANDS * LANES; i++) {
        uint8_t pick = packing->groups[group].picks[i / LANES][i % LANES];
        paged->picks[i] = lane_of[pick % 16 * 8 + pick / 16];
    }
}

static int64_t prepare(const struct network *network, struct packing *packing) {
    size_t groups = packing->group_count, readers = packing->first_by_window[2 * groups];
    uint32_t *first_state = packing->first_state = take(&packing->arena, groups + 1, 4);
    packing->paged = take(&packing->arena, groups, sizeof *packing->paged);
    packing->first_pages = take(&packing->arena, groups + 1, 4);
    packing->pages = take(&packing->arena, 2 * readers, sizeof *packing->pages); /* a source may lie on two */
    if (packing->arena.failed) return 0;
    first_state[0] = 4 * groups;
    for (size_t i = 0; i < groups; i++) first_state[i + 1] = first_state[i] + units(__builtin_popcount(packing->held[i]), 8);
    for (size_t group = 0; group < groups; group++) wire_pages(network, packing, group);
    return PAGES_COST * (int64_t)packing->first_pages[groups] + STAGE_COST * packing->stage_count;
}

/* Each group's state starts at a byte, and overwrites the zeros after that of the one before. */
VBMI static inline void copy_state(const struct packing *packing, const uint32_t *sources) {
    for (size_t group = 0; group < (size_t)packing->first_output; group++) {
        uint32_t bits = _pext_u32(sources[2 * group + 1], packing->held[group]);
        memcpy((char *)packing->copies + packing->first_state[group], &bits, 4);
    }
}

/* 0xFF for each net that is 1. Each page's bytes take the place of their own numbers. */
VBMI static inline void gather(const struct packing *packing, size_t group, __m512i halves[2]) {
    const struct paged_group *paged = &packing->paged[group];
    BOTH(k) halves[k] = _mm512_load_si512(paged->bytes + HALF * k);
    const struct pages *pages = packing->pages + packing->first_pages[group];
    for (; pages < packing->pages + packing->first_pages[group + 1]; pages++)
        BOTH(k) __asm__("vpermi2b %2, %1, %0%{%3%}" /* GCC 12 adds two moves to the intrinsic */
                        : "+v"(halves[k])
                        : "v"(pages->start[k][0]), "m"(pages->start[k][1]), "Yk"(pages->lanes[k]));
    BOTH(k) halves[k] = _mm512_movm_epi8(_mm512_test_epi8_mask(halves[k], _mm512_load_si512(paged->bits + HALF * k)));
}

#define CHOOSE(zero, one, which) _mm256_ternarylogic_epi32(zero, which, one, 0xB8)
#define ROWS(pattern, which) CHOOSE(_mm256_set1_epi8(~(char)pattern), _mm256_set1_epi8((char)pattern), which)

/* The last three operands choose a byte of each table, and the first three a bit of that. */
VBMI static inline uint32_t look_up(const struct packing *packing, size_t group) {
    __m512i window[2];
    gather(packing, group, window);
    __m256i operands[OPERANDS], rows[4];
    const __m256i *tables = (const __m256i *)packing->paged[group].tables;
#pragma GCC unroll 3
    for (int i = 0; i < OPERANDS; i += 2) {
        __m512i picks = _mm512_load_si512(packing->paged[group].picks + LANES * i);
        __m512i two = _mm512_permutex2var_epi8(window[0], picks, window[1]);
        operands[i] = _mm512_castsi512_si256(two), operands[i + 1] = _mm512_extracti64x4_epi64(two, 1);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) rows[i] = CHOOSE(tables[i], tables[i + 4], operands[5]);
    __m256i byte = CHOOSE(CHOOSE(rows[0], rows[2], operands[4]), CHOOSE(rows[1], rows[3], operands[4]), operands[3]);
    return _mm256_test_epi8_mask(byte, ROWS(0xAA, operands[0]) & ROWS(0xCC, operands[1]) & ROWS(0xF0, operands[2]));
}

/* The copies are stored last, because a load of a page would have to wait for each store into it. */
VBMI static void run(const struct chip *chip, size_t start, size_t stop) {
    const struct packing own = chip->packing, *packing = &own; /* a copy, which no store can reach */
    uint32_t *sources = packing->sources + chip->network.first_group_source;
    if (!start) copy_state(packing, sources);
    for (size_t group = start; group < stop; group++) sources[2 * group] = look_up(packing, group);
    for (size_t group = start; group < stop; group++) packing->copies[group] = sources[2 * group];
}

const struct sweeper vbmi_sweeper = {prepare, run};
#endif
