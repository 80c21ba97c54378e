/* An exported netlist, as a simulator's glue sees it. gatec/export/rounds.py describes the machine behind it. */
#ifndef GATEC_EXPORT_MODEL_H
#define GATEC_EXPORT_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PUBLIC __attribute__((visibility("default")))

struct model;
struct design;

/* The VPI module serves any number of exports, each with the engine that is in its own library. */
struct operations {
    struct model *(*open)(const struct design *design);
    /* The outputs for these inputs and the present state. Edges are not looked for. */
    const uint64_t *(*evaluate)(struct model *model, const uint64_t *inputs);
    /* Take these inputs as having always been there: the clocks make no edge on the way to them. */
    void (*assume)(struct model *model, const uint64_t *inputs);
    /* Look for edges since the last look. True if that makes a round due when none was. */
    bool (*watch)(struct model *model);
    /* Make the round that is due, with the inputs that its edges saw. */
    void (*commit)(struct model *model);
};

struct design {
    uint64_t layout; /* always first: LAYOUT, a digest of this file */
    const struct operations *operations;
    const char *top;
    bool has_unknowns; /* each signal then has a second half, as gatec/export/unknowns.py says */
    const unsigned char *image, *image_end;
    size_t input_words, output_words, watched_words;
    const uint64_t *reaches_clock, *follows_input, *is_clock;
};

extern const struct operations gatec_operations;

void *gatec_dpi_open(const struct design *design, const uint32_t *inputs, bool samples_late);
unsigned char gatec_dpi_settle(void *model, unsigned char tick, const uint32_t *inputs, uint32_t *outputs);

#endif
