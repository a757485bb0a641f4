/* Recording in a process that the launcher did not start. All of it needs the GIL, or else the
 * Python package's lock. */
#ifndef PL_CAPTURE_LATE_LATE_H
#define PL_CAPTURE_LATE_LATE_H

#include <stdint.h>
#include <sys/types.h>

/* The watcher is the process that made the folder's manifest. Returns 0 or an errno. */
int pl_start_late(const char *folder, pid_t watcher);

/* Registers a Python thread from before the recording, for the watcher to sample from outside. */
void pl_add_late_thread(uint32_t tid, uintptr_t pthread);

/* Undoes a start, if there was one, and waits for the watcher's last samples. */
void pl_stop_late(void);

/* Puts in the hooks that are needed now, and takes out the others. */
void pl_settle_late_hooks(void);

#endif
