/* Resubstitution: compute each node from up to three others nearby, where that frees more operations than it takes.
 *
 * This finds what synthesis for area or delay has hidden, such as XORs and full adders made of NANDs.
 * Between equal counts it prefers operands that have many users, so that those with few may lose them all.
 */
#include <string.h>

#include "window.h"

enum { OPERATION_COST = 1024, SOURCE_COST = 8, ROWS = 64 * TRUTH_WORDS };

/* The smallest tree of two-input operations for a function of three inputs. */
struct formula {
    uint8_t size, table, left, right;
};

struct choice {
    int cost, count, divisors[3];
    uint8_t table;
};

struct search {
    struct graph graph;
    struct window window;
    int ternary;
    struct formula formulas[256];
    int share[MOST_DIVISORS]; /* what it costs to be one more user of a divisor */
    uint64_t columns[ROWS];   /* the divisors' values in a row of the truth table */
    uint8_t has_column[ROWS];
    struct choice trial, best;
};

static void find_formulas(struct formula *formulas) {
    static const uint8_t operations[] = {0xC0, 0x30, 0x0C, 0x03, 0x3C};
    for (int table = 0; table < 256; table++)
        formulas[table].size = depends_on(table, 0) + depends_on(table, 1) + depends_on(table, 2) > 1 ? UINT8_MAX : 0;
    for (int size = 1; size <= 4; size++) {
        for (int left = 0; left < 256; left += 2) { /* inverses come free */
            for (int right = 0; right < left && formulas[left].size < size; right += 2) {
                if (formulas[left].size + formulas[right].size + 1 != size) continue;
                for (size_t i = 0; i < sizeof operations; i++) {
                    uint8_t table = compose(operations[i], left, right, 0);
                    if (formulas[table].size <= size) continue;
                    formulas[table] = (struct formula){size, operations[i], left, right};
                    formulas[table ^ 0xFF] = (struct formula){size, operations[i] ^ 0xFF, left, right};
                }
            }
        }
    }
}

static uint64_t column(struct search *self, int row) {
    if (!self->has_column[row]) {
        uint64_t values = 0;
        for (int i = 0; i < self->window.count; i++)
            values |= (self->window.truths[i].words[row >> 6] >> (row & 63) & 1) << i;
        self->columns[row] = values;
        self->has_column[row] = 1;
    }
    return self->columns[row];
}

/* The first of `rows` in which the centre has the given value. */
static inline int first_row(const struct search *self, const truth *rows, int value) {
    for (int word = 0; word < TRUTH_WORDS; word++) {
        uint64_t found = rows->words[word] & (self->window.centre.words[word] ^ (value - 1ull));
        if (found) return 64 * word + __builtin_ctzll(found);
    }
    return NONE;
}

/* The trial's divisors decide the centre. Keep it if it is the cheapest so far. The `free_rows` never occur. */
static void consider(struct search *self, int count, int cost, uint8_t table, uint8_t free_rows) {
    uint8_t best_table = table;
    for (uint8_t ones = free_rows; ones; ones = (ones - 1) & free_rows)
        if (self->formulas[table | ones].size < self->formulas[best_table].size) best_table = table | ones;
    int size = self->formulas[best_table].size;
    cost += OPERATION_COST * (self->ternary ? size > 0 : size);
    if (cost >= self->best.cost) return;
    self->best = self->trial;
    self->best.cost = cost;
    self->best.count = count;
    self->best.table = best_table;
}

/* The `count` divisors of the trial sort the rows into classes. While a class has rows in which the centre differs,
 * one of the divisors still to come must tell those two rows apart.
 */
static void extend(struct search *self, const truth *classes, int count, uint64_t allowed, uint64_t needs, int shares) {
    int cost = OPERATION_COST * __builtin_popcountll(needs) + shares, decided = 1;
    uint64_t candidates = allowed;
    uint8_t table = 0, free_rows = 0, class_rows = (1 << (8 >> count)) - 1;
    for (int class = 0; class < 1 << count; class++) {
        int one = first_row(self, &classes[class], 1), zero = first_row(self, &classes[class], 0);
        if (one != NONE && zero != NONE) {
            if (count == 3) return;
            uint64_t separating = allowed & (column(self, one) ^ column(self, zero));
            if (count == 2) candidates &= separating;
            else if (decided || __builtin_popcountll(separating) < __builtin_popcountll(candidates))
                candidates = separating;
            if (!candidates) return;
            decided = 0;
        } else if (one != NONE) {
            table |= class_rows << class * (8 >> count);
        } else if (zero == NONE) {
            free_rows |= class_rows << class * (8 >> count);
        }
    }
    if (decided) {
        consider(self, count, cost, table, free_rows);
        return;
    }
    int operations = self->ternary ? count > 0 : count;
    for (; candidates; candidates &= candidates - 1) {
        int divisor = self->trial.divisors[count] = __builtin_ctzll(candidates);
        uint64_t more_needs = needs | self->window.needs[divisor];
        int more_shares = shares + self->share[divisor];
        allowed &= ~(1ull << divisor);
        if (OPERATION_COST * (__builtin_popcountll(more_needs) + operations) + more_shares >= self->best.cost) continue;
        truth finer[8];
        for (int class = 0; class < 1 << count; class++) {
            for (int word = 0; word < TRUTH_WORDS; word++) {
                uint64_t ones = self->window.truths[divisor].words[word];
                finer[2 * class].words[word] = classes[class].words[word] & ~ones;
                finer[2 * class + 1].words[word] = classes[class].words[word] & ones;
            }
        }
        extend(self, finer, count + 1, allowed, more_needs, more_shares);
    }
}

