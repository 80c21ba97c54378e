/* Running a kernel on tiles: inputs into the frames, each chunk over several tiles, outputs and writes out. */
#include <string.h>

#include "engine.h"

enum { MOST_TILES_TOGETHER = 16 };

/* A route that is not negative is the place in the signal array where a tile's words lie side by side. If they lie
 * within two vectors, it is FIRST_NEAR - (the lowest place << 32 | each word's distance from that, in four bits).
 */
enum { SCATTERED = -1, FIRST_NEAR = -2 };
_Static_assert(TILE_WORDS <= 8, "the distances must fit");

static int64_t route_to(const int64_t *places, int count) {
    int64_t lowest = places[0], distances = 0;
    int side_by_side = 1;
    for (int i = 1; i < count; i++) {
        lowest = least(lowest, places[i]);
        side_by_side &= places[i] == places[0] + i;
    }
    if (side_by_side) return places[0];
    for (int i = 0; i < count; i++) {
        if (places[i] - lowest >= 2 * TILE_WORDS) return SCATTERED;
        distances |= (places[i] - lowest) << 4 * i;
    }
    return lowest < INT32_MAX ? FIRST_NEAR - (lowest << 32 | distances) : SCATTERED;
}

/* The signal array has room after it for the two vectors. */
INLINE vector fetch_near(const uint64_t *signals, int64_t route) {
    const uint64_t *lowest = signals + ((FIRST_NEAR - route) >> 32);
    uint32_t distances = FIRST_NEAR - route;
    if (!distances) return repeat(*lowest);
    return pick(load(lowest), load(lowest + TILE_WORDS), repeat(distances) >> 4 * counting() & 15);
}

/* Work out once how each input of each tile is best fetched, for slabs of `words` words. */
void gatec_route(const struct wiring *wiring, int64_t instances, int64_t words) {
    int64_t input_count = wiring->kernel->input_count, lane_words = instances * words;
    for (int64_t first = 0; first < lane_words; first += TILE_WORDS) {
        int64_t count = least(TILE_WORDS, lane_words - first), instance[TILE_WORDS], word[TILE_WORDS];
        for (int i = 0; i < count; i++) instance[i] = (first + i) / words, word[i] = (first + i) % words;
        for (int64_t input = 0; input < input_count; input++) {
            const int32_t *signals = wiring->inputs + input * instances;
            int64_t places[TILE_WORDS];
            for (int i = 0; i < count; i++) places[i] = signals[instance[i]] * words + word[i];
            wiring->routes[first / TILE_WORDS * input_count + input] = route_to(places, count);
        }
    }
}

static void fetch_scattered(const struct moment *now, const struct wiring *wiring, const struct tile *tile) {
    int64_t input_count = wiring->kernel->input_count, instances = now->engine->groups[wiring->group].instances;
    int64_t words = now->slab->words, instance[TILE_WORDS], word[TILE_WORDS];
    const int64_t *routes = wiring->routes + tile->number * input_count;
    for (int i = 0; i < TILE_WORDS; i++) {
        int64_t lane_word = least(tile->number * TILE_WORDS + i, tile->stop - 1);
        instance[i] = lane_word / words, word[i] = lane_word % words;
    }
    for (int64_t input = 0; input < input_count; input++) {
        if (routes[input] != SCATTERED) continue;
        const int32_t *signals = wiring->inputs + input * instances;
        uint64_t *to = (uint64_t *)&tile->frame[input];
#pragma GCC unroll 8
        for (int i = 0; i < TILE_WORDS; i++) to[i] = now->signals[signals[instance[i]] * words + word[i]];
    }
}

/* Inputs and outputs go one at a time for all the tiles, which are mostly neighbours in the signal array. */
static inline void fetch_inputs(const struct moment *now, const struct wiring *wiring, const struct tile *tiles,
                                int64_t count) {
    int64_t input_count = wiring->kernel->input_count, frame_size = wiring->kernel->frame_size;
    const int64_t *routes = wiring->routes + tiles->number * input_count;
    const uint64_t *signals = now->signals;
    vector *frames = tiles->frame;
    uint32_t scattered = 0;
    for (int64_t input = 0; input < input_count; input++) {
        for (int64_t i = 0; i < count; i++) {
            int64_t route = routes[i * input_count + input];
            if (route >= 0) frames[i * frame_size + input] = load(signals + route);
            else if (route != SCATTERED) frames[i * frame_size + input] = fetch_near(signals, route);
            else scattered |= 1u << i;
        }
    }
    for (; scattered; scattered &= scattered - 1) fetch_scattered(now, wiring, &tiles[__builtin_ctz(scattered)]);
}

static void deliver_part(const struct kernel *kernel, const struct tile *tile, uint64_t *to, int64_t stride) {
    int64_t first = tile->start % TILE_WORDS, count = tile->stop - tile->start;
    for (int64_t output = 0; output < kernel->output_count; output++, to += stride) {
        const uint64_t *from = (const uint64_t *)&tile->frame[kernel->outputs[output]] + first;
        copy_few_words(to + tile->start, from, count);
    }
}

