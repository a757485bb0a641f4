/* For a recording that starts in a running process. */
#ifndef PL_CAPTURE_LIFETIME_H
#define PL_CAPTURE_LIFETIME_H

/* Installs the fork and exit handlers. */
void pl_watch_process_late(void);

#endif
