/* For a recording that starts and ends in a running process. They act on the calling thread. Those
 * that are made in between are measured until their first tick after the end. */
#ifndef PL_PROBES_TIME_THREADS_H
#define PL_PROBES_TIME_THREADS_H

void pl_start_threads_late(void);
void pl_stop_threads_late(void);

/* In a late recording, starts the calling thread's measuring if it is from before the recording.
 * No other thread can do that for it, so the host's hooks call this, which a library's pool soon
 * gets to once it has work. It does not change errno. */
void pl_adopt_older_thread(void);

#endif
