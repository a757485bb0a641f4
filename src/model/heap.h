/* A heap: the memory that one kind of allocator gave a process. It has the events in the order in
 * which the host made them, and the objects, uses, queues and spaces that they speak of.
 *
 * An event is named by its index. A position is the moment just before the event of that index. */
#ifndef PL_MODEL_HEAP_H
#define PL_MODEL_HEAP_H

#include "base/assert.h"
#include "frameworks/framework.h"
#include "model/process.h"
#include "symbols/stacks.h"

/* The commands of pl_command_kind come first. */
typedef enum {
    PL_EVENT_WAIT = PL_BARRIER + 1,
    PL_EVENT_ALLOCATE,
    PL_EVENT_RELEASE,
    PL_EVENT_BIND, /* A mention before the first use that can move with the allocation. */
    PL_EVENT_PIN,  /* A mention before the first use that cannot move. */
    PL_EVENT_FAILURE,
    PL_EVENT_OPERATOR,  /* A framework operator. For memory, it ends within its call. */
    PL_EVENT_HOST_COPY, /* The kind of a site only, never of an event. */
} pl_event_kind;

typedef enum {
    PL_AFTER_ALL = 1,   /* It follows every earlier command of its queue. */
    PL_AFTER_SOME = 2,  /* It has entries in `later` and `earlier`. */
    PL_AWAITED = 4,     /* Another source line waits for it or depends on it. */
    PL_INITIALISES = 8, /* It is an upload or fill into an object that has not been used. */
    PL_STAGED = 16,     /* See PL_COMMAND_STAGED. */
} pl_event_flags;

typedef struct {
    uint64_t time;
    uint32_t site;
    uint32_t subject; /* An object, or a command's position in its queue. */
    uint32_t queue;   /* 0 for none. */
    uint8_t kind, flags;
} pl_event;

static inline bool pl_is_operation(const pl_event *event) {
    return event->kind <= PL_MIGRATE || event->kind == PL_EVENT_OPERATOR;
}

/* An upload or fill that only initialises an object counts as part of the allocation, since an edit
 * moves the two together. */
static inline bool pl_is_real_operation(const pl_event *event) {
    return pl_is_operation(event) && !(event->flags & PL_INITIALISES);
}

/* The events of one kind that one thread made from one stack, and what they cost. */
typedef struct {
    const pl_stack *stack;
    uint32_t thread;
    uint8_t kind;
    bool is_old;      /* It lies in a stretch that was compacted. */
    pl_notes kernels; /* The names of the first few that were launched here. */
    uint64_t count, timed_count, device_ns, wait_ns, bytes;
    uint64_t hidden_wait_ns, pageable_bytes; /* Parts of `wait_ns` and of `bytes`. */
    pl_indexes waited_for; /* The sites of the operations that its waits covered. */
} pl_site;

/* What a timeline shows of a command or a wait, beyond its event. */
typedef struct {
    const char *name;
    uint64_t bytes, waited_ns;
    uint64_t started, device_ns; /* `started` is 0 unless the device timed it. */
} pl_detail;

typedef struct {
    uint32_t event;
    uint32_t next;       /* The object's next use. */
    unsigned range : 28; /* An index in `ranges`, or 0 for the whole object. */
    unsigned mode : 4;   /* pl_use_mode. 0 for a mention. */
} pl_use;

typedef struct {
    uint64_t bytes;
    /* Event indexes. All but `made` may be PL_NONE. If commands are pending at the release, `ended`
     * is the wait that covers them. An initialising upload or fill does not count as a use. */
    uint32_t made, released, ended, first_use, last_use;
    uint32_t needed_until;      /* The first position after every use and mention. */
    uint32_t uses, last_entry;  /* The first and last entries in its list of uses and mentions. */
    uint32_t tails, tail_count; /* Its part of the heap's `tails`: see find_tails. */
    uint32_t space, reuse_class;
    uint32_t references;
    uint32_t blocks;     /* How many allocations it stands for: 1 unless it is a sample. */
    uint8_t flags;       /* pl_allocation_flags, or pl_block_flags */
    uint8_t escape;      /* pl_escape */
    bool held_twice : 1; /* It had several references or views at its last use. */
    bool shared : 1;     /* More than one thread has handled it. */
    bool unknown_future : 1;
    bool sampled : 1;
    bool is_plain_array : 1; /* It is an array outside a pool: see arrays.h. */
} pl_object;

/* An aggregate stands for all the objects of its space that compaction dropped, at one time. */
static inline bool pl_is_aggregate(const pl_object *object) {
    return !object->blocks;
}

/* How many pending commands keep the object's memory allocated after its release. */
static inline uint32_t pl_lingering_tails(const pl_object *object) {
    return object->flags & PL_ALLOCATION_IMMEDIATE ? 0 : object->tail_count;
}

#define PL_EACH_USE(use, heap, object)                                                             \
    for (const pl_use *use = pl_use_at(heap, (object)->uses); use; use = pl_use_at(heap, use->next))

typedef struct {
    const pl_stack *stack;
    uint32_t space;
    bool in_order;
    uint32_t barrier; /* The latest barrier command, or PL_NONE. */
    pl_indexes commands;
} pl_queue;

