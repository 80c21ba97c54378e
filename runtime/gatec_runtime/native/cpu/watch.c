/* Endings and history. Memories are reached only through `read_memory`, as one more port would reach them. */
#include "watch.h"

enum { ADDRESS_BITS = 32 };

/* `frame` has an address in its first places, and gets the word after those. */
static void read_word(const struct memory *memory, int64_t address_bits, const struct lanes *lanes, vector *frame) {
    int32_t places[ADDRESS_BITS + memory->width];
    vector rows[memory->width + 2];
    for (int32_t i = 0; i < ADDRESS_BITS + memory->width; i++) places[i] = i;
    struct access read = {.address_bits = address_bits, .address = places, .data = places + ADDRESS_BITS};
    read_memory(memory, &read, lanes, frame, (uint64_t *)rows);
}

/* One lane's number. */
static void gather(uint64_t *to, const vector *bits, int64_t width, int word, int lane) {
    for (int64_t bit = 0; bit < width; bit++)
        to[bit / 64] = (bit % 64 ? to[bit / 64] : 0) | (bits[bit][word] >> lane & 1) << bit % 64;
}

/* ---- Endings ---- */

static void check_tile(const struct moment *now, int64_t first, int64_t count) {
    const struct endings *endings = now->burst->endings;
    const struct memory *memory = &now->engine->groups[endings->group].memories[endings->memory];
    int64_t words = now->engine->words, size = ADDRESS_BITS + memory->width, columns = (memory->width + 63) / 64;
    struct lanes lanes = {0};
    for (int i = 0; i < count; i++) {
        lanes.live[i] = endings->running[first + i];
        lanes.instance[i] = endings->instance;
        lanes.copy[i] = endings->instance * words + first + i;
    }
    if (!any(lanes.live)) return;
    vector frames[endings->row_count * size], set = {0};
    for (int64_t row = 0; row < endings->row_count; row++) { /* both tables have room for the overrun */
        vector *frame = frames + row * size;
        for (int64_t bit = 0; bit < endings->address_bits; bit++)
            frame[bit] = load(endings->addresses + (row * endings->address_bits + bit) * words + first);
        read_word(memory, endings->address_bits, &lanes, frame);
        for (int64_t bit = 0; bit < memory->width; bit++)
            set |= frame[ADDRESS_BITS + bit] & load(endings->mask + (row * memory->width + bit) * words + first);
    }
    set &= lanes.live;
    for (int i = 0; i < count; i++) {
        endings->ending[first + i] = set[i];
        for (uint64_t left = set[i]; left; left &= left - 1) {
            int lane = __builtin_ctzll(left);
            uint64_t *to = endings->rows + (64 * (first + i) + lane) * endings->row_count * columns;
            for (int64_t row = 0; row < endings->row_count; row++)
                gather(to + row * columns, frames + row * size + ADDRESS_BITS, memory->width, i, lane);
        }
    }
}

void check_word(const struct moment *now) {
    for (int64_t word = 0; now->burst->endings->row_count && word < now->slab->words; word += TILE_WORDS)
        check_tile(now, now->slab->first_word + word, least(TILE_WORDS, now->slab->words - word));
}

static void latch(const struct moment *now, int64_t word, int lane) {
    const struct endings *endings = now->burst->endings;
    int64_t dataset = 64 * (now->slab->first_word + word) + lane;
    endings->cycle[dataset] = now->burst->first_cycle + now->cycle;
    for (const struct latched *kept = endings->kept; kept < endings->kept + endings->kept_count; kept++) {
        uint64_t *value = kept->values + dataset * ((kept->width + 63) / 64);
        for (int64_t bit = 0; bit < kept->width; bit++)
            value[bit / 64] |= (now->signals[kept->signals[bit] * now->slab->words + word] >> lane & 1) << bit % 64;
    }
}

