/* A data set's values are one string of bytes, which is transposed a run at a time, in three steps. Outward:
 *
 * 1. The bits of each byte are eight rows. They become eight planes: plane j has that byte of every data set 8m + j.
 * 2. In one plane, eight bytes in a row become a word for each data set.
 * 3. TILE_WORDS such words become a vector for each data set.
 */
#include "windows.h"

enum { LINE_BYTES = 64, RUN_BYTES = 256 }; /* memory takes single lines at a third of the speed */
enum { LINE_PARTS = LINE_BYTES / sizeof(vector) };

#define LOW_BITS 0x0101010101010101ull

struct run {
    const struct window *window;
    int64_t start, bytes;
    vector planes[8][RUN_BYTES + 2]; /* spaced so as to fall in different cache sets */
};

static _Thread_local struct run own_run; /* too large for the stack of some threads */

/* Walks a run's bytes. One may have fewer than eight rows, or none, as a value may be wider than its port. */
struct cursor {
    uint64_t *value;
    int64_t first_bit;
};

INLINE struct cursor first_byte(const struct window *window, int64_t start) {
    int64_t cycle = start / window->value_bytes;
    return (struct cursor){window->rows + cycle * window->width * window->words, start % window->value_bytes * 8};
}

INLINE void next_byte(const struct window *window, struct cursor *at) {
    if ((at->first_bit += 8) == 8 * window->value_bytes)
        *at = (struct cursor){at->value + window->width * window->words};
}

static void rows_to_planes(struct run *run) {
    const struct window window = *run->window;
    struct cursor at = first_byte(&window, run->start);
    for (int64_t byte = 0; byte < run->bytes; byte++, next_byte(&window, &at)) {
        const uint64_t *rows = at.value + at.first_bit * window.words;
        vector held[8];
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            held[i] = at.first_bit + i < window.width ? load(rows + i * window.words) : repeat(0);
        transpose_eight(held, 1);
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) run->planes[i][byte] = held[i];
    }
}

static void planes_to_rows(const struct run *run) {
    const struct window window = *run->window;
    struct cursor at = first_byte(&window, run->start);
    for (int64_t byte = 0; byte < run->bytes; byte++, next_byte(&window, &at)) {
        uint64_t *rows = at.value + at.first_bit * window.words;
        vector held[8];
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) held[i] = run->planes[i][byte];
        transpose_eight(held, 1);
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            if (at.first_bit + i < window.width) store_words(rows + i * window.words, held[i], window.words);
    }
}

/* Step 2 for a plane of a run. A port of one bit needs no step 1: its rows are its planes, but for a shift. */
INLINE void plane_to_words(const struct run *run, int plane, vector (*words)[RUN_BYTES / 8], int one_bit) {
    const uint64_t *rows = run->window->rows + run->start * run->window->words;
    int64_t stride = run->window->words, bytes = run->bytes;
    for (int64_t byte = 0; byte < bytes; byte += 8) {
        vector held[8];
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            held[i] = one_bit ? load(rows + least(byte + i, bytes - 1) * stride) : run->planes[plane][byte + i];
        transpose_eight(held, 8);
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) words[i][byte / 8] = held[i];
    }
}

INLINE vector values_of(vector words, int plane, int one_bit) {
    if (one_bit) return words >> plane & LOW_BITS;
    return words;
}

