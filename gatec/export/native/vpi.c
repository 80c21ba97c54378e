/* The VPI module: $gatec(identity, tick, how many inputs, how many outputs, inputs..., outputs...).
 *
 * model.v calls it whenever an input or `tick` has changed, and flips `tick` by a non-blocking assignment when it gives
 * 1. The round is made at the very moment when `tick` changes, so that state changes among the testbench's own
 * non-blocking assignments, and before any process that those wake.
 */
#include "vpi.h"

#include <string.h>

#include "find.h"
#include "model.h"
#include "support.h"

/* An argument, which is some bits of the design's inputs or outputs. */
struct signal {
    struct instance *instance;
    vpiHandle handle;
    size_t first, width;
    bool is_direct; /* an input that reaches a clock, or an output that follows an input */
    bool has_changed;
    struct vpi_word *words; /* an output's value; an input's bits that have never been known */
};

struct instance {
    const struct design *design;
    struct operations run;
    struct model *model;
    vpiHandle tick;
    struct signal *inputs, *outputs, **changed;
    size_t input_count, output_count, changed_count;
    uint64_t *now, *at_edge, *shown;
    uint64_t *settled, *fallen; /* the inputs at the last call, and those that have since left x for 0 */
    bool has_started, has_news, has_edge, has_fallen;
};

static uint32_t mask_of(const struct signal *signal, size_t bit) {
    return signal->width - bit < 32 ? (1u << (signal->width - bit)) - 1 : ~0u;
}

/* Up to 32 bits of a signal, from `bit` on. */
static uint32_t get_bits(const uint64_t *words, const struct signal *signal, size_t bit) {
    size_t word = (signal->first + bit) / 64, shift = (signal->first + bit) % 64;
    uint64_t mask = mask_of(signal, bit), bits = words[word] >> shift;
    if (shift > 32 && mask >> (64 - shift)) bits |= words[word + 1] << (64 - shift);
    return bits & mask;
}

static void flip_bits(uint64_t *words, const struct signal *signal, size_t bit, uint64_t bits) {
    size_t word = (signal->first + bit) / 64, shift = (signal->first + bit) % 64;
    words[word] ^= bits << shift;
    if (shift > 32) words[word + 1] ^= bits >> (64 - shift);
}

/* The bits that follow a signal's own, in a design with unknowns. */
static struct signal second_half(const struct signal *signal) {
    return (struct signal){.first = signal->first + signal->width, .width = signal->width};
}

/* Gives those that changed. */
static uint32_t put_bits(uint64_t *words, const struct signal *signal, size_t bit, uint32_t bits) {
    uint32_t changes = get_bits(words, signal, bit) ^ bits;
    flip_bits(words, signal, bit, changes);
    return changes;
}

/* True if a bit that reaches a clock has changed. In two states, the way from x to 0 must still be a falling edge. */
static bool read_input(struct signal *input) {
    struct instance *instance = input->instance;
    struct vpi_value value = {.format = vpiVectorVal};
    vpi_get_value(input->handle, &value);
    uint32_t moves_clock = 0;
    for (size_t bit = 0, i = 0; bit < input->width; bit += 32, i++) {
        uint32_t known = ~value.vector[i].unknown & mask_of(input, bit), ones = value.vector[i].value & known;
        uint32_t changes = put_bits(instance->now, input, bit, ones);
        if (instance->design->has_unknowns) {
            const uint64_t *clocks = instance->design->reaches_clock;
            struct signal zeros = second_half(input);
            moves_clock |= changes & get_bits(clocks, input, bit);
            moves_clock |= put_bits(instance->now, &zeros, bit, known & ~ones) & get_bits(clocks, &zeros, bit);
            continue;
        }
        if (!input->is_direct) continue;
        uint32_t clocks = get_bits(instance->design->reaches_clock, input, bit);
        uint32_t fallen = input->words[i].unknown & known & ~ones & clocks;
        input->words[i].unknown &= ~known;
        flip_bits(instance->fallen, input, bit, fallen);
        instance->has_fallen |= fallen != 0;
        moves_clock |= (changes & clocks) | fallen;
    }
    return moves_clock;
}

static void read_changed_inputs(struct instance *instance) {
    while (instance->changed_count) {
        struct signal *input = instance->changed[--instance->changed_count];
        input->has_changed = false;
        read_input(input);
    }
}

static void show_outputs(struct instance *instance, bool all) {
    const uint64_t *values = instance->run.evaluate(instance->model, instance->now);
    if (instance->has_started && !memcmp(values, instance->shown, 8 * instance->design->output_words)) return;
    for (struct signal *output = instance->outputs; output < instance->outputs + instance->output_count; output++) {
        if (output->is_direct && !all) continue;
        uint32_t any = !instance->has_started;
        for (size_t bit = 0, i = 0; bit < output->width; bit += 32, i++) {
            uint32_t ones = get_bits(values, output, bit), unknown = 0;
            if (instance->design->has_unknowns) {
                struct signal half = second_half(output);
                any |= put_bits(instance->shown, &half, bit, unknown = get_bits(values, &half, bit));
            }
            any |= put_bits(instance->shown, output, bit, ones);
            output->words[i] = (struct vpi_word){ones | unknown, unknown};
        }
        struct vpi_value value = {vpiVectorVal, .vector = output->words};
        if (any) vpi_put_value(output->handle, &value, NULL, vpiNoDelay);
    }
}

