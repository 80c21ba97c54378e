/* Improves the order of a chunk's operations so that fewer values are alive at once.
 *
 * A value is alive from the first item that makes or reads it to the last, which looks the same from either end. A
 * pass follows the order, but takes an operation out of turn as soon as that ends more lives than it starts. Passes
 * go forwards and backwards in turn, and the best order is kept.
 */
#include <string.h>

#include "graph.h"

enum {
    WHOLE = 840,     /* one life, in units that every small count divides */
    STREAK = 3,      /* passes that build on each other before one starts from the best again */
    NEARLY_DONE = 8, /* a value with more items to go gives none of them a reason to hurry */
};

struct pass {
    const struct graph *g;
    bool backwards;
    int32_t *to_go, *alive;     /* for each node: its items that are not placed; whether any is */
    int32_t *waiting, *pending; /* for each item: those that must be placed first; whether it is still to be placed */
    int32_t *candidates, *listed, candidate_count;
    int32_t live, most_live;
    int64_t total_live;
};

/* The nodes that an operation reads and makes. */
static int touched(const struct graph *g, int32_t item, int32_t nodes[4]) {
    int count = 0;
    EACH_READ(g, item, i) nodes[count++] = g->read[i];
    nodes[count++] = g->result[item];
    return count;
}

/* Each of the items that a live value waits for has an equal share in ending it. */
static int32_t gain(const struct pass *s, int32_t item) {
    int32_t nodes[4], gain = 0;
    for (int i = touched(s->g, item, nodes); i--;) {
        int32_t to_go = s->to_go[nodes[i]];
        if (s->alive[nodes[i]]) gain += to_go <= NEARLY_DONE ? WHOLE / to_go : 0;
        else if (to_go > 1) gain -= WHOLE;
    }
    return gain;
}

static void suggest(struct pass *s, int32_t item) {
    if (item == NONE || !s->pending[item] || s->waiting[item] || s->listed[item]) return;
    s->listed[item] = true;
    s->candidates[s->candidate_count++] = item;
}

static void stop_waiting(struct pass *s, int32_t item) {
    if (item == NONE || !s->pending[item]) return;
    s->waiting[item]--;
    suggest(s, item);
}

static void place(struct pass *s, int32_t item) {
    const struct graph *g = s->g;
    int32_t nodes[4];
    s->pending[item] = false;
    if (s->backwards) EACH_READ(g, item, i) stop_waiting(s, g->maker[g->read[i]]);
    else EACH_USER(g, g->result[item], i) stop_waiting(s, g->user[i]);

    for (int i = touched(g, item, nodes); i--;) {
        int32_t node = nodes[i], to_go = --s->to_go[node];
        s->live += (to_go > 0) - s->alive[node];
        s->alive[node] = to_go > 0;
        if (to_go && to_go <= NEARLY_DONE) EACH_USER(g, node, j) suggest(s, g->user[j]);
    }
    s->total_live += s->live;
    if (s->live > s->most_live) s->most_live = s->live;
}

static void begin(struct pass *s, const int32_t *items, int32_t count) {
    const struct graph *g = s->g;
    int32_t nodes[4];
    for (int32_t k = 0; k < count; k++) s->pending[items[k]] = true;
    for (int32_t k = 0; k < count; k++) {
        for (int i = touched(g, items[k], nodes); i--;) s->to_go[nodes[i]]++;
        EACH_READ(g, items[k], i) {
            int32_t maker = g->maker[g->read[i]];
            if (maker != NONE && s->pending[maker]) s->waiting[s->backwards ? maker : items[k]]++;
        }
    }
    s->total_live = s->most_live = 0;
}

static void run_pass(struct pass *s, const int32_t *from, int32_t *to, int32_t count, int32_t threshold) {
    begin(s, from, count);
    for (int32_t placed = 0, turn = 0; placed < count || s->candidate_count;) {
        bool out_of_turn = s->candidate_count > 0;
        int32_t item = out_of_turn ? s->candidates[--s->candidate_count] : from[s->backwards ? count - ++turn : turn++];
        s->listed[item] = false;
        if (!s->pending[item] || (out_of_turn && gain(s, item) < threshold)) continue;
        to[s->backwards ? count - ++placed : placed++] = item;
        place(s, item);
    }
}

/* Gives the most values that are alive in the best order. `from` and `to` are for its own use. */
static int32_t improve(struct pass *s, int32_t *best, int32_t count, int32_t passes, int32_t *from, int32_t *to) {
    uint64_t random = 0;
    int64_t best_cost = INT64_MAX;
    int32_t most_live = 0;
    for (int32_t pass = 0; pass < passes; pass++) {
        memcpy(from, pass % STREAK ? to : best, count * sizeof *from);
        s->backwards = pass % 2;
        run_pass(s, from, to, count, pass ? WHOLE / 2 - random_below(next_random(&random), 3 * WHOLE) : WHOLE);
        int64_t cost = s->total_live + (int64_t)s->most_live * count;
        if (cost >= best_cost) continue;
        best_cost = cost;
        most_live = s->most_live;
        memcpy(best, to, count * sizeof *best);
    }
    return most_live;
}

/* Chunk c is items[bounds[c]] up to items[bounds[c + 1]]. Reorders each, and fills in its most live values. */
int32_t gatec_order(const struct graph *g, int32_t passes, int32_t chunks, const int32_t *bounds, int32_t *items,
              int32_t *most_live) {
    struct arena arena = {0};
    struct pass s = {
        .g = g,
        .to_go = numbers(&arena, g->nodes), .alive = numbers(&arena, g->nodes),
        .waiting = numbers(&arena, g->items), .pending = numbers(&arena, g->items),
        .candidates = numbers(&arena, g->items), .listed = numbers(&arena, g->items),
    };
    int32_t *from = numbers(&arena, g->items), *to = numbers(&arena, g->items);
    if (arena.failed) return release(&arena);
    for (int32_t c = 0; c < chunks; c++)
        most_live[c] = improve(&s, items + bounds[c], bounds[c + 1] - bounds[c], passes, from, to);
    return release(&arena);
}
