/* Register allocation for straight-line code: the value that is needed last gives up its register.
 *
 * No register outlives a chunk, because the next call of that code is for another tile. A chunk with guards may be
 * skipped, so it never moves a value that was there before it.
 */
#include "events.h"

enum { MOST_REGISTERS = 32 };
enum { CHEAPER_THAN_SAVING = 6 }; /* how much sooner a value that needs no saving gives up its register */
enum { IN_REGISTER, IN_STATE, IN_FRAME, IN_LOCAL, AREA_SHIFT = 28 }; /* a place is area << AREA_SHIFT | index */
enum { COPY = 0xF0, NOT_A_AND_B = 0x0C, A_AND_NOT_B = 0x30 };
enum { END_OF_CHUNK = -1, READ_MEMORY = -2 }; /* in place of a table */

struct value {
    int32_t held_in;            /* a register */
    int32_t home;               /* a place in memory that has it too */
    int32_t next_use, last_use; /* events */
    int32_t next_kept;          /* links the values that are kept for the same read */
};

/* Places that can be used again, the latest freed first, as it is likeliest to be in cache. */
struct area {
    int32_t *free, free_count, size;
};

struct allocator {
    struct request *request;
    struct value *values;
    struct event *events;
    int32_t event_count, now, chunk_end;
    int32_t computed, reached; /* the last node that was computed before this chunk, and so far */
    int32_t *first_kept;
    int32_t holder[MOST_REGISTERS];
    struct area frame, local;
};

static int32_t place(int area, int32_t index) { return area << AREA_SHIFT | index; }

static int area_of(int32_t where) { return where >> AREA_SHIFT; }

static int32_t index_of(int32_t where) { return where & ((1 << AREA_SHIFT) - 1); }

static void link_uses(struct allocator *self) {
    for (int32_t now = self->event_count - 1; now >= 0; now--) {
        struct event *event = &self->events[now];
        for (int i = 0; i < event->count; i++) {
            struct value *value = &self->values[event->uses[i]];
            event->next_use[i] = value->next_use;
            if (value->next_use == NEVER) value->last_use = now;
            value->next_use = now;
        }
    }
}

/* ---- Registers and places ---- */

static void emit(struct allocator *self, int table, int32_t result, int32_t a, int32_t b, int32_t c) {
    self->request->code[self->request->code_size++] = (struct instruction){table, result, {a, b, c}};
}

static void emit_copy(struct allocator *self, int32_t to, int32_t from) { emit(self, COPY, to, from, NONE, NONE); }

static int32_t take_place(struct area *area) {
    return area->free_count ? area->free[--area->free_count] : area->size++;
}

static void give_place(struct area *area, int32_t index) { area->free[area->free_count++] = index; }

static int32_t where_is(const struct allocator *self, int32_t node) {
    return self->values[node].held_in != NONE ? self->values[node].held_in : self->values[node].home;
}

static void hold(struct allocator *self, int32_t node, int reg) {
    self->holder[reg] = node;
    self->values[node].held_in = reg;
}

/* Free a register, saving its value if that is needed again and is nowhere else. */
static void vacate(struct allocator *self, int reg) {
    if (self->holder[reg] == NONE) return;
    struct value *value = &self->values[self->holder[reg]];
    if (value->home == NONE && value->next_use != NEVER) {
        value->home = value->last_use < self->chunk_end ? place(IN_LOCAL, take_place(&self->local))
                                                        : place(IN_FRAME, take_place(&self->frame));
        emit_copy(self, value->home, reg);
    }
    value->held_in = self->holder[reg] = NONE;
}

/* How readily a register is given up. */
static int64_t idleness(const struct allocator *self, int reg) {
    if (self->holder[reg] == NONE) return INT64_MAX;
    const struct value *value = &self->values[self->holder[reg]];
    int64_t wait = (int64_t)value->next_use - self->now;
    if (value->next_use >= self->chunk_end) return wait + NEVER;
    return value->home != NONE || value->last_use >= self->chunk_end ? CHEAPER_THAN_SAVING * wait : wait;
}

static int idlest_register(const struct allocator *self, uint32_t barred) {
    int best = NONE;
    int64_t most = -1;
    for (int reg = 0; reg < self->request->registers && most < INT64_MAX; reg++)
        if (!(barred >> reg & 1) && idleness(self, reg) > most) most = idleness(self, best = reg);
    return best;
}

static uint32_t registers_of(const struct allocator *self, const int32_t *nodes, int count) {
    uint32_t registers = 0;
    for (int i = 0; i < count; i++)
        if (self->values[nodes[i]].held_in != NONE) registers |= 1u << self->values[nodes[i]].held_in;
    return registers;
}

