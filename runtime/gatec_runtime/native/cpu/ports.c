/* Port values into and out of the signal array.
 *
 * The user's arrays are transposed a window of cycles at a time, which waits in the staging area. A *column* is a
 * tile's width of the slab's words, and each has its own rows there: [column][cycle][bit][word].
 */
#include "engine.h"
#include "windows.h"

#define GOLDEN 0x9E3779B97F4A7C15ull

static int64_t column_words(const struct moment *now) { return least(TILE_WORDS, now->slab->words); }

static int64_t place_in_window(const struct values *values, int64_t cycle) {
    return (cycle + values->lead) & (values->window - 1);
}

/* A cycle's rows in the column that starts at `word`. */
static uint64_t *staged(const struct moment *now, const struct values *values, int64_t width, int64_t cycle,
                        int64_t word) {
    int64_t first_row = word / TILE_WORDS * now->burst->staging_rows + values->staging;
    return now->staging + (first_row + place_in_window(values, cycle) * width) * column_words(now);
}

/* From `cycle` to the end of its window. */
static struct window window_at(const struct moment *now, const struct values *values, int64_t width, int64_t cycle,
                               int64_t word) {
    int64_t dataset = 64 * (now->slab->first_word + word);
    return (struct window){
        .first = values->data + dataset * values->dataset_stride + cycle * values->value_bytes,
        .dataset_stride = values->dataset_stride,
        .datasets = least(64 * least(TILE_WORDS, now->slab->words - word), now->engine->datasets - dataset),
        .value_bytes = values->value_bytes,
        .width = width,
        .cycles = least(values->window - place_in_window(values, cycle), now->cycles - cycle),
        .rows = staged(now, values, width, cycle, word),
        .words = column_words(now),
    };
}

/* This cycle's rows of a column. */
static const uint64_t *fetch(const struct moment *now, const struct values *values, int64_t width, int64_t word) {
    uint64_t *rows = staged(now, values, width, now->cycle, word);
    if (values->steady && now->cycle) return rows;
    if (!values->dataset_stride) {
        const uint8_t *value = values->data + now->cycle * values->value_bytes;
        for (int64_t bit = 0, words = column_words(now); bit < width; bit++)
            store_words(rows + bit * words, repeat(-(uint64_t)(value[bit / 8] >> bit % 8 & 1)), words);
    } else if (!now->cycle || !place_in_window(values, now->cycle)) {
        struct window window = window_at(now, values, width, now->cycle, word);
        read_window(&window);
    }
    return rows;
}

static inline vector mix(vector x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ull;
    x = (x ^ x >> 27) * 0x94D049BB133111EBull;
    return x ^ x >> 31;
}

/* `Random` in engine.py gives the formula. */
static void make_random(const struct moment *now, const struct input *input, int64_t start, int64_t stop) {
    int64_t words = now->slab->words, shift = now->engine->first_dataset % 64;
    int64_t cycle = input->cycles ? input->cycles[now->cycle] : now->burst->first_cycle + now->cycle;
    vector seed = mix(repeat(input->key + GOLDEN * (cycle + 1)));
    for (int i = 0; i < TILE_WORDS; i++)
        seed[i] += GOLDEN * (now->engine->first_dataset / 64 + now->slab->first_word + i + 1);
    uint64_t *to = now->signals + input->first_signal * words;
    for (int64_t bit = input->width; bit > 0; bit--, to += words, seed += GOLDEN << 32) {
        vector counter = seed + GOLDEN * start;
        for (int64_t word = start; word < stop; word += TILE_WORDS, counter += GOLDEN * TILE_WORDS) {
            vector values = mix(counter);
            if (shift) values = values >> shift | mix(counter + GOLDEN) << (64 - shift);
            store_words(to + word, values, stop - word);
        }
    }
}

static void apply_values(const struct moment *now, const struct input *input, int64_t start, int64_t stop) {
    int64_t words = now->slab->words, step = column_words(now), width = input->width;
    for (int64_t word = start; word < stop; word += TILE_WORDS) {
        const uint64_t *from = fetch(now, &input->values, width, word);
        uint64_t *to = now->signals + input->first_signal * words + word;
        for (int64_t bit = 0; bit < width; bit++) store_words(to + bit * words, load(from + bit * step), stop - word);
    }
}

