/* A C model: code that stands in for every instance of a Verilog module, by `gatec compile --model MODULE=FILE`.
 *
 * The file defines one object, `const struct gatec_model gatec_model`. In each cycle, for each instance and data set,
 * gatec calls `evaluate` once or more and then `tick` once. A process makes its calls one at a time.
 *
 * All that a model remembers must lie in `state` or in the memories, and hold no pointers: a checkpoint copies those
 * bytes to another process. A function returns NULL, or a message that stops the compile or the run.
 */
#ifndef GATEC_MODEL_H
#define GATEC_MODEL_H

#include <stddef.h>
#include <stdint.h>

#define GATEC_MODEL_VERSION 1

enum gatec_role { GATEC_INPUT, GATEC_OUTPUT, GATEC_CLOCK };

struct gatec_port {
    const char *name;
    enum gatec_role role;
    uint32_t width;      /* in bits, or 0 for whatever the module has */
    const char *follows; /* the inputs that reach this output within a cycle, with spaces between; NULL for none */
};

/* A value is (width + 63) / 64 words, least significant first. Bits past an output's width are ignored. */
struct gatec_value {
    uint32_t width;
    uint64_t *words;
};

/* A memory of the module, or of a module inside it, as --image and its initial values left it: `depth` values, lowest
 * address first. Only `tick` may change one, and only if it is `writable`: if the Verilog gives it a write port. */
struct gatec_memory {
    const char *path; /* inside the module */
    uint32_t width, writable;
    uint64_t depth;
    uint64_t *words;
};

/* One instance in one data set. */
struct gatec_instance {
    const char *path;
    uint64_t dataset;
    void *state;                         /* zeros at the start of a run; aligned to 16 bytes */
    const struct gatec_value *ports;     /* in the order of the model's `ports` */
    const struct gatec_memory *memories; /* in natural order of their paths: [2] before [10] */
    size_t memory_count;
};

struct gatec_model {
    uint32_t version;               /* GATEC_MODEL_VERSION */
    const struct gatec_port *ports; /* all of the module's, in any order, and then one with no name */
    size_t state_size;              /* in bytes */

    /* Set the outputs, which start as 0, from the state and from the inputs that they follow. Change nothing else. */
    const char *(*evaluate)(const struct gatec_instance *instance);

    /* The clock rises: move the state on, from all the inputs. NULL in a model with no clock. */
    const char *(*tick)(const struct gatec_instance *instance);

    /* Optional. The compiler calls it for each set of the module's parameters, with `state` and all `words` NULL. It
     * may refuse those widths and memories, or change the size of the state to suit them. */
    const char *(*fit)(const struct gatec_instance *shape, size_t *state_size);
};

#ifdef __cplusplus
extern "C" const struct gatec_model gatec_model;
#else
extern const struct gatec_model gatec_model;
#endif

#endif
