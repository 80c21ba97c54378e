/* Cover a sorted network with tables of six inputs, over priority cuts.
 *
 * The first round finds how shallow each root can be. Within about that depth, the others lessen the area: by area
 * flow, and then exactly.
 */
#include <string.h>

#include "network.h"

enum { LEAVES = 6, CUTS = 6, FLOW_ROUNDS = 3, DEEPEST = 8, SLACK = 1 };

struct cut {
    int32_t leaves[LEAVES], size, depth;
    float cost;
    uint64_t hashes;
};

struct node {
    struct cut cuts[CUTS]; /* the chosen one first */
    int32_t cut_count, users, allowed; /* in the first round, no depth is allowed */
    float flow, expected_users;
};

static const uint64_t LEAF_TABLE[LEAVES] = {0xAAAAAAAAAAAAAAAA, 0xCCCCCCCCCCCCCCCC, 0xF0F0F0F0F0F0F0F0,
                                            0xFF00FF00FF00FF00, 0xFFFF0000FFFF0000, 0xFFFFFFFF00000000};

/* What a leaf costs beside a table: each is one more way for a change to make the table's group run. */
static const float LEAF_COST = 0.1f;

static int merge(const struct cut *a, const struct cut *b, struct cut *both) {
    int i = 0, j = 0;
    both->hashes = a->hashes | b->hashes;
    for (both->size = 0; i < a->size || j < b->size;) {
        if (both->size == LEAVES) return 0;
        int32_t x = i < a->size ? a->leaves[i] : INT32_MAX, y = j < b->size ? b->leaves[j] : INT32_MAX;
        both->leaves[both->size++] = x < y ? x : y;
        i += x <= y, j += y <= x;
    }
    return 1;
}

static int contains(const struct cut *large, const struct cut *small) {
    struct cut both;
    return !(small->hashes & ~large->hashes) && merge(large, small, &both) && both.size == large->size;
}

static int32_t depth_of(const struct node *nodes, const struct cut *cut) {
    int32_t depth = 0;
    for (int i = 0; i < cut->size; i++)
        if (nodes[cut->leaves[i]].cuts[0].depth > depth) depth = nodes[cut->leaves[i]].cuts[0].depth;
    return depth + 1;
}

static int is_better(const struct node *node, const struct cut *a, const struct cut *b) {
    if (a->depth != b->depth && (a->depth > node->allowed || b->depth > node->allowed)) return a->depth < b->depth;
    return a->cost < b->cost;
}

static void offer(const struct node *nodes, struct node *node, struct cut *cut) {
    cut->depth = depth_of(nodes, cut);
    cut->cost = 1 + LEAF_COST * cut->size;
    for (int i = 0; i < cut->size; i++) cut->cost += nodes[cut->leaves[i]].flow;
    if (node->cut_count == CUTS && !is_better(node, cut, &node->cuts[CUTS - 1])) return;
    for (int i = 0; i < node->cut_count; i++)
        if (contains(cut, &node->cuts[i])) return;
    int at = node->cut_count < CUTS ? node->cut_count++ : CUTS - 1;
    for (; at && is_better(node, cut, &node->cuts[at - 1]); at--) node->cuts[at] = node->cuts[at - 1];
    node->cuts[at] = *cut;
}

/* Offer `so_far` joined with every choice of cuts for the operands from `first` on. */
static void combine(const struct network *network, struct node *nodes, int32_t number, int first, struct cut *so_far) {
    if (first == 3) return offer(nodes, &nodes[number], so_far);
    int32_t operand = network->operands[number][first];
    if (operand < 2) return combine(network, nodes, number, first + 1, so_far);
    struct cut itself = {{operand}, 1, 0, 0, 1ull << operand % 64}, both;
    for (int i = -1; i < nodes[operand].cut_count; i++)
        if (merge(so_far, i < 0 ? &itself : &nodes[operand].cuts[i], &both)) combine(network, nodes, number, first + 1, &both);
}

static void count_users(const struct network *network, struct node *nodes) {
    for (int32_t number = 0; number < network->node_count; number++) nodes[number].users = 0;
    for (int64_t i = 0; i < network->root_count; i++) nodes[network->roots[i] >> 1].users++;
    for (int32_t number = network->node_count - 1; number > 0; number--) {
        const struct node *node = &nodes[number];
        if (network->kind[number] != OPERATION || !node->users) continue;
        const int32_t *leaves = node->cut_count ? node->cuts[0].leaves : network->operands[number];
        for (int i = 0; i < (node->cut_count ? node->cuts[0].size : 3); i++) nodes[leaves[i]].users++;
    }
}

