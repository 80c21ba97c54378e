/* The neighbourhood of one node, with the truth table of everything in it over a few leaves. */
#ifndef GATEC_WINDOW_H
#define GATEC_WINDOW_H

#include "graph.h"

enum { MOST_LEAVES = 8, MOST_DIVISORS = 64, TRUTH_WORDS = (1 << MOST_LEAVES) / 64 };

typedef struct {
    uint64_t words[TRUTH_WORDS];
} truth;

/* The divisors are the nodes from which the centre could be computed: none of them depends on it. */
struct window {
    int count;
    int32_t nodes[MOST_DIVISORS];
    truth truths[MOST_DIVISORS];
    uint64_t needs[MOST_DIVISORS]; /* the private divisors that this one keeps alive, with itself */
    uint64_t private;              /* the divisors that only the centre needs */
    truth centre;

    int32_t visit; /* each node's `mark` says whether it was reached in this visit */
    struct mark {
        int32_t visit, divisor;
    } *marks;
};

void open_window(struct window *window, const struct graph *graph, int32_t centre);

#endif
