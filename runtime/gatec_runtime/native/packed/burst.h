/* A burst of cycles, as engines/packed/records.py describes it. A `word` is a place among a chip's inputs or outputs. */
#ifndef GATEC_BURST_H
#define GATEC_BURST_H

#include "packing.h"

/* As in native/link.h, since this folder is also compiled by itself. */
struct link {
    uint64_t *(*open)(struct link *link, int32_t exchange);
    int32_t (*meet)(struct link *link, int32_t exchange);
};

struct port {
    int64_t word, width;
    uint8_t *data; /* null for random values */
    int64_t bytes, dataset_stride, cycle_stride;
    uint64_t key;
};

struct exchange {
    int64_t number, send_count, send_word, first_row, receive_count, receive_word;
    const int32_t *receive_rows;
};

struct ending {
    int64_t may_stop; /* never with exchanges */
    uint8_t *running;
    int64_t *cycle;
    int64_t port_word, port_words, kept_count;
    const struct port *kept;
    int64_t memory, row_words; /* the watched rows of one data set, all told */
    const int64_t *first_words;
    const uint64_t *mask;
    uint64_t *rows;
};

struct history {
    int64_t first_dataset, datasets, slot_count;
    const int32_t *slots;
    uint64_t *state; /* [cycle][data set][word] */
    struct undo_log *logs;
};

struct burst {
    int64_t first_dataset, datasets;
    struct chip *const *chips;
    int64_t *cycles_run; /* by each data set, which is fewer than all if it stops at its end */
    struct link *link;
    int64_t exchange_count;
    const struct exchange *exchanges;
    int64_t first_cycle, cycles, commit, input_count;
    const struct port *inputs;
    int64_t output_count;
    const struct port *outputs;
    const struct ending *ending;
    const struct history *history;
};

/* Sizes that the compiler knows need no call. */
static inline void copy_value(void *to, const void *from, int64_t bytes) {
    switch (bytes) {
    case 1: memcpy(to, from, 1); break;
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    case 8: memcpy(to, from, 8); break;
    default: memcpy(to, from, bytes);
    }
}

#endif
