/* Follow unknown values back through a flat netlist and through time, to where they began.
 *
 * A time is a moment of a step. Marking a net at a time marks those of its causes that are unknown and can change it.
 */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { LEAF, GATE, STORAGE, READ };
enum { OUTPUT, DATA, CONTROL, SET, CLEAR, IS_LATCH, STORAGE_COLUMNS };
enum { MEMORY, WIDTH, DEPTH, FIRST_BIT, ADDRESS, ADDRESS_BITS, PORT_DATA, ENABLE, CLOCK, PORT_COLUMNS };

struct search {
    int64_t net_count, moments;
    const int32_t (*drivers)[3]; /* by net: a kind, a row, and for a read the bit */
    const int32_t (*gates)[5];   /* a table, three inputs, the output */
    const int32_t (*storage)[STORAGE_COLUMNS];
    const int64_t (*ports)[PORT_COLUMNS]; /* their nets are in `port_nets`; the writes come last, in their order */
    int64_t first_write, port_count;
    const int32_t *port_nets;
    const int32_t *rows; /* [moment][lower or upper bound][net]: a row of `values`, which has a bit for each step */
    const uint8_t *values;
    int64_t row_bytes;
    uint8_t *wanted;        /* the memories' bits that are being followed */
    int64_t *wanted_counts; /* by memory */
    int32_t *now, *earlier; /* the nets that are marked at the time in hand, and at the one before */
    int64_t now_count, earlier_count;
    int64_t *marked;        /* [net][parity of the time]: when it was last listed */
    int64_t *next, *when;   /* by net and then by memory: what first marked it, and the cycle of that */
    uint8_t *is_source;
    const int64_t *cycles; /* by step */
    int64_t time, stamp;
};

static bool bound(const struct search *s, int32_t net, int64_t time, int upper) {
    int64_t step = time / s->moments, row = s->rows[(2 * (time % s->moments) + upper) * s->net_count + net];
    return s->values[row * s->row_bytes + step / 8] >> step % 8 & 1;
}

static bool is_unknown(const struct search *s, int32_t net, int64_t time) {
    return bound(s, net, time, 0) != bound(s, net, time, 1);
}

static void note(struct search *s, int64_t thing, int64_t by, int64_t time) {
    if (s->when[thing] < 0) s->next[thing] = by, s->when[thing] = s->cycles[time / s->moments];
}

/* `ago` is 0 or 1. Gives whether the net is unknown then. */
static bool mark(struct search *s, int32_t net, int ago, int64_t by) {
    if (!is_unknown(s, net, s->time - ago)) return false;
    int64_t stamp = s->stamp + ago, *last = &s->marked[2 * (int64_t)net + stamp % 2];
    if (*last != stamp) (ago ? s->earlier : s->now)[ago ? s->earlier_count++ : s->now_count++] = net;
    *last = stamp;
    note(s, net, by, s->time - ago);
    return true;
}

static bool mark_all(struct search *s, int64_t first, int64_t count, int ago, int64_t by) {
    bool any = false;
    for (int64_t i = 0; i < count; i++) any |= mark(s, s->port_nets[first + i], ago, by);
    return any;
}

static void follow_gate(struct search *s, const int32_t *gate) {
    static const uint8_t WHEN_HIGH[3] = {0xF0, 0xCC, 0xAA};
    int table = gate[0], possible = 0xFF;
    for (int i = 0; i < 3; i++) {
        if (bound(s, gate[1 + i], s->time, 0)) possible &= WHEN_HIGH[i];
        if (!bound(s, gate[1 + i], s->time, 1)) possible &= ~WHEN_HIGH[i];
    }
    for (int i = 0; i < 3; i++)
        if ((table ^ table >> (4 >> i)) & possible & ~WHEN_HIGH[i]) mark(s, gate[1 + i], 0, gate[4]);
}

static bool may_rise(const struct search *s, int32_t clock) {
    return s->time && !bound(s, clock, s->time - 1, 0) && bound(s, clock, s->time, 1);
}

/* For a clock that may rise. Gives whether it surely does. */
static bool follow_clock(struct search *s, int32_t clock, int64_t by) {
    return !(mark(s, clock, 0, by) | mark(s, clock, 1, by));
}

