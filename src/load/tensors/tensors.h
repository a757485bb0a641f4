/* Builds a process's part for tensors, and the holders of every part, from their records. load.c
 * takes those about memory, load_operators.c those about operators and graphs, load_calls.c those
 * about compiled functions, and load_holders.c those of searches. load_workers.c and load_roles.c
 * come last. A record that refers to something unknown is passed over. */
#ifndef PL_LOAD_TENSORS_TENSORS_H
#define PL_LOAD_TENSORS_TENSORS_H

#include "load/load.h"
#include "model/tensors.h"

typedef struct {
    pl_indexes fresh;            /* The objects that it has made since its last operator. */
    PL_ARRAY(uint64_t) operands; /* Of its next operator. */
    pl_indexes nodes;            /* Those that are running, the innermost last. */
    uint32_t cause;              /* The operator whose node ran last, or PL_NONE. */
    const pl_stack *backward;    /* The stack of that backward pass. */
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

/* All zeros, apart from `base`, is ready for the first record. */
typedef struct {
    pl_loader *base; /* It has seen each record first. */
    pl_heap part;
    pl_ids spaces, objects;
    pl_indexes hidden; /* The events that may have used anything. */
    pl_map sites, specs, nn_modules, nn_module_names, nodes, variables, variables_by_name;
    PL_ARRAY(pl_tensor_thread) threads;
    pl_line_sightings samples; /* Of the main thread. */
    bool has_framework;
    uint64_t last_stack; /* The latest that had frames. */
} pl_tensor_loader;

void pl_load_tensor_record(pl_tensor_loader *loader, const pl_record *record);

/* Takes the samples of the trace and of its waits, and ignores other records. */
void pl_load_line_sighting(pl_tensor_loader *loader, const pl_record *record);

/* Frees the loader, and returns the part. It has no spaces if no framework was seen. */
pl_heap pl_tensor_loader_finish(pl_tensor_loader *loader);

/* The rest is shared by those files. */
pl_tensor_thread *pl_tensor_thread_of(pl_tensor_loader *loader);
uint32_t pl_load_tensor_event(pl_tensor_loader *loader, const pl_record *record, unsigned kind,
                              uint64_t stack);
void pl_load_tensor_use(pl_heap *part, pl_object *object, uint32_t event, unsigned mode);
void pl_load_graph_record(pl_tensor_loader *loader, const pl_record *record);
void pl_load_call_record(pl_tensor_loader *loader, const pl_record *record);
void pl_load_holder_record(pl_tensor_loader *loader, const pl_record *record);
void pl_settle_workers(pl_tensor_loader *loader);
void pl_settle_roles(pl_heap *part);

/* And these with the loader of arrays. `specs` is by id. */
void pl_load_spec(pl_arena *arena, pl_map *specs, const pl_record *record);
void pl_load_search(const pl_tensor_loader *loader, pl_heap *part, const pl_record *record);
void pl_load_sighting(const pl_tensor_loader *loader, pl_heap *part, uint32_t object,
                      const pl_record *record);

#endif
