/* The exchange between parts on one machine, through shared memory.
 *
 *     shared = a counter for each part, then a ring of rounds; a round has a mailbox for each exchange of one cycle
 *
 * A part waits only for the parts that it reads, so one that is read can run ahead, until it comes round the ring to
 * a mailbox that is still unread. That evens out the cycles in which one part has more to do than another. A failed
 * run needs no flag here, because the launcher kills its parts.
 */
#define _GNU_SOURCE
#include "link.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { LINE = 128, YIELDS = 8 };

struct counter {
    _Alignas(LINE) _Atomic int64_t meetings; /* that this part has reached; the launcher watches it too */
    _Atomic uint32_t alarms, sleepers;       /* the others sleep until `alarms` changes */
};

struct peers {
    int64_t count;
    const int32_t *parts;
};

/* One exchange, as one part sees it. */
struct route {
    int64_t offset; /* of its mailbox in a round */
    struct peers senders, readers;
};

/* link.py fills this, and repeats these three structures. */
struct local_link {
    struct gatec_link calls;
    struct counter *counters;
    uint64_t *ring;
    int64_t rounds, round_words, exchanges;
    const struct route *routes;
    int64_t part, spin_ns;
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

static int spin_for(struct counter *other, int64_t goal, int64_t spin_ns) {
    for (int64_t deadline = now_ns() + spin_ns; now_ns() < deadline;) {
        for (int turn = 0; turn < 16; turn++) {
            if (other->meetings >= goal) return 1;
            relax();
        }
    }
    return 0;
}

/* When parts share a core, handing it to the late one is cheaper than going to sleep. */
static int yield_for(struct counter *other, int64_t goal) {
    for (int turn = 0; turn < YIELDS; turn++) {
        sched_yield();
        if (other->meetings >= goal) return 1;
    }
    return 0;
}

static void sleep_for(struct counter *other, int64_t goal) {
    other->sleepers++;
    for (uint32_t seen; seen = other->alarms, other->meetings < goal;)
        syscall(SYS_futex, &other->alarms, FUTEX_WAIT, seen, NULL, NULL, 0);
    other->sleepers--;
}

static void wait_for(const struct local_link *link, const struct peers *peers, int64_t goal) {
    for (int64_t i = 0; i < peers->count; i++) {
        struct counter *other = &link->counters[peers->parts[i]];
        if (other->meetings < goal && !spin_for(other, goal, link->spin_ns) && !yield_for(other, goal))
            sleep_for(other, goal);
    }
}

/* A part has read the mailbox of one meeting when it reaches the next. */
static uint64_t *open_mailbox(struct gatec_link *calls, int32_t exchange) {
    const struct local_link *link = (const struct local_link *)calls;
    int64_t done = link->counters[link->part].meetings, last_use = done + 1 - link->rounds * link->exchanges;
    if (last_use > 0) wait_for(link, &link->routes[exchange].readers, last_use + 1);
    return link->ring + done / link->exchanges % link->rounds * link->round_words + link->routes[exchange].offset;
}

static int32_t meet(struct gatec_link *calls, int32_t exchange) {
    const struct local_link *link = (const struct local_link *)calls;
    struct counter *own = &link->counters[link->part];
    int64_t reached = ++own->meetings;
    if (own->sleepers) {
        own->alarms++;
        syscall(SYS_futex, &own->alarms, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    }
    wait_for(link, &link->routes[exchange].senders, reached);
    return 0;
}

void gatec_link_parts(struct local_link *link) { link->calls = (struct gatec_link){open_mailbox, meet}; }
