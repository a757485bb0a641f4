/* Resident memory, as the launcher saw it from outside. All zeros means that nothing was seen. */
#ifndef PL_MODEL_RESIDENT_H
#define PL_MODEL_RESIDENT_H

#include "base/array.h"
#include "base/map.h"

/* One process's memory, at the reading with the highest RSS. */
typedef struct {
    uint64_t anonymous_bytes, file_bytes, shared_bytes;
    uint64_t reserved_bytes; /* All of its address space, touched or not. */
    uint64_t peak_bytes;     /* The kernel's high-water mark (VmHWM). */
} pl_residence;

typedef struct {
    uint64_t time, bytes;
} pl_reading;

typedef struct {
    pl_map by_pid;
    PL_ARRAY(pl_reading) combined; /* Of all processes, with each shared page counted once. */
    uint64_t combined_peak_bytes;
} pl_residents;

static inline void pl_residents_free(pl_residents *residents) {
    pl_map_free(&residents->by_pid);
    pl_array_free(&residents->combined);
}

static inline const pl_residence *pl_residence_of(const pl_residents *residents, uint32_t pid) {
    return pl_map_get_pointer(&residents->by_pid, pid);
}

#endif
