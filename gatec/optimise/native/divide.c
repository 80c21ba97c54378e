/* Divide the stretches of a sorted network, in halves and halves again, into short ones that pass few values on. */
#include "hypergraph.h"

struct divider {
    int32_t *stretch, count;
    int32_t longest;
};

/* `nodes` gives the node of each vertex. */
static int divide(struct divider *self, const struct hypergraph *graph, const int32_t *nodes);

static int divide_side(struct divider *self, const struct hypergraph *graph, const int32_t *nodes, const uint8_t *side,
                       int which) {
    struct arena arena = {0};
    struct hypergraph half = {0};
    int32_t *target = take(&arena, graph->vertex_count, sizeof *target), count = 0;
    int32_t *own = take(&arena, graph->vertex_count, sizeof *own);
    for (int32_t vertex = 0; vertex < graph->vertex_count && !arena.failed; vertex++) {
        target[vertex] = side[vertex] == which ? count : NONE;
        if (side[vertex] == which) own[count++] = nodes[vertex];
    }
    arena.failed = arena.failed || contract(&half, graph, target, count) || divide(self, &half, own);
    release(&half.arena);
    return release(&arena);
}

/* Stretches that were given are parted in the middle. Gives 0 if there is only one. */
static int part_stretches(const struct divider *self, int32_t count, const int32_t *nodes, uint8_t *side) {
    int32_t first = INT32_MAX, last = 0;
    for (int32_t i = 0; i < count; i++) {
        if (self->stretch[nodes[i]] < first) first = self->stretch[nodes[i]];
        if (self->stretch[nodes[i]] > last) last = self->stretch[nodes[i]];
    }
    for (int32_t i = 0; i < count; i++) side[i] = self->stretch[nodes[i]] > (first + last) / 2;
    return first < last;
}

static int divide(struct divider *self, const struct hypergraph *graph, const int32_t *nodes) {
    struct arena arena = {0};
    int32_t count = graph->vertex_count, later = 0;
    uint8_t *side = take(&arena, count, 1);
    if (arena.failed) return release(&arena);
    if (!part_stretches(self, count, nodes, side) && count > self->longest) arena.failed = bisect(graph, side);
    for (int32_t i = 0; i < count; i++) later += side[i];
    if (later && later < count) {
        for (int which = 0; which < 2; which++)
            arena.failed = arena.failed || divide_side(self, graph, nodes, side, which);
    } else {
        for (int32_t i = 0; i < count; i++) self->stretch[nodes[i]] = self->count;
        self->count++;
    }
    return release(&arena);
}

/* The nodes that an operation shares a place with: itself, the slot that it is written to, and its operands. */
enum { ITSELF, ITS_SLOT, FIRST_OPERAND, TOUCHED = FIRST_OPERAND + 3 };

static int32_t touched(const struct network *network, const int32_t *replaces, int32_t node, int number) {
    if (network->kind[node] != OPERATION) return 0;
    if (number >= FIRST_OPERAND) return network->operands[node][number - FIRST_OPERAND];
    return number == ITSELF ? node : replaces[node];
}

/* A vertex and a net for each node. Only operations are pins. */
static void fill(struct hypergraph *graph, const struct network *network, const int32_t *replaces) {
    int32_t count = graph->net_count = network->node_count, shared;
    for (int32_t node = 0; node < count; node++) {
        int is_operation = network->kind[node] == OPERATION;
        graph->weight[node] = 1;
        graph->nets[node] = (struct net){.values = 1, .inner = is_operation, .directed = is_operation};
        for (int i = 0; i < TOUCHED; i++)
            if ((shared = touched(network, replaces, node, i))) graph->pin_start[shared]++;
    }
    for (int64_t i = 0; i < network->root_count; i++) graph->nets[network->roots[i] >> 1].inner = 0;
    for (int32_t node = 0; node < count; node++) graph->pin_start[node + 1] += graph->pin_start[node];
    for (int32_t node = count - 1; node >= 0; node--)
        for (int i = 0; i < TOUCHED; i++)
            if ((shared = touched(network, replaces, node, i))) graph->pins[--graph->pin_start[shared]] = node;
}

/* Renumber the operations' stretches, so that none has more than `longest`. */
int gatec_divide(const struct network *network, const int32_t *replaces, int32_t *stretch, int64_t longest) {
    struct arena arena = {0};
    struct divider self = {.stretch = stretch, .longest = longest};
    struct hypergraph whole;
    int32_t count = network->node_count, *nodes = take(&arena, count, sizeof *nodes);
    uint8_t *is_operation = take(&arena, count, 1);
    if (!(arena.failed |= open_hypergraph(&whole, count, count, TOUCHED * count))) {
        fill(&whole, network, replaces);
        for (int32_t node = 0; node < count; node++)
            nodes[node] = node, is_operation[node] = network->kind[node] == OPERATION;
        arena.failed = divide_side(&self, &whole, nodes, is_operation, 1);
    }
    release(&whole.arena);
    return release(&arena);
}
