/* A hypergraph's vertices on two sides, improved by moving one at a time, after Fiduccia and Mattheyses. */
#ifndef GATEC_CUT_H
#define GATEC_CUT_H

#include "hypergraph.h"

/* The vertices of one side that may move, the greatest gain first. */
struct heap {
    int32_t *vertices, count;
};

struct cut {
    const struct hypergraph *graph;
    uint8_t *side;
    int32_t backward; /* what it costs, on top, that a value is made on side 1 and used on side 0 */
    int64_t cost, weight[2], heaviest;
    int32_t (*pins_on)[2]; /* for each net */
    int32_t *gain, *place; /* for each vertex: what moving it saves, and where it is in its heap */
    int32_t *moves;
    struct heap heaps[2];
};

/* Room for a graph or any coarser one. */
void open_cut(struct cut *cut, const struct hypergraph *graph, struct arena *arena);

/* Take up these sides, and find their cost. */
void set_sides(struct cut *cut, const struct hypergraph *graph, uint8_t *side);

/* Bring both sides to at most `heaviest` if that can be done, and then lower the cost. */
void refine(struct cut *cut);

static inline int64_t excess(const struct cut *cut) {
    int64_t over = cut->weight[cut->weight[1] > cut->weight[0]] - cut->heaviest;
    return over > 0 ? over : 0;
}

#endif
