#include "window.h"

enum { MOST_INSIDE = 24, MOST_USERS_SEEN = 24 };

static int reached(const struct window *window, int32_t node) { return window->marks[node].visit == window->visit; }

static int divisor_of(const struct window *window, int32_t node) {
    return reached(window, node) ? window->marks[node].divisor : NONE;
}

static int reach_operands(struct window *window, const struct network *network, int32_t node, int32_t *leaves,
                          int count) {
    for (int i = 0; i < operand_count(network, node); i++) {
        int32_t operand = network->operands[node][i];
        if (reached(window, operand)) continue;
        window->marks[operand] = (struct mark){window->visit, NONE};
        leaves[count++] = operand;
    }
    return count;
}

/* Move the leaves back from the centre, first where that adds the fewest, so that paths which meet again are inside. */
static int find_leaves(struct window *window, const struct network *network, int32_t centre, int32_t *leaves) {
    int count = reach_operands(window, network, centre, leaves, 0);
    for (int inside = 0; inside < MOST_INSIDE; inside++) {
        int best = NONE, fewest = MOST_LEAVES - count + 2;
        for (int i = 0; i < count && fewest; i++) {
            if (network->kind[leaves[i]] != OPERATION) continue;
            int added = 0;
            for (int j = 0; j < 3; j++) {
                int32_t operand = network->operands[leaves[i]][j];
                added += operand && !reached(window, operand);
            }
            if (added < fewest) best = i, fewest = added;
        }
        if (best == NONE) break;
        int32_t node = leaves[best];
        for (int i = best + 1; i < count; i++) leaves[i - 1] = leaves[i];
        count = reach_operands(window, network, node, leaves, count - 1);
    }
    return count;
}

static truth leaf_truth(int leaf) {
    truth result;
    for (int word = 0; word < TRUTH_WORDS; word++)
        result.words[word] =
            leaf < 6 ? ~(UINT64_MAX / ((1ull << (1 << leaf)) + 1)) : -(uint64_t)(word >> (leaf - 6) & 1);
    return result;
}

static inline uint64_t choose(uint64_t select, uint64_t if_one, uint64_t if_zero) {
    return if_zero ^ (select & (if_one ^ if_zero));
}

static truth evaluate(const struct window *window, const struct network *network, int32_t node) {
    static const truth zero;
    const truth *from[3];
    uint64_t row[8];
    for (int i = 0; i < 3; i++) {
        int32_t operand = network->operands[node][i];
        from[i] = operand ? &window->truths[window->marks[operand].divisor] : &zero;
    }
    for (int i = 0; i < 8; i++) row[i] = -(uint64_t)(network->table[node] >> i & 1);
    truth result;
    for (int word = 0; word < TRUTH_WORDS; word++) {
        uint64_t a = from[0]->words[word], b = from[1]->words[word], c = from[2]->words[word];
        result.words[word] = choose(a, choose(b, choose(c, row[7], row[6]), choose(c, row[5], row[4])),
                                    choose(b, choose(c, row[3], row[2]), choose(c, row[1], row[0])));
    }
    return result;
}

static void add_divisor(struct window *window, int32_t node, truth value) {
    window->marks[node] = (struct mark){window->visit, window->count};
    window->nodes[window->count] = node;
    window->needs[window->count] = 0;
    window->truths[window->count++] = value;
}

/* The nodes between the leaves and `node`, operands first. There are at most MOST_INSIDE. */
static void add_inside(struct window *window, const struct network *network, int32_t node) {
    for (int i = 0; i < operand_count(network, node); i++) {
        int32_t operand = network->operands[node][i];
        if (divisor_of(window, operand) != NONE) continue;
        add_inside(window, network, operand);
        add_divisor(window, operand, evaluate(window, network, operand));
    }
}

static void count_private_uses(const struct window *window, const struct network *network, int32_t node, int *uses) {
    for (int i = 0; i < operand_count(network, node); i++) uses[divisor_of(window, network->operands[node][i])]++;
}

static void find_private(struct window *window, const struct graph *graph, int32_t centre, int leaf_count) {
    const struct network *network = graph->network;
    int uses[MOST_LEAVES + MOST_INSIDE] = {0};
    window->private = 0;
    count_private_uses(window, network, centre, uses);
    for (int i = window->count - 1; i >= 0; i--) {
        int32_t node = window->nodes[i];
        if (network->kind[node] != OPERATION || uses[i] < graph->uses[node]) continue;
        window->private |= window->needs[i] = 1ull << i;
        if (i >= leaf_count) count_private_uses(window, network, node, uses);
    }
    for (int i = leaf_count; i < window->count; i++)
        for (int j = 0; j < operand_count(network, window->nodes[i]); j++)
            window->needs[i] |= window->needs[divisor_of(window, network->operands[window->nodes[i]][j])];
}

/* The nodes off to the side whose operands are all divisors. */
static void add_beside(struct window *window, const struct graph *graph) {
    const struct network *network = graph->network;
    for (int i = 0; i < window->count; i++) {
        int32_t edge = graph->first_edge[window->nodes[i]];
        for (int seen = 0; edge != NONE && seen < MOST_USERS_SEEN; seen++, edge = graph->edges[edge].next) {
            int32_t user = edge / 3;
            const int32_t *operands = network->operands[user];
            if (reached(window, user) || !operands[1]) continue;
            if (divisor_of(window, operands[0]) == NONE || divisor_of(window, operands[1]) == NONE) continue;
            if (operands[2] && divisor_of(window, operands[2]) == NONE) continue;
            if (window->count == MOST_DIVISORS) return;
            add_divisor(window, user, evaluate(window, network, user));
        }
    }
}

void open_window(struct window *window, const struct graph *graph, int32_t centre) {
    int32_t leaves[MOST_LEAVES];
    window->count = 0;
    window->marks[centre] = (struct mark){++window->visit, NONE};
    int leaf_count = find_leaves(window, graph->network, centre, leaves);
    for (int i = 0; i < leaf_count; i++) add_divisor(window, leaves[i], leaf_truth(i));
    add_inside(window, graph->network, centre);
    window->centre = evaluate(window, graph->network, centre);
    find_private(window, graph, centre, leaf_count);
    add_beside(window, graph);
}
