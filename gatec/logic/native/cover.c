/* Cover a sorted network of two-input operations with three-input ones, by area flow over priority cuts.
 *
 * A node's flow is what it costs to compute, shared among those who are expected to use it. Each round expects more
 * nearly what the round before chose.
 */
#include "network.h"

enum { CUTS_KEPT = 7, ROUNDS = 4 };

struct cut {
    int32_t leaves[3]; /* rising, then zeros */
    uint8_t size, table;
};

struct node {
    struct cut cuts[CUTS_KEPT];
    int cut_count, best;
    int32_t users;
    float expected_users;
    double flow;
};

static double cut_flow(const struct node *nodes, const struct cut *cut) {
    return 1 + nodes[cut->leaves[0]].flow + nodes[cut->leaves[1]].flow + nodes[cut->leaves[2]].flow;
}

static int merge_leaves(struct cut *merged, const struct cut *left, const struct cut *right) {
    *merged = (struct cut){0};
    for (int i = 0, j = 0; i < left->size || j < right->size;) {
        if (merged->size == 3) return 0;
        int32_t a = i < left->size ? left->leaves[i] : INT32_MAX, b = j < right->size ? right->leaves[j] : INT32_MAX;
        merged->leaves[merged->size++] = a < b ? a : b;
        i += a <= b;
        j += b <= a;
    }
    return 1;
}

static uint8_t table_over(const struct cut *cut, const struct cut *wider) {
    uint8_t tables[3] = {0};
    for (int i = 0, j = 0; i < cut->size; j++)
        if (wider->leaves[j] == cut->leaves[i]) tables[i++] = OPERAND_TABLE[j];
    return compose(cut->table, tables[0], tables[1], tables[2]);
}

static int has_cut(const struct node *node, const struct cut *cut) {
    for (int i = 0; i < node->cut_count; i++) {
        const int32_t *leaves = node->cuts[i].leaves;
        if (leaves[0] == cut->leaves[0] && leaves[1] == cut->leaves[1] && leaves[2] == cut->leaves[2]) return 1;
    }
    return 0;
}

static void add_cut(const struct node *nodes, struct node *node, const struct cut *cut) {
    if (node->cut_count < CUTS_KEPT) {
        node->cuts[node->cut_count++] = *cut;
        return;
    }
    struct cut *worst = node->cuts;
    for (int i = 1; i < CUTS_KEPT; i++)
        if (cut_flow(nodes, &node->cuts[i]) > cut_flow(nodes, worst)) worst = &node->cuts[i];
    if (cut_flow(nodes, cut) < cut_flow(nodes, worst)) *worst = *cut;
}

/* A node's cuts, and last of all the node by itself. */
static struct cut cut_of(const struct node *nodes, int32_t node, int number) {
    if (number < nodes[node].cut_count) return nodes[node].cuts[number];
    return node ? (struct cut){{node}, 1, OPERAND_TABLE[0]} : (struct cut){0};
}

static void find_cuts(const struct network *network, struct node *nodes, int32_t number) {
    int32_t a = network->operands[number][0], b = network->operands[number][1];
    for (int i = 0; i <= nodes[a].cut_count; i++) {
        for (int j = 0; j <= nodes[b].cut_count; j++) {
            struct cut left = cut_of(nodes, a, i), right = cut_of(nodes, b, j), cut;
            if (!merge_leaves(&cut, &left, &right) || has_cut(&nodes[number], &cut)) continue;
            cut.table = compose(network->table[number], table_over(&left, &cut), table_over(&right, &cut), 0);
            add_cut(nodes, &nodes[number], &cut);
        }
    }
}

static void choose_cut(const struct node *nodes, struct node *node) {
    node->best = 0;
    for (int i = 1; i < node->cut_count; i++)
        if (cut_flow(nodes, &node->cuts[i]) < cut_flow(nodes, &node->cuts[node->best])) node->best = i;
    node->flow = cut_flow(nodes, &node->cuts[node->best]) / node->expected_users;
}

static void count_users(const struct network *network, struct node *nodes) {
    for (int32_t number = 0; number < network->node_count; number++) nodes[number].users = 0;
    for (int64_t i = 0; i < network->root_count; i++) nodes[network->roots[i] >> 1].users++;
    for (int32_t number = network->node_count - 1; number >= 0; number--) {
        const struct node *node = &nodes[number];
        if (network->kind[number] != OPERATION || !node->users) continue;
        const int32_t *leaves = node->cut_count ? node->cuts[node->best].leaves : network->operands[number];
        for (int i = 0; i < 3; i++) nodes[leaves[i]].users++;
    }
}

static void cover(struct network *network, struct node *nodes) {
    for (int round = 0; round < ROUNDS; round++) {
        count_users(network, nodes);
        for (int32_t number = 0; number < network->node_count; number++) {
            if (network->kind[number] != OPERATION) continue;
            struct node *node = &nodes[number];
            float users = node->users ? node->users : 1;
            node->expected_users = round ? (node->expected_users + 2 * users) / 3 : users;
            if (!round) find_cuts(network, nodes, number);
            choose_cut(nodes, node);
        }
    }
    for (int32_t number = 0; number < network->node_count; number++) {
        if (network->kind[number] != OPERATION) continue;
        const struct cut *cut = &nodes[number].cuts[nodes[number].best];
        for (int i = 0; i < 3; i++) network->operands[number][i] = cut->leaves[i];
        network->table[number] = cut->table;
    }
}

int gatec_cover(struct network *network) {
    struct arena arena = {0};
    struct node *nodes = take(&arena, network->node_count, sizeof *nodes);
    if (!arena.failed) cover(network, nodes);
    return release(&arena);
}
