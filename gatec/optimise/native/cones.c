#include "cones.h"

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

static void add_cut(const struct node *nodes, struct node *node, const struct cut *cut, int64_t room) {
    if (node->cut_count < room && node->cut_count < MOST_CUTS) {
        node->cuts[node->cut_count++] = *cut;
        return;
    }
    struct cut *worst = node->cuts;
    for (int i = 1; i < node->cut_count; i++)
        if (cut_flow(nodes, &node->cuts[i]) > cut_flow(nodes, worst)) worst = &node->cuts[i];
    if (cut_flow(nodes, cut) < cut_flow(nodes, worst)) *worst = *cut;
}

/* A node's cuts, and last of all the node by itself. */
static struct cut cut_of(const struct node *nodes, int32_t node, int number) {
    if (number < nodes[node].cut_count) return nodes[node].cuts[number];
    return node ? (struct cut){{node}, 1, OPERAND_TABLE[0]} : (struct cut){0};
}

struct cones open_cones(const struct network *network, struct arena *arena) {
    struct node *nodes = take(arena, network->node_count, sizeof *nodes);
    return (struct cones){network, nodes, take(arena, MEAN_CUTS * network->node_count, sizeof(struct cut))};
}

void find_cuts(struct cones *cones, int32_t number) {
    const struct network *network = cones->network;
    struct node *nodes = cones->nodes;
    int64_t room = MEAN_CUTS * (number + 1ll) - cones->cut_count;
    nodes[number].cuts = cones->cuts + cones->cut_count;
    int32_t a = network->operands[number][0], b = network->operands[number][1];
    for (int i = 0; i <= nodes[a].cut_count; i++) {
        for (int j = 0; j <= nodes[b].cut_count; j++) {
            struct cut left = cut_of(nodes, a, i), right = cut_of(nodes, b, j), cut;
            if (!merge_leaves(&cut, &left, &right) || has_cut(&nodes[number], &cut)) continue;
            cut.table = compose(network->table[number], table_over(&left, &cut), table_over(&right, &cut), 0);
            add_cut(nodes, &nodes[number], &cut, room);
        }
    }
    cones->cut_count += nodes[number].cut_count;
}

int gatec_mean_cuts(void) { return MEAN_CUTS; }

/* Rows of (node, three leaves, table), for the cuts whose tables are `wanted`. They need room for MEAN_CUTS a node. */
int gatec_list_cuts(const struct network *network, const uint8_t *wanted, int32_t (*rows)[5], int64_t *count) {
    struct arena arena = {0};
    struct cones cones = open_cones(network, &arena);
    const struct node *nodes = cones.nodes;
    for (int32_t number = 0; number < network->node_count && !arena.failed; number++) {
        if (network->kind[number] != OPERATION) continue;
        find_cuts(&cones, number);
        for (const struct cut *cut = nodes[number].cuts; cut < nodes[number].cuts + nodes[number].cut_count; cut++) {
            if (!wanted[cut->table]) continue;
            int32_t *row = rows[(*count)++];
            row[0] = number, row[1] = cut->leaves[0], row[2] = cut->leaves[1], row[3] = cut->leaves[2];
            row[4] = cut->table;
        }
    }
    return release(&arena);
}
