/* The cone of logic behind some nets, across instances and times. observe_lanes.c evaluates it.
 *
 * The walk follows the rules at the top of probe.py and builds a list of nodes, each after those that it reads.
 * Constants are folded and equal nodes are shared, so a net that is the same at two times is evaluated once.
 * observe/cone.py declares the same structures.
 */
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "observe.h"

enum { CLOCK = 2, FIRST_INPUT = 3 };                                                 /* sources, from probe.py */
enum { LOGIC_CONSTANT, LOGIC_INPUT, LOGIC_STATE, LOGIC_READ, LOGIC_AND, LOGIC_XOR }; /* from logic.py */
enum { UNDRIVEN, BY_GATE, BY_PIN, BY_HELD };
enum { A = 0xF0, B = 0xCC, C = 0xAA };
enum { ADDRESS_BITS = 32, PAGE = 1024, PENDING = -1, LAST_STAGE = INT32_MAX };

struct block {
    int64_t instances, net_count, held_count, first_export, logic_count, read_count;
    const int32_t *driver; /* for each net, 4 times its row plus its kind of driver */
    const uint8_t *stored; /* for each held net, whether the state has its value when the cycle ends */
    const uint8_t *table;
    const int32_t *gate_inputs, *sources, *exports, *held_values;
    const uint8_t *kind;
    const int32_t *a, *b, *input_pin, *input_time;
    const int32_t *addresses; /* ADDRESS_BITS literals for each read */
};

enum kind {
    CONSTANT,    /* nodes 0 and 1 */
    GATE,        /* `table` of the nodes a, b and c */
    INPUT,       /* bit a of the top-level inputs */
    FOUND_STATE, /* block a, instance b, slot c, before the cycle */
    LEFT_STATE,  /* the same after it */
    WORD,        /* block a, instance b, read c; its address is in `reads` */
    BIT,         /* bit b of the word a */
};

struct read {
    int32_t word, address[ADDRESS_BITS];
};

/* Something in one instance that has a value. With `after`, it may be taken from the state that the cycle leaves,
 * which spares the logic that computes that state. Memories are read before the cycle, so addresses may not. */
struct item {
    int32_t block, instance, index;
    enum { NET, LOGIC, READ } what;
    int32_t time;
    bool after;
};

struct cone {
    struct node *nodes;
    struct read *reads;
    int64_t node_count, read_count;
};

struct walk {
    struct cone *cone;
    const struct block *blocks;
    int32_t block_count, times, clock_rises_after, clock_falls_after;
    int64_t most_nodes, node_room, read_room;
    int32_t ****known; /* by block, instance and page: an item's node plus 1 */
    int32_t *hashed;   /* nodes, by their contents; 0 for none */
    int64_t hashed_size;
    struct item *stack;
    int64_t depth, stack_room;
    jmp_buf too_large;
};

static void *checked(struct walk *walk, void *memory) {
    if (!memory) longjmp(walk->too_large, 1);
    return memory;
}

static void *with_room(struct walk *walk, void *list, int64_t count, int64_t *room, size_t size) {
    if (count < *room) return list;
    *room = 2 * count + 64;
    return checked(walk, realloc(list, *room * size));
}

/* ---- Nodes ---- */

static int32_t *hashed_place(const struct walk *walk, const struct node *node) {
    const uint64_t odd = 0x9E3779B97F4A7C15;
    uint64_t hash = ((((node->kind * 256u + node->table) * odd + node->a) * odd + node->b) * odd + node->c) * odd;
    for (hash >>= 32;; hash++) {
        int32_t *place = &walk->hashed[hash & (walk->hashed_size - 1)];
        if (!*place || !memcmp(&walk->cone->nodes[*place], node, sizeof *node)) return place;
    }
}

static void grow_hashed(struct walk *walk) {
    int64_t size = walk->hashed_size ? 4 * walk->hashed_size : PAGE;
    int32_t *larger = checked(walk, calloc(size, sizeof *larger));
    free(walk->hashed);
    walk->hashed = larger;
    walk->hashed_size = size;
    for (int32_t number = 2; number < walk->cone->node_count; number++)
        *hashed_place(walk, &walk->cone->nodes[number]) = number;
}

static int32_t add_node(struct walk *walk, struct node node) {
    struct cone *cone = walk->cone;
    if (cone->node_count >= walk->most_nodes) longjmp(walk->too_large, 1);
    if (2 * cone->node_count >= walk->hashed_size) grow_hashed(walk);
    int32_t *place = hashed_place(walk, &node);
    if (*place) return *place;
    cone->nodes = with_room(walk, cone->nodes, cone->node_count, &walk->node_room, sizeof node);
    cone->nodes[cone->node_count] = node;
    return *place = cone->node_count++;
}

static int32_t later_stage(const struct walk *walk, int32_t stage, int32_t node) {
    return walk->cone->nodes[node].stage > stage ? walk->cone->nodes[node].stage : stage;
}

