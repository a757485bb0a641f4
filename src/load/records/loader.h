/* What the files of this folder share. loader.c gives each record to the file for its topic. */
#ifndef PL_LOAD_RECORDS_LOADER_H
#define PL_LOAD_RECORDS_LOADER_H

#include "base/assert.h"
#include "load/records/attribution.h"
#include "load/records/records.h"
#include "model/builder.h"
#include "model/deep.h"
#include "trace/ids.h"

/* A trace's ids, and the indexes that they have in one heap. */
typedef struct {
    pl_loader *base;
    pl_builder builder;
    pl_heap *heap;
    pl_ids spaces, queues, objects, commands;
    pl_map ranges;       /* By a hash of the range: its index. */
    pl_map bindings;     /* In deep mode, by object: see note_binding in devices.c. */
    pl_map observations; /* By thread: its latest deep-mode observation's index plus 1. */
} pl_heap_loader;

typedef struct {
    pl_indexes fresh;            /* Objects that the thread has made since its last operator. */
    PL_ARRAY(uint64_t) operands; /* From OPERANDS records, for the thread's next operator. */
    pl_indexes nodes;            /* The running backward nodes, innermost last. */
    uint32_t cause;              /* The operator whose node ran last, or PL_NONE. */
    const pl_stack *backward;    /* The stack of that backward pass. */
    bool runs_for_another;       /* It was asked for by another thread. */
    uint32_t made_in_node;       /* How many objects the innermost running node has made. */
    pl_role phase;
    uint64_t phase_began;
    pl_indexes made_in_phase;
} pl_tensor_thread;

/* A moment at which one of the user's lines was running or waiting. */
typedef struct {
    uint64_t time;
    const pl_stack *stack;
} pl_line_sighting;

typedef PL_ARRAY(pl_line_sighting) pl_line_sightings;

typedef struct {
    pl_loader *base;
    pl_heap_loader *own;
    pl_heap *heap;
    pl_map specs, nn_modules, nn_module_names, nodes;
    PL_ARRAY(pl_tensor_thread) threads;
    pl_line_sightings samples; /* Of the main thread. */
    bool has_begun, has_framework;
    uint64_t last_stack; /* The latest stack id that was not 0. */
} pl_tensor_loader;

/* The array heap is given the same queues, commands and waits as the device heap, but takes an
 * object's id to mean the array that lies in that object. */
typedef struct {
    pl_heap_loader *own, *devices;
    pl_ids spaces;      /* From a space of the device heap to that of the array heap. */
    pl_indexes beneath; /* For each array, the object that it lies in, or PL_NONE. */
    pl_map specs, bins, bin_of_segment;
    bool has_missed; /* Some arrays lie in objects that are not known. */
} pl_array_loader;

/* A sample of a thread, or a sum of such samples from a compacted stretch. */
typedef struct {
    const pl_stack *stack;
    uint64_t time, activity, ns;
    uint64_t added; /* See pl_activity for its meaning. */
    uint32_t tid;
    bool has_stack, is_sum;
} pl_thread_sample;

/* In the compacted part, stack `user` used an object that stack `maker` made. Both are stack keys,
 * and `user` is 0 if the object escaped. */
typedef struct {
    uint64_t maker, user;
} pl_old_use;

struct pl_loader {
    pl_run *run;
    pl_process *process;
    pl_signals *signals;
    bool keeps_details, has_begun, has_ended;
    pl_texts texts;
    pl_stacks stacks;

    uint32_t thread; /* The current record's thread, from 1, or 0 if unknown. */
    pl_indexes tids; /* By `thread` minus 1. */
    pl_map thread_of_stream;
    pl_map backward_callers; /* By thread: the forward stack of its latest backward node. */
    bool has_async_workers;  /* See attribution.h. */
    pl_attribution attribution;
    PL_ARRAY(pl_thread_sample) unattributed; /* Worker samples, until the trace ends. */

    pl_heap_loader heaps[PL_HEAP_KINDS];
    pl_tensor_loader tensors;
    pl_array_loader arrays;
    pl_map blocks; /* By id: a live host object's index plus 1. */
    pl_map correlation_ids, kernel_names, variables, variables_by_name;
    pl_detail unkept_detail;
    size_t first_step; /* The run's earlier steps belong to other traces. */
    pl_map open_steps; /* By thread and key: the innermost open step's index plus 1. */
    PL_ARRAY(pl_old_use) old_uses[PL_HEAP_KINDS];
};

static inline const pl_stack *pl_stack_field(pl_loader *loader, const pl_record *record,
                                             size_t field) {
    return pl_stacks_get(&loader->stacks, pl_field(record, field));
}

