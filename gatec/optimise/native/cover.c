/* Cover a sorted network of two-input operations with three-input ones, by area flow over priority cuts.
 *
 * A node's flow is what it costs to compute, shared among those who are expected to use it. Each round expects more
 * nearly what the round before chose.
 */
#include "cones.h"

enum { ROUNDS = 4, MOST_USERS_TO_BYPASS = 4 };

struct coverer {
    struct cones cones;
    double inherited;                /* the share of its leaves' flow that a node passes on */
    int32_t *first_edge, *next_edge; /* edge `3 * n + i` is leaf `i` of node `n`; those of one leaf form a list */
};

static const int32_t *leaves_of(const struct node *node) { return node->cuts[node->best].leaves; }

static void choose_cut(const struct coverer *self, struct node *node) {
    const struct node *nodes = self->cones.nodes;
    node->best = 0;
    for (int i = 1; i < node->cut_count; i++)
        if (cut_flow(nodes, &node->cuts[i]) < cut_flow(nodes, &node->cuts[node->best])) node->best = i;
    node->flow = (1 + self->inherited * (cut_flow(nodes, &node->cuts[node->best]) - 1)) / node->expected_users;
}

static void count_users(const struct network *network, struct node *nodes) {
    for (int32_t number = 0; number < network->node_count; number++) nodes[number].users = 0;
    for (int64_t i = 0; i < network->root_count; i++) nodes[network->roots[i] >> 1].users++;
    for (int32_t number = network->node_count - 1; number >= 0; number--) {
        const struct node *node = &nodes[number];
        if (network->kind[number] != OPERATION || !node->users) continue;
        const int32_t *leaves = node->cut_count ? leaves_of(node) : network->operands[number];
        for (int i = 0; i < 3; i++) nodes[leaves[i]].users++;
    }
}

static void follow_flows(struct coverer *self, int round) {
    count_users(self->cones.network, self->cones.nodes);
    for (int32_t number = 0; number < self->cones.network->node_count; number++) {
        if (self->cones.network->kind[number] != OPERATION) continue;
        struct node *node = &self->cones.nodes[number];
        float users = node->users ? node->users : 1;
        node->expected_users = round ? (node->expected_users + 2 * users) / 3 : users;
        if (!round) find_cuts(&self->cones, number);
        choose_cut(self, node);
    }
}

/* A cut that avoids a node, and needs nothing that is not computed anyway. */
static int cut_around(const struct node *nodes, const struct node *node, int32_t avoided) {
    for (int number = 0; number < node->cut_count; number++) {
        int fits = 1;
        for (int i = 0; i < node->cuts[number].size; i++) {
            int32_t leaf = node->cuts[number].leaves[i];
            fits &= leaf != avoided && (nodes[leaf].users || !nodes[leaf].cut_count);
        }
        if (fits) return number;
    }
    return NONE;
}

static void add_users(struct node *nodes, const struct node *user, int step) {
    for (int i = 0; i < 3; i++) nodes[leaves_of(user)[i]].users += step;
}

/* Drop a node that all its users can do without, such as the XOR within a full adder. No single user gains by that, so
 * flows do not find it.
 */
static void bypass(const struct coverer *self, int32_t number) {
    struct node *nodes = self->cones.nodes, *users[MOST_USERS_TO_BYPASS];
    int cuts[MOST_USERS_TO_BYPASS], count = 0;
    for (int32_t edge = self->first_edge[number]; edge && count < nodes[number].users; edge = self->next_edge[edge]) {
        const int32_t *leaves = leaves_of(users[count] = &nodes[edge / 3]);
        if (!users[count]->users || (leaves[0] != number && leaves[1] != number && leaves[2] != number)) continue;
        if ((cuts[count] = cut_around(nodes, users[count], number)) == NONE) return;
        count++;
    }
    if (count < nodes[number].users) return;
    for (int i = 0; i < count; i++) {
        add_users(nodes, users[i], -1);
        users[i]->best = cuts[i];
        add_users(nodes, users[i], 1);
    }
    add_users(nodes, &nodes[number], -1);
}

static void bypass_all(const struct coverer *self) {
    struct node *nodes = self->cones.nodes;
    count_users(self->cones.network, nodes);
    for (int32_t edge = 0; edge < 3 * self->cones.network->node_count; edge++) {
        if (!nodes[edge / 3].cut_count || !nodes[edge / 3].users) continue;
        int32_t *first = &self->first_edge[leaves_of(&nodes[edge / 3])[edge % 3]];
        self->next_edge[edge] = *first;
        *first = edge;
    }
    for (int32_t number = self->cones.network->node_count - 1; number > 0; number--)
        if (nodes[number].cut_count && nodes[number].users && nodes[number].users <= MOST_USERS_TO_BYPASS)
            bypass(self, number);
}

int gatec_cover(struct network *network, int64_t percent_inherited) {
    struct arena arena = {0};
    struct coverer self = {
        .cones = open_cones(network, &arena),
        .inherited = percent_inherited / 100.0,
        .first_edge = take(&arena, network->node_count, sizeof *self.first_edge),
        .next_edge = take(&arena, 3 * network->node_count, sizeof *self.next_edge),
    };
    if (arena.failed) return release(&arena);
    for (int round = 0; round < ROUNDS; round++) follow_flows(&self, round);
    bypass_all(&self);
    for (int32_t number = 0; number < network->node_count; number++) {
        if (network->kind[number] != OPERATION) continue;
        const struct node *node = &self.cones.nodes[number];
        for (int i = 0; i < 3; i++) network->operands[number][i] = leaves_of(node)[i];
        network->table[number] = node->cuts[node->best].table;
    }
    return release(&arena);
}
