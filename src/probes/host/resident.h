/* Finds the peak RSS during a stretch of time, without resetting the kernel's high-water mark. RSS
 * falls only when memory is given back, so it is read just before each such call. */
#ifndef PL_PROBES_HOST_RESIDENT_H
#define PL_PROBES_HOST_RESIDENT_H

#include <stdbool.h>
#include <stdint.h>

/* Adds `change` to the number of watchers. Returns false if readings are not possible. */
bool pl_watch_resident(int change);
bool pl_resident_is_watched(void);

/* The highest reading since the last call, in bytes, or 0. */
uint64_t pl_take_resident_peak(void);

#endif