typedef enum {
    PL_SPACE_DRIVER,    /* What a driver allocates: `cuda:0`, `cuda:pinned`, `opencl:0`. */
    PL_SPACE_USER_POOL, /* An allocator that the program itself reports: `pool:NAME`. */
    PL_SPACE_FRAMEWORK, /* A library's tensors or arrays on one device: `torch:cuda:0`. */
    PL_SPACE_HOST,
} pl_space_kind;

#define PL_HOST_SPACE "host"

/* Objects that compete for the same memory, and so have one curve and one peak. */
typedef struct pl_space {
    const char *name, *device;
    pl_space_kind kind;
    const pl_framework *framework; /* The library that it is named after, or NULL. */
    const struct pl_heap *heap;
    /* The driver's space that a framework's is carved out of, or NULL if none was recorded. */
    const struct pl_space *parent;
    const char *uuid;                      /* By which a monitor knows the device, or NULL. */
    const char *native_hint, *python_hint; /* How to release and wait, in the vendor's words. */
    const char *pool_hint;                 /* Advice for a pool that is mostly free, or NULL. */
    uint64_t peak_bytes, floor_bytes;
    uint32_t peak_event; /* The event at the peak, or PL_NONE if the space stayed empty. */
    bool floor_known;
    bool peak_is_old; /* The detailed part of the run stays over 1% below the peak. */
    bool is_bare;     /* Its objects have no pl_role, even if other spaces' objects do. */
} pl_space;

typedef struct {
    uint32_t event, space;
    uint64_t bytes; /* 0 if unknown. */
    const char *reason;
} pl_failure;

/* The host's blocks of one site that were compacted away. */
typedef struct {
    uint32_t site;
    bool are_pythons, are_samples;
    uint64_t bytes, most_held;
} pl_old_blocks;

#define PL_USES_MAY_BE_MISSING (PL_LIMIT_HIDDEN_USES | PL_LIMIT_FAILED_COMMANDS)

typedef struct pl_heap {
    pl_process *process;
    pl_heap_kind kind;
    uint32_t index;     /* Among the run's heaps. */
    uint32_t last_work; /* The last allocation or operation, or PL_NONE. */
    /* `first_detailed` is the first event after the compacted start of the trace. For
     * `first_judged`, see find_first_judged. Both are 0 if nothing was compacted. */
    uint32_t first_detailed, first_judged;
    bool was_paused;           /* Some of the host's blocks were left out. */
    unsigned limits;           /* pl_limits */
    bool fails_in_paired_heap; /* pl_paired_heap has the same failures, and reports them. */

    PL_ARRAY(pl_event) events;
    PL_ARRAY(pl_site) sites;
    PL_ARRAY(pl_object) objects;
    PL_ARRAY(pl_use) uses;
    PL_ARRAY(pl_range) ranges;
    PL_ARRAY(pl_queue) queues;
    PL_ARRAY(pl_space) spaces;
    PL_ARRAY(pl_failure) failures;
    /* By event, only if pl_read_options.details is set. Events past the end have none. */
    PL_ARRAY(pl_detail) details;
    pl_indexes covered;        /* For each command, the first event that waited for it. */
    pl_indexes later, earlier; /* Command later[i] depends on earlier[i]. Sorted by `later`. */
    pl_indexes tails;
    PL_ARRAY(pl_old_blocks) old_blocks;
    uint64_t lazy_bytes;        /* On the host: see PL_RECORD_LAZY_PAGES. */
    pl_map labels;              /* By object: its label. */
    struct pl_tensors *tensors; /* Only in a tensor heap. */
    struct pl_arrays *arrays;   /* In an array heap, and in the device heap beneath one. */
    struct pl_deep *deep;       /* NULL unless deep mode saw something. */
    struct pl_holders *holders; /* NULL if no search for holders ran. */
} pl_heap;

static inline uint32_t pl_space_index(const pl_space *space) {
    PL_ASSERT(space >= space->heap->spaces.items && space <= pl_last(&space->heap->spaces));
    return (uint32_t)(space - space->heap->spaces.items);
}

static inline const pl_use *pl_use_at(const pl_heap *heap, uint32_t index) {
    PL_ASSERT(index == PL_NONE || index < heap->uses.count);
    return index == PL_NONE ? NULL : &heap->uses.items[index];
}

static inline pl_site *pl_site_of(const pl_heap *heap, uint32_t event) {
    PL_ASSERT(event < heap->events.count);
    return &heap->sites.items[heap->events.items[event].site];
}

static inline const pl_stack *pl_stack_of(const pl_heap *heap, uint32_t event) {
    return pl_site_of(heap, event)->stack;
}

static inline bool pl_reports_failures(const pl_heap *heap) {
    return heap->failures.count && !heap->fails_in_paired_heap;
}

/* Whether the object counts just after this event. */
static inline bool pl_is_alive(const pl_object *object, uint32_t event) {
    return object->made <= event && event < object->ended;
}

/* How many events there have been by a time. */
size_t pl_count_events_by(const pl_heap *heap, uint64_t time);

/* For the builder: works out lifetimes, peaks and floors. */
void pl_heap_settle(pl_heap *heap);

/* Returns the bytes alive in a space just after each event. The caller frees it with pl_free. */
uint64_t *pl_space_curve(const pl_heap *heap, uint32_t space);

void pl_heap_free(pl_heap *heap);

#endif
