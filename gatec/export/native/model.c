/* Order within a time step: find the edges in its active region, and change state with its non-blocking assignments. */
#include "model.h"

#include <string.h>

#include "chip.h"
#include "support.h"

static const uint64_t UNSETTLED = 1, NOTING = 1; /* the first bits of `watched` and of `risen` */
enum { MOST_ROUNDS = 1000000 };

struct model {
    const struct design *design;
    struct chip *chip;
    uint64_t *inputs; /* the engine's own, and then `risen` */
    const uint64_t *outputs; /* the engine's own, and then `watched` */
    uint64_t *sampled; /* what `inputs` will be in the round that is due */
    uint64_t *before; /* `watched` at the last look */
    bool is_stale, is_due;
    int rounds; /* since the inputs last changed */

    /* For DPI alone. */
    uint64_t *given;
    bool tick, samples_late;
};

static struct model *open_model(const struct design *design) {
    struct model *model = allocate(1, sizeof *model);
    model->design = design;
    model->chip = gatec_open(design->image, design->image_end - design->image);
    if (!model->chip) STOP(FAILED, "out of memory for the model of '%s'", design->top);
    model->inputs = gatec_inputs(model->chip);
    model->outputs = gatec_outputs(model->chip);
    model->sampled = allocate(design->input_words + design->watched_words, 8);
    model->before = allocate(design->watched_words, 8);
    model->is_stale = true;
    return model;
}

static const uint64_t *evaluate(struct model *model, const uint64_t *inputs) {
    for (size_t i = 0; i < model->design->input_words; i++)
        if (model->inputs[i] != inputs[i]) {
            model->inputs[i] = inputs[i];
            model->is_stale = true;
            model->rounds = 0;
        }
    if (model->is_stale) gatec_step(model->chip, 0);
    model->is_stale = false;
    return model->outputs;
}

static void assume(struct model *model, const uint64_t *inputs) {
    const struct design *design = model->design;
    const uint64_t *watched = evaluate(model, inputs) + design->output_words;
    for (size_t i = 0; i < design->watched_words; i++)
        model->before[i] ^= (model->before[i] ^ watched[i]) & design->is_clock[i];
}

/* The latches take in the present inputs, and will show them in the next round. Nothing else changes. */
static void note_latches(struct model *model) {
    uint64_t *risen = memset(model->inputs + model->design->input_words, 0, 8 * model->design->watched_words);
    risen[0] = NOTING;
    gatec_step(model->chip, 1);
    model->is_stale = true;
}

static bool watch(struct model *model) {
    const struct design *design = model->design;
    const uint64_t *watched = model->outputs + design->output_words;
    uint64_t *risen = model->sampled + design->input_words, any = 0;
    for (size_t i = 0; i < design->watched_words; i++) {
        uint64_t rose = watched[i] & ~model->before[i] & (i ? ~0ull : ~UNSETTLED);
        model->before[i] = watched[i];
        risen[i] |= rose;
        any |= rose;
    }
    bool was_due = model->is_due, is_unsettled = watched[0] & UNSETTLED;
    model->is_due |= any || is_unsettled;
    if (any || (model->is_due && (!was_due || model->samples_late)))
        memcpy(model->sampled, model->inputs, 8 * design->input_words);
    if (is_unsettled) note_latches(model);
    return model->is_due && !was_due;
}

/* The engine's `risen` is left as it is afterwards. With one clock it then never changes, and costs nothing. */
static void commit(struct model *model) {
    const struct design *design = model->design;
    if (!model->is_due) return;
    if (++model->rounds > MOST_ROUNDS)
        STOP(BAD_INPUT, "'%s' never settles: a loop through its latches, clocks or resets oscillates", design->top);
    memcpy(model->inputs, model->sampled, 8 * (design->input_words + design->watched_words));
    gatec_step(model->chip, 1);
    memset(model->sampled + design->input_words, 0, 8 * design->watched_words);
    model->is_due = false;
    model->is_stale = true;
}

const struct operations gatec_operations = {open_model, evaluate, assume, watch, commit};

/* With `samples_late`, an edge sees the inputs as the active region leaves them, as Verilator's flip-flops do. */
void *gatec_dpi_open(const struct design *design, const uint32_t *inputs, bool samples_late) {
    struct model *model = open_model(design);
    model->samples_late = samples_late;
    model->given = allocate(design->input_words, 8);
    assume(model, memcpy(model->given, inputs, 8 * design->input_words));
    return model;
}

/* Gives the value that `tick` is to take by a non-blocking assignment. It changes when a round is due. */
unsigned char gatec_dpi_settle(void *handle, unsigned char tick, const uint32_t *inputs, uint32_t *outputs) {
    struct model *model = handle;
    if (tick != model->tick) commit(model);
    model->tick = tick;
    memcpy(model->given, inputs, 8 * model->design->input_words);
    memcpy(outputs, evaluate(model, model->given), 8 * model->design->output_words);
    watch(model);
    return tick ^ model->is_due;
}
