/* A network that can be edited: it knows each node's users, and drops the nodes that lose them all. */
#ifndef GATEC_GRAPH_H
#define GATEC_GRAPH_H

#include "network.h"

/* Operand `i` of node `n` is edge `3 * n + i`. The edges that read one node form a list. */
struct edge {
    int32_t previous, next;
};

struct graph {
    struct network *network;
    int32_t *uses; /* by operations and by roots */
    int32_t *first_edge;
    struct edge *edges;
    int32_t *stack;
};

void open_graph(struct graph *graph, struct network *network, struct arena *arena);

/* Give a node another operation. Operands may be repeated, constant, mere copies of others, or of no effect. */
void redefine(struct graph *graph, int32_t node, const int32_t operands[3], uint8_t table);

/* Point the operations and the roots past nodes that are copies or constants. */
void close_graph(struct graph *graph);

#endif
