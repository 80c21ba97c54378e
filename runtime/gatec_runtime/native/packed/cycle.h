/* A cycle, for the target whose file includes this. That file first defines:
 *
 *   look_up(group, window)    a group's results
 *   flagged(flags)            a bit for each of 32 bytes that are 0 or 0xFF
 *   extract(value, bits)      those bits of the value, side by side
 *   append_run(list, first, step)   writes eight numbers
 *   find_hits(chip, readers, change)  a `struct hits` of those readers that a change touches
 *
 * A stage is a few flat loops with no branch on the data: over its due groups, the *news* of their changed sources,
 * and the readers that those *hit*. A wrong guess at a branch would cost as much as running a group.
 *
 * Many machines are set to hold a load back until the addresses of all earlier stores are known. So no store's address
 * waits for a group's results, and the loops load for several turns before they store.
 */
enum { TOGETHER = 4 };
#define EACH(k) _Pragma("GCC unroll 4") for (int k = 0; k < TOGETHER; k++)
#define IN_ORDER() __asm__ volatile("" ::: "memory")

/* Lists the flagged groups of a range, and clears their flags. */
static inline size_t collect(uint8_t *flags, int32_t start, int32_t stop, uint32_t *restrict list) {
    size_t count = 0;
    for (int32_t at = start; at < stop; at += 64) {
        uint64_t found = flagged(flags + at) | (uint64_t)flagged(flags + at + 32) << 32;
        if (stop - at < 64) found &= (1ull << (stop - at)) - 1;
        for (; found; found &= found - 1) flags[list[count++] = at + __builtin_ctzll(found)] = 0;
    }
    return count;
}

/* Gives a source its value, and notes the change as number `at` of the stage. */
static inline void announce(const struct packing *packing, size_t at, uint32_t source, uint32_t value) {
    uint32_t bits = packing->sources[source] ^ value, first = packing->first_readers[source];
    packing->changes[at] = (struct change){bits, first, (packing->first_readers[source + 1] - first) & -(bits != 0)};
    packing->sources[source] = value;
}

static inline size_t list_news(const struct packing *packing, size_t changes) {
    size_t news = 0;
    for (size_t i = 0; i < changes; i++) {
        struct change change = packing->changes[i];
        uint32_t done = 0;
        do {
            append_run(packing->news_readers + news + done, change.first_readers + done, 1);
            append_run(packing->news_changes + news + done, change.bits, 0);
        } while (__builtin_expect((done += 8) < change.count, 0));
        news += change.count;
    }
    append_run(packing->news_readers + news, 0, 0);
    append_run(packing->news_changes + news, 0, 0);
    return news;
}

static inline __attribute__((always_inline)) size_t list_hits(const struct chip *chip, const struct packing *packing, size_t news) {
    size_t count = 0;
    for (size_t i = 0; i < news; i += TOGETHER) {
        struct hits hits[TOGETHER];
        EACH(k) hits[k] = find_hits(chip, &packing->readers[packing->news_readers[i + k]], packing->news_changes[i + k]);
        IN_ORDER();
        EACH(k) {
            memcpy(packing->hit_bits + count, &hits[k].bits, 4 * READERS);
            memcpy(packing->hit_places + count, &hits[k].places, 4 * READERS);
            memcpy(packing->hit_changes + count, &hits[k].changes, 4 * READERS);
            count += hits[k].count;
        }
    }
    append_run(packing->hit_places + count, WINDOW * packing->group_count, 0); /* a spare window */
    return count;
}

static inline void spread(struct chip *chip, const struct packing *packing, size_t changes) {
    size_t count = list_hits(chip, packing, list_news(packing, changes));
    for (size_t i = 0; i < count; i += TOGETHER) {
        uint32_t places[TOGETHER];
        EACH(k) places[k] = packing->hit_places[i + k];
        EACH(k) {
            uint64_t flips = extract(packing->hit_changes[i + k], packing->hit_bits[i + k]);
            packing->windows[places[k] / 64] ^= flips << places[k] % 64;
            packing->is_due[places[k] / WINDOW] = 0xFF;
        }
    }
    chip->counts.windows_changed += count;
    chip->counts.spreads += count != 0;
}

static inline __attribute__((always_inline)) uint32_t run_group(const struct packing *packing, size_t group) {
    return look_up(&packing->groups[group], &packing->windows[2 * group]);
}

/* Of a group that gives one of the `words`. */
static inline uint32_t word_from(const struct chip *chip, const struct packing *packing, size_t group) {
    return packing->sweeps ? packing->sources[chip->network.first_group_source + 2 * group] : run_group(packing, group);
}

static inline size_t collect_due(struct chip *chip, const struct packing *packing, int32_t start, int32_t stop) {
    size_t count = collect(packing->is_due, start, stop, packing->due);
    chip->counts.groups_run += count;
    return count;
}

static inline half_word *row_of(const struct chip *chip, int32_t memory, uint32_t address) {
    const struct shape *shape = &chip->network.shapes[memory];
    return address < shape->depth ? (half_word *)(chip->memories[memory] + address * ((shape->width + 63) >> 6)) : NULL;
}

static inline size_t run_reads(const struct chip *chip, const struct packing *packing, size_t changes, uint32_t group) {
    const struct network *network = &chip->network;
    uint32_t address = word_from(chip, packing, group);
    for (int32_t at = network->first_at_address[packing->word_of[group]]; at != NONE; at = network->next_at_address[at]) {
        const struct read *read = &network->reads[at];
        const half_word *row = row_of(chip, read->memory, address);
        for (int64_t i = 0; LANES * i < network->shapes[read->memory].width; i++)
            announce(packing, changes++, network->first_read_source + read->first_source + i, row ? row[i] : 0);
    }
    return changes;
}

