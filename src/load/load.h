/* Builds a process from its records. load.c takes those about the devices' memory, load_commands.c
 * those about queues, and load_host.c those about the host's memory. A record that refers to
 * something unknown is passed over. */
#ifndef PL_LOAD_LOAD_H
#define PL_LOAD_LOAD_H

#include "load/attribution.h"
#include "model/order.h"
#include "model/steps.h"
#include "model/times.h"
#include "trace/ids.h"

/* A sample that waits to be told whom its thread was working for. */
typedef struct {
    const pl_stack *stack;
    pl_record_kind kind;
    uint64_t time, fields[PL_SAMPLE_FIELDS];
} pl_held_sample;

/* All zeros, apart from `heap`, `host`, `notes`, `times`, `steps`, the arena of `texts` and the
 * first five members of `stacks`, is ready for the first record. */
typedef struct {
    pl_heap *heap, *host;
    pl_notes *notes;
    pl_times *times;
    pl_step_runs *steps;
    pl_texts texts;
    pl_stacks stacks;
    pl_order order;
    pl_ids spaces, queues, objects, commands;
    pl_map thread_of_stream, sites, ranges, waits, blocks, correlation_ids, names;
    pl_map bindings;   /* In deep mode, by object: `needed_until` after and before its latest
                          bindings. */
    uint32_t thread;   /* Counted from 1. */
    pl_map attributed; /* By thread: the stack of the call that it works for. */
    pl_indexes tids;   /* Of those threads. */
    pl_attribution attribution;
    PL_ARRAY(pl_held_sample) held_samples;
    bool may_attribute, has_ended, keeps_details;
    pl_detail unkept;
} pl_loader;

void pl_load_record(pl_loader *loader, const pl_record *record, uint32_t stream);
/* Call it after the trace's last record, and before the first of the launcher's samples. */
void pl_load_end_of_trace(pl_loader *loader);
void pl_load_launchers_record(pl_loader *loader, const pl_record *record);
void pl_loader_free(pl_loader *loader);

/* The rest is shared by the files. */
void pl_load_sample(pl_loader *loader, const pl_stack *stack, const pl_record *record);
/* Adds it to the site, and returns it as people read it. NULL stays NULL. */
const char *pl_load_kernel_name(pl_loader *loader, pl_site *site, const char *name);
void pl_load_queue(pl_loader *loader, const pl_record *record);
void pl_load_command(pl_loader *loader, const pl_record *record);
void pl_load_wait(pl_loader *loader, const pl_record *record);
void pl_load_timing(pl_loader *loader, const pl_record *record);
void pl_load_block(pl_loader *loader, const pl_record *record);
void pl_load_block_release(pl_loader *loader, const pl_record *record);
void pl_load_await(pl_loader *loader, const pl_record *record);
void pl_load_copy(pl_loader *loader, const pl_record *record);

uint32_t pl_load_site(pl_loader *loader, pl_heap *heap, unsigned kind, uint64_t stack);
uint32_t pl_load_event(pl_loader *loader, pl_heap *heap, const pl_record *record, unsigned kind,
                       uint64_t stack);

/* Where to put an event's details, whether they are kept or not. */
pl_detail *pl_load_detail(pl_loader *loader, uint32_t event);

/* Appends a use, which must belong to the latest event, to an object's list. */
void pl_load_use(pl_loader *loader, pl_object *object, pl_use use);

#endif
