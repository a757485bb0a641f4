/* The program's own pools. Each is a space, whose operations are done within their calls. */
#include "capture/memory.h"
#include "capture/stack.h"
#include "probes/marks/marks.h"

#include <errno.h>
#include <stdio.h>

/* A node of a treap that is keyed by address. Its priority is the hash of the address. */
typedef struct object {
    uintptr_t start;
    size_t size;
    uint32_t id;
    struct object *sides[2];
} object;

typedef struct {
    uint64_t key;
    uint32_t space;
    bool has_complained;
    object *objects;
} pool;

typedef struct {
    pl_lock lock;
    PL_ARRAY(pool) pools;
} table;

typedef struct {
    pl_thread *thread;
    table *all;
    pool *pool;
    uint32_t stack;
} turn;

static table *lock_table(void) {
    static void *_Atomic slot;
    table *all = pl_process_state(&slot, sizeof *all);
    if (all)
        pl_acquire(&all->lock);
    return all;
}

/* The last object that starts at or before an address. */
static object *not_above(object *node, uintptr_t address) {
    object *best = NULL;
    for (; node; node = node->sides[node->start <= address])
        best = node->start <= address ? node : best;
    return best;
}

static object *around(object *root, uintptr_t address) {
    object *found = not_above(root, address);
    return found && address - found->start < found->size ? found : NULL;
}

static bool outranks(const object *one, const object *other) {
    return pl_hash(0, one->start) > pl_hash(0, other->start);
}

static void insert(object **link, object *added) {
    while (*link && outranks(*link, added))
        link = &(*link)->sides[(*link)->start < added->start];
    object **ends[2] = {&added->sides[0], &added->sides[1]};
    for (object *node = *link; node;) {
        bool is_above = node->start > added->start;
        *ends[is_above] = node;
        ends[is_above] = &node->sides[!is_above];
        node = node->sides[!is_above];
    }
    *ends[0] = *ends[1] = NULL;
    *link = added;
}

static void take_out(object **link, const object *gone) {
    while (*link != gone)
        link = &(*link)->sides[(*link)->start < gone->start];
    object *sides[2] = {gone->sides[0], gone->sides[1]};
    while (sides[0] && sides[1]) {
        bool side = outranks(sides[1], sides[0]);
        *link = sides[side];
        link = &sides[side]->sides[!side];
        sides[side] = *link;
    }
    *link = sides[0] ? sides[0] : sides[1];
}

static pool *pool_named(table *all, pl_thread *thread, const char *name) {
    uint64_t key = pl_hash_bytes(0, name, strlen(name));
    PL_EACH (known, &all->pools)
        if (known->key == key)
            return known;
    if (!pl_try_push(&all->pools, (pool){.key = key, .space = pl_new_id(PL_ID_SPACE)}))
        return NULL;
    char space[PL_LONGEST_MARK + 1];
    snprintf(space, sizeof space, "pool:%s", name);
    uint32_t hint = pl_text_id(thread, "To release, give the object back to its pool.");
    pl_record_fields(thread, PL_RECORD(SPACE, pl_last(&all->pools)->space,
                                       pl_text_id(thread, space), 0, hint, hint));
    return pl_last(&all->pools);
}

static void end_turn(const turn *now) {
    if (now->all)
        pl_release(&now->all->lock);
    pl_leave(now->thread);
}

static bool begin_turn(turn *now, pl_anchor anchor, const peakline_pool *wanted) {
    now->thread = wanted && wanted->name && pl_memory_wanted() ? pl_enter() : NULL;
    if (!now->thread)
        return false;
    now->stack = pl_stack_id(now->thread, anchor);
    now->all = lock_table();
    pl_restamp(now->thread);
    now->pool = now->all ? pool_named(now->all, now->thread, wanted->name) : NULL;
    if (!now->pool) {
        pl_recording_failed(ENOMEM);
        end_turn(now);
    }
    return now->pool != NULL;
}

static void release(const turn *now, object *gone) {
    pl_record_fields(now->thread, PL_RECORD(RELEASE, gone->id, now->stack));
    take_out(&now->pool->objects, gone);
    pl_free(gone, sizeof *gone);
}

/* The program's reports about a pool are inconsistent, so turn advice off and say why. */
static void complain(const turn *now, const char *what) {
    char note[256];
    snprintf(note, sizeof note,
             "%s, so no advice is given: report each allocation and release of the pool", what);
    if (!now->pool->has_complained) {
        pl_record_note(now->thread, note);
        pl_record_fields(now->thread, PL_RECORD(LIMITS, PL_LIMIT_HIDDEN_USES));
    }
    now->pool->has_complained = true;
}

