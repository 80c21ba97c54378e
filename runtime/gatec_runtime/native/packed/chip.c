/* Opening a chip, reaching its state, and packing it again when its activity is known. */
#include "packing.h"

#define MAGIC 0x3164656b63617067

/* Packing costs about as much as running 100 groups for each table (Rocket, Zen 4). The first packing is blind, so it
 * is kept only briefly. Each later one is kept longer, up to where packing is a few percent of the time. */
enum { FIRST_WORK = 40, WORK_GROWTH = 8, MOST_WORK = 4000 };

struct cursor { const char *at, *end; };

static const void *next_array(struct cursor *cursor, int64_t count, size_t size) {
    const char *array = cursor->at;
    if (!array || count < 0 || (uint64_t)count > (cursor->end - array) / size) return cursor->at = NULL;
    cursor->at += 8 * units(count * size, 8);
    return array;
}

static void find_arrays(struct network *network, struct cursor *cursor) {
    const struct header *is = &network->is;
    network->word_count = is->output_words + is->address_words + is->enable_words + is->data_words;
    network->tables = next_array(cursor, is->node_count, sizeof *network->tables);
    network->operands = next_array(cursor, is->node_count, sizeof *network->operands);
    network->next = next_array(cursor, is->slot_count, sizeof *network->next);
    network->words = next_array(cursor, network->word_count, sizeof *network->words);
    network->reads = next_array(cursor, is->read_count, sizeof *network->reads);
    network->writes = next_array(cursor, is->write_count, sizeof *network->writes);
    network->shapes = next_array(cursor, is->memory_count, sizeof *network->shapes);
    network->input_pieces = next_array(cursor, is->input_pieces, sizeof(struct piece));
    network->output_pieces = next_array(cursor, is->output_pieces, sizeof(struct piece));
    network->first_slot = 1 + LANES * is->input_words;
    network->first_table = network->first_slot + is->slot_count;
    network->first_group_source = network->first_read_source = 1 + is->input_words;
}

static int index_ports(struct network *network, struct arena *arena) {
    network->first_at_address = take(arena, network->word_count, sizeof(int32_t));
    network->first_of_memory = take(arena, network->is.memory_count, sizeof(int32_t));
    network->next_at_address = take(arena, network->is.read_count, sizeof(int32_t));
    network->next_of_memory = take(arena, network->is.read_count, sizeof(int32_t));
    network->owner = take(arena, network->word_count, sizeof(int32_t));
    if (arena->failed) return 1;
    memset(network->first_at_address, NONE, network->word_count * sizeof(int32_t));
    memset(network->first_of_memory, NONE, network->is.memory_count * sizeof(int32_t));
    for (int32_t number = 0; number < network->is.read_count; number++) {
        const struct read *read = &network->reads[number];
        network->next_at_address[number] = network->first_at_address[read->address];
        network->next_of_memory[number] = network->first_of_memory[read->memory];
        network->first_at_address[read->address] = network->first_of_memory[read->memory] = number;
        network->first_group_source += units(network->shapes[read->memory].width, LANES);
    }
    for (int32_t number = 0; number < network->is.write_count; number++) {
        const struct write *write = &network->writes[number];
        for (int64_t i = 0; i < units(network->shapes[write->memory].width, LANES); i++)
            network->owner[write->enable + i] = number;
    }
    for (int32_t piece = network->is.output_pieces - 2; piece >= 0; piece--)
        network->owner[network->output_pieces[piece].word] = piece;
    return 0;
}

static int64_t memory_words(const struct shape *shape) { return shape->depth * units(shape->width, 64); }

static int make_room(struct chip *chip) {
    const struct network *network = &chip->network;
    int64_t words = 0;
    for (int64_t i = 0; i < network->is.memory_count; i++) words += memory_words(&network->shapes[i]);
    uint64_t *rows = take(&chip->arena, words, 8);
    chip->memories = take(&chip->arena, network->is.memory_count, sizeof *chip->memories);
    chip->inputs = take(&chip->arena, network->is.port_inputs, 4);
    chip->outputs = take(&chip->arena, network->is.port_outputs, 4);
    chip->output_words = take(&chip->arena, network->is.output_words, 4);
    chip->may_write = take(&chip->arena, units(network->is.write_count, 64), 8);
    chip->state = take(&chip->arena, network->is.slot_count, 1);
    if (chip->arena.failed) return 1;
    for (int64_t i = 0; i < network->is.memory_count; rows += memory_words(&network->shapes[i++]))
        chip->memories[i] = rows;
    return 0;
}

static void choose_target(struct chip *chip) {
    chip->target = &portable_target;
#ifdef __x86_64__
    int64_t widest = chip->network.is.widest_target;
    __builtin_cpu_init();
    if (widest < AVX2 || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return;
    int is_wide = widest == AVX512 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
    chip->target = is_wide ? &avx512_target : &avx2_target;
    chip->sweeper = is_wide && __builtin_cpu_supports("avx512vbmi") ? &vbmi_sweeper : &chip->target->sweeper;
    for (int chosen = 0; chosen < 256; chosen++)
        for (int count = 0, left = chosen; left; left &= left - 1) chip->compactions[chosen][count++] = __builtin_ctz(left);
#endif
}

void gatec_read_state(const struct chip *chip, int64_t first, int64_t count, uint8_t *values) {
    for (int64_t i = 0; i < count; i++) values[i] = slot_value(chip, first + i);
}

static void flip_state(const struct network *network, struct packing *packing, uint32_t home) {
    uint32_t source = home / LANES, bit = 1u << home % LANES;
    packing->sources[source] ^= bit;
    packing->has_moved[(source - network->first_group_source) / 2] = 0xFF;
    for (uint32_t i = READERS * packing->first_readers[source]; i < READERS * packing->first_readers[source + 1]; i++) {
        const struct readers *readers = &packing->readers[i / READERS];
        if (!(readers->bits[i % READERS] & bit)) continue;
        uint32_t place = readers->place[i % READERS] + __builtin_popcount(readers->bits[i % READERS] & (bit - 1));
        packing->windows[place / 64] ^= 1ull << place % 64;
        packing->is_due[place / WINDOW] = 0xFF;
    }
}

void gatec_write_state(struct chip *chip, int64_t first, int64_t count, const uint8_t *values) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != slot_value(chip, first + i))
            flip_state(&chip->network, &chip->packing, chip->packing.home[chip->network.first_slot + first + i]);
}

