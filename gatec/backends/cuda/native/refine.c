/* Moves operations between chunks, by simulated annealing, so that fewer values are loaded and stored.
 * Guards stay where they are, chunks keep their waves and classes,
 * and an operation stays after what it reads and before what reads it.
 */
#include "graph.h"

static const uint32_t FIRST_HEAT = UINT32_MAX / 2;

/* How many items of one chunk read a node. */
struct tally {
    int32_t chunk, readers;
};

struct refinement {
    const struct graph *g;
    int32_t *chunk_of;
    const int32_t *wave_of;
    int32_t *size, *class_of; /* for each chunk */
    struct tally *tallies; /* a node's lie from g->first[node], like its users */
    int32_t *tally_count;
};

static struct tally *tallies_of(const struct refinement *s, int32_t node) { return s->tallies + s->g->first[node]; }

static int32_t readers(const struct refinement *s, int32_t node, int32_t chunk) {
    const struct tally *tallies = tallies_of(s, node);
    for (int32_t i = 0; i < s->tally_count[node]; i++)
        if (tallies[i].chunk == chunk) return tallies[i].readers;
    return 0;
}

static void count_reader(struct refinement *s, int32_t node, int32_t chunk, int32_t change) {
    struct tally *tallies = tallies_of(s, node);
    int32_t i = 0;
    while (i < s->tally_count[node] && tallies[i].chunk != chunk) i++;
    if (i == s->tally_count[node]) tallies[s->tally_count[node]++] = (struct tally){chunk, 0};
    if (!(tallies[i].readers += change)) tallies[i] = tallies[--s->tally_count[node]];
}

static int32_t home(const struct refinement *s, int32_t node) {
    return s->g->maker[node] == NONE ? NONE : s->chunk_of[s->g->maker[node]];
}

static bool may_feed(const struct refinement *s, int32_t from, int32_t to) {
    return from == NONE || from == to || s->wave_of[from] < s->wave_of[to];
}

static bool may_move(const struct refinement *s, int32_t item, int32_t to) {
    if (s->g->is_guard[item] || s->g->class_of[item] != s->class_of[to]) return false;
    EACH_READ(s->g, item, i)
        if (!may_feed(s, home(s, s->g->read[i]), to)) return false;
    int32_t result = s->g->result[item];
    for (int32_t i = 0; i < s->tally_count[result]; i++)
        if (!may_feed(s, to, tallies_of(s, result)[i].chunk)) return false;
    return true;
}

/* Each other chunk that reads a node loads it, and then the chunk that makes it stores it. */
static int32_t accesses(const struct refinement *s, int32_t node, int32_t other_chunks) {
    int32_t maker = s->g->maker[node];
    return other_chunks * s->g->load_cost[node] + (other_chunks && maker != NONE && maker < s->g->operations);
}

static int32_t other_chunks(const struct refinement *s, int32_t node, int32_t chunk) {
    return s->tally_count[node] - (chunk != NONE && readers(s, node, chunk));
}

static int32_t cost_of_move(const struct refinement *s, int32_t item, int32_t from, int32_t to) {
    int32_t result = s->g->result[item];
    int32_t cost = accesses(s, result, other_chunks(s, result, to));
    cost -= accesses(s, result, other_chunks(s, result, from));
    EACH_READ(s->g, item, i) {
        int32_t node = s->g->read[i], made_in = home(s, node);
        int32_t change = (to != made_in && !readers(s, node, to)) - (from != made_in && readers(s, node, from) == 1);
        if (!change) continue;
        int32_t before = other_chunks(s, node, made_in);
        cost += accesses(s, node, before + change) - accesses(s, node, before);
    }
    return cost;
}

static void move(struct refinement *s, int32_t item, int32_t from, int32_t to) {
    EACH_READ(s->g, item, i) {
        count_reader(s, s->g->read[i], from, -1);
        count_reader(s, s->g->read[i], to, 1);
    }
    s->chunk_of[item] = to;
    s->size[from]--;
    s->size[to]++;
}

/* A chunk that makes or reads one of the item's nodes, or NONE. */
static int32_t random_neighbour(const struct refinement *s, int32_t item, uint64_t bits) {
    const struct graph *g = s->g;
    int32_t i = g->start[item] + random_below(bits, g->start[item + 1] - g->start[item] + 1);
    int32_t node = i < g->start[item + 1] ? g->read[i] : g->result[item];
    int32_t which = random_below(bits >> 32, s->tally_count[node] + 1);
    return which < s->tally_count[node] ? tallies_of(s, node)[which].chunk : home(s, node);
}

/* A move that costs n accesses is taken with the chance (heat / 2^32)^n. */
static bool accepts(int32_t cost, uint32_t heat, uint64_t *random) {
    while (cost-- > 0)
        if ((uint32_t)next_random(random) >= heat) return false;
    return true;
}

static void sweep(struct refinement *s, int32_t limit, uint32_t heat, uint64_t *random) {
    for (int32_t item = 0; item < s->g->operations; item++) {
        int32_t from = s->chunk_of[item], to = random_neighbour(s, item, next_random(random));
        if (to == NONE || to == from || s->size[to] >= limit || !may_move(s, item, to)) continue;
        if (accepts(cost_of_move(s, item, from, to), heat, random)) move(s, item, from, to);
    }
}

/* No chunk grows past `limit`. */
int32_t gatec_refine(const struct graph *g, int32_t limit, int32_t sweeps, int32_t *chunk_of, const int32_t *wave_of) {
    struct arena arena = {0};
    struct refinement s = {
        .g = g, .chunk_of = chunk_of, .wave_of = wave_of,
        .size = numbers(&arena, g->items), .class_of = numbers(&arena, g->items),
        .tallies = zeros(&arena, g->first[g->nodes], sizeof *s.tallies),
        .tally_count = numbers(&arena, g->nodes),
    };
    if (arena.failed) return release(&arena);
    for (int32_t item = 0; item < g->items; item++) {
        s.size[chunk_of[item]] += item < g->operations ? 1 : limit; /* a read has no room for company */
        s.class_of[chunk_of[item]] = g->class_of[item];
        EACH_READ(g, item, i) count_reader(&s, g->read[i], chunk_of[item], 1);
    }
    uint64_t random = 0;
    for (int32_t left = sweeps - 1; left >= 0; left--) sweep(&s, limit, FIRST_HEAT / sweeps * left, &random);
    return release(&arena);
}