void pl_pool_allocate(const peakline_pool *wanted, const void *address, size_t size) {
    uintptr_t start = (uintptr_t)address, last = start + size - 1;
    turn now;
    if (!size || last < start || !begin_turn(&now, PL_ANCHOR, wanted))
        return;
    for (object *old;
         (old = not_above(now.pool->objects, last)) && old->start + (old->size - 1) >= start;) {
        complain(&now, "A pool's object was allocated over one that had not been released");
        release(&now, old);
    }
    object *made = pl_allocate(sizeof *made);
    if (made) {
        *made = (object){start, size, pl_new_id(PL_ID_OBJECT), {NULL, NULL}};
        insert(&now.pool->objects, made);
        pl_record_fields(now.thread, PL_RECORD(ALLOCATE, made->id, now.pool->space, now.stack, size,
                                               PL_ALLOCATION_IMMEDIATE | PL_ALLOCATION_FIXED));
    } else {
        pl_recording_failed(ENOMEM);
    }
    if (made && !(wanted->flags & PEAKLINE_REPORTS_USES))
        pl_record_fields(now.thread, PL_RECORD(ESCAPE, made->id, PL_ESCAPE_UNREPORTED));
    end_turn(&now);
}

/* Ignores an unknown address: it may be null, an empty object's, or from before a fork. */
void pl_pool_release(const peakline_pool *wanted, const void *address) {
    turn now;
    if (!begin_turn(&now, PL_ANCHOR, wanted))
        return;
    object *gone = not_above(now.pool->objects, (uintptr_t)address);
    if (gone && gone->start == (uintptr_t)address)
        release(&now, gone);
    end_turn(&now);
}

static void add_use(const turn *now, const object *used, unsigned mode, uintptr_t first,
                    uintptr_t last) {
    __typeof__(&now->thread->fields) fields = &now->thread->fields;
    if (!pl_reserve(fields, 4)) {
        pl_recording_failed(ENOMEM);
        return;
    }
    mode &= PEAKLINE_READ | PEAKLINE_WRITE;
    first = PL_MAX(first, used->start) - used->start;
    last = PL_MIN(last - used->start, used->size - 1);
    pl_push(fields, used->id);
    pl_push(fields, mode | (mode ? PL_USE_DECLARED : 0) | PL_USE_RANGE);
    pl_push(fields, first);
    pl_push(fields, last - first + 1);
    fields->items[PL_COMMAND_USE_COUNT]++;
}

/* A range may run across several objects. */
static void add_uses(const turn *now, const peakline_use *use) {
    uintptr_t first = (uintptr_t)use->address;
    if (!use->size) {
        const object *whole = around(now->pool->objects, first);
        if (whole)
            add_use(now, whole, use->mode, whole->start, whole->start + (whole->size - 1));
        return;
    }
    uintptr_t last = first + PL_MIN(use->size - 1, UINTPTR_MAX - first);
    for (const object *used = not_above(now->pool->objects, last);
         used && used->start + (used->size - 1) >= first;
         used = used->start ? not_above(now->pool->objects, used->start - 1) : NULL)
        add_use(now, used, use->mode, first, last);
}

void pl_pool_operation(const peakline_pool *wanted, const char *name, const peakline_use *uses,
                       size_t count) {
    _Static_assert(PEAKLINE_READ == PL_USE_READ && PEAKLINE_WRITE == PL_USE_WRITE, "the same");
    turn now;
    if (!begin_turn(&now, PL_ANCHOR, wanted))
        return;
    const uint64_t fixed[PL_COMMAND_FIELDS] = {[PL_COMMAND_ID] = pl_new_id(PL_ID_COMMAND),
                                               [PL_COMMAND_KIND] = PL_LAUNCH,
                                               [PL_COMMAND_STACK] = now.stack,
                                               [PL_COMMAND_NAME] =
                                                   name ? pl_text_id(now.thread, name) : 0};
    __typeof__(&now.thread->fields) fields = &now.thread->fields;
    fields->count = 0;
    for (size_t i = 0; i < PL_COMMAND_FIELDS; i++)
        pl_push(fields, fixed[i]);
    if (fields->count < PL_COMMAND_FIELDS)
        pl_recording_failed(ENOMEM);
    for (size_t i = 0; uses && i < count && fields->count >= PL_COMMAND_FIELDS; i++)
        add_uses(&now, &uses[i]);
    pl_record_fields(now.thread, PL_RECORD_COMMAND, fields->items, fields->count);
    end_turn(&now);
}

uint32_t pl_pool_object_at(const void *address) {
    table *all = lock_table();
    uint32_t id = 0;
    if (!all)
        return 0;
    PL_EACH (one, &all->pools) {
        const object *found = around(one->objects, (uintptr_t)address);
        id = found ? found->id : id;
    }
    pl_release(&all->lock);
    return id;
}
