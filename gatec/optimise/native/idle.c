/* Which nodes of a sorted network are idle under each of up to 64 guards. Every mask here has a bit for each guard.
 *
 * A guard that is 0 makes some nodes constant, and those hide other operands from their users. A node is idle if it
 * is hidden on every path to a root, or only leads to slots that keep their values.
 */
#include "network.h"

enum { DEEPEST_HOLD = 4 }; /* operations between a slot's old value and its new one */

/* The guards under which a node is certain to be 0, and to be 1. */
struct known {
    uint64_t is[2];
};

/* `_idle_masks` in guards.py explains these. */
struct question {
    int64_t guard_count;
    const int32_t *guards, *replaces;
    int64_t class_count;
    const uint64_t *classes;
    uint64_t *idle;
    int64_t together;
};

static void operands_known(const struct network *network, const struct known *known, int32_t node, struct known *from) {
    for (int i = 0; i < 3; i++) from[i] = known[network->operands[node][i]];
}

/* The guards under which the operands other than `ignored` can have the values of a row of the table. */
static uint64_t can_reach(const struct known *from, int row, int ignored) {
    uint64_t impossible = 0;
    for (int i = 0; i < 3; i++)
        if (i != ignored) impossible |= from[i].is[!(row >> (2 - i) & 1)];
    return ~impossible;
}

static struct known apply(uint8_t table, const struct known *from) {
    struct known result = {{UINT64_MAX, UINT64_MAX}};
    for (int row = 0; row < 8; row++) result.is[!(table >> row & 1)] &= ~can_reach(from, row, NONE);
    return result;
}

static void propagate_constants(const struct network *network, const struct question *question, struct known *known) {
    known[0].is[0] = UINT64_MAX;
    for (int i = 0; i < question->guard_count; i++)
        known[question->guards[i] >> 1].is[question->guards[i] & 1] |= 1ull << i;
    for (int32_t node = 0; node < network->node_count; node++) {
        if (network->kind[node] != OPERATION) continue;
        struct known from[3];
        operands_known(network, known, node, from);
        struct known result = apply(network->table[node], from);
        uint64_t unset = ~(known[node].is[0] | known[node].is[1]);
        for (int value = 0; value < 2; value++) known[node].is[value] |= result.is[value] & unset;
    }
}

/* What is known of a node if `state` has the given value. Gives 0, and nothing new, if it does not reach that. */
static int suppose(const struct network *network, const struct known *known, int32_t node, int32_t state, int value,
                   int depth, struct known *result) {
    *result = known[node];
    if (node == state) result->is[value] = UINT64_MAX, result->is[!value] = 0;
    if (node <= state || !depth || network->kind[node] != OPERATION) return node == state;
    struct known from[3];
    int reaches = 0;
    for (int i = 0; i < 3; i++)
        reaches |= suppose(network, known, network->operands[node][i], state, value, depth - 1, &from[i]);
    if (reaches) *result = apply(network->table[node], from);
    return reaches;
}

/* The guards under which a node equals the state that it replaces. */
static uint64_t holds(const struct network *network, const struct known *known, int32_t node, int32_t state) {
    struct known if_zero, if_one;
    if (!suppose(network, known, node, state, 0, DEEPEST_HOLD, &if_zero)) return 0;
    suppose(network, known, node, state, 1, DEEPEST_HOLD, &if_one);
    return if_zero.is[0] & if_one.is[1];
}

/* The guards under which each operand has no effect. If several can be 0 `together`, an operand that hides another
 * under any of them is never hidden itself.
 */
static void find_hidden(uint8_t table, const struct known *from, int count, int together, uint64_t *hidden) {
    uint64_t no_effect[3] = {0};
    for (int i = 0; i < count; i++) {
        no_effect[i] = UINT64_MAX;
        for (int row = 0; row < 8; row++)
            if ((table >> row ^ table >> (row ^ 4 >> i)) & 1) no_effect[i] &= ~can_reach(from, row, i);
    }
    for (int i = 0; i < count; i++) {
        uint64_t hides = (from[i].is[0] | from[i].is[1]) & (no_effect[(i + 1) % 3] | no_effect[(i + 2) % 3]);
        hidden[i] = together && hides ? 0 : no_effect[i] & ~hides;
    }
}

/* The first class, of a list that ends in 0, whose guards are all in the mask. */
static uint64_t class_within(const struct question *question, uint64_t mask) {
    const uint64_t *class = question->classes;
    while (mask && *class & ~mask) class++;
    return mask & *class;
}

static void find_idle(const struct network *network, const struct question *question, const struct known *known) {
    uint64_t *idle = question->idle;
    for (int32_t node = 0; node < network->node_count; node++) idle[node] = UINT64_MAX;
    for (int64_t i = 0; i < network->root_count; i++) {
        int32_t node = network->roots[i] >> 1, state = question->replaces[node];
        idle[node] = state ? holds(network, known, node, state) : 0;
    }
    for (int i = 0; question->together && i < question->guard_count; i++) idle[question->guards[i] >> 1] = 0;
    for (int32_t node = network->node_count - 1; node >= 0; node--) {
        if (network->kind[node] != OPERATION) idle[node] = 0;
        if (question->class_count) idle[node] = class_within(question, idle[node]);
        int count = operand_count(network, node);
        struct known from[3];
        uint64_t hidden[3];
        if (count) operands_known(network, known, node, from);
        find_hidden(network->table[node], from, count, question->together, hidden);
        for (int i = 0; i < count; i++) idle[network->operands[node][i]] &= idle[node] | hidden[i];
    }
}

int gatec_find_idle(const struct network *network, const struct question *question) {
    struct arena arena = {0};
    struct known *known = take(&arena, network->node_count, sizeof *known);
    if (arena.failed) return release(&arena);
    propagate_constants(network, question, known);
    find_idle(network, question, known);
    return release(&arena);
}

/* For each node, the guards under which it is constant. */
int gatec_find_constant(const struct network *network, const int32_t *guards, int64_t count, uint64_t *constant) {
    struct arena arena = {0};
    struct known *known = take(&arena, network->node_count, sizeof *known);
    if (arena.failed) return release(&arena);
    propagate_constants(network, &(struct question){.guard_count = count, .guards = guards}, known);
    for (int32_t node = 0; node < network->node_count; node++) constant[node] = known[node].is[0] | known[node].is[1];
    return release(&arena);
}

/* For each node, the most changes of class on a path from it to a root. */
int gatec_count_changes(const struct network *network, const int32_t *class, int32_t *changes) {
    for (int32_t node = network->node_count - 1; node >= 0; node--) {
        int32_t before;
        for (int i = 0; (before = predecessor(network, node, i)) != NONE; i++) {
            int32_t through = changes[node] + (class[before] != class[node]);
            if (through > changes[before]) changes[before] = through;
        }
    }
    return DONE;
}
