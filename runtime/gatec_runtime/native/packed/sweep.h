/* Part of cycle.h. In a busy chip, finding the groups that are due costs more than running them all: a *sweep*.
 *
 * A sweep keeps only the sources up to date. Now and then the chip follows changes again, to see what that costs.
 */
enum { SETTLES_IN_A_TRIAL = 32, SWEEPS_IN_A_ROW = 4096 };

/* Costs are in half nanoseconds, fitted to Ibex, AES and s38417 on Zen 5. */
enum { DUE_GROUP_COST = 22, HIT_COST = 1, SPREAD_COST = 110, SWEPT_GROUP_COST = 12 };

static inline void fill_window(const struct packing *packing, size_t group) {
    for (size_t word = 2 * group; word < 2 * group + 2; word++) {
        uint64_t window = 0;
        const struct reader *reader = packing->by_window + packing->first_by_window[word];
        for (; reader < packing->by_window + packing->first_by_window[word + 1]; reader++)
            window |= (uint64_t)extract(packing->sources[reader->source], reader->bits) << reader->place % 64;
        packing->windows[word] = window;
    }
}

static int64_t cost_by_windows(const struct network *network, struct packing *packing) {
    return 4 * (int64_t)packing->first_by_window[2 * packing->group_count] / 3;
}

static void sweep_by_windows(const struct chip *chip, size_t start, size_t stop) {
    const struct packing own = chip->packing, *packing = &own;
    uint32_t *results = packing->sources + chip->network.first_group_source;
    for (size_t group = start; group < stop; group++) fill_window(packing, group);
    for (size_t group = start; group < stop; group++) results[2 * group] = run_group(packing, group);
}

/* Where few groups are due, the same ones tend to be, and following them costs less than these figures say. */
static int is_worth_sweeping(struct chip *chip) {
    struct packing *packing = &chip->packing;
    const struct counts *now = &chip->counts, *then = &packing->before_trial;
    int64_t groups = now->groups_run - then->groups_run, hits = now->windows_changed - then->windows_changed;
    int64_t cost = DUE_GROUP_COST * groups + HIT_COST * hits + SPREAD_COST * (now->spreads - then->spreads);
    if (!chip->sweeper || groups / SETTLES_IN_A_TRIAL <= packing->group_count / 3) return 0;
    int64_t of_groups = SWEPT_GROUP_COST * (int64_t)packing->group_count;
    if (!packing->sweep_cost) packing->sweep_cost = of_groups + chip->sweeper->prepare(&chip->network, packing);
    return !packing->arena.failed && cost / SETTLES_IN_A_TRIAL > packing->sweep_cost;
}

/* Before a settling. The commit that follows goes the same way. */
static __attribute__((noinline)) void choose_way(struct chip *chip) {
    struct packing *packing = &chip->packing;
    if (packing->sweeps) {
        for (int32_t group = 0; group < packing->group_count; group++) fill_window(packing, group);
        memset(packing->is_due, 0xFF, packing->group_count);
    }
    packing->sweeps = packing->is_on_trial && is_worth_sweeping(chip);
    packing->is_on_trial = !packing->sweeps;
    packing->settles_left = (packing->sweeps ? SWEEPS_IN_A_ROW : SETTLES_IN_A_TRIAL) - 1;
    packing->before_trial = chip->counts;
}

static __attribute__((noinline)) void sweep(struct chip *chip) {
    const struct packing *packing = &chip->packing;
    for (const struct stage *stage = packing->stages; stage < packing->stages + packing->stage_count; stage++) {
        chip->sweeper->run(chip, stage->start, stage->stop);
        for (int32_t group = stage->reads; group < stage->stop; group++) run_reads(chip, packing, 0, group);
    }
    chip->sweeper->run(chip, packing->first_output, packing->group_count);
    memset(packing->is_due + packing->first_output, 0xFF, packing->first_data - packing->first_output);
    chip->counts.groups_swept += packing->first_output;
    chip->counts.cost_of_sweeps += packing->sweep_cost;
}

static inline void commit_all(const struct chip *chip, const struct packing *packing) {
    uint32_t *sources = packing->sources + chip->network.first_group_source;
    for (size_t group = 0; group < (size_t)packing->first_output; group++)
        sources[2 * group + 1] = sources[2 * group] & packing->held[group];
}