static void follow_storage(struct search *s, const int32_t *row) {
    int32_t net = row[OUTPUT], control = row[CONTROL];
    bool found = mark(s, row[SET], 0, net) | mark(s, row[CLEAR], 0, net), holds = true;
    if (row[IS_LATCH] && bound(s, control, s->time, 1)) {
        holds = mark(s, control, 0, net);
        found |= holds | mark(s, row[DATA], 0, net);
    } else if (!row[IS_LATCH] && may_rise(s, control)) {
        holds = !follow_clock(s, control, net);
        found |= holds | mark(s, row[DATA], 1, net);
    }
    if (holds && s->time && (control || row[SET] || row[CLEAR])) found |= mark(s, net, 1, net);
    /* A clock that storage made samples later, and a pulse may have come and gone between two moments. */
    if (!found && s->time && control)
        found = mark(s, row[DATA], 0, net) || mark(s, control, 1, net) || mark(s, row[DATA], 1, net);
    s->is_source[net] |= !found;
}

/* The row, or -1 if the address is unknown. */
static int64_t follow_address(struct search *s, const int64_t *port, int ago, int64_t by) {
    int64_t row = 0;
    if (mark_all(s, port[ADDRESS], port[ADDRESS_BITS], ago, by)) return -1;
    for (int64_t i = 0; i < port[ADDRESS_BITS]; i++)
        row |= (int64_t)bound(s, s->port_nets[port[ADDRESS] + i], s->time - ago, 0) << i;
    return row;
}

static void follow_read(struct search *s, const int64_t *port, int32_t net, int64_t bit) {
    int64_t row = follow_address(s, port, 0, net), memory = s->net_count + port[MEMORY];
    if (row < 0) return;
    note(s, memory, net, s->time);
    s->is_source[memory] |= row >= port[DEPTH];
    if (row >= port[DEPTH]) return;
    uint8_t *wanted = &s->wanted[port[FIRST_BIT] + row * port[WIDTH] + bit];
    s->wanted_counts[port[MEMORY]] += !*wanted;
    *wanted = 1;
}

static void follow_write(struct search *s, const int64_t *port) {
    const int32_t *enables = s->port_nets + port[ENABLE], *data = s->port_nets + port[PORT_DATA];
    int64_t memory = s->net_count + port[MEMORY];
    bool may_write = false;
    if (!s->wanted_counts[port[MEMORY]] || !may_rise(s, port[CLOCK])) return;
    for (int64_t bit = 0; bit < port[WIDTH]; bit++) may_write |= bound(s, enables[bit], s->time - 1, 1);
    int64_t row = may_write ? follow_address(s, port, 1, memory) : port[DEPTH];
    if (row < 0) mark_all(s, port[ENABLE], port[WIDTH], 1, memory);
    for (int64_t bit = 0; 0 <= row && row < port[DEPTH] && bit < port[WIDTH]; bit++) {
        uint8_t *wanted = &s->wanted[port[FIRST_BIT] + row * port[WIDTH] + bit];
        if (!*wanted || !bound(s, enables[bit], s->time - 1, 1)) continue;
        mark(s, data[bit], 1, memory);
        if (follow_clock(s, port[CLOCK], memory) & !mark(s, enables[bit], 1, memory))
            *wanted = 0, s->wanted_counts[port[MEMORY]]--;
    }
}

/* Those of `now` from the place `first` on, with all that they mark. Gives their count. */
static int64_t follow_nets(struct search *s, int64_t first) {
    for (int64_t i = first; i < s->now_count; i++) {
        const int32_t net = s->now[i], *driver = s->drivers[net];
        if (driver[0] == GATE) follow_gate(s, s->gates[driver[1]]);
        else if (driver[0] == STORAGE) follow_storage(s, s->storage[driver[1]]);
        else if (driver[0] == READ) follow_read(s, s->ports[driver[1]], net, driver[2]);
        else s->is_source[net] = true;
    }
    return s->now_count;
}

/* Mark the nets whose unknowns are asked about. */
void gatec_ask(struct search *search, const int32_t *nets, int64_t count, int64_t time) {
    search->time = time;
    for (int64_t i = 0; i < count; i++) mark(search, nets[i], 0, -1);
}

/* Go back from the time `last`, for which `now` has the marks, and leave those of the time before `first`. */
void gatec_follow(struct search *s, int64_t first, int64_t last) {
    for (s->time = last; s->time >= first; s->time--, s->stamp++) {
        int64_t done = follow_nets(s, 0);
        for (int64_t port = s->port_count; port-- > s->first_write;) follow_write(s, s->ports[port]);
        follow_nets(s, done);
        memcpy(s->now, s->earlier, s->earlier_count * sizeof *s->now);
        s->now_count = s->earlier_count, s->earlier_count = 0;
    }
}
