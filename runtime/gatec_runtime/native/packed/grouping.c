/* Put tables into groups, stage by stage, so that those which are active in the same cycles share one.
 *
 * A table that cannot wait for a later stage starts a group. Those most like it, of all that are ready, fill it.
 */
#include "packing.h"

#ifdef __x86_64__
#pragma GCC target("popcnt")
#endif

/* Measured on Rocket, Ibex and s38417. Costs are in sampled cycles. */
enum { LOOKED_AT = 1024, SHORTLIST = 96, GROWTH_COST = 4, SOURCE_COST = 6, INPUT_COST = 1 };
enum { UNPLACED = -1, DEAD = 0 };

struct candidate { int32_t node, distance; };

struct grouper {
    const struct network *network;
    struct packing *packing;
    signature *active;       /* for each node, the cycles in which it changed, or for a table, an operand did */
    int32_t *activity;       /* how many those are */
    int32_t *height;         /* the stages that it needs up to the end, its own among them; 0 if nothing needs it */
    int32_t *word_height;    /* likewise for addresses */
    int32_t *source_of;      /* a guess for slots, whose source is that of a table to come */
    int32_t *ranked, *rank;  /* the tables, most active first */
    uint64_t *ready;         /* a bit for each rank */
    int32_t *first_waiting, *next_waiting; /* each table that is not ready waits for one operand */
    int32_t *first_due, *next_due;         /* by height: nodes that are tables or bits of reads */
    int32_t *placed, placed_count, active_count;
    int32_t *input_mark, *source_mark; /* the last group that read a node, and a source, plus 1 */
};

/* The group being filled. */
struct filling {
    int32_t mark, lanes, inputs, activity;
    signature active;
};

static void raise_height(int32_t *height, const int32_t *literals, int count, int32_t least) {
    for (int i = 0; i < count; i++)
        if (height[literals[i] >> 1] < least) height[literals[i] >> 1] = least;
}

static int32_t address_of(const struct network *network, int32_t node) {
    return network->reads[~network->operands[node][0]].address;
}

static int32_t find_heights(struct grouper *self) {
    const struct network *network = self->network;
    int32_t most = 0;
    for (int32_t slot = 0; slot < network->is.slot_count; slot++) self->height[network->next[slot]] = 1;
    for (int32_t word = 0; word < network->word_count; word++)
        if (network->first_at_address[word] == NONE) raise_height(self->height, network->words[word], LANES, 1);
    for (int32_t node = network->is.node_count - 1; node >= network->first_table; node--) {
        int32_t height = self->height[node];
        if (height > most) most = height;
        if (height == DEAD) continue;
        if (!is_read(network, node)) {
            raise_height(self->height, network->operands[node], OPERANDS, height + 1);
        } else if (self->word_height[address_of(network, node)] < height) {
            self->word_height[address_of(network, node)] = height;
            raise_height(self->height, network->words[address_of(network, node)], LANES, height + 1);
        }
    }
    return most;
}

static inline int count_of(const signature *some, const signature *without) {
    int count = 0;
    for (int i = 0; i < SAMPLES / 64; i++) count += __builtin_popcountll(some->words[i] & ~without->words[i]);
    return count;
}

static inline void unite(signature *into, const signature *other) {
    for (int i = 0; i < SAMPLES / 64; i++) into->words[i] |= other->words[i];
}

static int find_activity(struct grouper *self, const struct packing *earlier) {
    const struct network *network = self->network;
    signature *changed = calloc((size_t)earlier->source_count * LANES, sizeof *changed);
    if (!changed) return 1;
    for (int32_t source = 0; source < earlier->source_count; source++)
        for (size_t sample = 0; sample < SAMPLES; sample++)
            for (uint32_t bits = earlier->samples[sample * earlier->source_count + source]; bits; bits &= bits - 1)
                changed[source * LANES + __builtin_ctz(bits)].words[sample / 64] |= 1ull << sample % 64;
    for (int32_t node = network->first_table; node < network->is.node_count; node++) {
        if (self->height[node] == DEAD || is_read(network, node)) continue;
        for (int i = 0; i < OPERANDS; i++) unite(&self->active[node], &changed[earlier->home[network->operands[node][i] >> 1]]);
        self->activity[node] = count_of(&self->active[node], &(signature){0});
    }
    free(changed);
    return 0;
}

static void rank_tables(struct grouper *self) {
    const struct network *network = self->network;
    int32_t starts[SAMPLES + 2] = {0};
    for (int32_t node = network->first_table; node < network->is.node_count; node++)
        starts[SAMPLES - self->activity[node] + 1] += self->height[node] != DEAD;
    for (int i = 0; i <= SAMPLES; i++) starts[i + 1] += starts[i];
    self->active_count = starts[SAMPLES];
    self->packing->table_count = starts[SAMPLES + 1];
    for (int32_t node = network->first_table; node < network->is.node_count; node++)
        if (self->height[node] != DEAD) self->ranked[self->rank[node] = starts[SAMPLES - self->activity[node]]++] = node;
    for (int32_t rank = self->packing->table_count - 1; rank >= 0; rank--) {
        int32_t node = self->ranked[rank];
        self->next_due[node] = self->first_due[self->height[node]];
        self->first_due[self->height[node]] = node;
    }
}

