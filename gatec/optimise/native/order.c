/* Order a sorted network so that few values wait for their users.
 *
 * The goals are computed depth first. After each step, the users of the values just touched are looked at: if one of
 * them, with the little that it still lacks, would end more waits than it starts, it is computed at once.
 */
#include "network.h"

enum {
    MOST_IN_DETOUR = 16,
    RECENT = 12,      /* the values whose users are looked at */
    USERS_TRIED = 4,  /* of each */
    STILL_HOT = 100,  /* steps after which a value has probably left the registers */
    WORTH_OF_WAIT = 5 /* against one more use of a value that is hot */
};

struct node {
    int32_t waiting;              /* users that are not yet listed */
    int32_t touched;              /* when it was last made or used; 0 if it is not yet listed */
    int32_t first_user, end_user; /* in `users`; those that are listed are dropped when they are met */
    int32_t replaces;             /* the STATE node of the slot that it is written to, or 0 */
    int32_t trial, trial_uses;    /* its uses within the detour of that number */
    int32_t weighed, tried; /* the last detour that counted it, and the last step at which it was a detour's end */
};

struct visit {
    int32_t node, next;
};

struct detour {
    int count, gain;
    int32_t nodes[MOST_IN_DETOUR];
};

struct orderer {
    const struct network *network;
    const int32_t *depth;
    const int32_t *stretch; /* for each node; no detour leaves the present one */
    int32_t present_stretch;
    struct node *nodes;
    int32_t *users, *first_bit, *next_bit;
    struct visit *stack;
    int32_t *order, count, trial;
    int32_t recent[RECENT];
    uint32_t recent_count;
    int levels; /* of users of users that are looked at too */
};

static int is_listed(const struct orderer *self, int32_t node) { return self->nodes[node].touched != 0; }

static void touch(struct orderer *self, int32_t node) {
    self->nodes[node].touched = self->count;
    if (self->nodes[node].waiting) self->recent[self->recent_count++ % RECENT] = node;
}

static void append(struct orderer *self, int32_t node) {
    self->order[self->count++] = node;
    touch(self, node);
}

static void list(struct orderer *self, int32_t node) {
    const struct network *network = self->network;
    if (network->kind[node] == READ) {
        for (int32_t bit = self->first_bit[network->operands[node][0]]; bit; bit = self->next_bit[bit])
            append(self, bit);
        return;
    }
    for (int i = 0; i < operand_count(network, node); i++) {
        int32_t operand = network->operands[node][i];
        self->nodes[operand].waiting--;
        if (is_listed(self, operand)) touch(self, operand);
        else append(self, operand);
    }
    append(self, node);
}

static int is_at_hand(const struct orderer *self, int32_t node) {
    return is_listed(self, node) || self->network->kind[node] == INPUT || self->network->kind[node] == STATE;
}

static int32_t *trial_uses(struct orderer *self, int32_t number) {
    struct node *node = &self->nodes[number];
    if (node->trial != self->trial) node->trial = self->trial, node->trial_uses = 0;
    return &node->trial_uses;
}

/* Add a node and what it lacks to a detour. Gives 0 if that is too much. */
static int gather(struct orderer *self, struct detour *detour, int32_t node, int *room) {
    const struct network *network = self->network;
    if (network->kind[node] != OPERATION || self->stretch[node] != self->present_stretch || --*room < 0) return 0;
    for (int i = 0; i < operand_count(network, node); i++) {
        int32_t operand = network->operands[node][i];
        if ((*trial_uses(self, operand))++ || is_at_hand(self, operand)) continue;
        if (!gather(self, detour, operand, room)) return 0;
    }
    detour->nodes[detour->count++] = node;
    return 1;
}

static int waits_after_trial(struct orderer *self, int32_t node) {
    return self->nodes[node].waiting > *trial_uses(self, node);
}

static int gain_of(struct orderer *self, const struct detour *detour) {
    const struct network *network = self->network;
    int gain = 0;
    for (int i = 0; i < detour->count; i++) {
        int32_t node = detour->nodes[i], replaced = self->nodes[node].replaces;
        if (waits_after_trial(self, node) || (replaced && waits_after_trial(self, replaced))) gain -= WORTH_OF_WAIT;
    }
    for (int i = 0; i < detour->count; i++) {
        for (int j = 0; j < operand_count(network, detour->nodes[i]); j++) {
            int32_t number = network->operands[detour->nodes[i]][j];
            struct node *operand = &self->nodes[number];
            if (!is_at_hand(self, number) || operand->weighed == self->trial) continue;
            operand->weighed = self->trial;
            int hot = operand->touched && self->count - operand->touched < STILL_HOT;
            if (waits_after_trial(self, number)) gain += hot;
            else if (hot || network->kind[number] == OPERATION) gain += WORTH_OF_WAIT;
        }
    }
    return gain;
}

