#include "hypergraph.h"

#include <string.h>

enum { MOST_PINS_RATED = 48, SHUFFLED = 1024 };

int open_hypergraph(struct hypergraph *graph, int32_t vertex_count, int32_t most_nets, int32_t most_pins) {
    *graph = (struct hypergraph){.vertex_count = vertex_count};
    struct arena *arena = &graph->arena;
    graph->weight = take(arena, vertex_count, sizeof *graph->weight);
    graph->nets = take(arena, most_nets, sizeof *graph->nets);
    graph->pin_start = take(arena, most_nets + 1, sizeof *graph->pin_start);
    graph->pins = take(arena, most_pins, sizeof *graph->pins);
    graph->net_start = take(arena, vertex_count + 1, sizeof *graph->net_start);
    graph->nets_of = take(arena, most_pins, sizeof *graph->nets_of);
    return arena->failed ? NO_MEMORY : DONE;
}

void index_nets(struct hypergraph *graph) {
    for (int32_t i = 0; i < graph->pin_start[graph->net_count]; i++) graph->net_start[graph->pins[i]]++;
    for (int32_t vertex = 0; vertex < graph->vertex_count; vertex++)
        graph->net_start[vertex + 1] += graph->net_start[vertex];
    for (int32_t net = graph->net_count - 1; net >= 0; net--)
        for (int32_t i = graph->pin_start[net]; i < graph->pin_start[net + 1]; i++)
            graph->nets_of[--graph->net_start[graph->pins[i]]] = net;
}

/* Whether an earlier net has the pins of the one being built, which are those marked with `mark`. */
static int is_same(const struct hypergraph *graph, int32_t earlier, const int32_t *marks, int32_t mark) {
    const int32_t *start = graph->pin_start, last = graph->net_count;
    int directed = graph->nets[last].directed;
    if (start[earlier + 1] - start[earlier] != start[last + 1] - start[last]) return 0;
    if (graph->nets[earlier].directed != directed) return 0;
    if (directed && graph->pins[start[earlier]] != graph->pins[start[last]]) return 0;
    for (int32_t i = start[earlier]; i < start[earlier + 1]; i++)
        if (marks[graph->pins[i]] != mark) return 0;
    return 1;
}

int contract(struct hypergraph *coarse, const struct hypergraph *fine, const int32_t *target, int32_t count) {
    if (open_hypergraph(coarse, count, fine->net_count, fine->pin_start[fine->net_count])) return NO_MEMORY;
    struct arena arena = {0};
    uint32_t buckets = fine->net_count + 1;
    int32_t *marks = take(&arena, count, sizeof *marks);
    int32_t *latest = take(&arena, buckets, sizeof *latest); /* the last net with each hash of its pins, plus 1 */
    if (arena.failed) return release(&arena);
    for (int32_t vertex = 0; vertex < fine->vertex_count; vertex++)
        if (target[vertex] != NONE) coarse->weight[target[vertex]] += fine->weight[vertex];
    for (int32_t number = 0; number < fine->net_count; number++) {
        struct net *net = &coarse->nets[coarse->net_count];
        int32_t start = coarse->pin_start[coarse->net_count], stop = start;
        *net = fine->nets[number];
        net->directed &= target[fine->pins[fine->pin_start[number]]] != NONE;
        uint32_t hash = 0;
        for (int32_t i = fine->pin_start[number]; i < fine->pin_start[number + 1]; i++) {
            int32_t vertex = target[fine->pins[i]];
            if (vertex == NONE) net->inner = 0;
            if (vertex == NONE || marks[vertex] == number + 1) continue;
            marks[vertex] = number + 1;
            coarse->pins[stop++] = vertex;
            hash += scramble(vertex + 1);
        }
        if (stop - start < 2) continue;
        coarse->pin_start[coarse->net_count + 1] = stop;
        int32_t *bucket = &latest[(uint64_t)scramble(hash + net->directed * coarse->pins[start]) * buckets >> 32];
        if (*bucket && is_same(coarse, *bucket - 1, marks, number + 1)) {
            coarse->nets[*bucket - 1].values += net->values;
            coarse->nets[*bucket - 1].inner += net->inner;
        } else {
            *bucket = ++coarse->net_count;
        }
    }
    index_nets(coarse);
    return release(&arena);
}

