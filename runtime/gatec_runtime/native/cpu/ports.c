/* Port values between the user's arrays and the signal array.
 *
 * A data set's values over some cycles are one string of bits, so a window of cycles that fills whole cache lines is
 * transposed at a time. It waits in the staging area as [cycle][bit][word of the slab].
 */
#include <string.h>

#include "engine.h"

#define GOLDEN 0x9E3779B97F4A7C15ull

enum { LINE_BYTES = 64, LINE_PARTS = LINE_BYTES / sizeof(vector) };

/* A cache line from each of 64 data sets. */
struct lines {
    vector parts[LINE_PARTS][64];
};

/* The part of an array and of the staging area that one word of data sets has in one window. */
struct window {
    uint8_t *first; /* the first data set's first value */
    int64_t dataset_stride, datasets;
    int64_t value_bits, width, cycles;
    uint64_t *staged;
    int64_t words;
};

static int64_t place_in_window(const struct values *values, int64_t cycle) {
    return (cycle + values->lead) & (values->window - 1);
}

static uint64_t *staged(const struct moment *now, const struct values *values, int64_t width, int64_t cycle) {
    return now->staging + (values->staging + place_in_window(values, cycle) * width) * now->slab->words;
}

/* From `cycle` to the end of its window. */
static struct window window_at(const struct moment *now, const struct values *values, int64_t width, int64_t cycle,
                               int64_t word) {
    int64_t dataset = 64 * (now->slab->first_word + word);
    return (struct window){
        .first = values->data + dataset * values->dataset_stride + cycle * values->value_bytes,
        .dataset_stride = values->dataset_stride,
        .datasets = least(64, now->engine->datasets - dataset),
        .value_bits = 8 * values->value_bytes,
        .width = width,
        .cycles = least(values->window - place_in_window(values, cycle), now->batch->cycles - cycle),
        .staged = staged(now, values, width, cycle) + word,
        .words = now->slab->words,
    };
}

/* Copy between the staging area and transposed lines, which hold the string's bits from `start` up to `stop`. */
static inline void restage(const struct window *window, struct lines *lines, int64_t start, int64_t stop, int inward) {
    int64_t value_bits = window->value_bits, words = window->words, width = window->width;
    int64_t step = least(value_bits, 64), cycle = start / value_bits, first_bit = start % value_bits;
    for (uint64_t place = 0; place < (uint64_t)(stop - start); place += step) {
        uint64_t *in_lines = (uint64_t *)&lines->parts[place / 64 / TILE_WORDS][place % 64] + place / 64 % TILE_WORDS;
        uint64_t *in_staging = window->staged + (cycle * width + first_bit) * words;
        int64_t count = least(step, width - first_bit);
#pragma GCC unroll 4
        for (int64_t bit = 0; bit < count; bit++) {
            if (inward) in_staging[bit * words] = in_lines[bit * TILE_WORDS];
            else in_lines[bit * TILE_WORDS] = in_staging[bit * words];
        }
        if ((first_bit += step) == value_bits) first_bit = 0, cycle++;
    }
}

static void transpose_lines(struct lines *lines, int64_t bytes) {
    for (int64_t part = 0; part * (int64_t)sizeof(vector) < bytes; part++) transpose(lines->parts[part]);
}

static void read_lines(const struct window *window, struct lines *lines, const uint8_t *from, int64_t bytes) {
    if (window->datasets < 64 || bytes < LINE_BYTES) memset(lines, 0, sizeof *lines);
    for (int64_t lane = 0; lane < window->datasets; lane++, from += window->dataset_stride) {
        for (int64_t part = 0, done = 0; done < bytes; part++, done += sizeof(vector)) {
            if (done + (int64_t)sizeof(vector) <= bytes) lines->parts[part][lane] = load(from + done);
            else memcpy(&lines->parts[part][lane], from + done, bytes - done);
        }
    }
}

