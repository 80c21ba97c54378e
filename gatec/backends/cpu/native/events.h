/* What the register allocator walks: the mapped nodes, the stores to state and the ends of chunks, in one list. */
#ifndef GATEC_EVENTS_H
#define GATEC_EVENTS_H

#include <limits.h>

#include "network.h"

enum { NEVER = INT_MAX };

struct instruction {
    int32_t table, result, operands[3];
};

/* `_Request` in allocation.py repeats this and explains it. */
struct request {
    int64_t node_count;
    const uint8_t *kind;
    const int32_t (*operands)[3];
    const uint8_t *table;
    int64_t store_count;
    const int32_t *store_slot, *store_value, *store_old;
    int32_t *kept_until;
    const int32_t *class_of;
    int64_t class_count;
    const uint8_t *starts_chunk;
    int64_t registers, ternary, chunk_operations;
    int32_t *frame_place;
    struct instruction *code;
    int64_t code_size, frame_size, local_size;
};

struct event {
    enum {
        COMPUTE, /* the node `subject` */
        KEEP,    /* put it in the frame, for the engine */
        STORE,   /* the store `subject` */
        FETCH,   /* the read whose first node is `subject` */
        BREAK,   /* the end of a chunk of the class `subject` */
    } kind;
    int32_t subject;
    int32_t count, uses[3], next_use[3];
};

/* Gives the number of events, or NONE if there is no memory. */
int32_t list_events(const struct request *request, struct event *events);

#endif
