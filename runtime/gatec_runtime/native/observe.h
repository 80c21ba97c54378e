/* A node of a cone. observe/cone.py declares the same structure. */
#ifndef GATEC_OBSERVE_H
#define GATEC_OBSERVE_H

#include <stdint.h>

/* The caller supplies a stage's leaves, and then its gates can be evaluated. Memory reads start new stages. */
struct node {
    int32_t a, b, c;
    uint16_t kind, table;
    int32_t stage;
};

#endif
