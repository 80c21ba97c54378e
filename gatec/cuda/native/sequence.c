/* Puts the tasks in an order that keeps their dependencies, and is otherwise close to the order of their places.
 *
 * It works from the end, so a task that was placed too late moves up to just before its first reader.
 */
#include "graph.h"

struct heap {
    const int64_t *key;
    int32_t *tasks, count;
};

static void push(struct heap *heap, int32_t task) {
    int32_t i = heap->count++;
    for (; i && heap->key[heap->tasks[(i - 1) / 2]] < heap->key[task]; i = (i - 1) / 2)
        heap->tasks[i] = heap->tasks[(i - 1) / 2];
    heap->tasks[i] = task;
}

static int32_t pop_greatest(struct heap *heap) {
    int32_t greatest = heap->tasks[0], moved = heap->tasks[--heap->count], i = 0;
    for (int32_t child; (child = 2 * i + 1) < heap->count; i = child) {
        child += child + 1 < heap->count && heap->key[heap->tasks[child + 1]] > heap->key[heap->tasks[child]];
        if (heap->key[heap->tasks[child]] <= heap->key[moved]) break;
        heap->tasks[i] = heap->tasks[child];
    }
    heap->tasks[i] = moved;
    return greatest;
}

/* All that leads to a read of a memory comes before all that does not, so that reads share their waves. */
int32_t sequence(const struct graph *g, const int32_t *place, int32_t *tasks) {
    struct arena arena = {0};
    int32_t *unplaced_readers = numbers(&arena, g->tasks), *reads_ahead = numbers(&arena, g->tasks);
    int64_t *key = zeros(&arena, g->tasks, sizeof *key);
    struct heap ready = {key, numbers(&arena, g->tasks), 0};
    if (arena.failed) return release(&arena);

    for (int32_t node = 0; node < g->nodes; node++)
        if (g->maker[node] != NONE) unplaced_readers[g->maker[node]] += fanout(g, node);
    for (int32_t task = 0; task < g->tasks; task++) {
        key[task] = task < g->operations ? place[task] : -1;
        if (!unplaced_readers[task]) push(&ready, task);
    }
    for (int32_t left = g->tasks; left--;) {
        int32_t task = tasks[left] = pop_greatest(&ready), ahead = reads_ahead[task] + (task >= g->operations);
        EACH_READ(g, task, i) {
            int32_t maker = g->maker[g->read[i]];
            if (maker == NONE) continue;
            if (reads_ahead[maker] < ahead) reads_ahead[maker] = ahead;
            if (--unplaced_readers[maker]) continue;
            key[maker] -= (int64_t)reads_ahead[maker] << 32;
            push(&ready, maker);
        }
    }
    return release(&arena);
}
