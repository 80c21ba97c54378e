#include "cut.h"

enum { OUTSIDE = -1, LOCKED = -2 }; /* in place of a place in a heap */
enum { MOST_PASSES = 6, LEAST_PATIENCE = 24, MOST_PATIENCE = 400 };

void open_cut(struct cut *cut, const struct hypergraph *graph, struct arena *arena) {
    cut->pins_on = take(arena, graph->net_count, sizeof *cut->pins_on);
    cut->gain = take(arena, graph->vertex_count, sizeof *cut->gain);
    cut->place = take(arena, graph->vertex_count, sizeof *cut->place);
    cut->moves = take(arena, graph->vertex_count, sizeof *cut->moves);
    for (int side = 0; side < 2; side++) cut->heaps[side].vertices = take(arena, graph->vertex_count, sizeof(int32_t));
}

/* ---- The heaps ---- */

static void put(struct cut *cut, struct heap *heap, int32_t place, int32_t vertex) {
    heap->vertices[place] = vertex;
    cut->place[vertex] = place;
}

/* Find a vertex's place in its heap, starting from one that is free. */
static void settle(struct cut *cut, struct heap *heap, int32_t place, int32_t vertex) {
    const int32_t *gain = cut->gain, *vertices = heap->vertices;
    for (; place && gain[vertices[(place - 1) / 2]] <= gain[vertex]; place = (place - 1) / 2)
        put(cut, heap, place, vertices[(place - 1) / 2]);
    for (int32_t child; (child = 2 * place + 1) < heap->count; place = child) {
        child += child + 1 < heap->count && gain[vertices[child + 1]] > gain[vertices[child]];
        if (gain[vertices[child]] <= gain[vertex]) break;
        put(cut, heap, place, vertices[child]);
    }
    put(cut, heap, place, vertex);
}

static void offer(struct cut *cut, int32_t vertex) {
    struct heap *heap = &cut->heaps[cut->side[vertex]];
    if (cut->place[vertex] == LOCKED) return;
    settle(cut, heap, cut->place[vertex] == OUTSIDE ? heap->count++ : cut->place[vertex], vertex);
}

static int32_t lock_best(struct cut *cut, struct heap *heap) {
    int32_t best = heap->vertices[0];
    if (--heap->count) settle(cut, heap, 0, heap->vertices[heap->count]);
    cut->place[best] = LOCKED;
    return best;
}

/* ---- Costs and gains ---- */

/* What a net adds to the cost, and to the gain of its first pin and of any other on each side. */
struct effect {
    int32_t cost, first, others[2];
};

static inline int32_t cost_with(const struct cut *cut, const struct net *net, int32_t on_0, int32_t on_1, int first) {
    return on_0 && on_1 ? cost_of(net) + (net->directed && first) * cut->backward * net->values : 0;
}

static inline struct effect effect_of(const struct cut *cut, int32_t number) {
    const struct net *net = &cut->graph->nets[number];
    int32_t on_0 = cut->pins_on[number][0], on_1 = cut->pins_on[number][1];
    int first = cut->side[cut->graph->pins[cut->graph->pin_start[number]]], step = first ? 1 : -1;
    int32_t cost = cost_with(cut, net, on_0, on_1, first);
    return (struct effect){
        cost,
        cost - cost_with(cut, net, on_0 + step, on_1 - step, !first),
        {cost - cost_with(cut, net, on_0 - 1, on_1 + 1, first), cost - cost_with(cut, net, on_0 + 1, on_1 - 1, first)},
    };
}

void set_sides(struct cut *cut, const struct hypergraph *graph, uint8_t *side) {
    cut->graph = graph, cut->side = side;
    cut->cost = cut->weight[0] = cut->weight[1] = 0;
    for (int32_t vertex = 0; vertex < graph->vertex_count; vertex++) {
        cut->weight[side[vertex]] += graph->weight[vertex];
        cut->gain[vertex] = 0;
        cut->place[vertex] = OUTSIDE;
    }
    for (int32_t net = 0; net < graph->net_count; net++) {
        int32_t start = graph->pin_start[net], stop = graph->pin_start[net + 1], on_1 = 0;
        for (int32_t i = start; i < stop; i++) on_1 += side[graph->pins[i]];
        cut->pins_on[net][0] = stop - start - on_1, cut->pins_on[net][1] = on_1;
        struct effect effect = effect_of(cut, net);
        cut->cost += effect.cost;
        cut->gain[graph->pins[start]] += effect.first;
        for (int32_t i = start + 1; i < stop; i++) cut->gain[graph->pins[i]] += effect.others[side[graph->pins[i]]];
    }
}

