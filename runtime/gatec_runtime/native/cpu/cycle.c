/* The cycle loop. Threads take whole slabs if there are several, and otherwise share the steps of the only one. */
#include <string.h>

#include "watch.h"

enum { PORT_CHORE_WORDS = 8 };

struct shared_phase {
    const struct moment *now;
    const struct phase *phase;
};

struct shared_ports {
    const struct moment *now;
    void (*handle)(const struct moment *now, int64_t start, int64_t stop);
};

static void strip_chore(const void *context, int64_t number, int64_t thread) {
    const struct shared_phase *shared = context;
    run_strip(shared->now, &shared->phase->strips[number], &shared->now->engine->workspaces[thread]);
}

static void port_chore(const void *context, int64_t number, int64_t thread) {
    const struct shared_ports *shared = context;
    int64_t start = number * PORT_CHORE_WORDS;
    shared->handle(shared->now, start, least(start + PORT_CHORE_WORDS, shared->now->slab->words));
}

static void handle_ports(const struct moment *now, void (*handle)(const struct moment *, int64_t, int64_t)) {
    int64_t words = now->slab->words;
    if (now->engine->slab_count > 1 || words < 4 * PORT_CHORE_WORDS) {
        handle(now, 0, words);
        return;
    }
    struct shared_ports shared = {now, handle};
    share_out(now->engine->pool, port_chore, &shared, (words + PORT_CHORE_WORDS - 1) / PORT_CHORE_WORDS);
}

static int exchange_signals(const struct moment *now, const struct exchange *exchange) {
    struct gatec_link *link = now->engine->link;
    int64_t words = now->slab->words;
    uint64_t *mailbox = link->open(link, exchange->number);
    if (!mailbox && exchange->send_count + exchange->receive_count) return 1;
    for (int64_t i = 0; i < exchange->send_count; i++)
        copy_words(mailbox + (exchange->first_row + i) * words, now->signals + exchange->send[i] * words, words);
    if (link->meet(link, exchange->number)) return 1;
    uint64_t *received = now->signals + exchange->first_received * words;
    for (int64_t i = 0; i < exchange->receive_count; i++)
        copy_words(received + i * words, mailbox + exchange->receive_rows[i] * words, words);
    return 0;
}

static int run_phase(const struct moment *now, const struct phase *phase, const struct workspace *space) {
    if (phase->parallel) {
        struct shared_phase shared = {now, phase};
        share_out(now->engine->pool, strip_chore, &shared, phase->strip_count);
    } else {
        for (int64_t i = 0; i < phase->strip_count; i++) run_strip(now, &phase->strips[i], space);
    }
    return phase->exchange && exchange_signals(now, phase->exchange);
}

/* Gives the number of cycles done. */
static int64_t run_slab(const struct engine *engine, const struct burst *burst, int64_t number, int64_t thread) {
    const struct slab *slab = &engine->slabs[number];
    const struct workspace *space = &engine->workspaces[thread];
    struct moment now = {engine, burst, slab, space->signals, space->staging, 0, burst->cycles};
    if (burst->endings && has_ended(&now)) return burst->cycles;
    memset(now.signals, 0, 8 * slab->words);
    memset(now.signals + slab->words, 0xFF, 8 * slab->words);
    for (; now.cycle < now.cycles; now.cycle++) {
        if (burst->history) record_state(&now);
        if (burst->endings) check_word(&now);
        handle_ports(&now, apply_inputs);
        for (int64_t i = 0; i < slab->phase_count; i++)
            if (run_phase(&now, &slab->phases[i], space)) return now.cycle;
        if (burst->endings && latch_endings(&now)) now.cycles = now.cycle + 1;
        handle_ports(&now, sample_outputs);
    }
    if (burst->history) record_state(&now);
    return burst->cycles;
}

static void slab_chore(const void *context, int64_t number, int64_t thread) {
    const struct moment *start = context;
    run_slab(start->engine, start->burst, number, thread);
}

/* Gives the number of cycles done, which is short of the burst's if an exchange failed. */
int64_t gatec_run(const struct engine *engine, const struct burst *burst) {
    if (engine->slab_count == 1) return run_slab(engine, burst, 0, 0);
    struct moment start = {.engine = engine, .burst = burst};
    share_out(engine->pool, slab_chore, &start, engine->slab_count);
    return burst->cycles;
}
