/* What the probes share in deep mode: the choice of launches, and the records of what was seen. */
#ifndef PL_CAPTURE_DEEP_DEEP_H
#define PL_CAPTURE_DEEP_DEEP_H

#include "capture/deep/runtime/tally.h"
#include "capture/deep/summary.h"
#include "capture/recorder.h"

static inline bool pl_is_deep(void) {
    return pl_recording_options() & PL_OPTION_DEEP;
}

/* Whether the user wants this launch of a kernel observed. Each call counts as a launch. */
bool pl_deep_chooses(const char *name);

typedef struct {
    uint32_t id;
    bool is_tensor;
} pl_deep_object;

static inline size_t pl_block_bytes(const pl_target *target) {
    return 2 * target->half_words * sizeof *target->block;
}

pl_summary pl_deep_summarise(const void *bytes, size_t size, pl_pieces *memo);

/* Call the two functions below after this one, within the same pl_enter. */
void pl_deep_record_observation(pl_thread *thread, uint32_t command, unsigned kind, uint32_t stack,
                                uint32_t name, unsigned flags);
/* The target's block is in this process's memory, or NULL. `type` is a text, or 0. */
void pl_deep_record_access(pl_thread *thread, pl_deep_object object, uint32_t type,
                           const pl_target *target);
void pl_deep_record_values(pl_thread *thread, pl_deep_object object, const pl_summary *summary);

#endif