struct clusters {
    int32_t *leader, *weight; /* a vertex that is still alone has no leader */
    float *rating;
    int32_t *rated;
    int32_t heaviest;
};

/* The leader of the cluster that shares most with a vertex for its size, or NONE. */
static int32_t closest(const struct hypergraph *graph, struct clusters *clusters, int32_t vertex) {
    int32_t count = 0, best = NONE;
    for (int32_t i = graph->net_start[vertex]; i < graph->net_start[vertex + 1]; i++) {
        int32_t net = graph->nets_of[i], start = graph->pin_start[net], stop = graph->pin_start[net + 1];
        float share = (float)cost_of(&graph->nets[net]) / (stop - start - 1);
        for (int32_t pin = start; pin < stop && stop - start <= MOST_PINS_RATED; pin++) {
            int32_t other = graph->pins[pin];
            int32_t leader = clusters->leader[other] == NONE ? other : clusters->leader[other];
            if (other == vertex) continue;
            if (!clusters->rating[leader]) clusters->rated[count++] = leader;
            clusters->rating[leader] += share;
        }
    }
    float most = 0;
    while (count) {
        int32_t leader = clusters->rated[--count];
        float rating = clusters->rating[leader] / clusters->weight[leader];
        clusters->rating[leader] = 0;
        if (rating > most && clusters->weight[leader] + graph->weight[vertex] <= clusters->heaviest)
            most = rating, best = leader;
    }
    return best;
}

/* Vertices are taken out of order, but near one another. Those that share nothing join up as they come. */
static void form_clusters(const struct hypergraph *graph, struct clusters *clusters) {
    int32_t lonely = NONE;
    for (int32_t turn = 0; turn < graph->vertex_count + SHUFFLED; turn++) {
        int32_t vertex = turn - turn % SHUFFLED + turn % SHUFFLED * 633 % SHUFFLED;
        if (vertex >= graph->vertex_count || clusters->leader[vertex] != NONE) continue;
        int32_t leader = closest(graph, clusters, vertex);
        if (leader == NONE) {
            int fits = lonely != NONE && clusters->weight[lonely] + graph->weight[vertex] <= clusters->heaviest;
            leader = fits ? lonely : vertex;
            lonely = fits ? NONE : vertex;
        }
        clusters->leader[vertex] = clusters->leader[leader] = leader;
        if (leader != vertex) clusters->weight[leader] += graph->weight[vertex];
    }
}

int coarsen(struct hypergraph *coarse, const struct hypergraph *fine, int32_t *target, int32_t heaviest) {
    struct arena arena = {0};
    int32_t vertices = fine->vertex_count, count = 0;
    struct clusters clusters = {
        .leader = take(&arena, vertices, sizeof *clusters.leader),
        .weight = take(&arena, vertices, sizeof *clusters.weight),
        .rating = take(&arena, vertices, sizeof *clusters.rating),
        .rated = take(&arena, vertices, sizeof *clusters.rated),
        .heaviest = heaviest,
    };
    *coarse = (struct hypergraph){0};
    if (arena.failed) return release(&arena);
    memset(clusters.leader, NONE, vertices * sizeof *clusters.leader);
    memcpy(clusters.weight, fine->weight, vertices * sizeof *clusters.weight);
    form_clusters(fine, &clusters);
    for (int32_t vertex = 0; vertex < vertices; vertex++)
        if (clusters.leader[vertex] == vertex) target[vertex] = count++;
    for (int32_t vertex = 0; vertex < vertices; vertex++) target[vertex] = target[clusters.leader[vertex]];
    release(&arena);
    return contract(coarse, fine, target, count);
}
