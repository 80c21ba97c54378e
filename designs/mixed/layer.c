/* One layer of the small transformer chip as its C model. The module's memories are the experts' weights. */
#define WIDTH 4
#define KEY 2
#define HIDDEN 2
#define CONTEXT 2
#include "../transformer/model.c"
#include "ports.h"

static const char *fit(const struct gatec_instance *shape, size_t *state_size) {
    if (!shape->memory_count) return "the layer has no experts";
    for (size_t expert = 0; expert < shape->memory_count; expert++)
        if (shape->memories[expert].width * shape->memories[expert].depth != 8 * sizeof(struct weights))
            return "this is a model of the small stage, and the weights have another size";
    *state_size = layer_size(shape->memory_count);
    return NULL;
}

static const char *evaluate(const struct gatec_instance *instance) {
    const struct layer *layer = instance->state;
    const struct bid *shown = layer->is_coming[layer->now] ? &layer->coming[layer->now] : &layer->shown;
    *instance->ports[DONE].words = layer->is_coming[layer->now];
    memcpy(instance->ports[RESULT].words, shown->result, WIDTH);
    *instance->ports[CHOICE].words = shown->expert;
    *instance->ports[CHECKSUM].words = shown->digest;
    return NULL;
}

static const char *tick(const struct gatec_instance *instance) {
    int experts = instance->memory_count;
    if (*instance->ports[RST].words) {
        memset(instance->state, 0, layer_size(experts));
        return NULL;
    }
    struct weights weights[experts];
    for (int expert = 0; expert < experts; expert++)
        memcpy(&weights[expert], instance->memories[expert].words, sizeof *weights);

    uint8_t start = *instance->ports[START].words, done;
    const void *token = instance->ports[TOKEN].words;
    struct bid shown;
    run_cycles(instance->state, weights, experts, 1, &start, token, &done, &shown.result, &shown.expert, &shown.digest);
    return NULL;
}

const struct gatec_model gatec_model = {
    .version = GATEC_MODEL_VERSION, .ports = ports, .evaluate = evaluate, .tick = tick, .fit = fit};
