/* The tables from which a part is run. Python fills them: every field is 8 bytes, and cpu/records.py repeats them.
 *
 * The data sets are cut into slabs, each a whole simulation of its own. In a slab of `words` words, word `w` of
 * instance `i` is the group's lane word `i * words + w`, and each TILE_WORDS lane words are a tile.
 */
#ifndef GATEC_ENGINE_H
#define GATEC_ENGINE_H

#include "link.h"
#include "pool.h"
#include "vector.h"

/* A stretch of compiled code. A tile's frame holds what passes from chunk to chunk; `local` lasts for one call. */
typedef void (*chunk)(vector *state, vector *frame, vector *local);

/* A memory port. The arrays give places in the frame. */
struct access {
    int64_t memory, address_bits;
    const int32_t *address, *data, *enable;
};

struct kernel {
    const chunk *chunks;
    int64_t step_count;
    const int32_t *steps;                 /* a chunk's number, or the inverse of a read's */
    const int32_t *guard_start, *guards;  /* as in cpu_program.py; null guards if nothing is to be skipped */
    const int32_t *touch_start, *touched; /* likewise; null if the state stays in cache */
    const struct access *reads;
    int64_t write_count;
    const struct access *writes;
    int64_t input_count; /* they go to the first places of the frame */
    int64_t output_count;
    const int32_t *outputs;
    int64_t frame_size, tiles_together, commits;
    const int32_t *costs; /* of each chunk */
    int64_t cost;         /* of them all */
};

struct memory {
    int64_t width, depth;
    int64_t shared;     /* whether all data sets have the same contents */
    uint64_t *contents; /* shared: [instance][row][64 bits]; otherwise in one of the forms of memory.h */
    int64_t tiled;
    int64_t *detours; /* for each copy, unless it is shared or tiled */
    int64_t *written; /* if it is tiled: 0 until a port or a load has changed any copy */
};

struct group {
    int64_t instances, slots;
    vector *state; /* [tile][slot], slab after slab */
    const struct memory *memories;
};

/* Inputs or slots that must be 1 in every lane. */
struct conditions {
    int64_t count;
    const int32_t *literals; /* twice a slot, or twice a row of `signals`; plus 1 for the inverse */
    const int32_t *signals;  /* [row][instance] */
};

/* A kernel's second version, as `Busy` in bundle/cpu_program.py describes it. */
struct busy {
    const struct wiring *wiring;
    struct conditions inputs, slots;
};

/* Which version a thread has found to be the faster for a wiring, of late. It starts as zeros. */
struct habit {
    int64_t cycle, cycles_left;
    int64_t busy_cycles; /* the length of the last stretch with the busy version */
    int64_t is_busy;
    int64_t surplus; /* what the general version has cost beyond that, in its present trial */
};

struct wiring {
    const struct kernel *kernel;
    int64_t number, group;
    const int32_t *inputs; /* [input][instance] */
    int64_t first_output;
    int64_t *routes; /* [tile][input], made by gatec_route */
    const struct busy *busy;
};

/* A kernel on the lane words from `start` up to `stop`. */
struct strip {
    const struct wiring *wiring;
    int64_t start, stop;
};

struct exchange {
    int64_t number, send_count;
    const int32_t *send;
    int64_t first_row, receive_count;
    const int32_t *receive_rows;
    int64_t first_received;
};

/* Strips, in order or shared among the threads, and then perhaps an exchange. */
struct phase {
    int64_t strip_count;
    const struct strip *strips;
    int64_t parallel;
    const struct exchange *exchange;
};

struct slab {
    int64_t first_word, words;
    const int64_t *first_tile; /* for each group */
    int64_t phase_count;
    const struct phase *phases;
};

/* What one thread works in. */
struct workspace {
    vector *frames, *local;
    vector *trial_state; /* stands in for the state in a cycle that must leave no trace */
    uint64_t *rows;      /* memory words on their way in or out */
    uint64_t *signals;   /* [signal][word of the slab] */
    uint64_t *staging;   /* port values on their way in or out */
    struct habit *habits;
};

struct engine {
    int64_t datasets, first_dataset, words;
    const struct group *groups;
    int64_t slab_count;
    const struct slab *slabs;
    const struct workspace *workspaces;
    struct pool *pool;
    struct gatec_link *link;
};

/* A port's array for a burst. A data set's values lie end to end, `value_bytes` each. */
struct values {
    uint8_t *data; /* null if there is no array */
    int64_t value_bytes, dataset_stride;
    int64_t steady;  /* whether one value serves for every cycle */
    int64_t window;  /* the cycles that are transposed at a time: a power of 2 */
    int64_t lead;    /* the first cycle's place in its window, such that windows start where cache lines do */
    int64_t staging; /* where those wait: the first of `window * width` rows */
};

struct input {
    int64_t width, first_signal;
    uint64_t key;          /* for random values, if there is no array */
    const int64_t *cycles; /* and the number of each cycle for them; null if those count on from the first */
    struct values values;
};

struct output {
    int64_t port, width;
    const int32_t *signals;
    uint64_t *wrong; /* [cycle][word]: the data sets in which it differed, and then whether any did */
    struct values seen, expected, mask;
};

struct burst {
    int64_t first_cycle, cycles, commit;
    int64_t input_count;
    const struct input *inputs;
    int64_t output_count;
    const struct output *outputs;
    uint64_t *failed; /* a bit for each data set */
    int64_t *failed_cycle;
    int32_t *failed_port;
    uint64_t *failed_value;
    int64_t failed_value_words;
    int64_t staging_rows; /* of each column */
    const struct endings *endings; /* these two are in watch.h, and may be null */
    const struct history *history;
};

/* One slab in one cycle of a burst. */
struct moment {
    const struct engine *engine;
    const struct burst *burst;
    const struct slab *slab;
    uint64_t *signals, *staging;
    int64_t cycle;  /* counted from the start of the burst */
    int64_t cycles; /* the burst's, or fewer once the slab's data sets have ended */
};

/* Whose lanes the words of a tile are. */
struct lanes {
    vector live; /* without padding */
    int64_t instance[TILE_WORDS];
    int64_t copy[TILE_WORDS]; /* instance * the engine's words + word of data sets */
};

struct tile {
    int64_t number;
    int64_t start, stop; /* its lane words that belong to the strip */
    vector *state, *frame;
    struct lanes lanes;
};

static inline uint64_t live_lanes(int64_t datasets, int64_t word) {
    int64_t left = datasets - 64 * word;
    return left >= 64 ? UINT64_MAX : (1ull << left) - 1;
}

void run_strip(const struct moment *now, const struct strip *strip, const struct workspace *space);

/* The wiring itself, or that of its busy version. */
const struct wiring *choose_version(const struct moment *now, const struct wiring *wiring, struct habit *habit,
                                    const struct tile *tiles, int64_t count);

void read_memory(const struct memory *memory, const struct access *read, const struct lanes *lanes, vector *frame,
                 uint64_t *rows);
void write_memory(const struct memory *memory, const struct access *write, const struct lanes *lanes,
                  const vector *frame, uint64_t *rows);

/* Call it before each `write_memory` of a burst that has a history. */
void note_write(const struct moment *now, int64_t group, const struct access *write, const struct tile *tile);

/* These two work on the slab's words from `start`, where a tile starts, up to `stop`. */
void apply_inputs(const struct moment *now, int64_t start, int64_t stop);
void sample_outputs(const struct moment *now, int64_t start, int64_t stop);

#endif