static void limit_depths(const struct network *network, struct node *nodes, const int32_t *root_depths) {
    for (int32_t number = 0; number < network->node_count; number++) nodes[number].allowed = INT32_MAX;
    for (int64_t i = 0; i < network->root_count; i++) nodes[network->roots[i] >> 1].allowed = root_depths[i];
    for (struct node *node = nodes + network->node_count - 1; node > nodes; node--)
        for (int i = 0; node->users && i < node->cuts[0].size; i++)
            if (nodes[node->cuts[0].leaves[i]].allowed >= node->allowed) nodes[node->cuts[0].leaves[i]].allowed = node->allowed - 1;
}

static void follow_flows(const struct network *network, struct node *nodes, int round) {
    for (int32_t number = 0; number < network->node_count; number++) {
        if (network->kind[number] != OPERATION) continue;
        struct node *node = &nodes[number];
        float users = node->users ? node->users : 1;
        node->expected_users = round ? (node->expected_users + 2 * users) / 3 : users;
        struct cut before = node->cuts[0];
        node->cut_count = 0;
        if (round) offer(nodes, node, &before);
        combine(network, nodes, number, 0, &(struct cut){0});
        node->flow = node->cuts[0].cost / node->expected_users;
    }
}

/* Add or take away a use of a cut. Gives the cost of what comes or goes with it, looking only so far down. */
static float use(struct node *nodes, const struct cut *cut, int step, int reach) {
    float cost = 1 + LEAF_COST * cut->size;
    for (int i = 0; i < cut->size; i++) {
        struct node *leaf = &nodes[cut->leaves[i]];
        leaf->users += step;
        if (reach && leaf->cut_count && leaf->users == (step > 0)) cost += use(nodes, &leaf->cuts[0], step, reach - 1);
    }
    return cost;
}

static void choose_exactly(struct node *nodes, struct node *node) {
    int best = 0;
    float least = use(nodes, &node->cuts[0], -1, DEEPEST);
    for (int i = 1; i < node->cut_count; i++) {
        if (depth_of(nodes, &node->cuts[i]) > node->allowed) continue;
        float cost = use(nodes, &node->cuts[i], 1, DEEPEST);
        use(nodes, &node->cuts[i], -1, DEEPEST);
        if (cost < least) least = cost, best = i;
    }
    struct cut chosen = node->cuts[best];
    node->cuts[best] = node->cuts[0];
    node->cuts[0] = chosen;
    use(nodes, &node->cuts[0], 1, DEEPEST);
}

static void choose_cuts(const struct network *network, struct node *nodes, int32_t *root_depths) {
    count_users(network, nodes);
    for (int round = 0; round < FLOW_ROUNDS; round++) {
        follow_flows(network, nodes, round);
        for (int64_t i = 0; !round && i < network->root_count; i++)
            root_depths[i] = nodes[network->roots[i] >> 1].cuts[0].depth + SLACK;
        count_users(network, nodes);
        limit_depths(network, nodes, root_depths);
    }
    for (struct node *node = nodes; node < nodes + network->node_count; node++) {
        if (node->cut_count && node->users > 0) choose_exactly(nodes, node);
        if (node->cut_count) node->cuts[0].depth = depth_of(nodes, &node->cuts[0]);
    }
    count_users(network, nodes);
}

struct known { int32_t root; uint64_t table; };

static uint64_t table_of(const struct network *network, struct known *known, int32_t root, int32_t number) {
    if (number < 2) return -(uint64_t)number;
    if (known[number].root == root) return known[number].table;
    uint64_t operands[3], table = 0;
    for (int i = 0; i < 3; i++) operands[i] = table_of(network, known, root, network->operands[number][i]);
    for (int row = 0; row < 8; row++) {
        uint64_t term = -(uint64_t)(network->table[number] >> row & 1);
        for (int i = 0; i < 3; i++) term &= row & 4 >> i ? operands[i] : ~operands[i];
        table |= term;
    }
    known[number] = (struct known){root, table};
    return table;
}

/* `depths` is 0 for a node that is not needed, and otherwise 1 more than the tables on the longest path up to it. */
int gatec_cover(const struct network *network, int32_t (*leaves)[LEAVES], uint64_t *tables, int32_t *depths) {
    struct arena arena = {0};
    struct node *nodes = take(&arena, network->node_count, sizeof *nodes);
    struct known *known = take(&arena, network->node_count, sizeof *known);
    int32_t *root_depths = take(&arena, network->root_count, sizeof *root_depths);
    if (arena.failed) return release(&arena);
    choose_cuts(network, nodes, root_depths);
    for (int32_t number = 0; number < network->node_count; number++) {
        const struct cut *cut = &nodes[number].cuts[0];
        depths[number] = nodes[number].users > 0;
        if (!nodes[number].users || !nodes[number].cut_count) continue;
        for (int i = 0; i < cut->size; i++) {
            known[leaves[number][i] = cut->leaves[i]] = (struct known){number, LEAF_TABLE[i]};
            if (depths[number] <= depths[cut->leaves[i]]) depths[number] = depths[cut->leaves[i]] + 1;
        }
        tables[number] = table_of(network, known, number, number);
    }
    return release(&arena);
}
