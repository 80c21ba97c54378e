/* Threads that share out numbered chores. */
#ifndef GATEC_POOL_H
#define GATEC_POOL_H

#include <stdint.h>

struct pool;

typedef void (*chore)(const void *context, int64_t number, int64_t thread);

/* Do chores 0 to count - 1 and return when all are done. The caller takes part, as thread 0. */
void share_out(struct pool *pool, chore work, const void *context, int64_t count);

#endif
