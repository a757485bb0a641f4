/* What the plugin for Oclgrind offers the OpenCL probe. Each function concerns the calling thread.
 */
#ifndef PL_PROBES_DEEP_SIMULATOR_H
#define PL_PROBES_DEEP_SIMULATOR_H

#include "tally.h"

#include <stdbool.h>

#define PL_SIMULATOR_NAME "pl_simulator_1"

typedef struct {
    pl_word64 address, size; /* As kernels know it. */
    const void *contents;
} pl_simulated_buffer;

typedef struct {
    /* The buffer that was made last, once. Otherwise all zeros. */
    pl_simulated_buffer (*take_buffer)(void);
    /* The next kernel that is run counts into this table, or none for NULL. It returns whether
     * the table that was given before has been used. */
    bool (*aim)(pl_tally_table *table);
} pl_simulator;

#endif
