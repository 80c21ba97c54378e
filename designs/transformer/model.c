/* The transformer chip as ordinary arithmetic, written from docs/transformer.md.
 * WIDTH, KEY, HIDDEN and CONTEXT are defined when it is compiled. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { LOG_WIDTH = WIDTH == 16 ? 4 : 2, SHIFT = 6 + LOG_WIDTH / 2, LATENCY = 7 };

struct weights {
    int8_t bias[WIDTH];
    int8_t query[KEY][WIDTH], key[KEY][WIDTH], value[WIDTH][WIDTH];
    int8_t up[HIDDEN][WIDTH], down[WIDTH][HIDDEN];
    int8_t router[WIDTH];
};

/* The newest token first. All zeros after reset. */
struct cache {
    int8_t keys[CONTEXT][KEY], values[CONTEXT][WIDTH];
    int filled;
};

/* What an expert offers for a token, and what a layer gives. */
struct bid {
    int8_t result[WIDTH];
    int16_t score;
    uint16_t expert;
    uint32_t digest;
};

static int8_t gelu_table[256];
static int eighths[8];

__attribute__((constructor)) static void fill_tables(void) {
    for (int x = -128; x < 128; x++) gelu_table[x + 128] = (int8_t)lround(x * erfc(-x / 32.0 / sqrt(2)) / 2);
    for (int i = 0; i < 8; i++) eighths[i] = (int)lround(255 * exp2(-i / 8.0));
}

static inline int8_t clamp(int x) { return (int8_t)(x > 127 ? 127 : x < -128 ? -128 : x); }

static inline int dot(const int8_t *a, const int8_t *b, int length, uint32_t *digest) {
    int sum = 0;
    for (int i = 0; i < length; i++) sum += a[i] * b[i];
    *digest ^= (uint32_t)sum;
    return sum;
}

static void layer_norm(const int8_t *x, const int8_t *bias, int8_t *normal, uint32_t *digest) {
    int total = 0, squares = 0;
    for (int i = 0; i < WIDTH; i++) total += x[i];
    int mean = total >> LOG_WIDTH;
    for (int i = 0; i < WIDTH; i++) squares += (x[i] - mean) * (x[i] - mean);
    int gain = 2048 / (int)sqrt((squares >> LOG_WIDTH) + 32);
    for (int i = 0; i < WIDTH; i++) normal[i] = clamp(bias[i] + (((x[i] - mean) * gain) >> 6));
    *digest ^= (uint32_t)squares;
}

static void remember(struct cache *cache, const struct weights *w, const int8_t *normal, uint32_t *digest) {
    memmove(cache->keys[1], cache->keys[0], (CONTEXT - 1) * KEY);
    memmove(cache->values[1], cache->values[0], (CONTEXT - 1) * WIDTH);
    for (int i = 0; i < KEY; i++) cache->keys[0][i] = clamp(dot(w->key[i], normal, WIDTH, digest) >> SHIFT);
    for (int i = 0; i < WIDTH; i++) cache->values[0][i] = clamp(dot(w->value[i], normal, WIDTH, digest) >> SHIFT);
    if (cache->filled < CONTEXT) cache->filled++;
}

static void softmax(const int *affinity, int filled, int *share) {
    int greatest = affinity[0], power[CONTEXT] = {0}, total = 1;
    for (int t = 1; t < filled; t++)
        if (affinity[t] > greatest) greatest = affinity[t];
    for (int t = 0; t < filled; t++) {
        int gap = greatest - affinity[t];
        power[t] = gap < 64 ? eighths[gap % 8] >> (gap / 8) : 0;
        total += power[t];
    }
    for (int t = 0; t < CONTEXT; t++) share[t] = 128 * power[t] / total;
}

static void attend(const struct cache *cache, const struct weights *w, const int8_t *normal, int8_t *attended,
                   uint32_t *digest) {
    int8_t query[KEY];
    int affinity[CONTEXT], share[CONTEXT];
    for (int i = 0; i < KEY; i++) query[i] = clamp(dot(w->query[i], normal, WIDTH, digest) >> SHIFT);
    for (int t = 0; t < CONTEXT; t++) affinity[t] = dot(cache->keys[t], query, KEY, digest) >> SHIFT;
    softmax(affinity, cache->filled, share);
    for (int i = 0; i < WIDTH; i++) {
        int sum = 0;
        for (int t = 0; t < CONTEXT; t++) sum += share[t] * cache->values[t][i];
        attended[i] = clamp(normal[i] + (sum >> 7));
        *digest ^= (uint32_t)sum;
    }
}

static void feed_forward(const struct weights *w, const int8_t *attended, int8_t *result, uint32_t *digest) {
    int8_t hidden[HIDDEN];
    for (int i = 0; i < HIDDEN; i++)
        hidden[i] = gelu_table[128 + clamp(dot(w->up[i], attended, WIDTH, digest) >> SHIFT)];
    for (int i = 0; i < WIDTH; i++) result[i] = clamp(attended[i] + (dot(w->down[i], hidden, HIDDEN, digest) >> SHIFT));
}

static struct bid run_stage(const struct weights *w, struct cache *cache, const int8_t *token) {
    struct bid bid;
    int8_t normal[WIDTH], attended[WIDTH];
    uint32_t digest = 0;
    layer_norm(token, w->bias, normal, &digest);
    remember(cache, w, normal, &digest);
    attend(cache, w, normal, attended, &digest);
    feed_forward(w, attended, bid.result, &digest);
    bid.score = (int16_t)(dot(w->router, attended, WIDTH, &digest) >> LOG_WIDTH);
    for (int i = 0; i < WIDTH; i++) digest ^= (uint32_t)(uint8_t)bid.result[i] << (8 * (i % 4));
    bid.digest = digest;
    return bid;
}

/* One token through one layer, which has a set of weights and a cache for each expert. */
static struct bid run_layer(const struct weights *weights, struct cache *caches, int experts, const int8_t *token) {
    struct bid best = {0};
    uint32_t checksum = 0;
    for (int expert = 0; expert < experts; expert++) {
        struct bid bid = run_stage(&weights[expert], &caches[expert], token);
        bid.expert = (uint16_t)expert;
        checksum += bid.digest;
        if (expert == 0 || bid.score > best.score) best = bid;
    }
    best.digest = checksum;
    return best;
}

/* A layer between cycles: the results on their way out, and the one that it shows. All zeros after reset. */
struct layer {
    struct bid coming[LATENCY], shown;
    uint8_t is_coming[LATENCY];
    int now;
    struct cache caches[];
};

size_t layer_size(int experts) { return sizeof(struct layer) + experts * sizeof(struct cache); }

/* Some cycles of one layer for one data set. Each array has an entry for each cycle. */
void run_cycles(struct layer *layer, const struct weights *weights, int experts, int cycles, const uint8_t *start,
                const int8_t (*token)[WIDTH], uint8_t *done, int8_t (*result)[WIDTH], uint16_t *choice,
                uint32_t *checksum) {
    for (int cycle = 0; cycle < cycles; cycle++) {
        int now = layer->now;
        done[cycle] = layer->is_coming[now];
        if (done[cycle]) layer->shown = layer->coming[now];
        memcpy(result[cycle], layer->shown.result, WIDTH);
        choice[cycle] = layer->shown.expert;
        checksum[cycle] = layer->shown.digest;

        layer->is_coming[now] = start[cycle];
        if (start[cycle]) layer->coming[now] = run_layer(weights, layer->caches, experts, token[cycle]);
        layer->now = (now + 1) % LATENCY;
    }
}