static void wait_or_join(struct grouper *self, int32_t node) {
    for (int i = 0; i < OPERANDS; i++) {
        int32_t operand = self->network->operands[node][i] >> 1;
        if (operand < self->network->first_table || self->packing->home[operand] != UNPLACED) continue;
        self->next_waiting[node] = self->first_waiting[operand];
        self->first_waiting[operand] = node;
        return;
    }
    self->ready[self->rank[node] / 64] |= 1ull << self->rank[node] % 64;
}

static void place(struct grouper *self, int32_t node, int32_t home) {
    self->packing->home[node] = home;
    self->source_of[node] = home / LANES;
    self->placed[self->placed_count++] = node;
    self->ready[self->rank[node] / 64] &= ~(1ull << self->rank[node] % 64);
}

static void add(struct grouper *self, struct filling *group, int32_t node) {
    for (int i = 0; i < OPERANDS; i++) {
        int32_t operand = self->network->operands[node][i] >> 1;
        group->inputs += self->input_mark[operand] != group->mark;
        self->input_mark[operand] = self->source_mark[self->source_of[operand]] = group->mark;
    }
    unite(&group->active, &self->active[node]);
    group->activity = count_of(&group->active, &(signature){0});
    place(self, node, LANES * (self->network->first_group_source + 2 * (group->mark - 1)) + group->lanes++);
}

/* What the operands that a table would bring to the window cost. */
static inline int window_cost(const struct grouper *self, const struct filling *group, int32_t node, int *inputs) {
    int sources = 0;
    *inputs = 0;
    for (int i = 0; i < OPERANDS; i++) {
        int32_t operand = self->network->operands[node][i] >> 1;
        *inputs += self->input_mark[operand] != group->mark;
        sources += self->source_mark[self->source_of[operand]] != group->mark;
    }
    return SOURCE_COST * sources + INPUT_COST * *inputs;
}

/* The cycles in which the group would newly run, and those in which the table would run for nothing. */
static inline int activity_cost(const struct grouper *self, const struct filling *group, int32_t node) {
    if (!group->activity) return GROWTH_COST * self->activity[node];
    int growth = count_of(&self->active[node], &group->active);
    return GROWTH_COST * growth + group->activity + growth - self->activity[node];
}

/* Ready tables of about the seed's rank. Idle tables and active ones never meet. */
static int look_around(const struct grouper *self, int32_t seed, struct candidate *found) {
    int count = 0, is_idle = !self->activity[seed], most = is_idle ? SHORTLIST / 4 : LOOKED_AT;
    int32_t start = is_idle ? self->active_count : 0, stop = is_idle ? self->packing->table_count : self->active_count;
    for (int step = 1; step >= -1; step -= 2, most += most / 4)
        for (int32_t word = self->rank[seed] / 64 - (step < 0); word >= start / 64 && 64 * word < stop && count < most; word += step)
            for (uint64_t bits = self->ready[word]; bits; bits &= bits - 1) {
                int32_t rank = 64 * word + __builtin_ctzll(bits);
                if (rank >= start && rank < stop) found[count++].node = self->ranked[rank];
            }
    return count;
}

static int keep_nearest(const struct grouper *self, const struct filling *group, struct candidate *found, int count) {
    enum { FURTHEST = 1023 };
    if (count <= SHORTLIST) return count;
    int counts[FURTHEST + 1] = {0}, limit = 0, room = SHORTLIST, kept = 0, inputs;
    for (int i = 0; i < count; i++) {
        int distance = activity_cost(self, group, found[i].node) + window_cost(self, group, found[i].node, &inputs);
        counts[found[i].distance = distance < FURTHEST ? distance : FURTHEST]++;
    }
    while (counts[limit] < room) room -= counts[limit++];
    for (int i = 0; i < count; i++)
        if (found[i].distance < limit || (found[i].distance == limit && room-- > 0)) found[kept++] = found[i];
    return kept;
}

static void fill_group(struct grouper *self, int32_t seed) {
    struct filling group = {.mark = ++self->packing->group_count};
    struct candidate found[2 * LOOKED_AT];
    add(self, &group, seed);
    int count = keep_nearest(self, &group, found, look_around(self, seed, found));
    for (int known = NONE; group.lanes < LANES;) {
        int best = NONE, least = INT32_MAX, inputs;
        for (int i = 0; i < count; i++) {
            if (known != group.activity) found[i].distance = activity_cost(self, &group, found[i].node);
            if (found[i].distance >= least) continue;
            int cost = found[i].distance + window_cost(self, &group, found[i].node, &inputs);
            if (cost < least && group.inputs + inputs <= WINDOW) best = i, least = cost;
        }
        if (best == NONE) return;
        known = group.activity;
        add(self, &group, found[best].node);
        found[best] = found[--count];
    }
}

