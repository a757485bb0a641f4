/* Chooses which readings to record, so that a run of days has hardly more of them than a run of
 * minutes. All zeros is a series without readings. */
#ifndef PL_LAUNCH_MONITOR_SERIES_H
#define PL_LAUNCH_MONITOR_SERIES_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PL_READINGS_PER_AGE = 512,
    PL_NOTABLE_SHARE = 200, /* A change under 1/200 is ignored. */
};

typedef struct {
    uint64_t recorded_at, recorded, highest;
} pl_series;

/* A new high is always due. Otherwise the gaps grow with the age of the run. */
static inline bool pl_series_is_due(pl_series *series, uint64_t age, uint64_t value) {
    bool is_high = value > series->highest + series->highest / PL_NOTABLE_SHARE;
    if (!is_high && age - series->recorded_at < age / PL_READINGS_PER_AGE)
        return false;
    *series = (pl_series){age, value, is_high ? value : series->highest};
    return true;
}

#endif
