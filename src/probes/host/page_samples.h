/* A sample of the pages in the mappings that are counted by their resident size.
 *
 * The address space is cut into granules of 256 KiB. One page of each, chosen by a hash of its
 * address, stands for the granule: while that page is resident, the granule is a block in the
 * trace. So sums are unbiased, and a large buffer is wrong by at most one granule at each end.
 *
 * The caller holds the lock. Everything here is safe in a signal handler, and may change errno. */
#ifndef PL_PROBES_HOST_PAGE_SAMPLES_H
#define PL_PROBES_HOST_PAGE_SAMPLES_H

#include "capture/recorder.h"

#include <sys/uio.h>

enum {
    PL_GRANULE = 256 * 1024,
    PL_GROUP_GRANULES = 64,
    PL_FINGERPRINT_BYTES = 128,
};

typedef struct {
    uintptr_t start, end;
} pl_extent;

/* Neighbouring granules, with a bit for each. */
typedef struct {
    uint64_t number;
    uint64_t watched, resident;
    uint64_t fingerprinted;
    uint64_t old;  /* Resident from before the recording or fork, and not written since. */
    uint64_t lazy; /* Freed with MADV_FREE, so the kernel has not taken it back yet. */
    uint64_t write_protected; /* See page_writes.h. */
    bool is_being_written;    /* Written at the last scan, so the next checks every page. */
    struct pl_page_sample {
        uint32_t block; /* 0 if it is not counted. */
        uint32_t fingerprint;
    } * samples; /* NULL until one is resident. */
} pl_page_group;

/* All zeros is empty. */
typedef struct {
    pl_map groups; /* By number. */
    uint64_t resident_count, lazy_count, highest_count;
    bool is_same_call; /* The next block is from the same call: PL_BLOCK_SAME_CALL. */
    /* Room to work in, since a signal handler's stack may be small. */
    unsigned char residency[PL_GROUP_GRANULES * PL_GRANULE / 4096];
    struct iovec places[PL_GROUP_GRANULES];
    char contents[PL_GROUP_GRANULES][PL_FINGERPRINT_BYTES];
} pl_page_samples;

#define PL_EACH_GROUP(group, all)                                                                  \
    PL_EACH_ENTRY (entry_, &(all)->groups)                                                         \
        for (pl_page_group *group = (pl_page_group *)(uintptr_t)entry_->value; group; group = NULL)

/* Takes the lowest bit out of a mask, and returns its index. */
static inline unsigned pl_pop_bit(uint64_t *mask) {
    unsigned index = (unsigned)__builtin_ctzll(*mask);
    *mask &= *mask - 1;
    return index;
}

/* Takes the lowest run of ones out of a mask, and returns it: 0b1011 gives 0b0011. */
static inline uint64_t pl_pop_run(uint64_t *mask) {
    uint64_t run = *mask & ~(*mask + (*mask & -*mask));
    *mask &= ~run;
    return run;
}

uintptr_t pl_sampled_page(const pl_page_group *group, unsigned index);

/* From the first sampled page of a mask to the end of its last. */
pl_extent pl_extent_of(const pl_page_group *group, uint64_t mask);

/* With `is_old`, pages that are resident already are not counted until they are written again. */
void pl_samples_watch(pl_page_samples *all, pl_extent extent, bool is_old);
bool pl_samples_cover(pl_page_samples *all, pl_extent extent);

typedef enum {
    PL_PAGES_UNMAPPED,
    PL_PAGES_DISCARDED,
    PL_PAGES_FREED_LAZILY,
} pl_page_fate;

void pl_samples_release(pl_page_samples *all, pl_thread *thread, pl_extent extent,
                        pl_page_fate fate);

/* Records the pages that have become resident, leaving `spared` of them for later. Returns how
 * many. */
size_t pl_samples_find_new(pl_page_samples *all, pl_thread *thread, uint32_t stack, size_t spared);

/* The probes: every eighth resident page of a group, and the last. Any change to 2 MiB or more hits
 * a probe, so the other pages need checking only if a probe changed. */
uint64_t pl_probes_of(const pl_page_group *group);

/* Both release the pages that went without any hook seeing it. pl_samples_check checks only those
 * in `mask`, and returns whether any had gone. */
bool pl_samples_check(pl_page_samples *all, pl_thread *thread, pl_page_group *group, uint64_t mask);
void pl_samples_find_gone(pl_page_samples *all, pl_thread *thread);

/* Releases the blocks of these resident pages, and records them again as made by `stack`. */
void pl_samples_recount(pl_page_samples *all, pl_thread *thread, pl_page_group *group,
                        uint64_t mask, uint32_t stack);

/* For a forked child: takes over the parent's groups, with all their resident pages marked old. */
void pl_samples_inherit(pl_page_samples *all, pl_map groups);

void pl_samples_free(pl_page_samples *all);

#endif