static int bring(struct allocator *self, int32_t node, uint32_t barred) {
    if (self->values[node].held_in == NONE) {
        int reg = idlest_register(self, barred);
        vacate(self, reg);
        emit_copy(self, reg, self->values[node].home);
        hold(self, node, reg);
    }
    return self->values[node].held_in;
}

/* An operand can be read from memory. If it has two more uses soon, one more instruction saves two loads. */
static void bring_if_much_used(struct allocator *self, int32_t node, uint32_t barred) {
    const struct value *value = &self->values[node];
    if (value->held_in != NONE || value->next_use >= self->chunk_end) return;
    const struct event *next = &self->events[value->next_use];
    int operand = 0;
    while (next->uses[operand] != node) operand++;
    int64_t use_after = next->next_use[operand];
    if (use_after >= self->chunk_end) return;
    if (CHEAPER_THAN_SAVING * (use_after - self->now) < idleness(self, idlest_register(self, barred)))
        bring(self, node, barred);
}

static void release_if_dead(struct allocator *self, int32_t node) {
    struct value *value = &self->values[node];
    if (value->next_use != NEVER) return;
    if (value->held_in != NONE) vacate(self, value->held_in);
    if (value->home == NONE || self->request->kept_until[node] != NONE) return;
    if (area_of(value->home) == IN_FRAME) give_place(&self->frame, index_of(value->home));
    if (area_of(value->home) == IN_LOCAL) give_place(&self->local, index_of(value->home));
    value->home = NONE;
}

/* ---- Instructions ---- */

/* The table of the same function when the operand that was number `order[i]` is given as number `i`. */
static int permuted(int table, const int order[3]) {
    int result = 0;
    for (int row = 0; row < 8; row++) {
        int old_row = 0;
        for (int i = 0; i < 3; i++) old_row |= (row >> (2 - i) & 1) << (2 - order[i]);
        result |= (table >> old_row & 1) << row;
    }
    return result;
}

/* Only an instruction's last operand may be in memory. */
static void compute_from_two(struct allocator *self, int32_t node, const int32_t *uses, int count) {
    int table = self->request->table[node];
    int32_t a = count > 0 ? uses[0] : NONE, b = count > 1 ? uses[1] : NONE;
    if (count == 2) {
        const struct value *first = &self->values[a], *second = &self->values[b];
        int swap = first->held_in == NONE && (second->held_in != NONE || second->next_use < first->next_use);
        if (!self->request->ternary && (table == NOT_A_AND_B || table == A_AND_NOT_B)) swap = table == A_AND_NOT_B;
        if (swap) a = uses[1], b = uses[0], table = permuted(table, (int[]){1, 0, 2});
    }
    if (count) bring(self, a, registers_of(self, uses, count));
    int32_t first = a == NONE ? NONE : where_is(self, a), second = b == NONE ? NONE : where_is(self, b);
    int result = idlest_register(self, 0);
    for (int i = 0; i < count; i++)
        if (self->values[uses[i]].next_use == NEVER && self->values[uses[i]].held_in != NONE)
            result = self->values[uses[i]].held_in;
    vacate(self, result);
    emit(self, table, result, first, second, NONE);
    hold(self, node, result);
}

/* The instruction overwrites its first operand. Best for that is a value in its last use, then one that would have to
 * be loaded anyway, then the one that is needed last.
 */
static int64_t fitness_to_overwrite(const struct allocator *self, int32_t node) {
    const struct value *value = &self->values[node];
    if (value->held_in == NONE) return 8ll * NEVER + value->next_use;
    return value->next_use == NEVER ? INT64_MAX : idleness(self, value->held_in);
}

static void compute_from_three(struct allocator *self, int32_t node, const int32_t *uses) {
    for (int i = 0; i < 3; i++) bring_if_much_used(self, uses[i], registers_of(self, uses, 3));
    int first = 0;
    for (int i = 1; i < 3; i++)
        if (fitness_to_overwrite(self, uses[i]) > fitness_to_overwrite(self, uses[first])) first = i;
    int order[3] = {first, (first + 1) % 3, (first + 2) % 3};
    const struct value *second = &self->values[uses[order[1]]], *third = &self->values[uses[order[2]]];
    if (second->held_in == NONE && (third->held_in != NONE || third->next_use < second->next_use))
        order[1] = (first + 2) % 3, order[2] = (first + 1) % 3;
    int32_t a = uses[order[0]], b = uses[order[1]], c = uses[order[2]];
    bring(self, b, registers_of(self, uses, 3));
    int32_t source = where_is(self, a);
    int result = self->values[a].held_in;
    if (result == NONE || self->values[a].next_use != NEVER)
        result = idlest_register(self, registers_of(self, (int32_t[]){b, c}, 2));
    vacate(self, result);
    if (result != source) emit_copy(self, result, source);
    emit(self, permuted(self->request->table[node], order), result, result, where_is(self, b), where_is(self, c));
    hold(self, node, result);
}

