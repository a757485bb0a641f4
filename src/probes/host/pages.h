/* Counts the memory that libraries allocate for themselves, as its pages become resident.
 *
 * A bundled jemalloc or mimalloc reserves address space, and hands it out with no call that a hook
 * could see. So mmap.c has such mappings watched, page_samples.c finds what is resident in them,
 * and this file decides when to look and which line has done it.
 *
 * Everything here may be called inside an allocator, and only the tick's may change errno. */
#ifndef PL_PROBES_HOST_PAGES_H
#define PL_PROBES_HOST_PAGES_H

#include "capture/callers.h"
#include "probes/host/page_samples.h"

typedef enum {
    PL_WATCH_ARENA = 1,    /* It was reserved, so it is an allocator's and may fill at any time. */
    PL_WATCH_OLD = 2,      /* What is resident in it now is from before the recording. */
    PL_WATCH_DOUBTFUL = 4, /* It may belong to an allocator whose blocks are counted already. */
    PL_WATCH_MOVED = 8,    /* What is resident in it now is this line's, as after realloc. */
} pl_watch_flags;

void pl_pages_watch(pl_anchor anchor, pl_extent extent, unsigned flags);

/* Takes over a mapping that was counted whole so far. What is resident stays with its stack. */
void pl_pages_take_over(pl_extent extent, uint32_t stack);

/* Call the first before pages go, so that the peak is complete. If it returns true, call the
 * second: before they are unmapped, or else once they have gone. */
bool pl_pages_before_release(pl_anchor anchor, pl_extent extent);
void pl_pages_release(pl_extent extent, pl_page_fate fate);
void pl_pages_before_moving(void);

/* Tells of a counted block. A doubtful mapping that has one is no longer watched. Hold signals. */
void pl_pages_see_block(const void *address);

void pl_pages_on_tick(pl_thread *thread, pl_charge charge, bool is_native);

/* For a Python thread that has come back from a call, which began at this pl_rough_now(). */
void pl_pages_on_return(uint64_t began, bool is_brief);

/* For a recording from inside: `change` is 1 at its start and -1 at its end. Both count all that
 * has happened so far. */
void pl_pages_mark_window(int change);
void pl_pages_start_late(void);
void pl_pages_stop_late(void);

#endif
