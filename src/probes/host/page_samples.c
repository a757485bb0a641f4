#include "probes/host/page_samples.h"

#include <errno.h>

enum {
    NOTABLE_RISE_SHARE = 50,
    PAGES_PER_PROBE = 8,
};

static size_t granule_size(void) {
    return pl_recording_options() & PL_OPTION_EXACT ? (size_t)getpagesize() : PL_GRANULE;
}

static uintptr_t page_of_granule(uint64_t number) {
    size_t page = (size_t)getpagesize(), granule = granule_size();
    return number * granule + (pl_hash(0, number) & (granule - 1) & ~(page - 1));
}

uintptr_t pl_sampled_page(const pl_page_group *group, unsigned index) {
    return page_of_granule(group->number * PL_GROUP_GRANULES + index);
}

pl_extent pl_extent_of(const pl_page_group *group, uint64_t mask) {
    unsigned first = (unsigned)__builtin_ctzll(mask), last = 63U - (unsigned)__builtin_clzll(mask);
    return (pl_extent){pl_sampled_page(group, first),
                       pl_sampled_page(group, last) + (size_t)getpagesize()};
}

/* The first granule whose page lies at or after an address. */
static uint64_t granule_from(uintptr_t address) {
    uint64_t number = address / granule_size();
    return number + (page_of_granule(number) < address);
}

