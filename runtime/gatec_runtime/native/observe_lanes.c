/* The values of a cone's nodes, for many steps and data sets at once: loading, evaluating, counting and printing them.
 *
 * `values` has a row of `words` for each node. Data set `d` in step `s` is lane `s * stride + d`, where the stride is a
 * power of 2 below 64, or a multiple of 64. A step has one or three *moments*, and `nodes` is by moment and net.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "observe.h"

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define FOR_EACH_CPU __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_CPU
#endif

enum { MOST_MOMENTS = 3, CODE_ROOM = 8, TIME_ROOM = 22 };

typedef uint64_t vector __attribute__((vector_size(32), aligned(8), may_alias));

struct lanes {
    uint64_t *values;
    int64_t words, steps, datasets, stride;
};

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static inline uint64_t *row_of(const struct lanes *lanes, int32_t node) { return lanes->values + node * lanes->words; }

/* ---- Loading ---- */

static void transpose(uint64_t square[64]) {
    uint64_t low = UINT32_MAX;
    for (int distance = 32; distance; distance /= 2, low ^= low << distance) {
        for (int i = 0; i < 64; i = (i + distance + 1) & ~distance) {
            uint64_t moved = (square[i] >> distance ^ square[i + distance]) & low;
            square[i] ^= moved << distance;
            square[i + distance] ^= moved;
        }
    }
}

static bool load_transposed(const struct lanes *lanes, const uint64_t *rows, int64_t row_words, const int64_t *places,
                            const int32_t *nodes, int64_t count) {
    uint64_t *squares = calloc(64 * row_words, sizeof *squares);
    for (int64_t word = 0; squares && word < lanes->words; word++) {
        for (int64_t column = 0; column < row_words; column++) {
            for (int64_t i = 0; i < least(64, lanes->steps - 64 * word); i++)
                squares[64 * column + i] = rows[(64 * word + i) * row_words + column];
            transpose(squares + 64 * column);
        }
        for (int64_t i = 0; i < count; i++) row_of(lanes, nodes[i])[word] = squares[places[i]];
    }
    bool done = squares;
    free(squares);
    return done;
}

static void load_node(const struct lanes *lanes, const uint64_t *rows, int64_t row_words, int64_t place, int64_t apart,
                      uint64_t *to) {
    int64_t stride = lanes->stride;
    memset(to, 0, 8 * lanes->words);
    for (int64_t lane = 0; lane < lanes->steps * stride; lane += stride, rows += row_words) {
        if (apart == 1 && stride >= 64) memcpy(to + lane / 64, rows + place / 64, stride / 8);
        else if (apart == 1) to[lane / 64] |= (rows[place / 64] >> place % 64 & ((1ull << stride) - 1)) << lane % 64;
        else
            for (uint64_t at = lane, from = place; at < (uint64_t)(lane + lanes->datasets); at++, from += apart)
                to[at / 64] |= (rows[from / 64] >> from % 64 & 1) << at % 64;
    }
}

/* `rows` has a row for each step, laid out as the state of a `History` in engine.py, whose `step` is `apart`. */
void gatec_load(const struct lanes *lanes, const uint64_t *rows, int64_t row_words, const int64_t *places,
                int64_t apart, const int32_t *nodes, int64_t count) {
    bool is_dense = lanes->stride == 1 && count > 4 * row_words && lanes->steps > 16;
    if (is_dense && load_transposed(lanes, rows, row_words, places, nodes, count)) return;
    for (int64_t i = 0; i < count; i++) load_node(lanes, rows, row_words, places[i], apart, row_of(lanes, nodes[i]));
}

/* ---- Evaluating ---- */

/* From the table's algebraic normal form, in which each term is all 0 or all 1. */
#define APPLY(term, a, b, c)                                                                                           \
    (term[0] ^ (c & term[1]) ^ (b & (term[2] ^ (c & term[3]))) ^                                                       \
     (a & (term[4] ^ (c & term[5]) ^ (b & (term[6] ^ (c & term[7]))))))

static FOR_EACH_CPU void evaluate(struct lanes lanes, const struct node *nodes, const int32_t *gates, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        const struct node *gate = &nodes[gates[i]];
        const uint64_t *a = row_of(&lanes, gate->a), *b = row_of(&lanes, gate->b), *c = row_of(&lanes, gate->c);
        uint64_t *result = row_of(&lanes, gates[i]), form = gate->table, term[8];
        form ^= form << 1 & 0xAA, form ^= form << 2 & 0xCC, form ^= form << 4 & 0xF0;
#pragma GCC unroll 8
        for (int k = 0; k < 8; k++) term[k] = -(form >> k & 1);
        int64_t w = 0;
        for (; w + 4 <= lanes.words; w += 4) {
            vector x = *(const vector *)(a + w), y = *(const vector *)(b + w), z = *(const vector *)(c + w);
            *(vector *)(result + w) = APPLY(term, x, y, z);
        }
        for (; w < lanes.words; w++) result[w] = APPLY(term, a[w], b[w], c[w]);
    }
}

