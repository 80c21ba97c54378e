/* Lines up the operations so that those which share values lie close together.
 *
 * Clusters merge in pairs, round after round, the most tightly bound first. A cluster is a list, and of two that
 * merge, the one that feeds the other goes in front. The line may still break dependencies: sequence.c mends those.
 */
#include <math.h>

#include "graph.h"

enum {
    LOOSE_NET = 40, /* a net that joins more clusters, such as a reset, says nothing about which belong together */
    WHOLE = 1 << 20,
    MOST_ROUNDS = 300, /* a star gains only one cluster a round */
};

struct pair {
    double strength;
    int32_t front, back;
};

/* A cluster goes by the number of its first operation. A net is a node with the clusters that make or read it. */
struct clustering {
    const struct graph *g;
    int32_t *merged_into, *next, *last, *size; /* for each operation */
    int32_t nets, *net_start, *pin;            /* a net's maker, if it has one, is its first pin */
    int32_t *has_maker;
    int32_t *link_start, *link; /* each cluster's nets */
    int32_t *seen, *neighbours, *flow;
    int64_t *bond;
    struct pair *pairs;
};

static void list_nets(struct clustering *s) {
    const struct graph *g = s->g;
    int32_t pins = 0;
    for (int32_t node = 0; node < g->nodes; node++) {
        s->has_maker[node] = g->maker[node] != NONE && g->maker[node] < g->operations;
        if (s->has_maker[node]) s->pin[pins++] = g->maker[node];
        EACH_USER(g, node, i)
            if (g->user[i] < g->operations) s->pin[pins++] = g->user[i];
        s->net_start[node + 1] = pins;
    }
    s->nets = g->nodes;
}

/* Renames the pins after a round of merges, and drops the nets that now lie inside one cluster. */
static void contract_nets(struct clustering *s) {
    for (int32_t cluster = 0; cluster < s->g->operations; cluster++) s->seen[cluster] = NONE;
    int32_t nets = 0, pins = 0;
    for (int32_t net = 0, i = 0; net < s->nets; net++) {
        for (int32_t end = s->net_start[net + 1]; i < end; i++) {
            int32_t cluster = s->merged_into[s->pin[i]];
            if (s->seen[cluster] != net) s->pin[pins++] = cluster;
            s->seen[cluster] = net;
        }
        if (pins - s->net_start[nets] < 2) {
            pins = s->net_start[nets];
        } else {
            s->has_maker[nets] = s->has_maker[net];
            s->net_start[++nets] = pins;
        }
    }
    s->nets = nets;
}

static void link_clusters(struct clustering *s) {
    int32_t clusters = s->g->operations;
    for (int32_t cluster = 0; cluster <= clusters; cluster++) s->link_start[cluster] = 0;
    for (int32_t i = 0; i < s->net_start[s->nets]; i++) s->link_start[s->pin[i]]++;
    for (int32_t cluster = 0; cluster < clusters; cluster++) s->link_start[cluster + 1] += s->link_start[cluster];
    for (int32_t net = 0; net < s->nets; net++)
        for (int32_t i = s->net_start[net]; i < s->net_start[net + 1]; i++) s->link[--s->link_start[s->pin[i]]] = net;
}

/* Adds up the cluster's bond with each neighbour, and the values that flow to it. Gives the number of neighbours. */
static int32_t weigh_neighbours(struct clustering *s, int32_t cluster) {
    int32_t count = 0;
    for (int32_t i = s->link_start[cluster]; i < s->link_start[cluster + 1]; i++) {
        int32_t net = s->link[i], *pins = s->pin + s->net_start[net], size = s->net_start[net + 1] - s->net_start[net];
        if (size > LOOSE_NET) continue;
        int32_t maker = s->has_maker[net] ? pins[0] : NONE;
        for (int32_t j = 0; j < size; j++) {
            int32_t other = pins[j], flow = (maker == cluster) - (maker == other);
            if (other == cluster) continue;
            if (!s->bond[other]) s->neighbours[count++] = other;
            s->bond[other] += WHOLE / (size - 1) * (flow ? 2 : 1); /* a store is at stake as well as a load */
            s->flow[other] += flow;
        }
    }
    return count;
}

static struct pair best_pair(struct clustering *s, int32_t cluster) {
    struct pair best = {0, NONE, NONE};
    for (int32_t i = 0, count = weigh_neighbours(s, cluster); i < count; i++) {
        int32_t other = s->neighbours[i];
        int64_t a = s->size[cluster], b = s->size[other];
        double strength = s->bond[other] / sqrt(a * b); /* correctly rounded, so the same on every machine */
        bool leads = s->flow[other] ? s->flow[other] > 0 : a != b ? a > b : cluster < other;
        if (strength > best.strength) best = (struct pair){strength, leads ? cluster : other, leads ? other : cluster};
        s->bond[other] = s->flow[other] = 0;
    }
    return best;
}

static int strongest_first(const void *left, const void *right) {
    const struct pair *a = left, *b = right;
    if (a->strength != b->strength) return a->strength > b->strength ? -1 : 1;
    return a->front != b->front ? a->front - b->front : a->back - b->back;
}

/* Gives whether anything was merged. */
static bool merge_round(struct clustering *s) {
    int32_t count = 0;
    for (int32_t cluster = 0; cluster < s->g->operations; cluster++) {
        s->seen[cluster] = false;
        s->pairs[count] = best_pair(s, cluster);
        count += s->pairs[count].front != NONE;
    }
    qsort(s->pairs, count, sizeof *s->pairs, strongest_first);
    for (int32_t i = 0; i < (count + 1) / 2; i++) { /* the weaker half may find better partners later */
        int32_t front = s->pairs[i].front, back = s->pairs[i].back;
        if (s->seen[front] || s->seen[back]) continue;
        s->seen[front] = s->seen[back] = true;
        s->merged_into[back] = front;
        s->next[s->last[front]] = back;
        s->last[front] = s->last[back];
        s->size[front] += s->size[back];
    }
    return count > 0;
}

/* Fills in each operation's place in the line. */
int32_t gatec_cluster(const struct graph *g, int32_t *place) {
    struct arena arena = {0};
    size_t count = g->operations + 1, pins = g->first[g->nodes] + count;
    struct clustering s = {
        .g = g,
        .merged_into = numbers(&arena, count), .next = numbers(&arena, count),
        .last = numbers(&arena, count), .size = numbers(&arena, count),
        .net_start = numbers(&arena, g->nodes + 1), .pin = numbers(&arena, pins),
        .has_maker = numbers(&arena, g->nodes),
        .link_start = numbers(&arena, count), .link = numbers(&arena, pins),
        .seen = numbers(&arena, count), .neighbours = numbers(&arena, count), .flow = numbers(&arena, count),
        .bond = zeros(&arena, count, sizeof *s.bond), .pairs = zeros(&arena, count, sizeof *s.pairs),
    };
    if (arena.failed) return release(&arena);
    for (int32_t item = 0; item < g->operations; item++) {
        s.merged_into[item] = s.last[item] = item;
        s.next[item] = NONE;
        s.size[item] = 1;
    }
    list_nets(&s);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        contract_nets(&s);
        link_clusters(&s);
        if (!merge_round(&s)) break;
    }

    for (int32_t first = 0, placed = 0; first < g->operations; first++)
        if (s.merged_into[first] == first)
            for (int32_t item = first; item != NONE; item = s.next[item]) place[item] = placed++;
    return release(&arena);
}