int latch_endings(const struct moment *now) {
    const struct endings *endings = now->burst->endings;
    uint64_t *running = endings->running + now->slab->first_word, any_running = 0;
    for (int64_t word = 0, words = now->slab->words; word < words; word++) {
        uint64_t ending = endings->ending[now->slab->first_word + word];
        for (int64_t bit = 0; bit < endings->port_width; bit++)
            ending |= now->signals[endings->port_signals[bit] * words + word];
        ending &= running[word];
        if (ending) running[word] &= ~ending;
        for (; ending; ending &= ending - 1) latch(now, word, __builtin_ctzll(ending));
        any_running |= running[word];
    }
    return endings->may_stop && !any_running;
}

int has_ended(const struct moment *now) {
    const struct endings *endings = now->burst->endings;
    for (int64_t word = 0; word < now->slab->words; word++)
        if (endings->running[now->slab->first_word + word]) return 0;
    return endings->may_stop;
}

/* ---- History ---- */

void record_state(const struct moment *now) {
    const struct history *history = now->burst->history;
    int64_t first = now->slab->first_word, stop = first + now->slab->words, count = history->slot_count;
    if (history->dataset < 0) {
        int64_t words = now->engine->words;
        uint64_t *to = history->state + now->cycle * count * words;
        for (int64_t slot = 0; slot < count * words; slot += words)
            for (int64_t word = first; word < stop; word++) to[slot + word] = *history->sources[slot + word];
    } else if (first <= history->dataset / 64 && history->dataset / 64 < stop) {
        uint64_t *to = history->state + now->cycle * ((count + 63) / 64), lane = 1ull << history->dataset % 64;
        for (int64_t start = 0; start < count; start += 64) {
            uint64_t bits = 0;
            for (int64_t slot = least(start + 64, count); slot-- > start;)
                bits = 2 * bits + ((*history->sources[slot] & lane) != 0);
            *to++ = bits;
        }
    }
}

static void log_write(const struct moment *now, struct undo_log *log, const struct access *write, struct lanes lanes,
                      const vector *frame) {
    const struct memory *memory = &now->engine->groups[log->group].memories[log->memory];
    int64_t watched = now->burst->history->dataset, words = now->engine->words;
    vector writing = {0}, word[ADDRESS_BITS + memory->width];
    for (int64_t bit = 0; bit < memory->width; bit++) writing |= frame[write->enable[bit]];
    for (int i = 0; watched >= 0 && i < TILE_WORDS; i++)
        writing[i] &= lanes.copy[i] % words == watched / 64 ? 1ull << watched % 64 : 0;
    lanes.live &= writing;
    if (!any(lanes.live)) return;
    for (int64_t bit = 0; bit < write->address_bits; bit++) word[bit] = frame[write->address[bit]];
    read_word(memory, write->address_bits, &lanes, word);
    for (int i = 0; i < TILE_WORDS; i++) {
        for (uint64_t left = lanes.live[i]; left; left &= left - 1) {
            int lane = __builtin_ctzll(left);
            uint64_t row = 0;
            gather(&row, word, write->address_bits, i, lane);
            if (row >= (uint64_t)memory->depth) continue;
            int64_t entry = __atomic_fetch_add(&log->count, 1, __ATOMIC_RELAXED);
            int64_t place[4] = {now->cycle, lanes.instance[i], 64 * (lanes.copy[i] % words) + lane, row};
            memcpy(log->places + 4 * entry, place, sizeof place);
            gather(log->before + entry * ((memory->width + 63) / 64), word + ADDRESS_BITS, memory->width, i, lane);
        }
    }
}

void note_write(const struct moment *now, int64_t group, const struct access *write, const struct tile *tile) {
    const struct history *history = now->burst->history;
    for (struct undo_log *log = history->logs; log < history->logs + history->log_count; log++)
        if (log->group == group && log->memory == write->memory) log_write(now, log, write, tile->lanes, tile->frame);
}
