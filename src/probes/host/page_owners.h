/* Decides which line gets the pages that the next look finds.
 *
 * A look is dear, and does not tell who touched a page. A thread's count of page faults is cheap
 * and does. So each stack at which a thread is seen enters a draw, weighted by its faults since the
 * last sighting, and the winner gets the new pages. Pages that were written anew cost no fault, so
 * there is a second draw for those, weighted by CPU time. After a long call, there is one entrant.
 *
 * The caller locks, and holds signals back. */
#ifndef PL_PROBES_HOST_PAGE_OWNERS_H
#define PL_PROBES_HOST_PAGE_OWNERS_H

#include "capture/callers.h"

typedef struct {
    uint32_t stack;
    uint64_t weight; /* Of all entrants. */
} pl_draw;

typedef struct {
    pl_charge charge;
    uint64_t time; /* By pl_rough_now(). */
} pl_sighting;

/* All zeros is ready. */
typedef struct {
    pl_draw touching, writing;
    pl_sighting last_call, last_faulting;
    uint64_t faults, cpu_ns; /* The whole process's, when they were last read. */
    uint64_t random;
    bool sees_returns; /* It does not where Python's allocator has been replaced. */
    bool has_faulted;  /* Since the last look. */
    /* Since the last look for written pages. */
    uint32_t writer;
    bool has_several_writers, has_stray_writer, has_seen_call;
} pl_page_owners;

/* A tick or a hook has found the calling thread at work. Python's own code touches no such page. */
void pl_owners_see_work(pl_page_owners *owners, pl_charge charge, bool is_native);

/* The arguments are those of pl_pages_on_return. */
void pl_owners_see_return(pl_page_owners *owners, pl_thread *thread, uint64_t began, bool is_brief);

/* Notes whether the process has had page faults, without entering anyone. */
void pl_owners_see_faults(pl_page_owners *owners);

/* The first ends the draw for new pages. It gives `otherwise` if nothing speaks for any stack. */
uint32_t pl_owner_of_new_pages(pl_page_owners *owners, uint32_t otherwise);

/* `is_sure` tells whether that stack is the only one that can have written. */
uint32_t pl_owner_of_written_pages(pl_page_owners *owners, bool *is_sure);

#endif
