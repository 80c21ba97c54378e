/* One data set of a chip, stepped natively. Chips share nothing, so any number may be open. */
#ifndef GATEC_CHIP_H
#define GATEC_CHIP_H

#include <stddef.h>
#include <stdint.h>

struct chip;

/* From what engines/packed/flat.py makes, which is copied. Null if it is no such image, or memory runs out. */
struct chip *gatec_open(const void *image, size_t size);
void gatec_close(struct chip *chip);

/* Ports lie in the plan's order, each from a fresh word, bit 0 first. These addresses never change. */
uint64_t *gatec_inputs(struct chip *chip);
const uint64_t *gatec_outputs(struct chip *chip);

/* One cycle, which changes state and memories only with `commit`. Gives whether an output differs from last time. */
int gatec_step(struct chip *chip, int commit);

#endif
