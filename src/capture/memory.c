#include "capture/memory.h"

#include "capture/recorder.h"

#include <errno.h>
#include <pthread.h>

enum {
    SMALLEST_SHIFT = 4,
    LARGEST_SHIFT = 14, /* Larger blocks get a mapping of their own. */
    SLAB_SIZE = 128 * 1024,
    /* Under `ulimit -v` or `-d`, recording stops before our heap exceeds both of these limits. */
    MOST_ALLOWANCES = 8,
    ALWAYS_ALLOWED = 2 << 20,
    SMALL_CACHE = 2048, /* Entries. */
};

typedef struct free_block {
    struct free_block *next;
} free_block;

typedef struct {
    pl_lock lock;
    free_block *free[LARGEST_SHIFT + 1];
    char *next;
    size_t left;
} heap;

/* For kernels without MADV_WIPEONFORK: Linux before 4.14, and some sandboxes. */
static struct {
    void *pages;
    size_t size;
} cleared_by_hand[64];
static atomic_size_t cleared_count;

static void clear_after_fork(void) {
    for (size_t i = 0; i < PL_MIN(cleared_count, PL_COUNT(cleared_by_hand)); i++)
        if (cleared_by_hand[i].pages)
            memset(cleared_by_hand[i].pages, 0, cleared_by_hand[i].size);
}

/* Registered first, so that it runs before any other handler in the child. */
__attribute__((constructor(101))) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, clear_after_fork);
}

static struct {
    void *_Atomic *slot;
    size_t size;
    pl_forget *forget;
    void *older; /* The state that the slot had before, which a slow thread may still be using. */
} renewable[32];
static atomic_size_t renewable_count;

static void *make_state(void *_Atomic *slot, size_t size, bool *is_new) {
    void *state = NULL, *pages = pl_map_pages(size, -1, 0);
    if (!pages)
        return NULL;
    bool wiped = madvise(pages, size, MADV_WIPEONFORK) == 0;
    if (!atomic_compare_exchange_strong(slot, &state, pages)) {
        pl_unmap_pages(pages, size);
        return state;
    }
    *is_new = true;
    size_t entry = wiped ? SIZE_MAX : atomic_fetch_add(&cleared_count, 1);
    if (entry < PL_COUNT(cleared_by_hand)) {
        cleared_by_hand[entry].size = size;
        cleared_by_hand[entry].pages = pages;
    }
    return pages;
}

void *pl_process_state_that_owns(void *_Atomic *slot, size_t size, pl_forget *forget) {
    void *state = atomic_load_explicit(slot, memory_order_acquire);
    bool is_new = false;
    state = state ? state : make_state(slot, size, &is_new);
    size_t entry = is_new ? atomic_fetch_add(&renewable_count, 1) : SIZE_MAX;
    if (entry < PL_COUNT(renewable)) {
        renewable[entry].size = size;
        renewable[entry].forget = forget;
        renewable[entry].slot = slot;
    }
    return state;
}

bool pl_renew_process_states(void) {
    for (size_t i = 0; i < PL_MIN(renewable_count, PL_COUNT(renewable)); i++) {
        void *_Atomic fresh = renewable[i].older;
        if (fresh && renewable[i].forget)
            renewable[i].forget(fresh);
        if (fresh && madvise(fresh, renewable[i].size, MADV_DONTNEED) != 0)
            memset(fresh, 0, renewable[i].size);
        if (!renewable[i].slot || (!fresh && !make_state(&fresh, renewable[i].size, &(bool){0})))
            return false;
        renewable[i].older = atomic_exchange(renewable[i].slot, fresh);
    }
    return renewable_count <= PL_COUNT(renewable);
}

static heap *own_heap(void) {
    static void *_Atomic slot;
    heap *own = atomic_load_explicit(&slot, memory_order_acquire);
    return own ? own : make_state(&slot, sizeof(heap), &(bool){0});
}

static PL_THREAD_LOCAL volatile bool allocating;

bool pl_is_allocating(void) {
    return allocating;
}

static void lock_heap(heap *own) {
    allocating = true;
    pl_acquire(&own->lock);
}

static void unlock_heap(heap *own) {
    pl_release(&own->lock);
    allocating = false;
}

/* These two survive a fork, as the mappings do. */
static atomic_size_t mapped_bytes;
static _Atomic size_t last_allowance = SIZE_MAX;

/* The limit is read each time, since a program may set its own. */
static void *map_counted(size_t size) {
    size_t allowance = pl_memory_allowance();
    last_allowance = allowance;
    bool is_allowed = mapped_bytes + size <= PL_MAX(allowance * MOST_ALLOWANCES, ALWAYS_ALLOWED);
    void *pages = is_allowed ? pl_map_pages(size, -1, 0) : NULL;
    if (pages)
        mapped_bytes += size;
    else
        pl_recording_failed(ENOMEM);
    return pages;
}

bool pl_cache_is_full(size_t entries, size_t most) {
    return entries > (mapped_bytes > last_allowance ? SMALL_CACHE : most);
}

static unsigned shift_of(size_t size) {
    return size <= 1U << SMALLEST_SHIFT ? SMALLEST_SHIFT : 64 - (unsigned)__builtin_clzl(size - 1);
}

static void *take(heap *from, unsigned shift) {
    size_t size = (size_t)1 << shift;
    free_block *block = from->free[shift];
    if (block) {
        from->free[shift] = block->next;
        return block;
    }
    if (from->left < size) {
        char *slab = map_counted(SLAB_SIZE);
        if (!slab)
            return NULL;
        from->next = slab;
        from->left = SLAB_SIZE;
    }
    from->next += size;
    from->left -= size;
    return from->next - size;
}

void *pl_allocate(size_t size) {
    if (shift_of(size) > LARGEST_SHIFT)
        return map_counted(size);
    heap *from = own_heap();
    if (!from)
        return NULL;
    lock_heap(from);
    void *block = take(from, shift_of(size));
    unlock_heap(from);
    return block ? memset(block, 0, size) : NULL;
}

void pl_free(void *block, size_t size) {
    if (!block)
        return;
    unsigned shift = shift_of(size);
    if (shift > LARGEST_SHIFT) {
        pl_unmap_pages(block, size);
        mapped_bytes -= size;
        return;
    }
    heap *to = own_heap();
    lock_heap(to);
    ((free_block *)block)->next = to->free[shift];
    to->free[shift] = block;
    unlock_heap(to);
}

void *pl_resize(void *block, size_t old_size, size_t new_size) {
    void *larger = pl_allocate(new_size);
    if (larger && block) {
        memcpy(larger, block, old_size);
        pl_free(block, old_size);
    }
    return larger;
}
