/* Choose which operations of a sorted network give their inverse, so that their users need no NOT. */
#include "network.h"

enum { PLAIN = 1, INVERSE = 2 };

/* Without three-input instructions, an operation must give 0 for zeros: AND, OR, AND-NOT and XOR all do. With them any
 * table will do, so the roots decide.
 */
int gatec_choose_polarity(struct network *network, int64_t ternary) {
    struct arena arena = {0};
    uint8_t *wanted = take(&arena, network->node_count, 1), *flip = take(&arena, network->node_count, 1);
    if (arena.failed) return release(&arena);
    for (int64_t i = 0; i < network->root_count; i++)
        wanted[network->roots[i] >> 1] |= network->roots[i] & 1 ? INVERSE : PLAIN;
    for (int32_t node = 0; node < network->node_count; node++) {
        if (network->kind[node] != OPERATION) continue;
        uint8_t tables[3];
        for (int i = 0; i < 3; i++) tables[i] = OPERAND_TABLE[i] ^ flip[network->operands[node][i]];
        uint8_t table = compose(network->table[node], tables[0], tables[1], tables[2]);
        int inverted = ternary && wanted[node] ? wanted[node] == INVERSE : table & 1;
        flip[node] = inverted ? 0xFF : 0;
        network->table[node] = table ^ flip[node];
    }
    for (int64_t i = 0; i < network->root_count; i++) network->roots[i] ^= flip[network->roots[i] >> 1] & 1;
    return release(&arena);
}
