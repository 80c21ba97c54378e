#ifndef GATEC_EXPORT_FIND_H
#define GATEC_EXPORT_FIND_H

#include "model.h"

/* Load the library that lies beside this module. */
void load_own_library(void);

/* The design behind the model.v at `file`. Stops the simulation if there is none. */
const struct design *find_design(const char *identity, const char *file);

#endif
