/* Makes the model: processes, and in their heaps the spaces, sites, events and objects. Every
 * loader goes through this, and so can a test that has no trace:
 *
 *     pl_run run;
 *     pl_start_run(&run);
 *     pl_builder device = pl_start_heap(&run, pl_add_process(&run), PL_HEAP_DEVICE);
 *     uint32_t space = pl_add_space(&device, (pl_space){.name = "cuda:0"});
 *     uint32_t buffer = pl_add_object(&device, (pl_event_origin){10, stack}, space, 4096);
 *     pl_event_origin later = {20, stack};
 *     uint32_t launch = pl_add_command(&device, later, PL_LAUNCH, 0, 0, true);
 *     pl_add_use(&device, buffer, (pl_use){.event = launch, .mode = PL_USE_READ});
 *     pl_add_release(&device, (pl_event_origin){30, stack}, buffer);
 *     pl_end_heap(&device);
 *     pl_end_run(&run);
 *
 * Each pl_add function returns the index of what it made. The indexes that it is given must exist:
 * a loader checks what a file says before it comes here. */
#ifndef PL_MODEL_BUILDER_H
#define PL_MODEL_BUILDER_H

#include "model/order.h"
#include "model/run.h"
#include "model/tensors.h"

/* When an event happened, and which call made it. */
typedef struct {
    uint64_t time;
    const pl_stack *stack;
    uint32_t thread; /* Counted from 1 within the process. 0 if unknown. */
} pl_event_origin;

/* Builds one heap, event by event. */
typedef struct {
    pl_heap *heap;
    pl_order order;
    pl_map sites; /* By stack, thread and kind: the site's index plus 1. */
    pl_map waits; /* The (wait, operation) pairs of sites already in `waited_for`. */
    /* The events that may have used any tensor, and those of them that may have used a gradient. */
    pl_indexes hidden_uses, hidden_gradient_uses;
} pl_builder;

void pl_start_run(pl_run *run);
pl_process *pl_add_process(pl_run *run);

/* A host heap starts with its only space. Any other heap starts with queue 0, which means "no
 * queue". */
pl_builder pl_start_heap(pl_run *run, pl_process *process, pl_heap_kind kind);

/* Fills in the space's kind and framework. pl_end_run sets its parent. */
uint32_t pl_add_space(pl_builder *builder, pl_space space);
/* `space` may be PL_NONE. */
uint32_t pl_add_queue(pl_builder *builder, const pl_stack *stack, uint32_t space, bool in_order);

/* Counts a call that has no event, and returns its site. `kind` is a pl_event_kind or a command's.
 */
uint32_t pl_count_call(pl_builder *builder, pl_event_origin origin, unsigned kind);
uint32_t pl_add_event(pl_builder *builder, pl_event_origin origin, unsigned kind, uint32_t subject);
/* Attributes an event to another stack, such as that of the line for which a worker thread ran. */
void pl_move_event(pl_builder *builder, uint32_t event, const pl_stack *stack);

/* Returns the index of the object, not of its event. In a tensor heap, also adds an empty
 * pl_tensor. */
uint32_t pl_add_object(pl_builder *builder, pl_event_origin origin, uint32_t space, uint64_t bytes);
uint32_t pl_add_release(pl_builder *builder, pl_event_origin origin, uint32_t object);
uint32_t pl_add_failure(pl_builder *builder, pl_event_origin origin, uint32_t space, uint64_t bytes,
                        const char *reason);

/* A command on queue 0 is done within its call. The call blocked for `waited_ns` before the
 * origin's time. With `after_all`, the command follows all that its queue had when the call began,
 * and otherwise only the queue's latest barrier. */
uint32_t pl_add_command(pl_builder *builder, pl_event_origin origin, pl_command_kind kind,
                        uint32_t queue, uint64_t waited_ns, bool after_all);
/* Makes `command`, which must be the latest event, depend on an earlier command. */
void pl_add_dependency(pl_builder *builder, uint32_t command, uint32_t earlier);

/* `wait` is the latest event: a PL_EVENT_WAIT, or a command that blocks. It waited for one command,
 * or for all that a queue had been given by the time `began`. */
void pl_wait_for_command(pl_builder *builder, uint32_t wait, uint32_t command);
void pl_wait_for_queue(pl_builder *builder, uint32_t wait, uint32_t queue, uint64_t began);

/* Only in a tensor heap. Returns the operator's event, which also becomes its `first_event`. */
uint32_t pl_add_operator(pl_builder *builder, pl_event_origin origin, pl_operator added);
/* Says that an event, such as a compiled function, may have used any tensor that is alive. A pass
 * through a network, forward or backward, is taken to leave the parameters' gradients alone. */
void pl_add_hidden_uses(pl_builder *builder, uint32_t event, bool is_in_network);

/* The latest event uses an object, or only mentions it if the mode is 0. */
void pl_add_use(pl_builder *builder, uint32_t object, pl_use use);
/* A call that has no event of its own needs the object's handle, on this thread. */
void pl_add_mention(pl_builder *builder, uint32_t object, uint32_t thread);

/* Frees the builder. The heap stays with its process. */
void pl_end_heap(pl_builder *builder);
/* Frees a heap after pl_end_heap, and removes it from its process. */
void pl_drop_heap(pl_heap *heap);

/* Works out lifetimes, peaks, floors and the spaces' parents, and lists the heaps. Call it once
 * every heap has been ended, and the processes' endings are known. */
void pl_end_run(pl_run *run);
/* Rebuilds the run's list of heaps after pl_drop_heap. Drops processes that have no heap left. */
void pl_list_heaps(pl_run *run);

#endif
