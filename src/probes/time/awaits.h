/* Lists each thread's suspended asyncio tasks, for the launcher to read. asyncio resumes a task
 * through the coroutine type's am_send slot, so that slot is wrapped. No reference is held: the
 * launcher checks that each entry is still valid. */
#ifndef PL_PROBES_TIME_AWAITS_H
#define PL_PROBES_TIME_AWAITS_H

/* Call it before the interpreter starts, or with the GIL. */
void pl_watch_awaits(void);

/* Frees the calling thread's list. */
void pl_forget_awaits(void);

#endif
