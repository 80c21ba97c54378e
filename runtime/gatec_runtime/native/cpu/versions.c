/* The choice between a kernel's two versions, which give the same results.
 *
 * The general version is tried for a few cycles, and its chunks that are not skipped are added up. If they cost more
 * than the busy version, that runs until the next trial: for twice as long each time that it wins.
 */
#include "engine.h"

enum { TRIAL_CYCLES = 8, FEWEST_BUSY_CYCLES = 64, MOST_BUSY_CYCLES = 1024 };

static void begin_cycle(struct habit *habit) {
    if (--habit->cycles_left > 0) return;
    if (!habit->is_busy) {
        int64_t longer = habit->busy_cycles ? least(2 * habit->busy_cycles, MOST_BUSY_CYCLES) : FEWEST_BUSY_CYCLES;
        habit->busy_cycles = habit->surplus > 0 ? longer : 0;
    }
    habit->is_busy = !habit->is_busy && habit->busy_cycles;
    habit->cycles_left = habit->is_busy ? habit->busy_cycles : TRIAL_CYCLES;
    habit->surplus = 0;
}

static int is_resetting(const struct moment *now, const struct busy *busy, const struct tile *tile) {
    int64_t words = now->slab->words, instances = now->engine->groups[busy->wiring->group].instances;
    vector unmet = {0};
    for (int64_t i = 0; i < busy->slots.count; i++) {
        int32_t literal = busy->slots.literals[i];
        unmet |= ~tile->state[literal >> 1] ^ -(uint64_t)(literal & 1);
    }
    for (int64_t i = 0; i < busy->inputs.count; i++) {
        int32_t literal = busy->inputs.literals[i];
        const int32_t *signals = busy->inputs.signals + (literal >> 1) * instances;
        for (int64_t lane_word = tile->start; lane_word < tile->stop; lane_word++) {
            int64_t place = lane_word % TILE_WORDS, instance = tile->lanes.instance[place];
            uint64_t value = now->signals[(signals[instance] - instance) * words + lane_word];
            unmet[place] |= ~value ^ -(uint64_t)(literal & 1);
        }
    }
    return any(unmet & tile->lanes.live);
}

const struct wiring *choose_version(const struct moment *now, const struct wiring *wiring, struct habit *habit,
                                    const struct tile *tiles, int64_t count) {
    int64_t cycle = now->burst->first_cycle + now->cycle + 1;
    if (habit->cycle != cycle) begin_cycle(habit);
    habit->cycle = cycle;
    int usable = habit->is_busy || !wiring->kernel->guards;
    for (int64_t i = 0; usable && i < count; i++) usable = !is_resetting(now, wiring->busy, &tiles[i]);
    if (usable) return wiring->busy->wiring;
    habit->surplus -= count * wiring->busy->wiring->kernel->cost;
    return wiring;
}