/* A whole line goes past the cache, which saves fetching what it held before. */
static void write_lines(const struct window *window, const struct lines *lines, uint8_t *to, int64_t bytes) {
    if (bytes == LINE_BYTES && ((uintptr_t)to | window->dataset_stride) % LINE_BYTES == 0) {
        for (int64_t lane = 0; lane < window->datasets; lane++, to += window->dataset_stride)
            for (int part = 0; part < LINE_PARTS; part++) stream((vector *)to + part, lines->parts[part][lane]);
        return;
    }
    for (int64_t lane = 0; lane < window->datasets; lane++)
        __builtin_prefetch(to + lane * window->dataset_stride + bytes - 1, 1);
    for (int64_t lane = 0; lane < window->datasets; lane++, to += window->dataset_stride) {
        for (int64_t part = 0, done = 0; done < bytes; part++, done += sizeof(vector)) {
            if (done + (int64_t)sizeof(vector) <= bytes) store(to + done, lines->parts[part][lane]);
            else memcpy(to + done, &lines->parts[part][lane], bytes - done);
        }
    }
}

static void read_window(const struct window *window) {
    int64_t size = window->cycles * window->value_bits / 8;
    for (int64_t start = 0; start < size; start += LINE_BYTES) {
        int64_t bytes = least(LINE_BYTES, size - start);
        struct lines lines;
        read_lines(window, &lines, window->first + start, bytes);
        transpose_lines(&lines, bytes);
        restage(window, &lines, 8 * start, 8 * (start + bytes), 1);
    }
}

static void write_window(const struct window *window) {
    int64_t size = window->cycles * window->value_bits / 8;
    for (int64_t start = 0; start < size; start += LINE_BYTES) {
        int64_t bytes = least(LINE_BYTES, size - start);
        struct lines lines;
        if (window->width < window->value_bits || bytes < LINE_BYTES) memset(&lines, 0, sizeof lines);
        restage(window, &lines, 8 * start, 8 * (start + bytes), 0);
        transpose_lines(&lines, bytes);
        write_lines(window, &lines, window->first + start, bytes);
    }
}

/* This cycle's values, as [bit][word of the slab]. */
static const uint64_t *fetch(const struct moment *now, const struct values *values, int64_t width, int64_t start,
                             int64_t stop) {
    uint64_t *current = staged(now, values, width, now->cycle);
    if (values->steady && now->cycle) return current;
    if (!values->dataset_stride) {
        const uint8_t *value = values->data + now->cycle * values->value_bytes;
        for (int64_t bit = 0; bit < width; bit++)
            memset(current + bit * now->slab->words + start, -(value[bit / 8] >> bit % 8 & 1), 8 * (stop - start));
    } else if (!now->cycle || !place_in_window(values, now->cycle)) {
        for (int64_t word = start; word < stop; word++) {
            struct window window = window_at(now, values, width, now->cycle, word);
            read_window(&window);
        }
    }
    return current;
}

static inline vector mix(vector x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ull;
    x = (x ^ x >> 27) * 0x94D049BB133111EBull;
    return x ^ x >> 31;
}

/* `Random` in engine.py gives the formula. */
static void make_random(const struct moment *now, const struct input *input, int64_t start, int64_t stop) {
    int64_t words = now->slab->words, shift = now->engine->first_dataset % 64;
    vector seed = mix(repeat(input->key + GOLDEN * (now->batch->first_cycle + now->cycle + 1)));
    for (int i = 0; i < TILE_WORDS; i++)
        seed[i] += GOLDEN * (now->engine->first_dataset / 64 + now->slab->first_word + i + 1);
    for (int64_t word = start; word < stop; word += TILE_WORDS) {
        vector counter = seed + GOLDEN * word;
        uint64_t *to = now->signals + input->first_signal * words + word;
        for (int64_t bit = input->width; bit > 0; bit--, to += words, counter += GOLDEN << 32) {
            vector values = mix(counter);
            if (shift) values = values >> shift | mix(counter + GOLDEN) << (64 - shift);
            if (stop - word >= TILE_WORDS) store(to, values);
            else copy_words(to, (uint64_t *)&values, stop - word);
        }
    }
}

