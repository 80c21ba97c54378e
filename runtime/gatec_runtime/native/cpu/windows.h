/* Port values between the user's arrays, which hold each data set's cycles end to end, and rows of lanes. */
#ifndef GATEC_WINDOWS_H
#define GATEC_WINDOWS_H

#include "vector.h"

/* Some cycles of one port, for up to a tile of data sets. */
struct window {
    uint8_t *first; /* the first data set's first value */
    int64_t dataset_stride, datasets;
    int64_t value_bytes, width, cycles;
    uint64_t *rows; /* [cycle][bit][word], with room after them for a vector's overrun */
    int64_t words;
};

void read_window(const struct window *window);
void write_window(const struct window *window);

#endif