/* Its rows, which the caller may change before the next step. */
uint64_t *gatec_memory(struct chip *chip, int64_t memory) {
    const struct network *network = &chip->network;
    for (int32_t read = network->first_of_memory[memory]; read != NONE; read = network->next_of_memory[read])
        chip->packing.is_due[chip->packing.group_of[network->reads[read].address]] = 0xFF;
    return chip->memories[memory];
}

/* If memory runs out, the chip keeps the packing that it has. */
static int repack(struct chip *chip) {
    const struct packing *earlier = chip->counts.packings ? &chip->packing : NULL;
    struct packing packing = {0};
    if (form_groups(&chip->network, earlier, &packing) || wire_groups(&chip->network, &packing)) {
        release(&packing.arena);
        return 1;
    }
    if (earlier) gatec_read_state(chip, 0, chip->network.is.slot_count, chip->state);
    release(&chip->packing.arena);
    chip->packing = packing;
    chip->counts.packings++;
    gatec_write_state(chip, 0, chip->network.is.slot_count, chip->state);
    return 0;
}

static int64_t gap_for(const struct chip *chip, int64_t work) {
    return work * (chip->packing.table_count + 1000ll) / SAMPLES;
}

/* After a cycle has settled. A sample is what differs between two cycles in a row. */
static void sample_activity(struct chip *chip) {
    const struct packing *packing = &chip->packing;
    uint32_t *sample = packing->samples + (size_t)chip->sample_count * packing->source_count;
    for (int32_t i = 0; i < packing->source_count; i++) sample[i] ^= packing->sources[i];
    chip->is_sampling ^= 1;
    if (chip->is_sampling) return;
    /* Gaps vary, so that samples do not fall in step with a loop of the design's. */
    chip->next_sample += chip->sample_gap / 2 + (++chip->sample_count * 0x9E3779B9u >> 16) * chip->sample_gap / 65536;
    if (chip->sample_count < SAMPLES) return;
    chip->sample_count = 0;
    chip->sample_gap *= WORK_GROWTH;
    if (chip->sample_gap > gap_for(chip, MOST_WORK)) chip->sample_gap = gap_for(chip, MOST_WORK);
    if (repack(chip)) chip->next_sample = INT64_MAX;
    chip->target->settle(chip);
}

void commit_cycle(struct chip *chip) {
    if (chip->counts.groups_run + chip->counts.groups_swept >= chip->next_sample) sample_activity(chip);
    chip->target->commit(chip);
    chip->counts.cycles++;
}

static int load_contents(struct chip *chip, struct cursor *cursor) {
    const struct network *network = &chip->network;
    const uint8_t *state = next_array(cursor, network->is.slot_count, 1);
    if (state) gatec_write_state(chip, 0, network->is.slot_count, state);
    for (int64_t i = 0; i < network->is.memory_count; i++) {
        const uint64_t *rows = next_array(cursor, memory_words(&network->shapes[i]), 8);
        if (rows) memcpy(chip->memories[i], rows, 8 * memory_words(&network->shapes[i]));
    }
    return !cursor->at;
}

static int load(struct chip *chip, const void *image, size_t size) {
    struct network *network = &chip->network;
    if (size < sizeof network->is || size % 8) return 1;
    memcpy(&network->is, image, sizeof network->is);
    char *copy = take(&chip->arena, size, 1);
    if (network->is.magic != MAGIC || !copy) return 1;
    memcpy(copy, image, size);
    struct cursor cursor = {copy + sizeof network->is, copy + size};
    find_arrays(network, &cursor);
    if (!cursor.at || index_ports(network, &chip->arena) || make_room(chip) || repack(chip)) return 1;
    choose_target(chip);
    chip->outputs_changed = 1;
    chip->next_sample = chip->sample_gap = gap_for(chip, FIRST_WORK);
    return network->is.has_contents && load_contents(chip, &cursor);
}

struct chip *gatec_open(const void *image, size_t size) {
    struct chip *chip = calloc(1, sizeof *chip);
    if (!chip || !load(chip, image, size)) return chip;
    gatec_close(chip);
    return NULL;
}

void gatec_close(struct chip *chip) {
    if (!chip) return;
    release(&chip->packing.arena);
    release(&chip->arena);
    free(chip);
}

uint64_t *gatec_inputs(struct chip *chip) { return chip->inputs; }

const uint64_t *gatec_outputs(struct chip *chip) { return chip->outputs; }

const struct counts *gatec_counts(const struct chip *chip) { return &chip->counts; }

int gatec_step(struct chip *chip, int commit) {
    chip->target->settle(chip);
    if (commit) commit_cycle(chip);
    int changed = chip->outputs_changed;
    chip->outputs_changed = 0;
    return changed;
}