static inline void run_stage(struct chip *chip, const struct packing *packing, struct stage stage) {
    size_t count = collect_due(chip, packing, stage.start, stage.stop), i = 0;
    uint32_t first_source = chip->network.first_group_source;
    if (!count) return;
    for (; i < count && packing->due[i] < (uint32_t)stage.reads; i++) {
        uint32_t group = packing->due[i], source = first_source + 2 * group, results = run_group(packing, group);
        packing->has_moved[group] = -((results & packing->held[group]) != packing->sources[source + 1]);
        announce(packing, i, source, results);
    }
    size_t changes = i;
    for (; i < count; i++) changes = run_reads(chip, packing, changes, packing->due[i]);
    spread(chip, packing, changes);
}

static inline void set_outputs(struct chip *chip, int32_t word, uint32_t results) {
    if (results == chip->output_words[word]) return;
    chip->output_words[word] = results, chip->outputs_changed = 1;
    half_word *outputs = (half_word *)chip->outputs;
    for (const struct piece *piece = &chip->network.output_pieces[chip->network.owner[word]]; piece->word == word; piece++)
        outputs[piece->port] = results >> piece->shift & piece->bits;
}

static inline void run_outputs_and_enables(struct chip *chip, const struct packing *packing) {
    for (size_t count = collect_due(chip, packing, packing->first_output, packing->first_data), i = 0; i < count; i++) {
        uint32_t group = packing->due[i], results = word_from(chip, packing, group), word = packing->word_of[group];
        if (group < (uint32_t)packing->first_enable) {
            set_outputs(chip, word, results);
        } else {
            uint32_t write = chip->network.owner[word];
            packing->sources[chip->network.first_group_source + 2 * group] = results;
            chip->may_write[write / 64] |= (uint64_t)(results != 0) << write % 64;
        }
    }
}

#include "sweep.h"

static void settle(struct chip *chip) {
    if (chip->packing.settles_left-- <= 0) choose_way(chip);
    const struct packing packing = chip->packing; /* a copy, which no store can reach */
    const struct piece *piece = chip->network.input_pieces;
    for (int32_t word = 0; word < chip->network.is.input_words; word++) {
        uint32_t value = 0;
        for (; piece->word == word; piece++) value |= (((half_word *)chip->inputs)[piece->port] & piece->bits) << piece->shift;
        announce(&packing, word, 1 + word, value);
    }
    if (packing.sweeps) {
        sweep(chip);
    } else {
        spread(chip, &packing, chip->network.is.input_words);
        for (int32_t i = 0; i < packing.stage_count; i++) run_stage(chip, &packing, packing.stages[i]);
    }
    run_outputs_and_enables(chip, &packing);
}

static void note_write(const struct chip *chip, int32_t memory, uint32_t address, const half_word *row) {
    uint64_t *entry = chip->log->rows + chip->log->count++ * chip->log->row_words;
    entry[0] = chip->log->cycle, entry[1] = memory, entry[2] = address;
    memcpy(entry + 3, row, 8 * units(chip->network.shapes[memory].width, 64));
}

/* Gives whether the write is enabled. The groups for its address and data are run only then. */
static int run_write(struct chip *chip, const struct write *write) {
    const struct network *network = &chip->network;
    const struct packing *packing = &chip->packing;
    const uint32_t *enables = &packing->sources[network->first_group_source + 2 * packing->group_of[write->enable]];
    uint32_t words = units(network->shapes[write->memory].width, LANES), enabled = 0, changed = 0;
    for (uint32_t i = 0; i < words; i++) enabled |= enables[2 * i];
    if (!enabled) return 0;
    uint32_t address = word_from(chip, packing, packing->group_of[write->address]);
    half_word *row = row_of(chip, write->memory, address);
    if (!row) return 1;
    if (chip->log && chip->log->is_watched[write->memory]) note_write(chip, write->memory, address, row);
    for (uint32_t i = 0; i < words; i++) {
        uint32_t change = (row[i] ^ word_from(chip, packing, packing->group_of[write->data + i])) & enables[2 * i];
        row[i] ^= change;
        changed |= change;
    }
    if (!changed) return 1;
    for (int32_t read = network->first_of_memory[write->memory]; read != NONE; read = network->next_of_memory[read])
        packing->is_due[packing->group_of[network->reads[read].address]] = 0xFF;
    return 1;
}

static void commit(struct chip *chip) {
    const struct packing packing = chip->packing;
    for (int64_t word = 0; 64 * word < chip->network.is.write_count; word++)
        for (uint64_t bits = chip->may_write[word]; bits; bits &= bits - 1)
            if (!run_write(chip, &chip->network.writes[64 * word + __builtin_ctzll(bits)]))
                chip->may_write[word] ^= bits & -bits;
    if (packing.sweeps) return commit_all(chip, &packing);
    size_t count = collect(packing.has_moved, 0, packing.first_output, packing.due);
    for (size_t i = 0; i < count; i++) {
        uint32_t group = packing.due[i], source = chip->network.first_group_source + 2 * group;
        announce(&packing, i, source + 1, packing.sources[source] & packing.held[group]);
    }
    spread(chip, &packing, count);
}
