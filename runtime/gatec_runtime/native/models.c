/* Calls C models in the middle of a cycle. To an engine each call is one more exchange, so this is a link, which
 * passes the real exchanges on to the link between the parts. engines/models/records.py mirrors the structs.
 */
#include <string.h>

#include "gatec_model.h"
#include "link.h"

struct store {
    uint64_t *words;
    int64_t instance_step, dataset_step;
};

/* The instances of one model in this part. A lane has `port_words` words of port values, end to end. */
struct group {
    const struct gatec_model *model;
    struct gatec_instance instance; /* pointed at each lane in turn */
    const char **paths;
    struct gatec_value *ports;
    struct gatec_memory *memories;
    const struct store *stores;
    int64_t port_count, port_words, state_step;
    char *states;
    uint64_t *values;
    uint64_t *given;      /* the outputs as the chip took them in this cycle */
    const uint64_t *used; /* for one lane: the output bits that the chip takes */
};

/* As `Call` in plan.py. The mailbox is [input bit][instance][word] and then [output bit][instance][word]. */
struct call {
    struct group *group;
    int64_t ticks, instance_count, input_count, output_count;
    const int32_t *instances, *input_bits, *output_bits;
};

struct host {
    struct gatec_link link;
    struct gatec_link *parts;
    int64_t first_call; /* its number as an exchange */
    const struct call *calls;
    uint64_t *mailbox;
    const int64_t *numbers; /* what the models are told of each data set */
    int64_t datasets, words, commit;
    int64_t calls_done;
    /* After a failure: where it was, and the model's message or else the output that broke its declaration. */
    const struct gatec_instance *failed;
    const char *message, *port;
};

static int bit_of(const uint64_t *words, int64_t bit) { return words[bit / 64] >> bit % 64 & 1; }

static void set_bit(uint64_t *words, int64_t bit, uint64_t value) {
    words[bit / 64] = (words[bit / 64] & ~(UINT64_C(1) << bit % 64)) | value << bit % 64;
}

/* Point the group's `instance` at a lane, and clear its outputs. */
static void select_lane(const struct host *host, struct group *group, int64_t instance, int64_t dataset) {
    int64_t lane = instance * host->datasets + dataset;
    uint64_t *words = group->values + lane * group->port_words;
    group->instance.path = group->paths[instance];
    group->instance.dataset = host->numbers[dataset];
    group->instance.state = group->states + lane * group->state_step;
    for (int64_t port = 0; port < group->port_count; port++) {
        int64_t count = (group->ports[port].width + 63) / 64;
        if (group->model->ports[port].role == GATEC_OUTPUT) memset(words, 0, 8 * count);
        group->ports[port].words = words;
        words += count;
    }
    for (size_t memory = 0; memory < group->instance.memory_count; memory++) {
        const struct store *store = &group->stores[memory];
        group->memories[memory].words = store->words + instance * store->instance_step + dataset * store->dataset_step;
    }
}

/* Once all inputs are known, an output that has changed must follow one that the model did not declare. */
static const char *changed_output(const struct group *group, const uint64_t *values, const uint64_t *given) {
    for (int64_t port = 0, word = 0; port < group->port_count; port++)
        for (int64_t end = word + (group->ports[port].width + 63) / 64; word < end; word++)
            if ((values[word] ^ given[word]) & group->used[word]) return group->model->ports[port].name;
    return NULL;
}

static int call_lane(struct host *host, const struct call *call, int64_t column, int64_t dataset) {
    struct group *group = call->group;
    int64_t instance = call->instances[column], first_word = (instance * host->datasets + dataset) * group->port_words;
    int64_t row_words = call->instance_count * host->words;
    uint64_t *values = group->values + first_word, *given = group->given + first_word;
    uint64_t *row = host->mailbox + column * host->words;

    select_lane(host, group, instance, dataset);
    for (int64_t i = 0; i < call->input_count; i++, row += row_words)
        set_bit(values, call->input_bits[i], bit_of(row, dataset));
    if ((host->message = group->model->evaluate(&group->instance))) return 1;
    for (int64_t i = 0; i < call->output_count; i++, row += row_words) {
        int value = bit_of(values, call->output_bits[i]);
        set_bit(given, call->output_bits[i], value);
        set_bit(row, dataset, value);
    }
    if (!call->ticks) return 0;
    if ((host->port = changed_output(group, values, given))) return 1;
    return host->commit && group->model->tick && (host->message = group->model->tick(&group->instance));
}

static uint64_t *open_mailbox(struct gatec_link *link, int32_t exchange) {
    struct host *host = (struct host *)link;
    return exchange < host->first_call ? host->parts->open(host->parts, exchange) : host->mailbox;
}

static int32_t meet(struct gatec_link *link, int32_t exchange) {
    struct host *host = (struct host *)link;
    if (exchange < host->first_call) return host->parts->meet(host->parts, exchange);
    const struct call *call = &host->calls[exchange - host->first_call];
    for (int64_t column = 0; column < call->instance_count; column++) {
        for (int64_t dataset = 0; dataset < host->datasets; dataset++) {
            if (call_lane(host, call, column, dataset)) {
                host->failed = &call->group->instance;
                return 1;
            }
        }
    }
    host->calls_done++;
    return 0;
}

void gatec_host_models(struct host *host) { host->link = (struct gatec_link){open_mailbox, meet}; }
