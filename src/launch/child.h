/* Runs the program as the launcher's child, so that nothing about it differs from running alone:
 * its descriptors, its signal mask, and the signals that reach it. */
#ifndef PL_LAUNCH_CHILD_H
#define PL_LAUNCH_CHILD_H

#include "launch/compactor/compactor.h"
#include "launch/monitor/monitor.h"
#include "model/heap.h"

#include <signal.h>

typedef struct {
    pid_t pid, sentinel;
    int sentinel_socket;
    sigset_t old_mask;
} pl_child;

/* Returns 0, or the errno with which the program could not be executed. */
int pl_child_start(pl_child *child, char *const *command);

/* Forwards signals and runs the monitor until the program has ended. */
pl_ending pl_child_wait(pl_child *child, pl_monitor *monitor, pl_run_compactor *compactor);

/* Ends the launcher by the program's signal, or else returns the program's status. */
int pl_end_likewise(const pl_ending *ending);

#endif
