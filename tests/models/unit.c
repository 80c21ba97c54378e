/* The model of `unit` in chips.py. Macros plant faults in it. */
#include <stdlib.h>
#include <string.h>

#include "gatec_model.h"

#ifndef FOLLOWS
#define FOLLOWS "a b"
#endif
#ifndef FAULT
#define FAULT
#endif

enum { HELD, A, MIXED, CLK, B, WIDE, ENABLE };

static const struct gatec_port ports[] = {
    {"held", GATEC_OUTPUT}, {"a", GATEC_INPUT, 8}, {"mixed", GATEC_OUTPUT, 8, FOLLOWS}, {"clk", GATEC_CLOCK},
    {"b", GATEC_INPUT, 8},  {"wide", GATEC_OUTPUT, 72, "b"}, {"enable", GATEC_INPUT, 1},  {0},
};

#define PORT(name) (instance->ports[name].words[0])

static const char *evaluate(const struct gatec_instance *instance) {
    uint8_t total = *(uint8_t *)instance->state;
    PORT(HELD) = total;
    PORT(MIXED) = PORT(A) + PORT(B) + instance->memories[1].words[total % 4];
    PORT(WIDE) = instance->memories[0].words[PORT(B) % 4];
    instance->ports[WIDE].words[1] = ~PORT(B);
    return NULL;
}

static const char *tick(const struct gatec_instance *instance) {
    uint8_t *total = instance->state;
    FAULT;
    if (PORT(ENABLE)) {
        instance->memories[0].words[PORT(A) % 4] = *total;
        *total += PORT(A);
    }
    return NULL;
}

const struct gatec_model gatec_model = {GATEC_MODEL_VERSION, ports, 1, evaluate, tick};
