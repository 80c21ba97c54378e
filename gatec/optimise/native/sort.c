/* List the nodes that the roots need, depth first, so that each comes after those that it reads. */
#include "network.h"

struct visit {
    int32_t node, next;
};

int gatec_sort(const struct network *network, int32_t *order, int64_t *count) {
    struct arena arena = {0};
    uint8_t *seen = take(&arena, network->node_count, 1);
    struct visit *stack = take(&arena, network->node_count, sizeof *stack);
    if (arena.failed) return release(&arena);
    for (*count = 0; *count < 2; ++*count) seen[order[*count] = *count] = 1;
    for (int64_t i = 0; i < network->root_count; i++) {
        int64_t depth = 0;
        for (int32_t next = network->roots[i] >> 1;;) {
            if (next == NONE) order[(*count)++] = stack[--depth].node;
            else if (!seen[next]) seen[next] = 1, stack[depth++] = (struct visit){next, 0};
            if (!depth) break;
            next = predecessor(network, stack[depth - 1].node, stack[depth - 1].next++);
        }
    }
    return release(&arena);
}

/* For each node of a sorted network, the most operations on a path that ends in it. */
int gatec_measure_depth(const struct network *network, int32_t *depth) {
    for (int32_t node = 0; node < network->node_count; node++)
        for (int i = 0; i < operand_count(network, node); i++)
            if (depth[network->operands[node][i]] >= depth[node]) depth[node] = depth[network->operands[node][i]] + 1;
    return DONE;
}
