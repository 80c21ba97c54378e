/* How compiled code reaches the other parts. `Link` in engine.py describes the two calls. */
#ifndef GATEC_LINK_H
#define GATEC_LINK_H

#include <stdint.h>

struct gatec_link {
    uint64_t *(*open)(struct gatec_link *link, int32_t exchange);
    int32_t (*meet)(struct gatec_link *link, int32_t exchange); /* 0, or else the run has failed: give up at once */
};

#endif
