/* The ports of `modelled_layer`. All its outputs come from flip-flops, so they follow no input. */
#include "gatec_model.h"

enum { CLK, RST, START, TOKEN, DONE, RESULT, CHOICE, CHECKSUM };

static const struct gatec_port ports[] = {
    {"clk", GATEC_CLOCK, 1, NULL},      {"rst", GATEC_INPUT, 1, NULL},        {"start", GATEC_INPUT, 1, NULL},
    {"token", GATEC_INPUT, 32, NULL},   {"done", GATEC_OUTPUT, 1, NULL},      {"result", GATEC_OUTPUT, 32, NULL},
    {"choice", GATEC_OUTPUT, 16, NULL}, {"checksum", GATEC_OUTPUT, 32, NULL}, {NULL, GATEC_INPUT, 0, NULL},
};