static void try_users(struct orderer *self, int32_t number, struct detour *best, int levels) {
    struct node *node = &self->nodes[number];
    for (int32_t i = node->first_user, seen = 0; i < node->end_user && seen < USERS_TRIED; i++) {
        int32_t user = self->users[i];
        if (is_listed(self, user)) {
            self->users[i] = self->users[node->first_user++];
            continue;
        }
        seen++;
        if (self->nodes[user].tried == self->count) continue;
        self->nodes[user].tried = self->count;
        struct detour detour;
        int room = MOST_IN_DETOUR;
        detour.count = 0;
        self->trial++;
        if (!gather(self, &detour, user, &room)) continue;
        detour.gain = gain_of(self, &detour);
        if (detour.gain > best->gain) *best = detour;
        if (levels && room) try_users(self, user, best, levels - 1);
    }
}

static void take_detours(struct orderer *self) {
    for (;;) {
        struct detour best;
        best.count = 0, best.gain = -1;
        for (uint32_t age = 1; age <= RECENT && age <= self->recent_count; age++)
            try_users(self, self->recent[(self->recent_count - age) % RECENT], &best, self->levels);
        if (!best.count) return;
        for (int i = 0; i < best.count; i++) list(self, best.nodes[i]);
    }
}

/* The next thing that a node lacks: its deepest operand, or a bit of its read's address. */
static int32_t lacking(const struct orderer *self, struct visit *visit) {
    const struct network *network = self->network;
    const int32_t *operands = network->operands[visit->node];
    if (network->kind[visit->node] == READ) {
        int32_t bit;
        while ((bit = predecessor(network, visit->node, visit->next)) != NONE && is_listed(self, bit)) visit->next++;
        return bit;
    }
    int32_t deepest = NONE;
    for (int i = 0; i < operand_count(network, visit->node); i++) {
        if (is_at_hand(self, operands[i])) continue;
        if (deepest == NONE || self->depth[operands[i]] > self->depth[deepest]) deepest = operands[i];
    }
    return deepest;
}

static void list_goal(struct orderer *self, int32_t goal) {
    int64_t depth = 0;
    for (self->stack[depth++] = (struct visit){goal, 0}; depth;) {
        struct visit *visit = &self->stack[depth - 1];
        int32_t next = is_listed(self, visit->node) ? NONE : lacking(self, visit);
        if (next != NONE) {
            self->stack[depth++] = (struct visit){next, 0};
            continue;
        }
        depth--;
        if (is_listed(self, visit->node)) continue;
        list(self, visit->node);
        if (self->network->kind[visit->node] != OPERATION) continue;
        self->present_stretch = self->stretch[visit->node];
        take_detours(self);
    }
}

static void index_network(struct orderer *self, const int32_t *replaces) {
    const struct network *network = self->network;
    struct node *nodes = self->nodes;
    for (int32_t node = 0; node < network->node_count; node++) {
        nodes[node].replaces = replaces[node];
        for (int i = 0; i < operand_count(network, node); i++) nodes[network->operands[node][i]].waiting++;
    }
    for (int32_t node = 0, used = 0; node < network->node_count; used += nodes[node++].waiting) {
        nodes[node].first_user = nodes[node].end_user = used;
        for (int i = 0; i < operand_count(network, node); i++)
            self->users[nodes[network->operands[node][i]].end_user++] = node;
    }
    for (int32_t node = network->node_count - 1; node > 0; node--) {
        if (network->kind[node] != READ) continue;
        self->next_bit[node] = self->first_bit[network->operands[node][0]];
        self->first_bit[network->operands[node][0]] = node;
    }
}

/* ordering.py explains the arguments. */
int gatec_order(const struct network *network, int32_t *order, int64_t *count, const int32_t *replaces,
                const int32_t *depth, const int32_t *stretch, const int32_t *goals, int64_t goal_count,
                int64_t thorough) {
    struct arena arena = {0};
    struct orderer self = {
        .network = network,
        .depth = depth,
        .stretch = stretch,
        .nodes = take(&arena, network->node_count, sizeof *self.nodes),
        .users = take(&arena, 3 * network->node_count, sizeof *self.users),
        .first_bit = take(&arena, network->read_count, sizeof *self.first_bit),
        .next_bit = take(&arena, network->node_count, sizeof *self.next_bit),
        .stack = take(&arena, network->node_count, sizeof *self.stack),
        .order = order,
        .levels = thorough,
    };
    if (arena.failed) return release(&arena);
    index_network(&self, replaces);
    append(&self, 0);
    append(&self, 1);
    for (int64_t i = 0; i < goal_count; i++) list_goal(&self, goals[i]);
    *count = self.count;
    return release(&arena);
}