/* Step 3 for the data sets `first`, `first + 64` and so on. Whole lines go past the cache, unfetched. */
INLINE void write_words(const struct run *run, const vector *words, int64_t first, int streams, int one_bit) {
    int64_t stride = 64 * run->window->dataset_stride, bytes = run->bytes, done = 0;
    int64_t count = (run->window->datasets - first + 63) / 64;
    uint8_t *start = run->window->first + first * run->window->dataset_stride + run->start;
    for (; done + LINE_BYTES <= bytes; done += LINE_BYTES, words += LINE_BYTES / 8) {
        vector line[LINE_PARTS][TILE_WORDS];
#pragma GCC unroll 4
        for (int part = 0; part < LINE_PARTS; part++) transpose_words(line[part], words + part * TILE_WORDS);
#pragma GCC unroll 8
        for (int i = 0; i < TILE_WORDS; i++) {
            vector *to = (vector *)(start + i * stride + done);
#pragma GCC unroll 4
            for (int part = 0; part < LINE_PARTS; part++) {
                if (i < count && streams) stream(to + part, values_of(line[part][i], first % 8, one_bit));
                else if (i < count) store(to + part, values_of(line[part][i], first % 8, one_bit));
            }
        }
    }
    for (; done < bytes; done += sizeof(vector), words += TILE_WORDS) {
        vector rest[TILE_WORDS];
        transpose_words(rest, words);
        for (int i = 0; i < count; i++)
            store_bytes(start + i * stride + done, values_of(rest[i], first % 8, one_bit), bytes - done);
    }
}

INLINE void write_run(struct run *run, int streams, int one_bit) {
    vector words[8][RUN_BYTES / 8];
    int64_t datasets = run->window->datasets;
    if (!one_bit) rows_to_planes(run);
    for (int plane = 0; plane < least(8, datasets); plane++) {
        if (!one_bit || !plane) plane_to_words(run, plane, words, one_bit);
        for (int64_t first = plane; first < least(64, datasets); first += 8) {
            if (streams) write_words(run, words[first / 8], first, 1, one_bit);
            else write_words(run, words[first / 8], first, 0, one_bit);
        }
    }
}

void write_window(const struct window *window) {
    struct run *run = &own_run;
    run->window = window;
    int64_t size = window->cycles * window->value_bytes;
    for (run->start = 0; run->start < size; run->start += run->bytes) {
        int64_t to_line = -(uintptr_t)(window->first + run->start) % LINE_BYTES;
        int can_stream = window->dataset_stride % LINE_BYTES == 0 && size - run->start >= to_line + LINE_BYTES;
        run->bytes = least(RUN_BYTES, size - run->start);
        if (can_stream) run->bytes = to_line ? to_line : run->bytes - run->bytes % LINE_BYTES;
        if (window->width == 1 && window->value_bytes == 1) write_run(run, can_stream && !to_line, 1);
        else write_run(run, can_stream && !to_line, 0);
    }
}

static void read_words(const struct run *run, vector *words, int64_t first) {
    int64_t stride = run->window->dataset_stride, datasets = run->window->datasets, bytes = run->bytes;
    const uint8_t *start = run->window->first + first * stride + run->start;
    int64_t next = first + 8 < 64 ? first + 8 : first % 8 + 1; /* the `first` of the next call */
    for (int64_t done = 0; done < bytes; done += sizeof(vector), words += TILE_WORDS) {
        vector held[TILE_WORDS];
#pragma GCC unroll 8
        for (int i = 0; i < TILE_WORDS; i++) {
            const uint8_t *from = start + 64 * i * stride + done;
            __builtin_prefetch(from + (next - first) * stride);
            held[i] = first + 64 * i < datasets ? load_bytes(from, bytes - done) : repeat(0);
        }
        transpose_words(words, held);
    }
}

static void read_plane(struct run *run, int plane) {
    vector words[8][RUN_BYTES / 8];
    for (int i = 0; i < 8; i++) read_words(run, words[i], 8 * i + plane);
    for (int64_t byte = 0; byte < run->bytes; byte += 8) {
        vector held[8];
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) held[i] = words[i][byte / 8];
        transpose_eight(held, 8);
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++) run->planes[plane][byte + i] = held[i];
    }
}

void read_window(const struct window *window) {
    struct run *run = &own_run;
    run->window = window;
    int64_t size = window->cycles * window->value_bytes;
    for (run->start = 0; run->start < size; run->start += run->bytes) {
        run->bytes = least(RUN_BYTES, size - run->start);
        for (int plane = 0; plane < 8; plane++) read_plane(run, plane);
        planes_to_rows(run);
    }
}