void apply_inputs(const struct moment *now, int64_t start, int64_t stop) {
    for (int64_t i = 0; i < now->burst->input_count; i++) {
        const struct input *input = &now->burst->inputs[i];
        if (!input->values.data) make_random(now, input, start, stop);
        else if (!input->values.steady || !now->cycle) apply_values(now, input, start, stop);
    }
}

static void record(const struct moment *now, const struct output *output, int64_t start, int64_t stop) {
    const struct values *seen = &output->seen;
    int64_t words = now->slab->words, step = column_words(now), width = output->width;
    int64_t place = place_in_window(seen, now->cycle), column_size = now->burst->staging_rows * step;
    uint64_t *rows = staged(now, seen, width, now->cycle, start);
    for (int64_t bit = 0; bit < width; bit++) {
        const uint64_t *from = now->signals + output->signals[bit] * words;
        uint64_t *to = rows + bit * step;
        for (int64_t word = start; word < stop; word += TILE_WORDS, to += column_size)
            store_words(to, load(from + word), step);
    }
    if (place + 1 < seen->window && now->cycle + 1 < now->cycles) return;
    for (int64_t word = start; word < stop; word += TILE_WORDS) {
        struct window window = window_at(now, seen, width, now->cycle - least(place, now->cycle), word);
        write_window(&window);
    }
}

static void note_failures(const struct moment *now, const struct output *output, int64_t word, uint64_t wrong) {
    const struct burst *burst = now->burst;
    int64_t word_of_run = now->slab->first_word + word;
    wrong &= live_lanes(now->engine->datasets, word_of_run);
    if (!wrong) return;
    output->wrong[now->cycle * now->engine->words + word_of_run] = wrong;
    __atomic_store_n(&output->wrong[burst->cycles * now->engine->words], 1, __ATOMIC_RELAXED);
    wrong &= ~burst->failed[word_of_run];
    if (wrong) burst->failed[word_of_run] |= wrong;
    for (; wrong; wrong &= wrong - 1) {
        int64_t lane = __builtin_ctzll(wrong), dataset = 64 * word_of_run + lane;
        uint64_t *value = burst->failed_value + dataset * burst->failed_value_words;
        burst->failed_cycle[dataset] = burst->first_cycle + now->cycle;
        burst->failed_port[dataset] = output->port;
        for (int64_t bit = 0; bit < output->width; bit++)
            value[bit / 64] |= (now->signals[output->signals[bit] * now->slab->words + word] >> lane & 1) << bit % 64;
    }
}

static void compare(const struct moment *now, const struct output *output, int64_t start, int64_t stop) {
    int64_t words = now->slab->words, step = column_words(now);
    for (int64_t word = start; word < stop; word += TILE_WORDS) { /* the arrays have room for the overrun */
        const uint64_t *expected = fetch(now, &output->expected, output->width, word);
        const uint64_t *mask = output->mask.data ? fetch(now, &output->mask, output->width, word) : NULL;
        vector wrong = {0};
        for (int64_t bit = 0; bit < output->width; bit++) {
            vector differs = load(now->signals + output->signals[bit] * words + word) ^ load(expected + bit * step);
            if (mask) differs &= load(mask + bit * step);
            wrong |= differs;
        }
        if (!any(wrong)) continue;
        for (int i = 0; i < least(TILE_WORDS, stop - word); i++) note_failures(now, output, word + i, wrong[i]);
    }
}

void sample_outputs(const struct moment *now, int64_t start, int64_t stop) {
    for (int64_t i = 0; i < now->burst->output_count; i++) {
        const struct output *output = &now->burst->outputs[i];
        if (output->seen.data) record(now, output, start, stop);
        if (output->expected.data) compare(now, output, start, stop);
    }
    if (now->cycle + 1 == now->cycles) finish_streams();
}