void gatec_evaluate(const struct lanes *lanes, const struct node *nodes, const int32_t *gates, int64_t count) {
    evaluate(*lanes, nodes, gates, count);
}

/* ---- Counting ---- */

struct tally {
    const int32_t *nodes;
    int64_t moments, count, is_first;
    const uint64_t *running; /* the lanes that count */
    int64_t span_count;      /* a span is some of those lanes in one moment, and a time that they last */
    const int64_t *spans;    /* [span][moment, time] */
    const uint64_t *span_lanes;
    uint64_t *last; /* [net][word]: the lanes of the moment before the first step */
    uint64_t *high; /* [net][2]: the time at 1, in 128 bits */
    int64_t *changes;
};

/* The changes from each step's last moment, `tail`, to the next step's first, `head`. */
static inline int64_t changes_between(const struct lanes *lanes, const struct tally *tally, const uint64_t *head,
                                      const uint64_t *tail, uint64_t *last) {
    int64_t changes = 0, stride = lanes->stride, words = lanes->words, end = (lanes->steps - 1) * stride;
    if (stride >= 64) {
        int64_t own = stride / 64;
        for (int64_t w = tally->is_first ? own : 0; w < words; w++)
            changes += __builtin_popcountll((head[w] ^ (w < own ? last[w] : tail[w - own])) & tally->running[w]);
        memcpy(last, tail + end / 64, 8 * own);
        return changes;
    }
    uint64_t carried = (tally->is_first ? *head : *last) & ((1ull << stride) - 1);
    for (int64_t w = 0; w < words; carried = tail[w++] >> (64 - stride))
        changes += __builtin_popcountll((head[w] ^ (tail[w] << stride | carried)) & tally->running[w]);
    *last = tail[end / 64] >> end % 64;
    return changes;
}

static FOR_EACH_CPU void count(struct lanes lanes, struct tally tally) {
    for (int64_t net = 0; net < tally.count; net++) {
        const uint64_t *rows[MOST_MOMENTS] = {0};
        for (int64_t m = 0; m < tally.moments; m++) rows[m] = row_of(&lanes, tally.nodes[m * tally.count + net]);
        uint64_t *last = tally.last + net * ((lanes.stride + 63) / 64), *high = tally.high + 2 * net;
        int64_t changes = changes_between(&lanes, &tally, rows[0], rows[tally.moments - 1], last);
        for (int64_t m = 1; m < tally.moments; m++)
            for (int64_t w = 0; rows[m] != rows[m - 1] && w < lanes.words; w++)
                changes += __builtin_popcountll((rows[m][w] ^ rows[m - 1][w]) & tally.running[w]);
        tally.changes[net] += changes;
        unsigned __int128 time = (unsigned __int128)high[1] << 64 | high[0];
        for (int64_t span = 0; span < tally.span_count; span++) {
            const uint64_t *row = rows[tally.spans[2 * span]], *own = tally.span_lanes + span * lanes.words;
            uint64_t ones = 0;
            for (int64_t w = 0; w < lanes.words; w++) ones += __builtin_popcountll(row[w] & own[w]);
            time += (unsigned __int128)ones * tally.spans[2 * span + 1];
        }
        high[0] = time, high[1] = time >> 64;
    }
}

void gatec_count(const struct lanes *lanes, const struct tally *tally) { count(*lanes, *tally); }

/* ---- Printing one data set's changes as VCD ---- */

struct waveform {
    const int32_t *nodes;
    int64_t moments, bits, count;
    const int64_t *starts; /* each variable's first bit, and then their end */
    const char *codes;     /* CODE_ROOM bytes for each variable: its code and a newline; the last is their length */
    uint8_t *last;         /* each bit's value in the moment before */
    uint64_t *changed;     /* [variable][moment], while a word is printed */
    uint64_t *column;      /* and that word of each node, so that they lie close */
    int64_t node_count;
    int64_t is_first;
    int64_t to_upper; /* with --xprop, how far each bit's upper bound lies after it; else 0 */
};

static char *print_time(char *to, uint64_t time) {
    char digits[TIME_ROOM], *start = digits + TIME_ROOM;
    *--start = '\n';
    do *--start = '0' + time % 10;
    while (time /= 10);
    *--start = '#';
    memcpy(to, start, digits + TIME_ROOM - start);
    return to + (digits + TIME_ROOM - start);
}

