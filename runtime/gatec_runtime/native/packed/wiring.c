/* Lay out each group's window and tables, and list the readers of each source. */
#include "packing.h"

struct lane {
    uint64_t table;
    int32_t operands[OPERANDS];
};

struct wirer {
    const struct network *network;
    struct packing *packing;
    int32_t (*members)[LANES];
    uint32_t *wanted; /* for each source, the bits that this group reads */
    uint8_t *first_place;
    struct reader *readers;
    size_t reader_count;
};

static struct lane lane_of(const struct wirer *self, int32_t group, int number) {
    static const uint64_t ROWS_WITH[OPERANDS] = {0xAAAAAAAAAAAAAAAA, 0xCCCCCCCCCCCCCCCC, 0xF0F0F0F0F0F0F0F0,
                                                 0xFF00FF00FF00FF00, 0xFFFF0000FFFF0000, 0xFFFFFFFF00000000};
    int32_t word = self->packing->word_of[group], node = self->members[group][number];
    struct lane lane = {self->network->tables[node], {0}};
    if (word == NONE) memcpy(lane.operands, self->network->operands[node], sizeof lane.operands);
    else lane = (struct lane){ROWS_WITH[0], {self->network->words[word][number]}};
    for (int i = 0; i < OPERANDS; i++) {
        uint64_t high = lane.table & ROWS_WITH[i], low = lane.table & ~ROWS_WITH[i];
        if (lane.operands[i] & 1) lane.table = high >> (1 << i) | low << (1 << i);
        low = lane.table & ~ROWS_WITH[i];
        if (lane.operands[i] < 2) lane.table = low | low << (1 << i); /* a constant needs no place in the window */
    }
    return lane;
}

static void add_reader(struct wirer *self, uint32_t source, uint32_t bits, uint32_t place) {
    uint32_t beyond = bits; /* no reader spans two words of a window */
    for (uint32_t room = 64 - place % 64; room && beyond; room--) beyond &= beyond - 1;
    self->readers[self->reader_count++] = (struct reader){source, bits ^ beyond, place};
    self->packing->first_readers[source + 1]++;
    self->packing->first_by_window[place / 64 + 1]++;
    if (beyond) add_reader(self, source, beyond, place / 64 * 64 + 64);
}

static void wire_group(struct wirer *self, int32_t number) {
    struct group *group = &self->packing->groups[number];
    uint32_t homes[OPERANDS][LANES], sources[WINDOW], count = 0;
    for (int i = 0; i < LANES; i++) {
        struct lane lane = lane_of(self, number, i);
        for (int byte = 0; byte < 8; byte++) group->tables[byte][i] = lane.table >> 8 * byte;
        for (int k = 0; k < OPERANDS; k++) {
            uint32_t home = homes[k][i] = self->packing->home[lane.operands[k] >> 1];
            if (home && !self->wanted[home / LANES]) sources[count++] = home / LANES;
            if (home) self->wanted[home / LANES] |= 1u << home % LANES;
        }
    }
    for (uint32_t i = 0, place = 0; i < count; place += __builtin_popcount(self->wanted[sources[i++]])) {
        self->first_place[sources[i]] = place;
        add_reader(self, sources[i], self->wanted[sources[i]], WINDOW * number + place);
    }
    for (int k = 0; k < OPERANDS; k++)
        for (int i = 0; i < LANES; i++) {
            uint32_t source = homes[k][i] / LANES, below = (1u << homes[k][i] % LANES) - 1;
            int place = self->first_place[source] + __builtin_popcount(self->wanted[source] & below);
            group->picks[k][i] = place / 8 + place % 8 * 16;
        }
    while (count) self->wanted[sources[--count]] = 0;
}

static void find_members(const struct wirer *self) {
    const struct network *network = self->network;
    const int32_t *home = self->packing->home, first = LANES * network->first_group_source;
    for (int32_t node = network->first_table; node < network->is.node_count; node++)
        if (home[node] >= first) self->members[(home[node] - first) / LANES / 2][home[node] % LANES] = node;
    for (int32_t node = network->first_slot; node < network->first_table; node++)
        self->packing->held[(home[node] - first) / LANES / 2] |= 1u << home[node] % LANES;
}

static void list_readers(const struct wirer *self) {
    struct packing *packing = self->packing;
    uint32_t *first = packing->first_readers;
    for (int32_t i = 0; i < packing->source_count; i++) first[i + 1] = first[i] + units(first[i + 1], READERS);
    size_t count = first[packing->source_count];
    packing->readers = take(&packing->arena, count, sizeof *packing->readers);
    packing->news_readers = take(&packing->arena, count, 4);
    packing->news_changes = take(&packing->arena, count, 4);
    packing->hit_bits = take(&packing->arena, self->reader_count, 4);
    packing->hit_places = take(&packing->arena, self->reader_count, 4);
    packing->hit_changes = take(&packing->arena, self->reader_count, 4);
    packing->by_window = take(&packing->arena, self->reader_count, sizeof *packing->by_window);
    for (int32_t i = 0; i < 2 * packing->group_count; i++) packing->first_by_window[i + 1] += packing->first_by_window[i];
    for (size_t i = 0; i < self->reader_count && !packing->arena.failed; i++) {
        const struct reader *reader = &self->readers[i];
        packing->by_window[i] = *reader;
        uint32_t at = READERS * first[reader->source] + self->wanted[reader->source]++;
        packing->readers[at / READERS].bits[at % READERS] = reader->bits;
        packing->readers[at / READERS].place[at % READERS] = reader->place;
    }
}

/* All values start at 0, and all groups are due. */
int wire_groups(const struct network *network, struct packing *packing) {
    size_t groups = packing->group_count, sources = packing->source_count;
    struct arena arena = {0};
    struct wirer self = {
        network,
        packing,
        .members = take(&arena, groups, sizeof *self.members),
        .wanted = take(&arena, sources, sizeof *self.wanted),
        .first_place = take(&arena, sources, 1),
        .readers = take(&arena, groups * (WINDOW + 1), sizeof *self.readers),
    };
    packing->groups = take(&packing->arena, groups, sizeof *packing->groups);
    packing->held = take(&packing->arena, groups, 4);
    packing->first_readers = take(&packing->arena, sources + 1, 4);
    packing->first_by_window = take(&packing->arena, 2 * groups + 1, 4);
    size_t copies = groups + units(network->is.slot_count + 7 * groups, LANES) + 1;
    packing->copies = take(&packing->arena, copies + sources, 4);
    packing->sources = packing->copies ? packing->copies + copies : NULL;
    packing->windows = take(&packing->arena, groups, WINDOW / 8);
    packing->is_due = take(&packing->arena, groups, 1);
    packing->has_moved = take(&packing->arena, groups, 1);
    packing->changes = take(&packing->arena, sources, sizeof *packing->changes);
    packing->due = take(&packing->arena, groups, 4);
    packing->samples = take(&packing->arena, sources * SAMPLES, 4);
    if (!arena.failed && !packing->arena.failed) {
        memset(packing->is_due, 0xFF, groups);
        find_members(&self);
        for (size_t group = 0; group < groups; group++) wire_group(&self, group);
        list_readers(&self);
    }
    release(&arena);
    return arena.failed || packing->arena.failed;
}