void apply_inputs(const struct moment *now, int64_t start, int64_t stop) {
    int64_t words = now->slab->words;
    for (int64_t i = 0; i < now->batch->input_count; i++) {
        const struct input *input = &now->batch->inputs[i];
        if (!input->values.data) {
            make_random(now, input, start, stop);
        } else if (!input->values.steady || !now->cycle) {
            const uint64_t *from = fetch(now, &input->values, input->width, start, stop) + start;
            uint64_t *to = now->signals + input->first_signal * words + start;
            for (int64_t bit = 0; bit < input->width; bit++)
                copy_words(to + bit * words, from + bit * words, stop - start);
        }
    }
}

static void record(const struct moment *now, const struct output *output, int64_t start, int64_t stop) {
    const struct values *seen = &output->seen;
    int64_t words = now->slab->words, place = place_in_window(seen, now->cycle);
    uint64_t *to = staged(now, seen, output->width, now->cycle) + start;
    for (int64_t bit = 0; bit < output->width; bit++)
        copy_words(to + bit * words, now->signals + output->signals[bit] * words + start, stop - start);
    if (place + 1 < seen->window && now->cycle + 1 < now->batch->cycles) return;
    for (int64_t word = start; word < stop; word++) {
        struct window window = window_at(now, seen, output->width, now->cycle - least(place, now->cycle), word);
        write_window(&window);
    }
}

static void note_failures(const struct moment *now, const struct output *output, int64_t word, uint64_t wrong) {
    const struct batch *batch = now->batch;
    int64_t word_of_run = now->slab->first_word + word;
    wrong &= live_lanes(now->engine->datasets, word_of_run) & ~batch->failed[word_of_run];
    if (wrong) batch->failed[word_of_run] |= wrong;
    for (; wrong; wrong &= wrong - 1) {
        int64_t lane = __builtin_ctzll(wrong), dataset = 64 * word_of_run + lane;
        uint64_t *value = batch->failed_value + dataset * batch->failed_value_words;
        batch->failed_cycle[dataset] = batch->first_cycle + now->cycle;
        batch->failed_port[dataset] = output->port;
        for (int64_t bit = 0; bit < output->width; bit++)
            value[bit / 64] |= (now->signals[output->signals[bit] * now->slab->words + word] >> lane & 1) << bit % 64;
    }
}

static void compare(const struct moment *now, const struct output *output, int64_t start, int64_t stop) {
    int64_t words = now->slab->words;
    const uint64_t *expected = fetch(now, &output->expected, output->width, start, stop);
    const uint64_t *mask = output->mask.data ? fetch(now, &output->mask, output->width, start, stop) : NULL;
    for (int64_t word = start; word < stop; word += TILE_WORDS) { /* the arrays have room for the overrun */
        vector wrong = {0};
        for (int64_t bit = 0; bit < output->width; bit++) {
            vector differs =
                load(now->signals + output->signals[bit] * words + word) ^ load(expected + bit * words + word);
            if (mask) differs &= load(mask + bit * words + word);
            wrong |= differs;
        }
        if (!any(wrong)) continue;
        for (int i = 0; i < least(TILE_WORDS, stop - word); i++) note_failures(now, output, word + i, wrong[i]);
    }
}

void sample_outputs(const struct moment *now, int64_t start, int64_t stop) {
    for (int64_t i = 0; i < now->batch->output_count; i++) {
        const struct output *output = &now->batch->outputs[i];
        if (output->seen.data) record(now, output, start, stop);
        if (output->expected.data) compare(now, output, start, stop);
    }
    if (now->cycle + 1 == now->batch->cycles) finish_streams();
}