/* Put a value in the frame, where the engine can find it. */
static void keep(struct allocator *self, int32_t node) {
    struct value *value = &self->values[node];
    if (value->home == NONE || area_of(value->home) != IN_FRAME) {
        int reg = bring(self, node, 0);
        if (value->home != NONE && area_of(value->home) == IN_LOCAL) give_place(&self->local, index_of(value->home));
        value->home = place(IN_FRAME, take_place(&self->frame));
        emit_copy(self, value->home, reg);
    }
    self->request->frame_place[node] = index_of(value->home);
    int32_t until = self->request->kept_until[node];
    if (until < self->request->node_count) {
        value->next_kept = self->first_kept[until];
        self->first_kept[until] = node;
    }
}

static void store(struct allocator *self, int32_t number) {
    int32_t node = self->request->store_value[number], old = self->request->store_old[number];
    int32_t slot = place(IN_STATE, self->request->store_slot[number]);
    int reg = bring(self, node, 0);
    if (old != NONE && self->values[old].next_use != NEVER && self->values[old].home == slot) {
        bring(self, old, 1u << reg);
        self->values[old].home = NONE;
    }
    emit_copy(self, slot, reg);
    if (self->values[node].home == NONE) self->values[node].home = slot;
}

/* The engine reads a memory between two chunks, and puts the bits in the frame. */
static void fetch(struct allocator *self, int32_t first) {
    struct request *request = self->request;
    int32_t read = request->operands[first][0];
    emit(self, READ_MEMORY, read, NONE, NONE, NONE);
    for (int32_t node = first; node < request->node_count; node++) {
        if (request->kind[node] != READ || request->operands[node][0] != read) break;
        self->values[node].home = place(IN_FRAME, take_place(&self->frame));
        request->frame_place[node] = index_of(self->values[node].home);
    }
    for (int32_t node = self->first_kept[first]; node != NONE; node = self->values[node].next_kept) {
        request->kept_until[node] = NONE;
        release_if_dead(self, node);
    }
}

static void begin_chunk(struct allocator *self, int32_t start) {
    for (self->chunk_end = start; self->chunk_end < self->event_count; self->chunk_end++)
        if (self->events[self->chunk_end].kind == BREAK) break;
}

static void end_chunk(struct allocator *self, int32_t class) {
    struct request *request = self->request;
    for (int reg = 0; reg < request->registers; reg++) vacate(self, reg);
    emit(self, END_OF_CHUNK, class, self->computed, NONE, NONE);
    self->computed = self->reached;
    begin_chunk(self, self->now + 1);
}

static void allocate_events(struct allocator *self) {
    const struct request *request = self->request;
    for (int reg = 0; reg < MOST_REGISTERS; reg++) self->holder[reg] = NONE;
    for (int32_t node = 0; node < request->node_count; node++) {
        if (request->kind[node] == INPUT) self->values[node].home = place(IN_FRAME, take_place(&self->frame));
        if (request->kind[node] == STATE) self->values[node].home = place(IN_STATE, request->operands[node][0]);
    }
    begin_chunk(self, 0);
    for (self->now = 0; self->now < self->event_count; self->now++) {
        const struct event *event = &self->events[self->now];
        for (int i = 0; i < event->count; i++) self->values[event->uses[i]].next_use = event->next_use[i];
        switch (event->kind) {
        case COMPUTE:
            self->reached = event->subject;
            if (event->count == 3) compute_from_three(self, event->subject, event->uses);
            else compute_from_two(self, event->subject, event->uses, event->count);
            break;
        case KEEP: keep(self, event->subject); break;
        case STORE: store(self, event->subject); break;
        case FETCH: fetch(self, event->subject); break;
        case BREAK: end_chunk(self, event->subject); break;
        }
        for (int i = 0; i < event->count; i++) release_if_dead(self, event->uses[i]);
    }
}

int gatec_allocate(struct request *request) {
    size_t nodes = request->node_count;
    struct arena arena = {0};
    struct allocator self = {
        .request = request,
        .values = take(&arena, nodes, sizeof *self.values),
        .events = take(&arena, 4 * nodes + 2 * request->store_count, sizeof *self.events),
        .first_kept = take(&arena, nodes, sizeof *self.first_kept),
        .frame.free = take(&arena, nodes, sizeof *self.frame.free),
        .local.free = take(&arena, nodes, sizeof *self.local.free),
    };
    if (arena.failed || (self.event_count = list_events(request, self.events)) == NONE) {
        release(&arena);
        return NO_MEMORY;
    }
    for (size_t node = 0; node < nodes; node++) {
        self.values[node] = (struct value){NONE, NONE, NEVER, NONE, NONE};
        self.first_kept[node] = NONE;
    }
    link_uses(&self);
    allocate_events(&self);
    request->frame_size = self.frame.size;
    request->local_size = self.local.size;
    return release(&arena);
}
