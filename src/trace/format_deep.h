/* The values that fields can have in the records of deep mode. They are stored in runs: add, and
 * never renumber. This file is installed as source for the plugin, so it includes no other. */
#ifndef PL_TRACE_FORMAT_DEEP_H
#define PL_TRACE_FORMAT_DEEP_H

#include <stdint.h>

/* The launcher's choice of launches: parts of names, each ending in a line feed, and a number. */
#define PL_KERNELS_VARIABLE "PEAKLINE_KERNELS"
#define PL_EVERY_VARIABLE "PEAKLINE_EVERY"
/* NVIDIA's libsanitizer-public, and the device code for it. */
#define PL_SANITIZER_VARIABLE "PEAKLINE_SANITIZER"
#define PL_PATCH_VARIABLE "PEAKLINE_PATCH"

enum {
    PL_MOST_BUCKETS = 1 << 20,
    PL_SLICES = 64,
    PL_MOST_DISTINCT = 16,
    PL_LEAST_SUMMARISED = 4096,
};

typedef enum {
    PL_OBSERVATION_SKIPPED = 1, /* What the launch touched is unknown. */
    PL_OBSERVATION_WITHIN = 2,  /* For tensors: it is part of an operator that has not ended. */
} pl_observation_flags;

/* The ways of reading an object for which the range of its values is kept. A real number is given
 * by its bits without the sign, negated if it is negative, which keeps the order. A range is kept
 * only where a narrower type holds the values, and not for a single value, which would give the
 * contents away. Otherwise both ends are 0. */
typedef enum {
    PL_AS_INT32,
    PL_AS_INT64,
    PL_AS_FLOAT32,
    PL_AS_FLOAT64,
    PL_NUMBER_KINDS,
} pl_number_kind;

typedef struct {
    int64_t least, greatest;
} pl_value_range;

/* What is true of an object's bytes, read as each type in turn. */
typedef enum {
    PL_VALUES_ZERO = 1,
    PL_VALUES_BYTE_REPEATS = 1 << 1,
    /* Each element is the one before it plus a constant other than 0. */
    PL_VALUES_INT32_STEPS = 1 << 2,
    PL_VALUES_INT64_STEPS = 1 << 3,
    PL_VALUES_FLOAT32_STEPS = 1 << 4,
    PL_VALUES_FLOAT64_STEPS = 1 << 5,
    PL_VALUES_FLOAT64_AS_FLOAT32 = 1 << 6,
    PL_VALUES_FLOAT64_AS_FLOAT16 = 1 << 7,
    PL_VALUES_FLOAT32_AS_FLOAT16 = 1 << 8,
    PL_VALUES_FLOAT32_AS_BFLOAT16 = 1 << 9,
    /* Each of these two has three bits, for 8, 16 and 32, and then three more for unsigned types.
     */
    PL_VALUES_INT32_AS_INT8 = 1 << 10,
    PL_VALUES_INT64_AS_INT8 = 1 << 16,
} pl_value_traits;

#endif
