/* What the host wants to know of a burst without stopping it. `Latching` and `Recording` in engine.py say what. */
#ifndef GATEC_WATCH_H
#define GATEC_WATCH_H

#include "engine.h"

/* An output, and for each data set its value at the end. */
struct latched {
    int64_t width;
    const int32_t *signals;
    uint64_t *values;
};

struct endings {
    int64_t may_stop;
    uint64_t *running; /* a bit for each data set */
    uint64_t *ending;  /* likewise: those whose word is set in this cycle */
    int64_t *cycle;
    int64_t port_width; /* 0 if no port ends data sets */
    const int32_t *port_signals;
    int64_t kept_count;
    const struct latched *kept;
    int64_t group, memory, instance, row_count, address_bits;
    const uint64_t *addresses; /* [row][bit][word of data sets] */
    const uint64_t *mask;      /* likewise */
    uint64_t *rows;            /* [data set][row][64 bits] */
};

/* What writes have replaced in one memory. */
struct undo_log {
    int64_t group, memory, count;
    int64_t *places; /* [write][cycle, instance, data set, row] */
    uint64_t *before;
};

struct history {
    int64_t dataset; /* the only one that is watched, whose slots are then one bit each; or -1 for all */
    int64_t slot_count;
    const uint64_t *const *sources; /* [slot], or for all data sets [slot][word]: where the state is */
    uint64_t *state;
    int64_t log_count;
    struct undo_log *logs;
};

void check_word(const struct moment *now);

/* Gives whether the slab may stop after this cycle. */
int latch_endings(const struct moment *now);
int has_ended(const struct moment *now);

/* As cycle `now->cycle` finds it. */
void record_state(const struct moment *now);

#endif