static void give_group(struct packing *packing, int32_t word) {
    packing->word_of[packing->group_count] = word;
    packing->group_of[word] = packing->group_count++;
}

static void form_stage(struct grouper *self, int32_t height, struct stage *stage) {
    const struct network *network = self->network;
    struct packing *packing = self->packing;
    stage->start = packing->group_count;
    for (int32_t node = self->first_due[height]; node; node = self->next_due[node])
        if (!is_read(network, node) && packing->home[node] == UNPLACED) fill_group(self, node);
    stage->reads = packing->group_count;
    for (int32_t node = self->first_due[height]; node; node = self->next_due[node]) {
        if (!is_read(network, node)) continue;
        const struct read *read = &network->reads[~network->operands[node][0]];
        if (packing->group_of[read->address] == NONE) give_group(packing, read->address);
        place(self, node, LANES * (network->first_read_source + read->first_source) + network->operands[node][1]);
    }
    stage->stop = packing->group_count;
    while (self->placed_count)
        for (int32_t node = self->first_waiting[self->placed[--self->placed_count]], next; node; node = next) {
            next = self->next_waiting[node];
            wait_or_join(self, node);
        }
}

static void start_placing(struct grouper *self, const struct packing *earlier) {
    const struct network *network = self->network;
    struct packing *packing = self->packing;
    memset(packing->home, UNPLACED, network->is.node_count * sizeof *packing->home);
    memset(packing->group_of, NONE, network->word_count * sizeof *packing->group_of);
    for (int32_t node = 0; node < network->first_slot; node++)
        self->source_of[node] = (packing->home[node] = node ? node - 1 + LANES : 0) / LANES;
    for (int32_t node = network->first_slot; node < network->first_table; node++)
        self->source_of[node] = earlier ? earlier->home[node] / LANES : network->first_group_source + node / LANES * 2 + 1;
    for (int32_t node = network->first_table; node < network->is.node_count; node++)
        if (self->height[node] != DEAD && !is_read(network, node)) wait_or_join(self, node);
}

static void finish(const struct network *network, struct packing *packing) {
    int32_t first_enable = network->is.output_words + network->is.address_words;
    packing->first_output = packing->group_count;
    packing->first_enable = packing->first_output + network->is.output_words;
    packing->first_data = packing->first_enable + network->is.enable_words;
    for (int32_t word = 0; word < network->is.output_words; word++) give_group(packing, word);
    for (int32_t word = first_enable; word < network->word_count; word++) give_group(packing, word);
    for (int32_t word = network->is.output_words; word < first_enable; word++) /* those that nothing needs */
        if (packing->group_of[word] == NONE) packing->group_of[word] = packing->group_count;
    for (int32_t slot = 0; slot < network->is.slot_count; slot++)
        packing->home[network->first_slot + slot] = packing->home[network->next[slot]] + LANES;
    packing->source_count = network->first_group_source + 2 * packing->group_count;
}

int form_groups(const struct network *network, const struct packing *earlier, struct packing *packing) {
    size_t nodes = network->is.node_count, most_groups = nodes + network->word_count;
    struct arena arena = {0};
    struct grouper self = {network, packing, .active = take(&arena, nodes, sizeof(signature))};
    int32_t **lists[] = {&self.activity, &self.height, &self.source_of, &self.ranked, &self.rank, &self.first_waiting,
                         &self.next_waiting, &self.first_due, &self.next_due, &self.placed, &self.input_mark};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) *lists[i] = take(&arena, nodes, sizeof(int32_t));
    self.word_height = take(&arena, network->word_count, sizeof(int32_t));
    self.source_mark = take(&arena, network->first_group_source + 2 * most_groups, sizeof(int32_t));
    self.ready = take(&arena, units(nodes, 64), 8);
    if (!arena.failed) packing->stage_count = find_heights(&self);
    packing->stages = take(&packing->arena, packing->stage_count, sizeof *packing->stages);
    packing->home = take(&packing->arena, nodes, sizeof(int32_t));
    packing->word_of = take(&packing->arena, most_groups, sizeof(int32_t));
    packing->group_of = take(&packing->arena, network->word_count, sizeof(int32_t));
    int failed = arena.failed || packing->arena.failed || (earlier && find_activity(&self, earlier));
    if (!failed) {
        memset(packing->word_of, NONE, most_groups * sizeof(int32_t));
        rank_tables(&self);
        start_placing(&self, earlier);
        for (int32_t i = 0; i < packing->stage_count; i++) form_stage(&self, packing->stage_count - i, &packing->stages[i]);
        finish(network, packing);
    }
    release(&arena);
    return failed;
}
