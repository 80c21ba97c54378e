/* The design's own gates in the lanes.
 *
 * Nets are bits of 32-bit *sources*. A *group* is 32 tables of six inputs, which pick their operands from the group's
 * *window* of 128 bits and give one source. When bits of a source change, they are flipped in the windows that hold
 * them, and only those groups are run. The groups of a *stage* do not read each other.
 */
#ifndef GATEC_PACKING_H
#define GATEC_PACKING_H

#include <stdlib.h>
#include <string.h>

#include "chip.h"

enum { LANES = 32, OPERANDS = 6, WINDOW = 128, READERS = 8, SAMPLES = 512, NONE = -1 };
enum { PORTABLE, AVX2, AVX512 };

typedef uint32_t __attribute__((may_alias)) half_word;

/* An image starts with this. The arrays of `struct network` follow in their order, each padded to 8 bytes. */
struct header {
    int64_t magic, widest_target, node_count, input_words, slot_count;
    int64_t output_words, address_words, enable_words, data_words; /* the kinds of `words`, in their order */
    int64_t read_count, write_count, memory_count;
    int64_t input_pieces, output_pieces, port_inputs, port_outputs; /* the last two in 32-bit words */
    int64_t has_contents; /* then come a byte for each slot, and the rows of each memory */
};

struct read { int32_t memory, address, first_source; }; /* its data's source, counted from the first read's */
struct write { int32_t memory, address, enable, data; };
/* Narrow ports share a word. A piece is the `bits` of one word of the ports. Each list ends with the word `NONE`. */
struct piece { int32_t word, port; uint32_t bits, shift; };
struct shape { int64_t width, depth; };

/* Node 0 is the constant 0. The bits of the inputs follow, then the slots, then tables and bits of reads, sorted. */
struct network {
    struct header is;
    const uint64_t *tables;
    const int32_t (*operands)[OPERANDS]; /* literals; or the inverse of a read's number, and a bit */
    const int32_t *next;                 /* for each slot, a table of its own */
    const int32_t (*words)[LANES];       /* literals that are wanted side by side */
    const struct read *reads;
    const struct write *writes;
    const struct shape *shapes;
    const struct piece *input_pieces, *output_pieces;
    int32_t first_slot, first_table, word_count;
    int32_t first_read_source, first_group_source; /* a group has two sources: its results, and the state they become */
    int32_t *first_at_address, *next_at_address, *first_of_memory, *next_of_memory; /* lists of reads */
    int32_t *owner; /* for a word of enables its write, and for one of outputs its first piece */
};

struct group {
    uint8_t picks[OPERANDS][LANES]; /* a byte of the window, plus 16 times a bit of that */
    uint8_t tables[8][LANES];
};

/* The `bits` of a source lie side by side in the windows, from bit `place` of them all. */
struct reader { uint32_t source, bits, place; };
struct readers { uint32_t bits[READERS], place[READERS]; };

struct change { uint32_t bits, first_readers, count; };

struct stage { int32_t start, reads, stop; }; /* the groups from `reads` give addresses */

struct counts { int64_t cycles, groups_run, windows_changed, spreads, groups_swept, cost_of_sweeps, packings; };

struct arena {
    void *blocks[32];
    int count, failed;
};

/* One way to put a network into groups, and the values in it. Groups for the other `words` follow the stages. */
struct packing {
    struct arena arena;
    int32_t stage_count, group_count, source_count, table_count;
    int32_t first_output, first_enable, first_data;
    struct stage *stages;
    int32_t *home;     /* for each node, 32 times its source plus its bit */
    int32_t *word_of;  /* for each group, which of the `words` it gives, if any */
    int32_t *group_of; /* the reverse */
    struct group *groups;
    uint32_t *held; /* for each group, the lanes that are next values */
    uint32_t *first_readers;
    struct readers *readers;
    uint32_t *first_by_window; /* for each 64 bits of the windows */
    struct reader *by_window;  /* the same readers */
    uint32_t *sources;
    uint64_t *windows;
    uint8_t *is_due, *has_moved; /* whether a group must be run, and whether its state may have to follow */
    struct change *changes;
    uint32_t *due, *news_readers, *news_changes, *hit_bits, *hit_places, *hit_changes; /* lists for one stage */
    uint32_t *samples; /* the changes in some cycles */
    int sweeps, is_on_trial, settles_left; /* these five are sweep.h's */
    int64_t sweep_cost;
    struct counts before_trial;
    uint32_t *copies, *first_state, *first_pages; /* these five are vbmi.c's */
    struct paged_group *paged;
    struct pages *pages;
};

typedef struct { uint64_t words[SAMPLES / 64]; } signature; /* the sampled cycles in which something is active */

struct sweeper {
    int64_t (*prepare)(const struct network *network, struct packing *packing); /* gives its own cost, as in sweep.h */
    void (*run)(const struct chip *chip, size_t start, size_t stop); /* the results of these groups, into their sources */
};

struct target {
    void (*settle)(struct chip *chip);
    void (*commit)(struct chip *chip);
    uint64_t (*random_bits)(uint64_t counter, int lane, int count);
    struct sweeper sweeper;
};

/* What writes replaced in the watched memories: rows of a cycle, a memory, a row, and the old word. */
struct undo_log {
    const uint8_t *is_watched;
    uint64_t *rows;
    int64_t row_words, count, cycle;
};

struct chip {
    struct arena arena;
    struct network network;
    struct packing packing;
    const struct target *target;
    const struct sweeper *sweeper; /* null if sweeps never pay */
    uint64_t *inputs, *outputs, **memories;
    uint32_t *output_words; /* the outputs, as their groups gave them */
    uint64_t *may_write; /* a bit for each write that may be enabled */
    uint8_t *state;      /* room for a byte a slot */
    uint8_t compactions[256][READERS];
    int outputs_changed;
    struct undo_log *log;
    struct counts counts;
    int64_t next_sample, sample_gap; /* in groups run or swept */
    int sample_count, is_sampling;
};

static inline void *take(struct arena *arena, size_t count, size_t size) {
    char *block = arena->blocks[arena->count++] = calloc(count * size + 256, 1); /* with room to overrun */
    arena->failed |= !block;
    return block ? block + (-(uintptr_t)block & 63) : NULL;
}

static inline void release(struct arena *arena) {
    while (arena->count) free(arena->blocks[--arena->count]);
}

static inline int64_t units(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
static inline int is_read(const struct network *network, int32_t node) { return network->operands[node][0] < 0; }

static inline int slot_value(const struct chip *chip, int32_t slot) {
    uint32_t home = chip->packing.home[chip->network.first_slot + slot];
    return chip->packing.sources[home / LANES] >> home % LANES & 1;
}

/* `Random` in engines/engine.py gives the formula. */
#define GOLDEN 0x9E3779B97F4A7C15ull
#define MIX(x) (x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9ull, x = (x ^ x >> 27) * 0x94D049BB133111EBull, x ^= x >> 31)
static inline uint64_t mix(uint64_t x) { return MIX(x); }

#pragma GCC visibility push(hidden)
/* Both give 0 unless memory runs out. `earlier` is null, or a packing with all its samples. */
int form_groups(const struct network *network, const struct packing *earlier, struct packing *packing);
int wire_groups(const struct network *network, struct packing *packing);
void commit_cycle(struct chip *chip);
extern const struct target portable_target, avx2_target, avx512_target;
extern const struct sweeper vbmi_sweeper;
#pragma GCC visibility pop

#endif
