/* Each thread has its own share of the chores, so that it meets the same data in every cycle, and then helps the
 * others. Nobody waits for a thread that has not joined in: there may be fewer cores than threads.
 */
#include "pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SPINS = 2000, CACHE_LINE = 64 };

/* A number that threads can wait on. */
struct watched {
    _Alignas(CACHE_LINE) atomic_uint value;
    atomic_uint sleepers;
};

struct member {
    _Alignas(CACHE_LINE) atomic_llong next;
    int64_t stop;
    struct pool *pool;
    pthread_t thread;
};

struct pool {
    struct watched round, helpers;
    atomic_int open, closing;
    chore work;
    const void *context;
    int64_t size;
    struct member members[];
};

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static void wait_for_change(struct watched *watched, unsigned from) {
    for (int spin = 0; spin < SPINS && watched->value == from; spin++) relax();
    while (watched->value == from) {
        watched->sleepers++;
        syscall(SYS_futex, &watched->value, FUTEX_WAIT_PRIVATE, from, NULL, NULL, 0);
        watched->sleepers--;
    }
}

static void change(struct watched *watched, int by) {
    watched->value += by;
    if (watched->sleepers) syscall(SYS_futex, &watched->value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void take_chores(struct pool *pool, int64_t thread) {
    for (int64_t turn = 0; turn < pool->size; turn++) {
        struct member *owner = &pool->members[(thread + turn) % pool->size];
        while (owner->next < owner->stop) {
            int64_t number = owner->next++;
            if (number < owner->stop) pool->work(pool->context, number, thread);
        }
    }
}

static void *help(void *argument) {
    struct member *self = argument;
    struct pool *pool = self->pool;
    for (unsigned round = 0;;) {
        wait_for_change(&pool->round, round);
        round = pool->round.value;
        if (pool->closing) return NULL;
        change(&pool->helpers, 1);
        if (pool->open) take_chores(pool, self - pool->members);
        change(&pool->helpers, -1);
    }
}

void share_out(struct pool *pool, chore work, const void *context, int64_t count) {
    if (count == 1 || pool->size == 1) {
        for (int64_t number = 0; number < count; number++) work(context, number, 0);
        return;
    }
    pool->work = work;
    pool->context = context;
    for (int64_t thread = 0; thread < pool->size; thread++) {
        pool->members[thread].next = count * thread / pool->size;
        pool->members[thread].stop = count * (thread + 1) / pool->size;
    }
    pool->open = 1;
    change(&pool->round, 1);
    take_chores(pool, 0);
    pool->open = 0;
    for (unsigned busy; (busy = pool->helpers.value);) wait_for_change(&pool->helpers, busy);
}

/* Gives null if there is no memory. If the system refuses a thread, the pool does with fewer. */
struct pool *gatec_start_pool(int64_t threads) {
    size_t bytes = sizeof(struct pool) + threads * sizeof(struct member);
    struct pool *pool = aligned_alloc(CACHE_LINE, bytes);
    if (!pool) return NULL;
    memset(pool, 0, bytes);
    sigset_t all, before; /* signals are for Python's thread */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pool->size = 1; pool->size < threads; pool->size++) {
        struct member *member = &pool->members[pool->size];
        member->pool = pool;
        if (pthread_create(&member->thread, NULL, help, member)) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pool;
}

void gatec_stop_pool(struct pool *pool) {
    pool->closing = 1;
    change(&pool->round, 1);
    for (int64_t thread = 1; thread < pool->size; thread++) pthread_join(pool->members[thread].thread, NULL);
    free(pool);
}