/* Mark the steps in which any of these bits changes, for each moment. */
static inline void mark_changes(const struct waveform *wave, int64_t first, int64_t end, uint64_t *changed) {
    for (int64_t bit = first; bit < end; bit++) {
        uint64_t tail = wave->column[wave->nodes[(wave->moments - 1) * wave->bits + bit]];
        uint64_t before = tail << 1 | wave->last[bit];
        for (int64_t m = 0; m < wave->moments; m++) {
            uint64_t now = wave->column[wave->nodes[m * wave->bits + bit]];
            changed[m] |= now ^ before;
            before = now;
        }
    }
}

/* Fill `changed`, and add each line's length to the size of its step and moment. */
static void find_changes(const struct waveform *wave, uint64_t steps, int64_t sizes[64][MOST_MOMENTS]) {
    for (int64_t i = 0; i < wave->count; i++) {
        uint64_t changed[MOST_MOMENTS] = {wave->is_first};
        int64_t first = wave->starts[i], end = wave->starts[i + 1], width = end - first;
        mark_changes(wave, first, end, changed);
        if (wave->to_upper) mark_changes(wave, first + wave->to_upper, end + wave->to_upper, changed);
        int64_t length = (width > 1 ? width + 2 : 1) + wave->codes[CODE_ROOM * (i + 1) - 1];
        for (int64_t m = 0; m < wave->moments; m++)
            for (uint64_t left = wave->changed[i * wave->moments + m] = changed[m] & steps; left; left &= left - 1)
                sizes[__builtin_ctzll(left)][m] += length;
    }
}

static void print_variable(const struct waveform *wave, int64_t i, int64_t m, char *ends[64][MOST_MOMENTS]) {
    const int32_t *nodes = wave->nodes + m * wave->bits + wave->starts[i];
    const uint64_t *column = wave->column;
    int64_t width = wave->starts[i + 1] - wave->starts[i], to_upper = wave->to_upper;
    char code[CODE_ROOM];
    memcpy(code, wave->codes + CODE_ROOM * i, CODE_ROOM);
    for (uint64_t left = wave->changed[i * wave->moments + m]; left; left &= left - 1) {
        int step = __builtin_ctzll(left);
        char *to = ends[step][m];
        if (width > 1) *to++ = 'b';
        for (int64_t bit = width; bit--;) *to++ = '0' + (column[nodes[bit]] >> step & 1);
        for (int64_t bit = 0; to_upper && bit < width; bit++)
            if ((column[nodes[bit]] ^ column[nodes[bit + to_upper]]) >> step & 1) to[-1 - bit] = 'x';
        if (width > 1) *to++ = ' ';
        memcpy(to, code, CODE_ROOM);
        ends[step][m] = to + code[CODE_ROOM - 1];
    }
}

/* Print the first `steps` of one word of lanes, whose moments have `times`. Gives the text's length, or if there is too
 * little room, minus the room that it needs. */
int64_t gatec_print_changes(const struct lanes *lanes, struct waveform *wave, int64_t word, int64_t steps,
                            const int64_t *times, char *text, int64_t room) {
    int64_t sizes[64][MOST_MOMENTS] = {0}, needed = 0, moments = wave->moments;
    char *starts[64][MOST_MOMENTS], *ends[64][MOST_MOMENTS], *end = text;
    for (int64_t node = 0; node < wave->node_count; node++) wave->column[node] = row_of(lanes, node)[word];
    find_changes(wave, UINT64_MAX >> (64 - steps), sizes);
    for (int64_t k = 0; k < steps * moments; k++) { /* the room for each time also takes the overrun of a code */
        starts[k / moments][k % moments] = ends[k / moments][k % moments] = text + needed + TIME_ROOM;
        needed += TIME_ROOM + sizes[k / moments][k % moments];
    }
    if (needed + CODE_ROOM > room) return -(needed + CODE_ROOM);
    for (int64_t i = 0; i < wave->count; i++)
        for (int64_t m = 0; m < moments; m++)
            if (wave->changed[i * moments + m]) print_variable(wave, i, m, ends);
    for (int64_t k = 0, size; k < steps * moments; k++) {
        if (!(size = sizes[k / moments][k % moments])) continue;
        end = print_time(end, times[k]);
        end = (char *)memmove(end, starts[k / moments][k % moments], size) + size;
    }
    for (int64_t bit = 0; bit < wave->bits; bit++)
        wave->last[bit] = wave->column[wave->nodes[(moments - 1) * wave->bits + bit]] >> (steps - 1) & 1;
    wave->is_first = 0;
    return end - text;
}
