/* What both of an export's libraries need. */
#ifndef GATEC_EXPORT_SUPPORT_H
#define GATEC_EXPORT_SUPPORT_H

#include <stdio.h>
#include <stdlib.h>

/* The statuses of the gatec command. */
enum { BAD_INPUT = 2, FAILED = 3 };

#define STOP(status, format, ...) (fprintf(stderr, "gatec: error: " format "\n", ##__VA_ARGS__), exit(status))

/* Zeros, which last as long as the simulation does. */
static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) STOP(FAILED, "out of memory");
    return memory;
}

#endif
