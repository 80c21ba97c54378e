/* The exchange between parts on one machine, through shared memory.
 *
 *     shared = header, a counter for each part, two mailboxes
 *
 * Meetings take the two mailboxes in turn, so one barrier is enough for each: a part can write a mailbox again only
 * after the next meeting, which the others reach only when they have read it. A failed run needs no flag here,
 * because the launcher kills its parts.
 */
#define _GNU_SOURCE
#include "link.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LINE = 128, YIELDS = 8 };

struct shared {
    _Alignas(LINE) _Atomic uint32_t arrivals; /* of all parts at all meetings so far; it may wrap */
    _Atomic uint32_t sleepers;
    struct {
        _Alignas(LINE) _Atomic uint64_t meetings; /* that this part has reached; the launcher watches it */
    } part[];
};

struct local_link {
    struct gatec_link calls;
    struct shared *shared;
    uint64_t *mailbox[2];
    uint32_t parts, part;
    int64_t spin_ns;
};

static int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static int reached(uint32_t arrivals, uint32_t goal) { return (int32_t)(arrivals - goal) >= 0; }

static int spin_for(struct shared *shared, uint32_t goal, int64_t spin_ns) {
    for (int64_t deadline = now_ns() + spin_ns; now_ns() < deadline;) {
        for (int turn = 0; turn < 16; turn++) {
            if (reached(shared->arrivals, goal)) return 1;
            relax();
        }
    }
    return 0;
}

/* When parts share a core, handing it to the late one is cheaper than going to sleep. */
static int yield_for(struct shared *shared, uint32_t goal) {
    for (int turn = 0; turn < YIELDS; turn++) {
        sched_yield();
        if (reached(shared->arrivals, goal)) return 1;
    }
    return 0;
}

static void sleep_for(struct shared *shared, uint32_t goal) {
    shared->sleepers++;
    for (uint32_t seen; !reached(seen = shared->arrivals, goal);)
        syscall(SYS_futex, &shared->arrivals, FUTEX_WAIT, seen, NULL, NULL, 0);
    shared->sleepers--;
}

static uint64_t *open_mailbox(struct gatec_link *calls, int32_t exchange) {
    struct local_link *link = (struct local_link *)calls;
    (void)exchange;
    return link->mailbox[link->shared->part[link->part].meetings % 2];
}

static int32_t meet(struct gatec_link *calls, int32_t exchange) {
    struct local_link *link = (struct local_link *)calls;
    struct shared *shared = link->shared;
    uint32_t goal = (uint32_t)++shared->part[link->part].meetings * link->parts;
    (void)exchange;
    if (++shared->arrivals == goal) {
        if (shared->sleepers) syscall(SYS_futex, &shared->arrivals, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    } else if (!spin_for(shared, goal, link->spin_ns) && !yield_for(shared, goal)) {
        sleep_for(shared, goal);
    }
    return 0;
}

struct gatec_link *gatec_link_create(void *shared, uint64_t *first_mailbox, uint64_t *second_mailbox, uint32_t parts,
                                     uint32_t part, int64_t spin_ns) {
    struct local_link *link = malloc(sizeof *link);
    if (!link) return NULL;
    *link = (struct local_link){{open_mailbox, meet}, shared, {first_mailbox, second_mailbox}, parts, part, spin_ns};
    return &link->calls;
}

void gatec_link_destroy(struct gatec_link *link) { free(link); }
