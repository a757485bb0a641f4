/* Decides which line gets the pages that the next scan finds.
 *
 * A scan is expensive, and does not show who touched a page. A thread's page-fault count is cheap,
 * and does. So each stack at which a thread is seen enters a lottery, weighted by the thread's
 * faults since it was last seen, and the winner gets all the new pages. Rewritten pages cause no
 * fault, so they have a second lottery, weighted by CPU time. After a long call there is only one
 * entrant.
 *
 * The caller holds the lock, and blocks signals. */
#ifndef PL_PROBES_HOST_PAGE_OWNERS_H
#define PL_PROBES_HOST_PAGE_OWNERS_H

#include "capture/callers.h"

typedef struct {
    uint32_t stack;
    uint64_t weight; /* The total of all entrants. */
} pl_draw;

typedef struct {
    pl_charge charge;
    uint64_t time; /* By pl_rough_now(). */
} pl_sighting;

/* Initialise it with zeros. */
typedef struct {
    pl_draw touching, writing;
    pl_sighting last_call, last_faulting;
    uint64_t faults, cpu_ns; /* The whole process's, when they were last read. */
    uint64_t random;
    bool sees_returns; /* False if Python's allocator was replaced: see returns.h. */
    bool has_faulted;  /* Since the last scan. */
    /* Since the last scan for written pages. */
    uint32_t writer;
    bool has_several_writers, has_stray_writer, has_seen_call;
} pl_page_owners;

/* A tick or a hook found the calling thread at work. Only native code touches a library's pages. */
void pl_owners_see_work(pl_page_owners *owners, pl_charge charge, bool is_native);

/* The arguments are those of pl_pages_on_return. */
void pl_owners_see_return(pl_page_owners *owners, pl_thread *thread, uint64_t began, bool is_brief);

/* Notes whether the process has had page faults, without entering a stack in a lottery. */
void pl_owners_see_faults(pl_page_owners *owners);

/* Ends the lottery for new pages, and returns the winner, or `otherwise` if there is no
 * evidence. */
uint32_t pl_owner_of_new_pages(pl_page_owners *owners, uint32_t otherwise);

/* `is_sure` tells whether that stack is the only one that can have written. */
uint32_t pl_owner_of_written_pages(pl_page_owners *owners, bool *is_sure);

#endif
