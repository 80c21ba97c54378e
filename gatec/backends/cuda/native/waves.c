/* Cuts an order of items into waves of chunks.
 *
 * For each wave, the operations that are left are cut into segments where few values cross. A segment becomes a chunk
 * if enough of it needs nothing from the other segments; the rest of it is left for a later wave. So a thin chain that
 * runs through many large cones does not make them wait for each other.
 */
#include "graph.h"

struct cutting {
    const struct graph *g;
    int32_t *chunk_of, *wave_of;
    int32_t chunks, wave;
    int32_t *unread; /* for each node that the segment makes: its readers outside the segment; else negative */
    int32_t *met_in; /* for each node: the last segment that made or read it */
    int32_t segments;
};

/* The length, from half of `limit` up to all of it, that has the fewest loads and stores for each operation. */
static int32_t segment_length(struct cutting *s, const int32_t *items, int32_t count, int32_t limit) {
    const struct graph *g = s->g;
    if (count <= limit) return count;
    int32_t segment = ++s->segments, accesses = 0, best = 1, best_accesses = INT32_MAX;
    for (int32_t length = 1; length <= limit; length++) {
        int32_t item = items[length - 1], result = g->result[item];
        EACH_READ(g, item, i) {
            int32_t node = g->read[i];
            if (s->met_in[node] != segment) {
                accesses += g->load_cost[node];
                s->unread[node] = NONE;
            }
            s->met_in[node] = segment;
            accesses -= !--s->unread[node];
        }
        s->met_in[result] = segment;
        s->unread[result] = fanout(g, result);
        accesses += fanout(g, result) > 0;
        if (2 * length >= limit && (int64_t)accesses * best <= (int64_t)best_accesses * length)
            best = length, best_accesses = accesses;
    }
    return best;
}

static bool is_ready(const struct cutting *s, int32_t item, int32_t chunk) {
    EACH_READ(s->g, item, i) {
        int32_t maker = s->g->maker[s->g->read[i]];
        if (maker == NONE || s->chunk_of[maker] == chunk) continue;
        if (s->chunk_of[maker] == NONE || s->wave_of[s->chunk_of[maker]] == s->wave) return false;
    }
    return true;
}

static bool guards_are_ready(const struct cutting *s, int32_t class) {
    for (int32_t i = s->g->first_guard[class]; i < s->g->first_guard[class + 1]; i++) {
        int32_t chunk = s->chunk_of[s->g->guard[i]];
        if (chunk == NONE || s->wave_of[chunk] == s->wave) return false;
    }
    return true;
}

/* Makes a chunk of the items that are ready, if there are at least `enough` of them. */
static void try_chunk(struct cutting *s, const int32_t *items, int32_t count, int32_t enough) {
    int32_t taken = 0;
    for (int32_t i = 0; i < count; i++)
        if (is_ready(s, items[i], s->chunks)) s->chunk_of[items[i]] = s->chunks, taken++;
    if (taken >= enough)
        s->wave_of[s->chunks++] = s->wave;
    else
        for (int32_t i = 0; i < count; i++) s->chunk_of[items[i]] = NONE;
}

static int32_t drop_placed(const struct cutting *s, int32_t *items, int32_t count) {
    int32_t left = 0;
    for (int32_t i = 0; i < count; i++)
        if (s->chunk_of[items[i]] == NONE) items[left++] = items[i];
    return left;
}

/* Fills in each item's chunk and each chunk's wave. A read of a memory is a chunk by itself.
 * The order has the items of each class together.
 */
int32_t gatec_make_waves(const struct graph *g, const int32_t *order, int32_t limit, int32_t ready_percent, int32_t *chunk_of,
                   int32_t *wave_of) {
    struct arena arena = {0};
    struct cutting s = {
        .g = g, .chunk_of = chunk_of, .wave_of = wave_of,
        .unread = numbers(&arena, g->nodes), .met_in = numbers(&arena, g->nodes),
    };
    int32_t *operations = numbers(&arena, g->items), *reads = numbers(&arena, g->items);
    if (arena.failed) return release(&arena);

    int32_t operation_count = 0, read_count = 0;
    for (int32_t i = 0; i < g->items; i++) {
        chunk_of[order[i]] = NONE;
        if (order[i] < g->operations) operations[operation_count++] = order[i];
        else reads[read_count++] = order[i];
    }
    for (; operation_count || read_count; s.wave++) {
        int32_t chunks_before = s.chunks;
        for (int32_t i = 0; i < read_count; i++) try_chunk(&s, reads + i, 1, 1);
        for (int32_t start = 0, end = 0, length; start < operation_count; start += length) {
            int32_t class = g->class_of[operations[start]];
            while (end < operation_count && g->class_of[operations[end]] == class) end++;
            length = segment_length(&s, operations + start, end - start, limit);
            if (!guards_are_ready(&s, class)) continue;
            int32_t enough = s.chunks == chunks_before ? 1 : 1 + length * ready_percent / 100;
            try_chunk(&s, operations + start, length, enough);
        }
        operation_count = drop_placed(&s, operations, operation_count);
        read_count = drop_placed(&s, reads, read_count);
    }
    return release(&arena);
}