static inline void deliver_outputs(const struct moment *now, const struct wiring *wiring, const struct tile *tiles,
                                   int64_t count) {
    const struct kernel *kernel = wiring->kernel;
    int64_t words = now->slab->words, stride = now->engine->groups[wiring->group].instances * words;
    uint64_t *to = now->signals + wiring->first_output * words;
    if (tiles->stop - tiles->start < TILE_WORDS) deliver_part(kernel, tiles++, to, stride), count--;
    if (count && tiles[count - 1].stop % TILE_WORDS) deliver_part(kernel, &tiles[--count], to, stride);
    if (!count) return;
    int64_t output_count = kernel->output_count, frame_size = kernel->frame_size;
    const int32_t *places = kernel->outputs;
    const vector *frames = tiles->frame;
    to += tiles->start;
    for (int64_t output = 0; output < output_count; output++, to += stride) {
        const vector *from = frames + places[output];
        for (int64_t i = 0; i < count; i++) store(to + i * TILE_WORDS, from[i * frame_size]);
    }
}

static void find_lanes(const struct moment *now, struct tile *tile) {
    const struct slab *slab = now->slab;
    tile->lanes = (struct lanes){0};
    int64_t instance = tile->start / slab->words, word = tile->start % slab->words;
    for (int64_t lane_word = tile->start; lane_word < tile->stop; lane_word++) {
        int i = lane_word % TILE_WORDS;
        tile->lanes.live[i] = live_lanes(now->engine->datasets, slab->first_word + word);
        tile->lanes.instance[i] = instance;
        tile->lanes.copy[i] = instance * now->engine->words + slab->first_word + word;
        if (++word == slab->words) word = 0, instance++;
    }
}

static int is_idle(const struct kernel *kernel, int32_t chunk, const struct tile *tile) {
    for (int32_t i = kernel->guard_start[chunk]; kernel->guards && i < kernel->guard_start[chunk + 1]; i++) {
        int32_t guard = kernel->guards[i];
        if (!any((tile->frame[guard >> 1] ^ -(uint64_t)(guard & 1)) & tile->lanes.live)) return 1;
    }
    return 0;
}

/* Gives the cost. The code meets its state too thinly to have many lines on their way, so they are asked for first. */
static int32_t run_chunk(const struct kernel *kernel, int32_t chunk, const struct tile *tile, vector *local) {
    if (is_idle(kernel, chunk, tile)) return 0;
    for (int32_t i = kernel->touch_start[chunk]; kernel->touched && i < kernel->touch_start[chunk + 1]; i++)
        __builtin_prefetch(tile->state + kernel->touched[i], 0, 2);
    kernel->chunks[chunk](tile->state, tile->frame, local);
    return kernel->costs[chunk];
}

static void run_tiles(const struct moment *now, const struct wiring *wiring, struct tile *tiles, int64_t count,
                      const struct workspace *space) {
    const struct kernel *kernel = wiring->kernel;
    const struct memory *memories = now->engine->groups[wiring->group].memories;
    struct habit *habit = &space->habits[wiring->number];
    struct tile *end = tiles + count;
    if (kernel->reads || kernel->writes || kernel->guards || wiring->busy)
        for (struct tile *tile = tiles; tile < end; tile++) find_lanes(now, tile);
    if (wiring->busy) wiring = choose_version(now, wiring, habit, tiles, count);
    kernel = wiring->kernel;
    for (int64_t i = 0; i < count; i++) tiles[i].frame = space->frames + i * kernel->frame_size;
    if (count == 1) fetch_inputs(now, wiring, tiles, 1); /* so that the compiler drops the inner loop */
    else fetch_inputs(now, wiring, tiles, count);
    for (int64_t i = 0; i < kernel->step_count; i++) {
        int32_t step = kernel->steps[i];
        for (struct tile *tile = tiles; tile < end; tile++) {
            if (step >= 0) {
                habit->surplus += run_chunk(kernel, step, tile, space->local);
            } else {
                const struct access *read = &kernel->reads[~step];
                read_memory(&memories[read->memory], read, &tile->lanes, tile->frame, space->rows);
            }
        }
    }
    deliver_outputs(now, wiring, tiles, count);
    for (struct tile *tile = tiles; tile < end; tile++) {
        for (int64_t i = 0; now->burst->commit && i < kernel->write_count; i++) {
            const struct access *write = &kernel->writes[i];
            if (now->burst->history) note_write(now, wiring->group, write, tile);
            write_memory(&memories[write->memory], write, &tile->lanes, tile->frame, space->rows);
        }
    }
}

void run_strip(const struct moment *now, const struct strip *strip, const struct workspace *space) {
    const struct wiring *wiring = strip->wiring;
    const struct kernel *kernel = wiring->kernel;
    const struct group *group = &now->engine->groups[wiring->group];
    vector *state = group->state + now->slab->first_tile[wiring->group] * group->slots;
    int trial = kernel->commits && !now->burst->commit;
    int64_t together = trial ? 1 : least(kernel->tiles_together, MOST_TILES_TOGETHER);
    for (int64_t start = strip->start; start < strip->stop;) {
        struct tile tiles[MOST_TILES_TOGETHER];
        int64_t count = 0;
        for (; count < together && start < strip->stop; count++) {
            struct tile *tile = &tiles[count];
            tile->number = start / TILE_WORDS;
            tile->start = start;
            tile->stop = start = least((tile->number + 1) * TILE_WORDS, strip->stop);
            tile->state = state + tile->number * group->slots;
        }
        if (trial) tiles->state = memcpy(space->trial_state, tiles->state, group->slots * sizeof(vector));
        run_tiles(now, wiring, tiles, count, space);
    }
}
