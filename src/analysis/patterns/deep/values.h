/* What a summary means for an object, given its type. */
#ifndef PL_ANALYSIS_PATTERNS_DEEP_VALUES_H
#define PL_ANALYSIS_PATTERNS_DEEP_VALUES_H

#include "analysis/patterns/deep/deep.h"

typedef struct {
    const char *name; /* NULL if it is unknown. It is then taken as words of four bytes. */
    unsigned width;
    bool is_real, is_signed;
} pl_element_type;

pl_element_type pl_element_type_of(const pl_heap *heap, uint32_t object);

/* How many different elements there are, or 0 for many. */
unsigned pl_count_distinct(const pl_values *values, pl_element_type type);

/* Whether anything reads an object after an event. */
bool pl_is_read_after(const pl_heap *heap, const pl_object *object, uint32_t event);

#endif