static inline void add_gain(struct cut *cut, int32_t vertex, int32_t change, int offering) {
    cut->gain[vertex] += change;
    if (change && offering) offer(cut, vertex);
}

static void move(struct cut *cut, int32_t vertex, int offering) {
    const struct hypergraph *graph = cut->graph;
    int from = cut->side[vertex];
    int32_t gain = cut->gain[vertex];
    for (int32_t i = graph->net_start[vertex]; i < graph->net_start[vertex + 1]; i++) {
        int32_t net = graph->nets_of[i], start = graph->pin_start[net];
        cut->side[vertex] = from;
        struct effect before = effect_of(cut, net);
        cut->side[vertex] = !from;
        cut->pins_on[net][from]--, cut->pins_on[net][!from]++;
        struct effect after = effect_of(cut, net);
        int32_t change[2] = {after.others[0] - before.others[0], after.others[1] - before.others[1]};
        add_gain(cut, graph->pins[start], after.first - before.first, offering);
        for (int32_t pin = start + 1; (change[0] || change[1]) && pin < graph->pin_start[net + 1]; pin++)
            add_gain(cut, graph->pins[pin], change[cut->side[graph->pins[pin]]], offering);
    }
    cut->side[vertex] = !from;
    cut->gain[vertex] = -gain;
    cut->cost -= gain;
    cut->weight[from] -= graph->weight[vertex], cut->weight[!from] += graph->weight[vertex];
}

/* ---- Passes ---- */

static void fill_heaps(struct cut *cut) {
    const struct hypergraph *graph = cut->graph;
    for (int32_t vertex = 0; excess(cut) && vertex < graph->vertex_count; vertex++) offer(cut, vertex);
    for (int32_t net = 0; net < graph->net_count; net++) {
        if (!cut->pins_on[net][0] || !cut->pins_on[net][1]) continue;
        for (int32_t i = graph->pin_start[net]; i < graph->pin_start[net + 1]; i++)
            if (cut->place[graph->pins[i]] == OUTSIDE) offer(cut, graph->pins[i]);
    }
}

static struct heap *heap_to_move_from(struct cut *cut) {
    struct heap *best = NULL;
    int heavier = cut->weight[1] > cut->weight[0];
    for (int turn = 0; turn < (excess(cut) ? 1 : 2); turn++) {
        int side = heavier ^ turn;
        struct heap *heap = &cut->heaps[side];
        if (!heap->count || cut->weight[!side] + cut->graph->weight[heap->vertices[0]] > cut->heaviest) continue;
        if (!best || cut->gain[heap->vertices[0]] > cut->gain[best->vertices[0]]) best = heap;
    }
    return best;
}

/* Move vertices, each once and at a loss if need be, and go back to the best that was seen. Gives whether it is new. */
static int pass(struct cut *cut) {
    int32_t count = 0, kept = 0, patience = LEAST_PATIENCE + cut->graph->vertex_count / 16;
    int64_t least_cost = cut->cost, least_excess = excess(cut);
    if (patience > MOST_PATIENCE) patience = MOST_PATIENCE;
    fill_heaps(cut);
    for (struct heap *heap; count - kept < patience && (heap = heap_to_move_from(cut));) {
        move(cut, cut->moves[count++] = lock_best(cut, heap), 1);
        if (excess(cut) < least_excess || (excess(cut) == least_excess && cut->cost < least_cost))
            kept = count, least_cost = cut->cost, least_excess = excess(cut);
    }
    for (struct heap *heap = cut->heaps; heap < cut->heaps + 2; heap++)
        while (heap->count) cut->place[heap->vertices[--heap->count]] = OUTSIDE;
    while (count--) {
        cut->place[cut->moves[count]] = OUTSIDE;
        if (count >= kept) move(cut, cut->moves[count], 0);
    }
    return kept > 0;
}

void refine(struct cut *cut) {
    for (int passes = 0; passes < MOST_PASSES && pass(cut);) passes++;
}
