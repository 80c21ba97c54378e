/* Cuts a graph into waves of chunks, from its results backwards.
 *
 * A chunk may take a task once all that read the task are in that chunk or in later waves. So chunks are cones, those
 * of a wave never depend on each other, and logic that two of them share falls to an earlier wave by itself. Among
 * the tasks that it may take, a chunk prefers those that add the fewest loads.
 */
#include <stdlib.h>

#include "graph.h"

enum {
    SCORES = 6,
    ATTRACTING_FANOUT = 256, /* a node with more readers, such as a reset, says nothing about which belong together */
    SEVERAL = -2,
};

/* Doubly linked queues, of which a task is in at most one. Their heads follow the tasks. */
enum { SEEDS = SCORES, NEXT_WAVE, QUEUES };

struct growth {
    const struct graph *g;
    int32_t *chunk_of, *wave_of;
    int32_t chunks, wave, first_chunk_of_wave;
    int32_t *waiting;    /* for each task: its readers that have no chunk yet */
    int32_t *read_by;    /* for each task: the one chunk of this wave that reads it, an older chunk, or SEVERAL */
    int32_t *read_later; /* for each task: the first chunk that read it */
    int32_t *held_by;    /* for each node: the last chunk that read it */
    int32_t *next, *previous;
};

static int32_t head(const struct growth *s, int queue) { return s->g->tasks + queue; }

static int32_t front(const struct growth *s, int queue) {
    int32_t task = s->next[head(s, queue)];
    return task < s->g->tasks ? task : NONE;
}

static void unlink_task(struct growth *s, int32_t task) {
    s->next[s->previous[task]] = s->next[task];
    s->previous[s->next[task]] = s->previous[task];
    s->next[task] = s->previous[task] = task;
}

static void push(struct growth *s, int queue, int32_t task) {
    unlink_task(s, task);
    int32_t before = head(s, queue), after = s->next[before];
    s->next[before] = s->previous[after] = task;
    s->previous[task] = before;
    s->next[task] = after;
}

static void move_all(struct growth *s, int from, int to) {
    while (front(s, from) != NONE) push(s, to, s->previous[head(s, from)]);
}

static bool is_read_in_this_wave(const struct growth *s, int32_t task) {
    return s->read_by[task] == SEVERAL || s->read_by[task] >= s->first_chunk_of_wave;
}

static bool may_take(const struct growth *s, int32_t chunk, int32_t task) {
    if (task >= s->g->operations || s->chunk_of[task] != NONE || s->waiting[task]) return false;
    return s->read_by[task] == chunk || !is_read_in_this_wave(s, task);
}

static int score(const struct growth *s, int32_t chunk, int32_t task) {
    int saved = (s->read_by[task] == chunk) + (s->read_later[task] == chunk), added = 0;
    EACH_READ(s->g, task, i) added += s->held_by[s->g->read[i]] != chunk;
    return 3 + saved - added;
}

static void offer(struct growth *s, int32_t chunk, int32_t task) {
    if (may_take(s, chunk, task)) push(s, score(s, chunk, task), task);
}

static void take(struct growth *s, int32_t chunk, int32_t task) {
    const struct graph *g = s->g;
    unlink_task(s, task);
    s->chunk_of[task] = chunk;
    EACH_READ(g, task, i) {
        int32_t node = g->read[i], maker = g->maker[node];
        if (s->held_by[node] != chunk) {
            s->held_by[node] = chunk;
            if (task < g->operations && fanout(g, node) <= ATTRACTING_FANOUT)
                EACH_USER(g, node, j) offer(s, chunk, g->user[j]);
        }
        if (maker == NONE) continue;
        if (s->read_later[maker] == NONE) s->read_later[maker] = chunk;
        s->read_by[maker] = s->read_by[maker] != chunk && is_read_in_this_wave(s, maker) ? SEVERAL : chunk;
        if (--s->waiting[maker]) continue;
        push(s, NEXT_WAVE, maker);
        if (task < g->operations) offer(s, chunk, maker);
    }
}

static int32_t best_neighbour(const struct growth *s) {
    for (int queue = SCORES - 1; queue >= 0; queue--)
        if (front(s, queue) != NONE) return front(s, queue);
    return NONE;
}

static int32_t open_chunk(struct growth *s) {
    s->wave_of[s->chunks] = s->wave;
    return s->chunks++;
}

static void grow_chunk(struct growth *s, int32_t limit) {
    int32_t chunk = open_chunk(s);
    for (int32_t size = 0; size < limit; size++) {
        int32_t task = best_neighbour(s);
        /* A cone begun in a chunk that is half full would be cut in a poor place. */
        if (task == NONE && 2 * size < limit) task = front(s, SEEDS);
        if (task == NONE) break;
        take(s, chunk, task);
    }
    for (int32_t task; (task = best_neighbour(s)) != NONE;)
        push(s, is_read_in_this_wave(s, task) ? NEXT_WAVE : SEEDS, task);
}

static void grow_wave(struct growth *s, int32_t limit) {
    const struct graph *g = s->g;
    s->first_chunk_of_wave = s->chunks;
    for (int32_t task = 0; task < g->tasks; task++) s->read_by[task] = NONE;
    move_all(s, NEXT_WAVE, SEEDS);
    for (int32_t task = front(s, SEEDS), next; task != NONE && task < g->tasks; task = next) {
        next = s->next[task];
        if (task >= g->operations) take(s, open_chunk(s), task);
    }
    while (front(s, SEEDS) != NONE) grow_chunk(s, limit);
    s->wave++;
}

/* Fills in each task's chunk and each chunk's wave. A read of a memory is a chunk by itself.
 * Gives the number of chunks, or NONE without memory. */
int32_t grow(const struct graph *g, int32_t limit, int32_t *chunk_of, int32_t *wave_of) {
    size_t links = (size_t)g->tasks + QUEUES;
    int32_t *space = calloc(5 * links + g->nodes, sizeof *space);
    if (!space) return NONE;
    struct growth s = {
        .g = g, .chunk_of = chunk_of, .wave_of = wave_of,
        .waiting = space, .read_by = space + links, .read_later = space + 2 * links,
        .next = space + 3 * links, .previous = space + 4 * links, .held_by = space + 5 * links,
    };
    for (size_t i = 0; i < links; i++) s.next[i] = s.previous[i] = i;
    for (int32_t node = 0; node < g->nodes; node++) {
        s.held_by[node] = NONE;
        if (g->maker[node] != NONE) s.waiting[g->maker[node]] += fanout(g, node);
    }
    for (int32_t task = 0; task < g->tasks; task++) {
        chunk_of[task] = s.read_later[task] = NONE;
        if (!s.waiting[task]) push(&s, NEXT_WAVE, task);
    }
    while (front(&s, NEXT_WAVE) != NONE) grow_wave(&s, limit);
    for (int32_t chunk = 0; chunk < s.chunks; chunk++) wave_of[chunk] = s.wave - 1 - wave_of[chunk];
    free(space);
    return s.chunks;
}
