/* A cycle, for the target whose file includes this. That file first defines:
 *
 *   look_up(group, window)    a group's results
 *   flagged(flags)            a bit for each of 32 bytes that are 0 or 0xFF
 *   extract(value, bits)      those bits of the value, side by side
 *   append_run(list, first, step)   writes eight numbers
 *   keep_hits(chip, readers, change, count)   appends to the hits those readers that a change touches
 *
 * A stage is a few flat loops with no branch on the data: over its due groups, the *news* of their changed sources,
 * and the readers that those *hit*. A wrong guess at a branch would cost as much as running a group.
 */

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

/* Gives a source its value, and gives the new length of the news. */
static inline size_t announce(const struct packing *packing, size_t news, uint32_t source, uint32_t value) {
    uint32_t change = packing->sources[source] ^ value, first = packing->first_readers[source];
    uint32_t count = (packing->first_readers[source + 1] - first) & -(change != 0), done = 0;
    packing->sources[source] = value;
    do {
        append_run(packing->news_readers + news + done, first + done, 1);
        append_run(packing->news_changes + news + done, change, 0);
    } while (__builtin_expect((done += 8) < count, 0));
    return news + count;
}

static inline void spread(struct chip *chip, const struct packing *packing, size_t news) {
    size_t hits = 0;
    for (size_t i = 0; i < news; i++)
        hits += keep_hits(chip, packing, &packing->readers[packing->news_readers[i]], packing->news_changes[i], hits);
    for (size_t i = 0; i < hits; i++) {
        uint32_t place = packing->hit_places[i];
        packing->windows[place / 64] ^= (uint64_t)extract(packing->hit_changes[i], packing->hit_bits[i]) << place % 64;
        packing->is_due[place / WINDOW] = 0xFF;
    }
    chip->counts.windows_changed += hits;
}

static inline uint32_t run_group(const struct packing *packing, size_t group) {
    return look_up(&packing->groups[group], &packing->windows[2 * group]);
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

static inline size_t run_reads(const struct chip *chip, const struct packing *packing, size_t news, uint32_t group) {
    const struct network *network = &chip->network;
    uint32_t address = run_group(packing, group);
    for (int32_t at = network->first_at_address[packing->word_of[group]]; at != NONE; at = network->next_at_address[at]) {
        const struct read *read = &network->reads[at];
        const half_word *row = row_of(chip, read->memory, address);
        for (int64_t i = 0; LANES * i < network->shapes[read->memory].width; i++)
            news = announce(packing, news, network->first_read_source + read->first_source + i, row ? row[i] : 0);
    }
    return news;
}

static inline void run_stage(struct chip *chip, const struct packing *packing, struct stage stage) {
    size_t count = collect_due(chip, packing, stage.start, stage.stop), news = 0, i = 0;
    uint32_t first_source = chip->network.first_group_source;
    if (!count) return;
    for (; i < count && packing->due[i] < (uint32_t)stage.reads; i++) {
        uint32_t group = packing->due[i], source = first_source + 2 * group, results = run_group(packing, group);
        packing->has_moved[group] = -((results & packing->held[group]) != packing->sources[source + 1]);
        news = announce(packing, news, source, results);
    }
    for (; i < count; i++) news = run_reads(chip, packing, news, packing->due[i]);
    spread(chip, packing, news);
}

static inline void run_outputs_and_enables(struct chip *chip, const struct packing *packing) {
    for (size_t count = collect_due(chip, packing, packing->first_output, packing->first_data), i = 0; i < count; i++) {
        uint32_t group = packing->due[i], results = run_group(packing, group), word = packing->word_of[group];
        if (group < (uint32_t)packing->first_enable) {
            chip->outputs_changed |= ((half_word *)chip->outputs)[word] != results;
            ((half_word *)chip->outputs)[word] = results;
        } else {
            uint32_t write = chip->network.write_of[word];
            packing->sources[chip->network.first_group_source + 2 * group] = results;
            chip->may_write[write / 64] |= (uint64_t)(results != 0) << write % 64;
        }
    }
}

static void settle(struct chip *chip) {
    const struct packing packing = chip->packing; /* a copy, which no store can reach */
    size_t news = 0;
    for (int64_t i = 0; i < chip->network.is.input_words; i++)
        if (packing.sources[1 + i] != ((half_word *)chip->inputs)[i])
            news = announce(&packing, news, 1 + i, ((half_word *)chip->inputs)[i]);
    spread(chip, &packing, news);
    for (int32_t i = 0; i < packing.stage_count; i++) run_stage(chip, &packing, packing.stages[i]);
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
    uint32_t address = run_group(packing, packing->group_of[write->address]);
    half_word *row = row_of(chip, write->memory, address);
    if (!row) return 1;
    if (chip->log && chip->log->is_watched[write->memory]) note_write(chip, write->memory, address, row);
    for (uint32_t i = 0; i < words; i++) {
        uint32_t change = (row[i] ^ run_group(packing, packing->group_of[write->data + i])) & enables[2 * i];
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
    size_t count = collect(packing.has_moved, 0, packing.first_output, packing.due), news = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t group = packing.due[i], source = chip->network.first_group_source + 2 * group;
        news = announce(&packing, news, source + 1, packing.sources[source] & packing.held[group]);
    }
    spread(chip, &packing, news);
}
