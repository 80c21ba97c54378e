/* The graph of dataflow.py, as the passes that cut and order it see it. */
#ifndef GATEC_CUDA_GRAPH_H
#define GATEC_CUDA_GRAPH_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

enum { NONE = -1 };

struct graph {
    int32_t nodes, items;
    int32_t operations;          /* the items from this number up read memories */
    const int32_t *start, *read; /* item t reads the nodes read[start[t]] up to read[start[t + 1]] */
    const int32_t *first, *user; /* node n is read by the items user[first[n]] up to user[first[n + 1]] */
    const int32_t *maker;        /* for each node: its item, or NONE */
    const int32_t *result;       /* for each operation: its node */
    const int32_t *load_cost;    /* for each node: the accesses that it takes to fetch */
    const int32_t *class_of;     /* for each item: its class, which is 0 unless it has guards */
    const int32_t *first_guard, *guard; /* class c waits for the items guard[first_guard[c]] up to the next class's */
    const int32_t *is_guard;            /* for each item */
};

#define EACH_READ(g, item, i) for (int32_t i = (g)->start[item]; i < (g)->start[(item) + 1]; i++)
#define EACH_USER(g, node, i) for (int32_t i = (g)->first[node]; i < (g)->first[(node) + 1]; i++)

static inline int32_t fanout(const struct graph *g, int32_t node) { return g->first[node + 1] - g->first[node]; }

/* A pass's working arrays, which are freed together. */
struct arena {
    void *arrays[16];
    int count;
    bool failed;
};

static inline void *zeros(struct arena *arena, size_t count, size_t size) {
    void *array = arena->arrays[arena->count++] = calloc(count + 1, size);
    arena->failed |= !array;
    return array;
}

static inline int32_t *numbers(struct arena *arena, size_t count) { return zeros(arena, count, sizeof(int32_t)); }

/* Gives what every pass returns: 0, or NONE if there was not enough memory. */
static inline int32_t release(struct arena *arena) {
    while (arena->count) free(arena->arrays[--arena->count]);
    return arena->failed ? NONE : 0;
}

/* The same numbers on every machine, so that a bundle's bytes are too. */
static inline uint64_t next_random(uint64_t *state) {
    uint64_t x = *state += 0x9E3779B97F4A7C15u;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9u;
    x = (x ^ x >> 27) * 0x94D049BB133111EBu;
    return x ^ x >> 31;
}

static inline int32_t random_below(uint64_t bits, int32_t count) { return (uint32_t)bits * (uint64_t)count >> 32; }

#endif
