/* Counts the memory that libraries allocate for themselves, as its pages become resident. A bundled
 * jemalloc or mimalloc reserves address space, and hands it out with no call that a hook could see.
 * So mmap.c reports such mappings, page_samples.c scans them for resident pages, and this file
 * decides when to scan and which line gets the pages.
 *
 * Everything here may be called inside an allocator. Only pl_pages_on_tick may change errno. */
#ifndef PL_PROBES_HOST_PAGES_H
#define PL_PROBES_HOST_PAGES_H

#include "capture/callers.h"
#include "probes/host/page_samples.h"

typedef enum {
    PL_WATCH_ARENA = 1,    /* It was reserved, so it is an allocator's and may fill at any time. */
    PL_WATCH_OLD = 2,      /* What is resident in it now is from before the recording. */
    PL_WATCH_DOUBTFUL = 4, /* It may belong to an allocator whose blocks are counted already. */
    PL_WATCH_MOVED = 8,    /* Its resident pages belong to the current line, as after realloc. */
} pl_watch_flags;

void pl_pages_watch(pl_anchor anchor, pl_extent extent, unsigned flags);

/* Switches a mapping from counting as one block to counting by pages, which `stack` gets. */
void pl_pages_take_over(pl_extent extent, uint32_t stack);

/* Call pl_pages_before_release before pages go, so that the peak is complete. If it returns true,
 * call pl_pages_release: before a munmap, or after an madvise. */
bool pl_pages_before_release(pl_anchor anchor, pl_extent extent);
void pl_pages_release(pl_extent extent, pl_page_fate fate);
void pl_pages_before_moving(void);

/* Reports a counted block. A doubtful mapping that contains it stops being watched. Block
 * signals. */
void pl_pages_see_block(const void *address);

void pl_pages_on_tick(pl_thread *thread, pl_charge charge, bool is_native);

/* For a Python thread that has returned from a native call, which began at this pl_rough_now(). */
void pl_pages_on_return(uint64_t began, bool is_brief);

/* `change` is 1 at the start of a window and -1 at its end. Either way, scans for all pages so
 * far. */
void pl_pages_mark_window(int change);
void pl_pages_start_late(void);
void pl_pages_stop_late(void);

#endif
