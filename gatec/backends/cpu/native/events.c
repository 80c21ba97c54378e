/* Decide when each slot of state is overwritten, and where the chunks end. All of a chunk is of one class. */
#include "events.h"

struct node {
    int32_t unread;      /* uses to come */
    int32_t first_store; /* of this value; they are linked by `next_store` */
    int32_t replaced_by; /* the store that overwrites this slot */
};

struct lister {
    const struct request *request;
    struct event *events;
    int32_t count, chunk_start, class;
    struct node *nodes;
    int32_t *next_store, *first_left;
    uint8_t *stored;
};

static int count_operands(const struct request *request, int32_t node) {
    const int32_t *operands = request->operands[node];
    return request->kind[node] == OPERATION ? !!operands[0] + !!operands[1] + !!operands[2] : 0;
}

static int is_there_from_the_start(const struct request *request, int32_t node) {
    return request->kind[node] != OPERATION && request->kind[node] != READ;
}

static void add(struct lister *self, int kind, int32_t subject, int count, const int32_t *uses) {
    struct event *event = &self->events[self->count++];
    *event = (struct event){kind, subject, count};
    for (int i = 0; i < count; i++) {
        event->uses[i] = uses[i];
        self->nodes[uses[i]].unread--;
    }
}

static void start_chunk(struct lister *self, int32_t class) {
    if (self->count > self->chunk_start) add(self, BREAK, self->class, 0, NULL);
    self->chunk_start = self->count;
    self->class = class;
}

/* Stores can make a chunk longer than was planned, but only so much. */
static void continue_in(struct lister *self, int32_t class) {
    if (class != self->class || self->count - self->chunk_start >= 2 * self->request->chunk_operations)
        start_chunk(self, class);
}

/* List a store if its value exists and its slot's old value is done with, and then any that waited for this one. */
static void try_store(struct lister *self, int32_t store, int32_t reached, int forced) {
    const struct request *request = self->request;
    for (; store != NONE && !self->stored[store]; forced = 0) {
        int32_t value = request->store_value[store], old = request->store_old[store];
        if (value > reached && !is_there_from_the_start(request, value)) return;
        if (request->class_of[value] != self->class) return;
        if (old != NONE && self->nodes[old].unread && !forced) return;
        continue_in(self, self->class);
        add(self, STORE, store, 1, &value);
        self->stored[store] = 1;
        store = self->nodes[value].replaced_by;
    }
}

static void count_uses(struct lister *self) {
    const struct request *request = self->request;
    for (int32_t node = 0; node < request->node_count; node++) {
        self->nodes[node] = (struct node){request->kept_until[node] != NONE, NONE, NONE};
        for (int i = 0; i < count_operands(request, node); i++) self->nodes[request->operands[node][i]].unread++;
    }
    for (int32_t store = request->store_count - 1; store >= 0; store--) {
        struct node *value = &self->nodes[request->store_value[store]];
        value->unread++;
        self->next_store[store] = value->first_store;
        value->first_store = store;
        if (request->store_old[store] != NONE) self->nodes[request->store_old[store]].replaced_by = store;
    }
}

static void list_sources(struct lister *self) {
    const struct request *request = self->request;
    for (int32_t node = 0; node < request->node_count; node++) {
        if (!is_there_from_the_start(request, node)) continue;
        continue_in(self, 0);
        if (request->kind[node] == CONSTANT && self->nodes[node].unread) add(self, COMPUTE, node, 0, NULL);
        if (request->kept_until[node] != NONE) add(self, KEEP, node, 1, &node);
    }
}

static void list_node(struct lister *self, int32_t node) {
    const struct request *request = self->request;
    const int32_t *operands = request->operands[node];
    int kind = request->kind[node], count = count_operands(request, node);
    if (kind == READ && (request->kind[node - 1] != READ || request->operands[node - 1][0] != operands[0])) {
        start_chunk(self, 0);
        add(self, FETCH, node, 0, NULL);
        self->chunk_start = self->count;
    }
    if (kind == OPERATION) {
        (request->starts_chunk[node] ? start_chunk : continue_in)(self, request->class_of[node]);
        add(self, COMPUTE, node, count, operands);
    }
    if (request->kept_until[node] != NONE && !is_there_from_the_start(request, node)) add(self, KEEP, node, 1, &node);
    for (int32_t store = self->nodes[node].first_store; store != NONE; store = self->next_store[store])
        try_store(self, store, node, 0);
    for (int i = 0; i < count; i++) try_store(self, self->nodes[operands[i]].replaced_by, node, 0);
    try_store(self, self->nodes[node].replaced_by, node, 0);
}

/* The stores that are left, class by class. Only class 0 copies slots, so only it can meet an old value that is still
 * needed: there the slots pass their values round in a ring, which the allocator breaks.
 */
static void list_last_stores(struct lister *self) {
    const struct request *request = self->request;
    for (int32_t class = 0; class < request->class_count; class++) self->first_left[class] = NONE;
    for (int32_t store = request->store_count - 1; store >= 0; store--) {
        if (self->stored[store]) continue;
        int32_t *first = &self->first_left[request->class_of[request->store_value[store]]];
        self->next_store[store] = *first;
        *first = store;
    }
    for (int32_t class = 0; class < request->class_count; class++) {
        if (self->first_left[class] != NONE) continue_in(self, class);
        for (int forced = 0; forced < 2; forced++)
            for (int32_t store = self->first_left[class]; store != NONE; store = self->next_store[store])
                try_store(self, store, request->node_count, forced);
    }
}

int32_t list_events(const struct request *request, struct event *events) {
    struct arena arena = {0};
    struct lister self = {
        .request = request,
        .events = events,
        .nodes = take(&arena, request->node_count, sizeof *self.nodes),
        .next_store = take(&arena, request->store_count, sizeof *self.next_store),
        .first_left = take(&arena, request->class_count, sizeof *self.first_left),
        .stored = take(&arena, request->store_count, 1),
    };
    if (!arena.failed) {
        count_uses(&self);
        list_sources(&self);
        for (int32_t node = 0; node < request->node_count; node++) list_node(&self, node);
        list_last_stores(&self);
        start_chunk(&self, 0);
    }
    return release(&arena) == DONE ? self.count : NONE;
}