/* The origin of an event that the current thread makes from the stack with this id. */
static inline pl_event_origin pl_origin_in(pl_heap_loader *into, uint64_t time, uint64_t stack_id) {
    pl_loader *loader = into->base;
    const pl_stack *stack = pl_stacks_get(&loader->stacks, stack_id);
    /* On a GPU, autograd has its own thread with no user frames, so use the forward call's
     * stack. */
    const pl_stack *caller = into->heap->kind == PL_HEAP_DEVICE && !stack->count
                                 ? pl_map_get_pointer(&loader->backward_callers, loader->thread)
                                 : NULL;
    return (pl_event_origin){time, caller ? caller : stack, loader->thread};
}

/* An unknown kind, from a later release, is treated as a launch. */
static inline pl_command_kind pl_command_kind_in(uint64_t field) {
    return field >= PL_LAUNCH && field <= PL_BARRIER ? (pl_command_kind)field : PL_LAUNCH;
}

/* Returns `ns`, or 0 if the run was paused at `time`. */
static inline uint64_t pl_unless_paused(const pl_loader *loader, uint64_t time, uint64_t ns) {
    return pl_was_paused(&loader->run->times, time) ? 0 : ns;
}

/* devices.c, for the device heap and the array heap. Ignores records of other kinds. */
void pl_load_device_record(pl_heap_loader *into, const pl_record *record);
/* Loads a SPACE record under the given name. */
uint32_t pl_load_space(pl_heap_loader *into, const pl_record *record, const char *name);

/* commands.c and correlation.c */
void pl_load_queue(pl_heap_loader *into, const pl_record *record);
void pl_load_command(pl_heap_loader *into, const pl_record *record);
void pl_load_wait(pl_heap_loader *into, const pl_record *record);
void pl_load_timing(pl_heap_loader *into, const pl_record *record);
void pl_load_correlation_id(pl_heap_loader *into, const pl_record *record);
void pl_load_correlation_id_timing(pl_heap_loader *into, const pl_record *record);
void pl_load_correlation_id_wait(pl_heap_loader *into, const pl_record *record);
/* Demangles a kernel's name, adds it to the site, and returns it. NULL stays NULL. */
const char *pl_load_kernel_name(pl_loader *loader, pl_site *site, const char *name);
/* Where to write an event's details. If they are not being kept, this is a scratch slot. */
pl_detail *pl_load_detail(pl_heap_loader *into, uint32_t event);

/* host.c ignores other kinds. */
void pl_load_host_record(pl_heap_loader *host, const pl_record *record);

/* samples.c */
void pl_load_clock(pl_loader *loader, uint32_t tid);
void pl_load_sample(pl_loader *loader, pl_thread_sample sample);
/* A probe turns the samples off during a wait. It cannot for a launch, which is known to have
 * waited only afterwards: `was_sampled` says so. */
void pl_load_device_wait(pl_loader *loader, uint32_t tid, const pl_stack *stack, uint64_t ns,
                         bool was_sampled);

/* marks.c: labels, @profile functions and steps. */
void pl_load_mark(pl_loader *loader, const pl_record *record);
void pl_load_step(pl_loader *loader, const pl_record *record);
/* Notes `ns` of device time for a command that was enqueued at `enqueued`. */
void pl_load_step_work(pl_loader *loader, uint64_t enqueued, uint64_t ns);
void pl_end_steps(pl_loader *loader);

/* tensors.c takes the records about memory, operators.c those about operators and graphs, and
 * calls.c those about compiled functions. workers.c and roles.c come last. */
void pl_load_tensor_record(pl_tensor_loader *loader, const pl_record *record);
void pl_load_graph_record(pl_tensor_loader *loader, const pl_record *record);
void pl_load_call_record(pl_tensor_loader *loader, const pl_record *record);
pl_tensor_thread *pl_tensor_thread_of(pl_tensor_loader *loader);
pl_event_origin pl_tensor_origin(pl_tensor_loader *loader, const pl_record *record, size_t field);
/* `specs` is by id. */
void pl_load_spec(pl_arena *arena, pl_map *specs, const pl_record *record);
void pl_load_line_sighting(pl_tensor_loader *loader, const pl_thread_sample *sample);
void pl_settle_workers(pl_tensor_loader *loader);
void pl_settle_roles(pl_heap *heap);
void pl_end_tensor_loader(pl_tensor_loader *loader);

/* arrays.c. Call it for each record after the device heap has loaded that record. */
void pl_load_array_record(pl_array_loader *loader, const pl_record *record);
/* Loads an ALLOCATE or RELEASE of an aggregate in the array heap. */
void pl_load_array_aggregate(pl_array_loader *loader, const pl_record *record);
void pl_end_array_loader(pl_array_loader *loader);

/* holders.c */
void pl_load_holder_record(pl_loader *loader, const pl_record *record);

/* deep.c */
void pl_load_deep_record(pl_heap_loader *into, const pl_record *record);
void pl_place_tensor_observations(pl_heap *heap);
/* Returns an object's deep-mode data, and creates it if needed. */
pl_inside *pl_make_inside(pl_heap *heap, uint32_t object);

/* compacted.c: the records that stand for a compacted stretch. */
void pl_load_compact_record(pl_loader *loader, const pl_record *record);
void pl_end_compacted(pl_loader *loader);

#endif
