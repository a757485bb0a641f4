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
    PL_EVENT_PIN,  /* One that cannot. */
    PL_EVENT_FAILURE,
    PL_EVENT_OPERATOR,  /* A framework's. It is done within the call, as far as memory goes. */
    PL_EVENT_HOST_COPY, /* Only ever the kind of a site. */
} pl_event_kind;

typedef enum {
    PL_AFTER_ALL = 1,   /* It follows every earlier command of its queue. */
    PL_AFTER_SOME = 2,  /* It has entries in `later` and `earlier`. */
    PL_AWAITED = 4,     /* Another line refers to it by its event. */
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

/* Initialisation belongs to an object's allocation, and moves with it. */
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
    uint64_t hidden_wait_ns, pageable_bytes; /* Parts of the last two. */
    pl_indexes waited_for; /* The sites of the operations that its waits covered. */
} pl_site;

/* What a timeline shows of a command or a wait, beyond its event. */
typedef struct {
    const char *name;
    uint64_t bytes, waited_ns;
    uint64_t started, device_ns; /* The first is 0 unless the device timed it. */
} pl_detail;

typedef struct {
    uint32_t event;
    uint32_t next;       /* The object's next use. */
    unsigned range : 28; /* 0 for all of the object. */
    unsigned mode : 4;   /* pl_use_mode. 0 for a mention. */
} pl_use;

typedef struct {
    uint64_t bytes;
    /* Events. An object that was released with commands pending has ended only once a wait covers
     * them. Initialisation is no use. Any but the first may be PL_NONE. */
    uint32_t made, released, ended, first_use, last_use;
    uint32_t needed_until;      /* The first position after every use and mention. */
    uint32_t uses, last_entry;  /* The ends of its list, mentions and initialisation included. */
    uint32_t tails, tail_count; /* The commands that can still be pending after its last use. */
    uint32_t space, reuse_class;
    uint32_t references;
    uint32_t blocks;     /* How many it stands for: 1 unless it is a sample. */
    uint8_t flags;       /* pl_allocation_flags, or pl_block_flags */
    uint8_t escape;      /* pl_escape */
    bool held_twice : 1; /* It had several references or views at its last use. */
    bool shared : 1;     /* More than one thread has handled it. */
    bool unknown_future : 1;
    bool sampled : 1;
    bool is_plain_array : 1; /* It is an array outside a pool: see arrays.h. */
} pl_object;

/* It stands for all the objects that were compacted away at its time. */
static inline bool pl_is_aggregate(const pl_object *object) {
    return !object->blocks;
}

/* How many of its tails keep an object in its space after its release. */
static inline uint32_t pl_lingering_tails(const pl_object *object) {
    return object->flags & PL_ALLOCATION_IMMEDIATE ? 0 : object->tail_count;
}

#define PL_EACH_USE(use, heap, object)                                                             \
    for (const pl_use *use = pl_use_at(heap, (object)->uses); use; use = pl_use_at(heap, use->next))

typedef struct {
    const pl_stack *stack;
    uint32_t space;
    bool in_order;
    uint32_t barrier; /* The latest. */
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
    const char *pool_hint;                 /* Why its pool is mostly free, or NULL. */
    uint64_t peak_bytes, floor_bytes;
    uint32_t peak_event; /* The first at which the peak is reached; PL_NONE if it stayed empty. */
    bool floor_known;
    bool peak_is_old; /* Nothing near it comes after the stretch that was compacted. */
    bool is_bare;     /* Its objects have no roles, though those of another framework may. */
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
    /* The first event after the stretch that was compacted, and the first after what was left of
     * that has gone. Both are 0 if there is none. */
    uint32_t first_detailed, first_judged;
    bool was_paused;           /* Some of the host's blocks were left out. */
    unsigned limits;           /* pl_limits */
    bool fails_in_paired_heap; /* That one has the same failures, and reports them. */

    PL_ARRAY(pl_event) events;
    PL_ARRAY(pl_site) sites;
    PL_ARRAY(pl_object) objects;
    PL_ARRAY(pl_use) uses;
    PL_ARRAY(pl_range) ranges;
    PL_ARRAY(pl_queue) queues;
    PL_ARRAY(pl_space) spaces;
    PL_ARRAY(pl_failure) failures;
    /* By event, up to the last that has any, if they were asked for. */
    PL_ARRAY(pl_detail) details;
    pl_indexes covered;        /* For each command, the first event that waited for it. */
    pl_indexes later, earlier; /* Pairs of commands, sorted by the later one. */
    pl_indexes tails;
    PL_ARRAY(pl_old_blocks) old_blocks;
    uint64_t lazy_bytes;        /* On the host: see PL_RECORD_LAZY_PAGES. */
    pl_map labels;              /* By object: what the program called it. */
    struct pl_tensors *tensors; /* Only in a tensor heap. */
    struct pl_arrays *arrays;   /* In an array heap, and in the device heap beneath one. */
    struct pl_deep *deep;       /* NULL unless deep mode saw something. */
    struct pl_holders *holders; /* NULL if there was no search. */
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
