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
    /* Returns the newest buffer and forgets it. Returns all zeros if there is none. */
    pl_simulated_buffer (*take_buffer)(void);
    /* Makes the next kernel count its accesses into `table`, or into none for NULL. Returns whether
     * the previous table was used. */
    bool (*aim)(pl_tally_table *table);
} pl_simulator;

#endif
