/* Puts the items in an order that keeps their dependencies, and is otherwise close to the order of their numbers.
 *
 * It works from the end, so an item that was placed too late moves up to just before its first reader.
 */
#include "graph.h"

struct heap {
    const int64_t *key;
    int32_t *items, count;
};

static void push(struct heap *heap, int32_t item) {
    int32_t i = heap->count++;
    for (; i && heap->key[heap->items[(i - 1) / 2]] < heap->key[item]; i = (i - 1) / 2)
        heap->items[i] = heap->items[(i - 1) / 2];
    heap->items[i] = item;
}

static int32_t pop_greatest(struct heap *heap) {
    int32_t greatest = heap->items[0], moved = heap->items[--heap->count], i = 0;
    for (int32_t child; (child = 2 * i + 1) < heap->count; i = child) {
        child += child + 1 < heap->count && heap->key[heap->items[child + 1]] > heap->key[heap->items[child]];
        if (heap->key[heap->items[child]] <= heap->key[moved]) break;
        heap->items[i] = heap->items[child];
    }
    heap->items[i] = moved;
    return greatest;
}

/* All that leads to a read of a memory comes before all that does not, so that reads share their waves. */
int32_t gatec_sequence(const struct graph *g, int32_t *items) {
    struct arena arena = {0};
    int32_t *unplaced_readers = numbers(&arena, g->items), *reads_ahead = numbers(&arena, g->items);
    int64_t *key = zeros(&arena, g->items, sizeof *key);
    struct heap ready = {key, numbers(&arena, g->items), 0};
    if (arena.failed) return release(&arena);

    for (int32_t node = 0; node < g->nodes; node++)
        if (g->maker[node] != NONE) unplaced_readers[g->maker[node]] += fanout(g, node);
    for (int32_t item = 0; item < g->items; item++) {
        key[item] = item < g->operations ? item : -1;
        if (!unplaced_readers[item]) push(&ready, item);
    }
    for (int32_t left = g->items; left--;) {
        int32_t item = items[left] = pop_greatest(&ready), ahead = reads_ahead[item] + (item >= g->operations);
        EACH_READ(g, item, i) {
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
