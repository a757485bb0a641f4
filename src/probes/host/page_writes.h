/* Finds the sampled pages that have been rewritten. An allocator keeps freed pages and hands them
 * out again, with no system call and no page fault:
 *
 *     a = pa.repeat(1, n); del a
 *     b = pa.repeat(2, n)    # The same pages, which now belong to this line.
 *
 * A hash of part of each sampled page detects that. It misses a line that writes identical bytes,
 * which is likely when a recording repeats work from before it began. For that case the pages are
 * write-protected, if the kernel has asynchronous userfaultfd, which the program cannot notice.
 *
 * The caller holds the lock, as for page_samples.h. */
#ifndef PL_PROBES_HOST_PAGE_WRITES_H
#define PL_PROBES_HOST_PAGE_WRITES_H

#include "probes/host/page_samples.h"

/* Initialise it with zeros. */
typedef struct {
    int file; /* A userfaultfd, or 0. */
    uint64_t inode;
    bool skips_old; /* Reading a page that is shared with a parent would copy it. */
} pl_page_writes;

/* Takes the fingerprints of the pages that have none. */
void pl_fingerprint_new_pages(pl_page_samples *all, const pl_page_writes *writes);

/* Attributes the pages that were written since the last call to `stack`. With `only_old`, pages
 * that already have a stack keep it. Call pl_samples_find_gone first. */
void pl_recount_written_pages(pl_page_samples *all, const pl_page_writes *writes, pl_thread *thread,
                              uint32_t stack, bool only_old);

/* Protects every resident sampled page. Returns false if the kernel cannot. */
bool pl_protect_sampled_pages(pl_page_samples *all, pl_page_writes *writes);
void pl_end_protection(pl_page_samples *all, pl_page_writes *writes);

#endif