static uint64_t bits_below(uint64_t count) {
    return count >= PL_GROUP_GRANULES ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* Goes through the groups that an extent touches. `mask` has the granules that it covers. */
typedef struct {
    uint64_t first, end, next;
    uint64_t number, mask;
} cursor;

static cursor cursor_for(pl_extent extent) {
    uint64_t first = granule_from(extent.start);
    return (cursor){first, granule_from(extent.end), first / PL_GROUP_GRANULES, 0, 0};
}

static uint64_t mask_within(const cursor *at, uint64_t number) {
    uint64_t base = number * PL_GROUP_GRANULES;
    return bits_below(at->end - PL_MIN(base, at->end)) &
           ~bits_below(at->first - PL_MIN(base, at->first));
}

static bool advance(cursor *at) {
    at->number = at->next++;
    at->mask = mask_within(at, at->number);
    return at->mask != 0;
}

static bool ask_kernel(pl_page_samples *all, uintptr_t start, size_t size) {
    return syscall(SYS_mincore, start, size, all->residency) == 0;
}

/* Returns those of `wanted` that are resident. A page that is no longer mapped loses its watch. */
static uint64_t resident_among(pl_page_samples *all, pl_page_group *group, uint64_t wanted) {
    size_t page = (size_t)getpagesize();
    uint64_t found = 0;
    while (wanted) {
        uint64_t run = pl_pop_run(&wanted);
        pl_extent extent = pl_extent_of(group, run);
        bool is_whole = ask_kernel(all, extent.start, extent.end - extent.start);
        while (run) {
            unsigned index = pl_pop_bit(&run);
            uintptr_t address = pl_sampled_page(group, index);
            if (is_whole || ask_kernel(all, address, page))
                found |= (all->residency[is_whole ? (address - extent.start) / page : 0] & 1UL)
                         << index;
            else if (errno == ENOMEM)
                group->watched &= ~((uint64_t)1 << index);
        }
    }
    return found;
}

static void set_lazy(pl_page_samples *all, pl_page_group *group, uint64_t lazy) {
    all->lazy_count += (uint64_t)(__builtin_popcountll(lazy) - __builtin_popcountll(group->lazy));
    group->lazy = lazy;
}

/* Returns false if there is no memory for it. */
static bool mark_resident(pl_page_samples *all, pl_page_group *group, uint64_t mask) {
    if (mask && !group->samples &&
        !(group->samples = pl_allocate(PL_GROUP_GRANULES * sizeof *group->samples))) {
        pl_recording_failed(ENOMEM);
        return false;
    }
    all->resident_count += (uint64_t)__builtin_popcountll(mask);
    group->resident |= mask;
    set_lazy(all, group, group->lazy & ~mask);
    return true;
}

static void release_blocks(pl_thread *thread, pl_page_group *group, uint64_t mask) {
    while (mask) {
        uint32_t *block = &group->samples[pl_pop_bit(&mask)].block;
        if (*block)
            pl_record_fields(thread, PL_RECORD(BLOCK_RELEASE, *block));
        *block = 0;
    }
}

static void mark_gone(pl_page_samples *all, pl_thread *thread, pl_page_group *group,
                      uint64_t mask) {
    mask &= group->resident;
    release_blocks(thread, group, mask);
    all->resident_count -= (uint64_t)__builtin_popcountll(mask);
    group->resident &= ~mask;
    group->fingerprinted &= ~mask;
    group->old &= ~mask;
    group->write_protected &= ~mask;
}

void pl_samples_recount(pl_page_samples *all, pl_thread *thread, pl_page_group *group,
                        uint64_t mask, uint32_t stack) {
    size_t page = (size_t)getpagesize(), granule = granule_size();
    release_blocks(thread, group, mask);
    group->old &= ~mask;
    while (mask && !pl_is_paused()) {
        uint32_t block = group->samples[pl_pop_bit(&mask)].block = pl_new_id(PL_ID_BLOCK);
        unsigned flags = PL_BLOCK_PAGES | (all->is_same_call ? PL_BLOCK_SAME_CALL : 0);
        all->is_same_call = true;
        pl_record_fields(
            thread, PL_RECORD(BLOCK, block, stack, page, flags, granule == page ? 0 : granule));
    }
}

static pl_page_group *add_group(pl_page_samples *all, uint64_t number) {
    pl_page_group *group = pl_allocate(sizeof *group);
    if (!group || !pl_map_put_pointer(&all->groups, number, group)) {
        pl_free(group, sizeof *group);
        pl_recording_failed(ENOMEM);
        return NULL;
    }
    group->number = number;
    return group;
}

static void free_group(pl_page_group *group) {
    pl_free(group->samples, PL_GROUP_GRANULES * sizeof *group->samples);
    pl_free(group, sizeof *group);
}

void pl_samples_watch(pl_page_samples *all, pl_extent extent, bool is_old) {
    for (cursor at = cursor_for(extent); advance(&at);) {
        pl_page_group *group = pl_map_get_pointer(&all->groups, at.number);
        if (!group && !(group = add_group(all, at.number)))
            return;
        uint64_t added = at.mask & ~group->watched;
        group->watched |= added;
        if (is_old && mark_resident(all, group, resident_among(all, group, added)))
            group->old |= group->resident & added;
    }
}

/* An extent may span terabytes. If it has more groups than exist, narrow it to the existing
 * ones. */
static cursor cursor_over_groups(const pl_page_samples *all, pl_extent extent) {
    cursor at = cursor_for(extent);
    if ((at.end - at.first) / PL_GROUP_GRANULES <= all->groups.capacity)
        return at;
    uint64_t first = UINT64_MAX, end = 0;
    PL_EACH_GROUP (group, all) {
        if (mask_within(&at, group->number)) {
            first = PL_MIN(first, group->number * PL_GROUP_GRANULES);
            end = PL_MAX(end, (group->number + 1) * PL_GROUP_GRANULES);
        }
    }
    first = end ? PL_MAX(first, at.first) : 0;
    return (cursor){first, PL_MIN(end, at.end), first / PL_GROUP_GRANULES, 0, 0};
}

bool pl_samples_cover(pl_page_samples *all, pl_extent extent) {
    for (cursor at = cursor_over_groups(all, extent); advance(&at);) {
        const pl_page_group *group = pl_map_get_pointer(&all->groups, at.number);
        if (group && (group->watched & at.mask))
            return true;
    }
    return false;
}

/* After MADV_FREE a page stays resident until the kernel needs it, so its reuse would not show. So
 * discard the sampled page at once, which the kernel could have done at any moment anyway. */
static void discard_sampled_pages(pl_page_group *group, uint64_t mask) {
    while (mask)
        syscall(SYS_madvise, pl_sampled_page(group, pl_pop_bit(&mask)), (size_t)getpagesize(),
                MADV_DONTNEED);
}

void pl_samples_release(pl_page_samples *all, pl_thread *thread, pl_extent extent,
                        pl_page_fate fate) {
    for (cursor at = cursor_over_groups(all, extent); advance(&at);) {
        pl_page_group *group = pl_map_get_pointer(&all->groups, at.number);
        if (!group)
            continue;
        uint64_t lazy = group->lazy & ~at.mask;
        if (fate == PL_PAGES_FREED_LAZILY) {
            uint64_t freed = at.mask & group->resident;
            freed |= resident_among(all, group, at.mask & group->watched & ~group->resident);
            discard_sampled_pages(group, freed);
            lazy = group->lazy | freed;
        }
        set_lazy(all, group, lazy);
        mark_gone(all, thread, group, at.mask);
        if (fate == PL_PAGES_UNMAPPED && !(group->watched &= ~at.mask) && !group->resident) {
            pl_map_remove(&all->groups, at.number);
            free_group(group);
        }
    }
}

/* Records how much of RSS is only MADV_FREE pages, each time the total reaches a new high. */
static void record_lazy_bytes(pl_page_samples *all, pl_thread *thread) {
    uint64_t count = all->resident_count + all->lazy_count;
    if (!all->lazy_count || count <= all->highest_count + all->highest_count / NOTABLE_RISE_SHARE)
        return;
    all->highest_count = count;
    pl_record_fields(thread, PL_RECORD(LAZY_PAGES, all->lazy_count * granule_size()));
}

size_t pl_samples_find_new(pl_page_samples *all, pl_thread *thread, uint32_t stack, size_t spared) {
    size_t count = 0;
    PL_EACH_GROUP (group, all) {
        uint64_t found = resident_among(all, group, group->watched & ~group->resident);
        for (; found && spared; spared--)
            pl_pop_bit(&found);
        if (!found || !mark_resident(all, group, found))
            continue;
        pl_samples_recount(all, thread, group, found, stack);
        count += (size_t)__builtin_popcountll(found);
    }
    record_lazy_bytes(all, thread);
    return count;
}

uint64_t pl_probes_of(const pl_page_group *group) {
    uint64_t probes = 0;
    for (uint64_t left = group->resident, count = 0; left; count++) {
        unsigned index = pl_pop_bit(&left);
        probes |= (uint64_t)(count % PAGES_PER_PROBE == 0 || !left) << index;
    }
    return probes;
}

bool pl_samples_check(pl_page_samples *all, pl_thread *thread, pl_page_group *group,
                      uint64_t mask) {
    uint64_t gone = mask & ~resident_among(all, group, mask);
    mark_gone(all, thread, group, gone);
    return gone != 0;
}

void pl_samples_find_gone(pl_page_samples *all, pl_thread *thread) {
    PL_EACH_GROUP (group, all)
        if (pl_samples_check(all, thread, group, pl_probes_of(group)))
            pl_samples_check(all, thread, group, group->resident);
}

void pl_samples_inherit(pl_page_samples *all, pl_map groups) {
    all->groups = groups;
    PL_EACH_GROUP (group, all) {
        uint64_t resident = group->resident | resident_among(all, group, group->lazy);
        group->resident = group->fingerprinted = group->lazy = group->write_protected = 0;
        if (group->samples)
            memset(group->samples, 0, PL_GROUP_GRANULES * sizeof *group->samples);
        mark_resident(all, group, resident);
        group->old = group->resident;
    }
}

void pl_samples_free(pl_page_samples *all) {
    PL_EACH_GROUP (group, all)
        free_group(group);
    pl_map_free(&all->groups);
}
