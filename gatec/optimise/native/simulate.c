/* Evaluate a sorted network of two-input operations on 64 patterns. Sources and `free` nodes keep their values. */
#include "network.h"

int gatec_simulate(const struct network *network, const uint8_t *free, uint64_t *values) {
    for (int32_t node = 0; node < network->node_count; node++) {
        if (network->kind[node] == CONSTANT) values[node] = node ? UINT64_MAX : 0;
        if (network->kind[node] != OPERATION || free[node]) continue;
        uint64_t a = values[network->operands[node][0]], b = values[network->operands[node][1]];
        values[node] = 0;
        for (int row = 0; row < 8; row += 2)
            if (network->table[node] >> row & 1) values[node] |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b);
    }
    return DONE;
}