static int32_t add_gate(struct walk *walk, uint8_t table, int32_t a, int32_t b, int32_t c) {
    static const uint8_t alone[3] = {A, B, C};
    int32_t inputs[3] = {a, b, c}, stage = 0;
    for (int i = 0; i < 3; i++) {
        uint8_t when_one = table & alone[i], when_zero = table & ~alone[i];
        if (inputs[i] == 0) table = when_zero | when_zero << (4 >> i);
        if (inputs[i] == 1) table = when_one | when_one >> (4 >> i);
    }
    if (table == 0 || table == 0xFF) return table & 1;
    for (int i = 0; i < 3; i++) {
        if (table == alone[i]) return inputs[i];
        if ((table & alone[i]) >> (4 >> i) == (table & ~alone[i])) inputs[i] = 0;
        stage = later_stage(walk, stage, inputs[i]);
    }
    return add_node(walk, (struct node){inputs[0], inputs[1], inputs[2], GATE, table, stage});
}

/* ---- Items. Each function gives a node, or PENDING after putting what it lacks on the stack. ---- */

static int64_t items_in(const struct walk *walk, const struct block *block) {
    return block->logic_count + block->read_count + 2 * walk->times * block->net_count;
}

static int32_t *known_place(struct walk *walk, struct item item) {
    const struct block *block = &walk->blocks[item.block];
    int64_t count = items_in(walk, block), place = item.index;
    if (item.what != LOGIC) place += block->logic_count;
    if (item.what == NET) place += block->read_count + (2 * item.time + item.after) * block->net_count;

    int32_t ****instances = &walk->known[item.block];
    if (!*instances) *instances = checked(walk, calloc(block->instances, sizeof **instances));
    int32_t ***pages = &(*instances)[item.instance];
    if (!*pages) *pages = checked(walk, calloc(count / PAGE + 1, sizeof **pages));
    int32_t **page = &(*pages)[place / PAGE];
    if (!*page) *page = checked(walk, calloc(count < PAGE ? count : PAGE, sizeof **page));
    return &(*page)[place % PAGE];
}

static int32_t need(struct walk *walk, struct item item) {
    int32_t node = *known_place(walk, item) - 1;
    if (node != PENDING) return node;
    walk->stack = with_room(walk, walk->stack, walk->depth, &walk->stack_room, sizeof item);
    walk->stack[walk->depth++] = item;
    return PENDING;
}

static int32_t need_net(struct walk *walk, struct item beside, int32_t net) {
    beside.index = net;
    return net <= 1 ? net : need(walk, beside);
}

static int32_t need_logic(struct walk *walk, struct item beside, int32_t literal) {
    return need(walk, (struct item){beside.block, beside.instance, literal >> 1, LOGIC, 0, false});
}

static int32_t need_literal(struct walk *walk, struct item beside, int32_t literal) {
    int32_t node = need_logic(walk, beside, literal);
    return node != PENDING && literal & 1 ? add_gate(walk, (uint8_t)~A, node, 0, 0) : node;
}

static int32_t need_pin(struct walk *walk, struct item at, int32_t pin) {
    const struct block *block = &walk->blocks[at.block];
    int64_t source = block->sources[pin * block->instances + at.instance];
    if (source < CLOCK) return source;
    if (source == CLOCK) return at.time > walk->clock_rises_after && at.time <= walk->clock_falls_after;
    if (source < walk->blocks[0].first_export)
        return add_node(walk, (struct node){source - FIRST_INPUT, 0, 0, INPUT, 0, 0});

    int32_t owner = walk->block_count - 1;
    while (walk->blocks[owner].first_export > source) owner--;
    block = &walk->blocks[owner];
    source -= block->first_export;
    struct item there = {owner, source % block->instances, 0, NET, at.time, at.after};
    return need_net(walk, there, block->exports[source / block->instances]);
}

static int32_t held_value(struct walk *walk, struct item item, int32_t held) {
    const struct block *block = &walk->blocks[item.block];
    int32_t literal = block->held_values[item.time * block->held_count + held];
    bool is_final = literal == block->held_values[(walk->times - 1) * block->held_count + held];
    bool takes_work = block->kind[literal >> 1] != LOGIC_CONSTANT && block->kind[literal >> 1] != LOGIC_STATE;
    if (item.after && block->stored[held] && is_final && takes_work)
        return add_node(walk, (struct node){item.block, item.instance, held, LEFT_STATE, 0, LAST_STAGE});
    return need_literal(walk, item, literal);
}

static int32_t net_value(struct walk *walk, struct item item) {
    const struct block *block = &walk->blocks[item.block];
    int32_t driver = block->driver[item.index] % 4, row = block->driver[item.index] / 4;
    if (driver == UNDRIVEN) return 0;
    if (driver == BY_PIN) return need_pin(walk, item, row);
    if (driver == BY_HELD) return held_value(walk, item, row);
    const int32_t *inputs = &block->gate_inputs[3 * (int64_t)row];
    int32_t a = need_net(walk, item, inputs[0]), b = need_net(walk, item, inputs[1]),
            c = need_net(walk, item, inputs[2]);
    return a == PENDING || b == PENDING || c == PENDING ? PENDING : add_gate(walk, block->table[row], a, b, c);
}