/* Set each divisor's share, and give the cost of the centre as it is. */
static int price_divisors(struct search *self, int32_t centre) {
    const struct network *network = self->graph.network;
    const int32_t *operands = network->operands[centre];
    int cost = OPERATION_COST * (1 + __builtin_popcountll(self->window.private));
    for (int i = 0; i < self->window.count; i++) {
        int32_t node = self->window.nodes[i];
        int used = node == operands[0] || node == operands[1] || node == operands[2];
        self->share[i] = SOURCE_COST;
        if (network->kind[node] == OPERATION) self->share[i] += OPERATION_COST / 4 / (self->graph.uses[node] + !used);
        if (used) cost += self->share[i];
    }
    return cost;
}

/* A formula's inner operations take the numbers of the nodes that it frees. Gives a literal. */
static int32_t build(struct search *self, uint8_t table, const int32_t *inputs, const int32_t **spare) {
    const struct formula *formula = &self->formulas[table];
    for (int i = 0; i < 3 && !formula->size; i++)
        if (depends_on(table, i)) return 2 * inputs[i] + (table & 1);
    int32_t node = *(*spare)++;
    int32_t left = build(self, formula->left, inputs, spare), right = build(self, formula->right, inputs, spare);
    uint8_t own = compose(formula->table, OPERAND_TABLE[0] ^ -(left & 1), OPERAND_TABLE[1] ^ -(right & 1), 0);
    redefine(&self->graph, node, (int32_t[3]){left >> 1, right >> 1}, own);
    return 2 * node;
}

static void replace(struct search *self, int32_t centre) {
    const struct network *network = self->graph.network;
    const struct choice *best = &self->best;
    int32_t inputs[3] = {0}, freed[MOST_DIVISORS + 1] = {centre};
    for (int i = 0; i < best->count; i++) inputs[i] = self->window.nodes[best->divisors[i]];
    redefine(&self->graph, centre, inputs, best->table);
    if (self->ternary || operand_count(network, centre) < 3) return;
    memcpy(inputs, network->operands[centre], sizeof inputs);
    for (int i = 0, count = 1; i < self->window.count; i++)
        if (!self->graph.uses[self->window.nodes[i]] && self->window.private >> i & 1)
            freed[count++] = self->window.nodes[i];
    const int32_t *spare = freed;
    build(self, network->table[centre], inputs, &spare);
}

static void improve(struct search *self, int32_t centre) {
    struct network *network = self->graph.network;
    redefine(&self->graph, centre, network->operands[centre], network->table[centre]);
    if (operand_count(network, centre) < 2) return;
    open_window(&self->window, &self->graph, centre);
    int present_cost = self->best.cost = price_divisors(self, centre);
    memset(self->has_column, 0, sizeof self->has_column);
    truth all_rows;
    memset(&all_rows, 0xFF, sizeof all_rows);
    extend(self, &all_rows, 0, UINT64_MAX, 0, 0);
    if (self->best.cost < present_cost) replace(self, centre);
}

/* One pass over a sorted network. It leaves the nodes unsorted. */
int gatec_resubstitute(struct network *network, int64_t ternary) {
    struct arena arena = {0};
    struct search self = {.ternary = ternary};
    open_graph(&self.graph, network, &arena);
    self.window.marks = take(&arena, network->node_count, sizeof *self.window.marks);
    if (arena.failed) return release(&arena);
    find_formulas(self.formulas);
    for (int32_t node = 0; node < network->node_count; node++)
        if (network->kind[node] == OPERATION && self.graph.uses[node]) improve(&self, node);
    close_graph(&self.graph);
    return release(&arena);
}
