/* Operations as vertices, and the values that they share as nets. */
#ifndef GATEC_HYPERGRAPH_H
#define GATEC_HYPERGRAPH_H

#include "network.h"

/* Values with the same pins are one net. */
struct net {
    int32_t values;
    int32_t inner;    /* those of them that no vertex outside this graph makes or uses */
    int32_t directed; /* whether its first pin makes the values, and the others use them */
};

struct hypergraph {
    int32_t vertex_count, net_count;
    int32_t *weight; /* the operations in each vertex */
    struct net *nets;
    int32_t *pin_start, *pins;    /* the vertices of each net */
    int32_t *net_start, *nets_of; /* the nets of each vertex */
    struct arena arena;
};

/* What it costs to have a net on both sides of a cut: a load, and for an inner value a store too. */
static inline int32_t cost_of(const struct net *net) { return net->values + net->inner; }

/* These give DONE or NO_MEMORY. Either way, the new graph's arena is to be released. */

/* Room for a graph. `index_nets` completes it once its nets and pins are in. */
int open_hypergraph(struct hypergraph *graph, int32_t vertex_count, int32_t most_nets, int32_t most_pins);
void index_nets(struct hypergraph *graph);

/* The graph in which each vertex has become `target[vertex]`, or is left out if that is NONE. */
int contract(struct hypergraph *coarse, const struct hypergraph *fine, const int32_t *target, int32_t count);

/* A graph of about half the vertices, joined where they share most. `target` is given back. */
int coarsen(struct hypergraph *coarse, const struct hypergraph *fine, int32_t *target, int32_t heaviest);

/* Put each vertex on side 0 or 1, with few nets on both, and none made on side 1 and used on side 0. The vertices of
 * `graph` are in an order in which they can be computed.
 */
int bisect(const struct hypergraph *graph, uint8_t *side);

static inline uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x45D9F3Bu;
    x = (x ^ x >> 16) * 0x45D9F3Bu;
    return x ^ x >> 16;
}

#endif
