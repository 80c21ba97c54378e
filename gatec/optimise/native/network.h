/* A network of operations with up to three inputs each. `Network` in network.py holds the arrays and explains them. */
#ifndef GATEC_NETWORK_H
#define GATEC_NETWORK_H

#include <stdint.h>
#include <stdlib.h>

enum { CONSTANT = 0, INPUT = 1, STATE = 2, READ = 3, OPERATION = 6 };
enum { NONE = -1 };
enum { DONE = 0, NO_MEMORY = 1 };

struct network {
    int64_t node_count;
    const uint8_t *kind;
    int32_t (*operands)[3];
    uint8_t *table;
    int64_t root_count;
    int32_t *roots;
    int64_t read_count;
    const int32_t *address_start;
};

/* The truth table of each operand by itself. */
static const uint8_t OPERAND_TABLE[3] = {0xF0, 0xCC, 0xAA};

static inline int operand_count(const struct network *network, int32_t node) {
    const int32_t *operands = network->operands[node];
    return network->kind[node] == OPERATION ? !!operands[0] + !!operands[1] + !!operands[2] : 0;
}

/* What must come before a node: its operands, or the address of its read. */
static inline int32_t predecessor(const struct network *network, int32_t node, int number) {
    if (network->kind[node] != READ)
        return number < operand_count(network, node) ? network->operands[node][number] : NONE;
    const int32_t *start = &network->address_start[network->operands[node][0]];
    return start[0] + number < start[1] ? network->roots[start[0] + number] >> 1 : NONE;
}

/* An operation's table applied to three other tables. */
static inline uint8_t compose(uint8_t table, uint8_t a, uint8_t b, uint8_t c) {
    uint8_t result = 0;
    for (int row = 0; row < 8; row++)
        result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

static inline int depends_on(uint8_t table, int operand) {
    return ((table >> (4 >> operand) ^ table) & ~OPERAND_TABLE[operand] & 0xFF) != 0;
}

/* Zeroed arrays that are freed together. */
struct arena {
    void *blocks[16];
    int count, failed;
};

static inline void *take(struct arena *arena, size_t count, size_t size) {
    void *block = arena->blocks[arena->count++] = calloc(count + 1, size);
    arena->failed |= !block;
    return block;
}

static inline int release(struct arena *arena) {
    while (arena->count) free(arena->blocks[--arena->count]);
    return arena->failed ? NO_MEMORY : DONE;
}

#endif