/* An edge sees what changed before it, and not what changed after, even if no call comes between the two. */
static int32_t on_input(struct vpi_callback *callback) {
    struct signal *input = callback->data;
    struct instance *instance = input->instance;
    instance->has_news = true;
    if (input->is_direct && read_input(input)) {
        read_changed_inputs(instance);
        memcpy(instance->at_edge, instance->now, 8 * instance->design->input_words);
        instance->has_edge = true;
    } else if (!input->is_direct && !input->has_changed) {
        input->has_changed = true;
        instance->changed[instance->changed_count++] = input;
    }
    return 0;
}

/* Outputs that follow inputs wait for the call, which has all of these assignments, so that they do not glitch. */
static int32_t on_tick(struct vpi_callback *callback) {
    struct instance *instance = callback->data;
    instance->run.commit(instance->model);
    read_changed_inputs(instance);
    show_outputs(instance, false);
    return 0;
}

static void on_change(vpiHandle handle, int32_t (*call)(struct vpi_callback *), void *data) {
    static struct vpi_time no_time = {.type = vpiSuppressTime};
    static struct vpi_value no_value = {.format = vpiSuppressVal};
    vpi_register_cb(&(struct vpi_callback){cbValueChange, call, handle, &no_time, &no_value, .data = data});
}

/* This is when the netlist's own processes would begin to wait, so what the inputs are by now made no edge. */
static void start(struct instance *instance) {
    for (struct signal *input = instance->inputs; input < instance->outputs; input++) {
        for (size_t i = 0; 32 * i < input->width; i++) input->words[i].unknown = ~0u;
        read_input(input);
        on_change(input->handle, on_input, input);
    }
    memset(instance->fallen, 0, 8 * instance->design->input_words);
    instance->has_fallen = false;
    on_change(instance->tick, on_tick, instance);
    instance->run.assume(instance->model, instance->now);
}

static bool watch(struct instance *instance, const uint64_t *inputs) {
    instance->run.evaluate(instance->model, inputs);
    return instance->run.watch(instance->model);
}

/* True if a round has become due. */
static bool settle(struct instance *instance) {
    size_t words = instance->design->input_words;
    bool is_due = false;
    if (instance->has_fallen) {
        is_due = watch(instance, instance->settled);
        for (size_t i = 0; i < words; i++) instance->settled[i] |= instance->fallen[i];
        memset(instance->fallen, 0, 8 * words);
        instance->run.assume(instance->model, instance->settled);
    }
    if (instance->has_edge) is_due |= watch(instance, instance->at_edge);
    instance->has_news = instance->has_fallen = instance->has_edge = false;
    read_changed_inputs(instance);
    return watch(instance, memcpy(instance->settled, instance->now, 8 * words)) || is_due;
}

static int32_t call(void *unused) {
    vpiHandle self = vpi_handle(vpiSysTfCall, NULL);
    struct instance *instance = vpi_get_userdata(self);
    if (!instance->has_started) start(instance);
    struct vpi_value is_due = {vpiIntVal, .integer = 0};
    do { /* An output that is wired to an input changes it now, while the process that called is not waiting. */
        is_due.integer |= settle(instance);
        show_outputs(instance, true);
        instance->has_started = true;
    } while (instance->has_news);
    vpi_put_value(self, &is_due, NULL, vpiNoDelay);
    return 0;
}

static void take_signals(struct instance *instance, struct signal *signals, size_t count, const uint64_t *direct,
                         vpiHandle arguments) {
    size_t first = 0, halves = 1 + instance->design->has_unknowns;
    for (struct signal *signal = signals; signal < signals + count; first += halves * signal++->width) {
        vpiHandle handle = vpi_scan(arguments);
        *signal = (struct signal){instance, handle, first, vpi_get(vpiSize, handle)};
        signal->words = allocate(signal->width / 32, sizeof *signal->words);
        struct signal whole = {.first = first, .width = halves * signal->width};
        for (size_t bit = 0; bit < whole.width; bit += 32) signal->is_direct |= get_bits(direct, &whole, bit) != 0;
    }
}

static struct vpi_value take_value(vpiHandle arguments, int32_t format) {
    struct vpi_value value = {.format = format};
    vpi_get_value(vpi_scan(arguments), &value);
    return value;
}

static int32_t compile(void *unused) {
    vpiHandle self = vpi_handle(vpiSysTfCall, NULL), arguments = vpi_iterate(vpiArgument, self);
    struct instance *instance = allocate(1, sizeof *instance);
    char *identity = strdup(take_value(arguments, vpiStringVal).string);
    const struct design *design = instance->design = find_design(identity, vpi_get_str(vpiFile, self));
    free(identity);
    instance->run = *design->operations;
    instance->model = instance->run.open(design);
    instance->tick = vpi_scan(arguments);
    instance->input_count = take_value(arguments, vpiIntVal).integer;
    instance->output_count = take_value(arguments, vpiIntVal).integer;
    instance->inputs = allocate(instance->input_count + instance->output_count, sizeof *instance->inputs);
    instance->outputs = instance->inputs + instance->input_count;
    take_signals(instance, instance->inputs, instance->input_count, design->reaches_clock, arguments);
    take_signals(instance, instance->outputs, instance->output_count, design->follows_input, arguments);
    instance->changed = allocate(instance->input_count, sizeof *instance->changed);
    instance->now = allocate(design->input_words, 8);
    instance->at_edge = allocate(design->input_words, 8);
    instance->settled = allocate(design->input_words, 8);
    instance->fallen = allocate(design->input_words, 8);
    instance->shown = allocate(design->output_words, 8);
    vpi_put_userdata(self, instance);
    return 0;
}

static void register_function(void) {
    load_own_library();
    vpi_register_systf(&(struct vpi_function){vpiSysFunc, vpiIntFunc, "$gatec", call, compile});
}

PUBLIC void (*vlog_startup_routines[])(void) = {register_function, NULL};