static int32_t logic_value(struct walk *walk, struct item item) {
    const struct block *block = &walk->blocks[item.block];
    int32_t kind = block->kind[item.index], a = block->a[item.index], b = block->b[item.index];
    if (kind == LOGIC_CONSTANT) return 0;
    if (kind == LOGIC_STATE) return add_node(walk, (struct node){item.block, item.instance, a, FOUND_STATE, 0, 0});
    if (kind == LOGIC_INPUT) {
        item.time = block->input_time[a];
        return need_pin(walk, item, block->input_pin[a]);
    }
    if (kind == LOGIC_READ) {
        int32_t word = need(walk, (struct item){item.block, item.instance, a, READ, 0, false});
        return word == PENDING ? PENDING
                               : add_node(walk, (struct node){word, b, 0, BIT, 0, later_stage(walk, 0, word)});
    }
    int32_t left = need_logic(walk, item, a), right = need_logic(walk, item, b);
    if (left == PENDING || right == PENDING) return PENDING;
    uint8_t x = a & 1 ? ~A : A, y = b & 1 ? ~B : B;
    return add_gate(walk, kind == LOGIC_AND ? x & y : x ^ y, left, right, 0);
}

static int32_t read_value(struct walk *walk, struct item item) {
    const int32_t *literals = &walk->blocks[item.block].addresses[item.index * (int64_t)ADDRESS_BITS];
    struct read read;
    bool complete = true;
    for (int bit = 0; bit < ADDRESS_BITS; bit++) {
        read.address[bit] = need_literal(walk, item, literals[bit]);
        complete &= read.address[bit] != PENDING;
    }
    if (!complete) return PENDING;
    int32_t stage = 0;
    for (int bit = 0; bit < ADDRESS_BITS; bit++) stage = later_stage(walk, stage, read.address[bit]);
    read.word = add_node(walk, (struct node){item.block, item.instance, item.index, WORD, 0, stage + 1});

    struct cone *cone = walk->cone;
    cone->reads = with_room(walk, cone->reads, cone->read_count, &walk->read_room, sizeof read);
    cone->reads[cone->read_count++] = read;
    return read.word;
}

static int32_t work_out(struct walk *walk, struct item wanted) {
    need_net(walk, wanted, wanted.index);
    while (walk->depth) {
        struct item item = walk->stack[walk->depth - 1];
        int32_t *known = known_place(walk, item);
        if (!*known)
            *known = 1 + (item.what == NET ? net_value : item.what == LOGIC ? logic_value : read_value)(walk, item);
        if (*known) walk->depth--;
    }
    return need_net(walk, wanted, wanted.index);
}

static void free_walk(struct walk *walk) {
    for (int32_t number = 0; walk->known && number < walk->block_count; number++) {
        const struct block *block = &walk->blocks[number];
        for (int64_t instance = 0; walk->known[number] && instance < block->instances; instance++) {
            int32_t **pages = walk->known[number][instance];
            for (int64_t page = 0; pages && page <= items_in(walk, block) / PAGE; page++) free(pages[page]);
            free(pages);
        }
        free(walk->known[number]);
    }
    free(walk->known);
    free(walk->hashed);
    free(walk->stack);
}

static bool walk_all(struct walk *walk, const int32_t *settled, int32_t steps, const int32_t *wanted, int64_t count,
                     int32_t *results) {
    if (setjmp(walk->too_large)) return false;
    walk->known = checked(walk, calloc(walk->block_count, sizeof *walk->known));
    walk->cone->nodes = checked(walk, calloc(2, sizeof(struct node)));
    walk->cone->node_count = 2;
    for (int32_t step = 0; step < steps; step++) {
        for (int64_t i = 0; i < count; i++) {
            const int32_t *net = &wanted[3 * i];
            results[step * count + i] =
                work_out(walk, (struct item){net[0], net[1], net[2], NET, settled[step], step > 0});
        }
    }
    return true;
}

/* `wanted` has a block, an instance and a net in each row. `results` gets the node of each, for each of the first
 * `steps` times in `settled`, which begins with the three settled ones. Gives false if the cone is too large; either
 * way it must be freed. */
bool gatec_find_cone(struct cone *cone, const struct block *blocks, int32_t block_count, const int32_t *settled,
                     int32_t steps, const int32_t *wanted, int64_t count, int32_t *results, int64_t most_nodes) {
    struct walk walk = {.cone = cone, .blocks = blocks, .block_count = block_count, .times = settled[2] + 1,
                        .clock_rises_after = settled[0], .clock_falls_after = settled[1], .most_nodes = most_nodes};
    bool found = walk_all(&walk, settled, steps, wanted, count, results);
    free_walk(&walk);
    return found;
}

void gatec_free_cone(struct cone *cone) {
    free(cone->nodes);
    free(cone->reads);
}
