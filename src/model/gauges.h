/* Readings from the device monitors (NVML and Neuron). All zeros means that there was no
 * monitor. */
#ifndef PL_MODEL_GAUGES_H
#define PL_MODEL_GAUGES_H

#include "base/array.h"
#include "trace/format.h"

typedef struct {
    uint64_t time, span_ns; /* The reading covers the `span_ns` that end at `time`. */
    uint32_t pid;           /* 0 for the whole device. */
    uint64_t values[PL_GAUGES];
} pl_gauge_reading;

typedef struct {
    const char *identity, *name;
    PL_ARRAY(pl_gauge_reading) readings; /* By time. */
} pl_monitored;

typedef PL_ARRAY(pl_monitored) pl_gauges;

void pl_gauges_free(pl_gauges *gauges);

/* Returns NULL unless the device has readings. */
const pl_monitored *pl_monitored_device(const pl_gauges *gauges, const char *identity);

/* The index of the first reading that ends after a time. */
size_t pl_reading_after(const pl_monitored *device, uint64_t time);

typedef struct {
    uint64_t mean, highest; /* PL_UNREAD without readings. */
} pl_gauge_summary;

/* The mean is weighted by the time between readings. */
pl_gauge_summary pl_summarise_gauge(const pl_monitored *device, uint32_t pid, pl_gauge gauge);

#endif
