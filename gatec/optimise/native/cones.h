/* The cuts of a network of two-input operations: sets of up to three nodes that decide another. */
#ifndef GATEC_CONES_H
#define GATEC_CONES_H

#include "network.h"

enum { MEAN_CUTS = 7, MOST_CUTS = 32 }; /* a node can use the room that earlier ones left */

struct cut {
    int32_t leaves[3]; /* rising, then zeros */
    uint8_t size, table;
};

struct node {
    struct cut *cuts;
    int cut_count, best;
    int32_t users;
    float expected_users;
    double flow;
};

static inline double cut_flow(const struct node *nodes, const struct cut *cut) {
    return 1 + nodes[cut->leaves[0]].flow + nodes[cut->leaves[1]].flow + nodes[cut->leaves[2]].flow;
}

struct cones {
    const struct network *network;
    struct node *nodes;
    struct cut *cuts;
    int64_t cut_count;
};

struct cones open_cones(const struct network *network, struct arena *arena);

/* For each operation in turn. Where there are too many, those with the least flow are kept. */
void find_cuts(struct cones *cones, int32_t number);

#endif
