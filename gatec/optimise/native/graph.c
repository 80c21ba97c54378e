#include "graph.h"

static void link_operands(struct graph *graph, int32_t node) {
    for (int i = 0; i < operand_count(graph->network, node); i++) {
        int32_t operand = graph->network->operands[node][i], edge = 3 * node + i, next = graph->first_edge[operand];
        graph->edges[edge] = (struct edge){NONE, next};
        if (next != NONE) graph->edges[next].previous = edge;
        graph->first_edge[operand] = edge;
        graph->uses[operand]++;
    }
}

/* The operands' counts of uses are left to the caller. */
static void unlink_operands(struct graph *graph, int32_t node) {
    for (int i = 0; i < operand_count(graph->network, node); i++) {
        struct edge edge = graph->edges[3 * node + i];
        if (edge.next != NONE) graph->edges[edge.next].previous = edge.previous;
        if (edge.previous != NONE) graph->edges[edge.previous].next = edge.next;
        else graph->first_edge[graph->network->operands[node][i]] = edge.next;
    }
}

static void drop_use(struct graph *graph, int32_t used) {
    struct network *network = graph->network;
    int64_t depth = 0;
    if (--graph->uses[used] == 0) graph->stack[depth++] = used;
    while (depth) {
        int32_t node = graph->stack[--depth];
        unlink_operands(graph, node);
        for (int i = operand_count(network, node) - 1; i >= 0; i--) {
            int32_t operand = network->operands[node][i];
            network->operands[node][i] = 0;
            if (--graph->uses[operand] == 0) graph->stack[depth++] = operand;
        }
    }
}

void open_graph(struct graph *graph, struct network *network, struct arena *arena) {
    int64_t count = network->node_count;
    graph->network = network;
    graph->uses = take(arena, count, sizeof *graph->uses);
    graph->first_edge = take(arena, count, sizeof *graph->first_edge);
    graph->edges = take(arena, 3 * count, sizeof *graph->edges);
    graph->stack = take(arena, count, sizeof *graph->stack);
    if (arena->failed) return;
    for (int32_t node = 0; node < count; node++) graph->first_edge[node] = NONE;
    for (int32_t node = 0; node < count; node++) link_operands(graph, node);
    for (int64_t i = 0; i < network->root_count; i++) graph->uses[network->roots[i] >> 1]++;
}

/* The literal that a node stands for, which is its own unless it is a copy, an inverse or a constant. */
static int32_t resolved(const struct network *network, int32_t node) {
    int inverted = 0;
    for (; network->kind[node] == OPERATION && !network->operands[node][1]; node = network->operands[node][0])
        inverted ^= network->table[node] & 1;
    return 2 * node + inverted;
}

/* Rewrite an operation over distinct operands that all matter, and give its new table. */
static uint8_t tidy(const struct network *network, int32_t operands[3], uint8_t table) {
    int32_t distinct[3] = {0};
    uint8_t tables[3];
    for (int i = 0; i < 3; i++) {
        int32_t literal = resolved(network, operands[i]), place = 0;
        while (distinct[place] && distinct[place] != literal >> 1) place++;
        distinct[place] = literal >> 1;
        tables[i] = (literal >> 1 ? OPERAND_TABLE[place] : 0) ^ -(literal & 1);
    }
    table = compose(table, tables[0], tables[1], tables[2]);
    operands[0] = operands[1] = operands[2] = 0;
    for (int i = 0, count = 0; i < 3; i++) {
        tables[i] = depends_on(table, i) ? OPERAND_TABLE[count] : 0;
        if (tables[i]) operands[count++] = distinct[i];
    }
    return compose(table, tables[0], tables[1], tables[2]);
}

void redefine(struct graph *graph, int32_t node, const int32_t operands[3], uint8_t table) {
    struct network *network = graph->network;
    int32_t *own = network->operands[node], old[3] = {own[0], own[1], own[2]};
    int32_t tidied[3] = {operands[0], operands[1], operands[2]};
    network->table[node] = tidy(network, tidied, table);
    if (tidied[0] == old[0] && tidied[1] == old[1] && tidied[2] == old[2]) return;
    unlink_operands(graph, node);
    for (int i = 0; i < 3; i++) own[i] = tidied[i];
    link_operands(graph, node);
    for (int i = 0; i < 3 && old[i]; i++) drop_use(graph, old[i]);
}

void close_graph(struct graph *graph) {
    struct network *network = graph->network;
    for (int32_t node = 0; node < network->node_count; node++)
        if (network->kind[node] == OPERATION && graph->uses[node])
            redefine(graph, node, network->operands[node], network->table[node]);
    for (int64_t i = 0; i < network->root_count; i++)
        network->roots[i] = resolved(network, network->roots[i] >> 1) ^ (network->roots[i] & 1);
}
