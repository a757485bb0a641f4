/* The records that stand for a compacted stretch: see trace/compact/compact.h. */
#include "load/records/loader.h"
#include "trace/compact/compact.h"

enum {
    /* A worker thread's summed samples are split into this many pieces, each attributed
     * separately. */
    ATTRIBUTED_PIECES = 64
};

_Static_assert((int)PL_PART_DEVICES == PL_HEAP_DEVICE && (int)PL_PART_TENSORS == PL_HEAP_TENSOR &&
                   (int)PL_PART_ARRAYS == PL_HEAP_ARRAY && (int)PL_PART_HOST == PL_HEAP_HOST,
               "a trace names a heap by its kind");

static pl_heap_loader *heap_field(pl_loader *loader, const pl_record *record, size_t field) {
    return &loader->heaps[pl_field(record, field) % PL_HEAP_KINDS];
}

static void load_compacted(pl_loader *loader, const pl_record *record) {
    pl_run *run = loader->run;
    run->compacted.gone_until =
        PL_MAX(run->compacted.gone_until, pl_field(record, PL_COMPACTED_GONE_UNTIL));
    run->compacted.pending_bytes =
        PL_MAX(run->compacted.pending_bytes, pl_field(record, PL_COMPACTED_PENDING_BYTES));
    if (pl_field(record, PL_COMPACTED_CAUSE) == PL_FOR_RANGE || loader->has_ended)
        return;
    run->compacted.until = PL_MAX(run->compacted.until, pl_field(record, PL_COMPACTED_UNTIL));
    run->compacted.records += pl_field(record, PL_COMPACTED_RECORDS);
    run->compacted.failures += pl_field(record, PL_COMPACTED_FAILURES);
}

/* Marks the end of the compacted part. Symbols are saved from this reading, and a later --from may
 * need frames that compaction dropped here, so look up every frame now. */
static void load_detail(pl_loader *loader) {
    if (loader->run->symbols.live)
        pl_stacks_get_all(&loader->stacks);
    for (pl_heap_kind kind = 0; kind < PL_HEAP_KINDS && !loader->has_ended; kind++) {
        pl_heap *heap = loader->heaps[kind].heap;
        heap->first_detailed = (uint32_t)heap->events.count;
        PL_EACH (site, &heap->sites)
            site->is_old = true;
        PL_EACH (object, &heap->objects)
            object->escape = object->escape ? object->escape : PL_ESCAPE_COMPACTED;
    }
}

/* Loads a made-up ALLOCATE or RELEASE, converted to the kind of record that this heap takes. */
static void load_stand_in(pl_heap_loader *into, pl_record record) {
    bool begins = record.kind == PL_RECORD_ALLOCATE;
    if (into->heap->kind == PL_HEAP_DEVICE) {
        pl_load_device_record(into, &record);
    } else if (into->heap->kind == PL_HEAP_ARRAY) {
        pl_load_array_aggregate(&into->base->arrays, &record);
    } else if (into->heap->kind == PL_HEAP_TENSOR) {
        record.kind = begins ? PL_RECORD_TENSOR : PL_RECORD_TENSOR_RELEASE;
        pl_load_tensor_record(&into->base->tensors, &record);
    } else {
        uint64_t id = pl_field(&record, PL_ALLOCATE_OBJECT),
                 bytes = pl_field(&record, PL_ALLOCATE_BYTES);
        pl_load_host_record(
            into, begins ? &(pl_record){PL_MEMBERS(BLOCK, id, 0, bytes, 0, 0), .time = record.time}
                         : &(pl_record){PL_MEMBERS(BLOCK_RELEASE, id), .time = record.time});
    }
}

/* An aggregate is one object that stands for all that compaction dropped from a space at one time.
 * It replaces the space's previous aggregate, which keeps the curve right. Its id is the complement
 * of a small number, so it cannot clash with a probe's ids. */
static void load_aggregate(pl_loader *loader, const pl_record *record) {
    pl_heap_loader *into = heap_field(loader, record, PL_AGGREGATE_PART);
    pl_heap *heap = into->heap;
    uint64_t space = pl_field(record, PL_AGGREGATE_SPACE),
             bytes = pl_field(record, PL_AGGREGATE_BYTES),
             id = ~(space * PL_HEAP_KINDS + heap->kind);
    size_t index = heap->objects.count;
    load_stand_in(into, (pl_record){PL_MEMBERS(RELEASE, id, 0), .time = record->time});
    if (bytes)
        load_stand_in(into,
                      (pl_record){PL_MEMBERS(ALLOCATE, id, space, 0, bytes), .time = record->time});
    if (index == heap->objects.count)
        return;
    heap->objects.items[index].blocks = 0;
    pl_map_put_pointer(&heap->labels, index,
                       pl_intern(&loader->run->arena, "objects whose detail was dropped"));
}

static pl_site *old_site(pl_heap_loader *into, unsigned kind, const pl_record *record) {
    uint32_t index = pl_count_call(&into->builder,
                                   pl_origin_in(into, 0, pl_field(record, PL_TOTAL_STACK)), kind);
    pl_site *site = &into->heap->sites.items[index];
    site->is_old = true;
    site->count += pl_field(record, PL_TOTAL_COUNT) - 1;
    return site;
}

static void load_samples(pl_loader *loader, const pl_stack *stack, const pl_record *record) {
    uint64_t pieces =
        loader->has_async_workers && pl_may_be_async_worker(stack) ? ATTRIBUTED_PIECES : 1;
    for (uint64_t i = 0; i < pieces; i++)
        pl_load_sample(loader,
                       (pl_thread_sample){.stack = stack,
                                          .time = record->time - i,
                                          .activity = pl_field(record, PL_TOTAL_VARIANT),
                                          .ns = pl_field(record, PL_TOTAL_NS) / pieces,
                                          .added = pl_field(record, PL_TOTAL_BYTES) / pieces,
                                          .tid = (uint32_t)pl_field(record, PL_TOTAL_TID),
                                          .has_stack = pl_field(record, PL_TOTAL_STACK) != 0,
                                          .is_sum = true});
}

/* All the callers of a compacted stretch share one span of ATTRIBUTED_PIECES nanoseconds. The
 * pieces of a sum of samples lie one nanosecond apart, so each falls within it and draws a caller.
 */
static void load_attribution(pl_loader *loader, const pl_stack *stack, const pl_record *record) {
    pl_attribution *attribution = &loader->attribution;
    if (!attribution->spans.count || pl_last(&attribution->spans)->to != record->time)
        pl_push(&attribution->spans,
                (pl_attributed_span){record->time - PL_MIN(record->time, ATTRIBUTED_PIECES),
                                     record->time, (uint32_t)attribution->callers.count, 0});
    pl_push(&attribution->callers,
            (pl_attributed_caller){stack, (pl_field(record, PL_TOTAL_NS) >> 16) + 1});
    pl_last(&attribution->spans)->count++;
}

static void load_work(pl_loader *loader, const pl_record *record) {
    uint64_t kind = pl_field(record, PL_TOTAL_KIND), variant = pl_field(record, PL_TOTAL_VARIANT);
    pl_site *site = old_site(&loader->heaps[PL_HEAP_DEVICE],
                             kind == PL_RECORD_COMMAND ? pl_command_kind_in(variant)
                             : kind == PL_RECORD_WAIT  ? PL_EVENT_WAIT
                                                       : PL_EVENT_RELEASE,
                             record);
    pl_load_kernel_name(loader, site, pl_text_field(&loader->texts, record, PL_TOTAL_NAME));
    site->bytes += pl_field(record, PL_TOTAL_BYTES);
    site->wait_ns += pl_field(record, PL_TOTAL_WAITED);
    site->hidden_wait_ns += pl_field(record, PL_TOTAL_HIDDEN);
    site->pageable_bytes += pl_field(record, PL_TOTAL_PAGEABLE);
    site->timed_count += pl_field(record, PL_TOTAL_TIMED);
    site->device_ns += pl_field(record, PL_TOTAL_NS);
}

static void load_total(pl_loader *loader, const pl_record *record) {
    const pl_stack *stack = pl_stack_field(loader, record, PL_TOTAL_STACK);
    uint64_t kind = pl_field(record, PL_TOTAL_KIND), variant = pl_field(record, PL_TOTAL_VARIANT);
    uint64_t tid = pl_field(record, PL_TOTAL_TID), waited = pl_field(record, PL_TOTAL_WAITED);
    pl_heap_loader *host = &loader->heaps[PL_HEAP_HOST];
    if (kind == PL_RECORD_SAMPLE) {
        load_samples(loader, stack, record);
    } else if (loader->has_ended) {
        return;
    } else if (kind == PL_RECORD_CLOCK) {
        pl_load_clock(loader, (uint32_t)tid);
    } else if (kind == PL_RECORD_BLOCK) {
        const pl_site *site = old_site(host, PL_EVENT_ALLOCATE, record);
        pl_push(&host->heap->old_blocks, (pl_old_blocks){(uint32_t)(site - host->heap->sites.items),
                                                         variant & PL_BLOCK_PYTHON, variant & 1,
                                                         pl_field(record, PL_TOTAL_BYTES),
                                                         pl_field(record, PL_TOTAL_MOST_HELD)});
    } else if (kind == PL_RECORD_COPY) {
        old_site(host, PL_EVENT_HOST_COPY, record)->bytes += pl_field(record, PL_TOTAL_BYTES);
    } else if (kind == PL_RECORD_ATTRIBUTION) {
        load_attribution(loader, stack, record);
    } else if (kind == PL_RECORD_COMMAND || kind == PL_RECORD_WAIT || kind == PL_RECORD_RELEASE) {
        load_work(loader, record);
    }
    if (kind == PL_RECORD_COLLECTIVE)
        loader->run->times.collective_ns += waited;
    else if (waited)
        pl_load_device_wait(loader, (uint32_t)tid, stack, waited,
                            kind == PL_RECORD_COMMAND && variant == PL_LAUNCH);
}

static void load_step_total(pl_loader *loader, const pl_record *record) {
    const char *name = pl_text_field(&loader->texts, record, PL_STEP_TOTAL_NAME);
    pl_step_total total = {.name = name ? name : pl_intern(&loader->run->arena, "(other steps)"),
                           .runs = pl_spread_in(record),
                           .operations = pl_field(record, PL_STEP_TOTAL_OPERATIONS),
                           .device_ns = pl_field(record, PL_STEP_TOTAL_DEVICE_NS),
                           .has_queues = loader->heaps[PL_HEAP_DEVICE].heap->queues.count > 1,
                           .has_timings = pl_field(record, PL_STEP_TOTAL_TIMED) > 0};
    for (size_t at = PL_STEP_TOTAL_FIELDS; at + PL_SPACE_PEAK_FIELDS <= record->field_count;
         at += PL_SPACE_PEAK_FIELDS) {
        const pl_heap_loader *of = heap_field(loader, record, at + PL_SPACE_PEAK_PART);
        uint32_t space = of->heap->kind == PL_HEAP_HOST
                             ? 0
                             : pl_look_up(&of->spaces, record->fields[at + PL_SPACE_PEAK_SPACE]);
        if (space != PL_NONE)
            pl_push(&total.peaks, (pl_step_peak){of->heap->spaces.items[space].name,
                                                 record->fields[at + PL_SPACE_PEAK_BYTES]});
    }
    pl_push(&loader->run->steps.compacted, total);
}

static void load_old_use(pl_loader *loader, const pl_record *record) {
    uint64_t user = pl_field(record, PL_OLD_USE_USER);
    pl_old_use use = {pl_stack_field(loader, record, PL_OLD_USE_MAKER)->key,
                      user ? pl_stacks_get(&loader->stacks, user - 1)->key | 1 : 0};
    pl_push(&loader->old_uses[pl_field(record, PL_OLD_USE_PART) % PL_HEAP_KINDS], use);
}

/* Advice is based only on the detailed part of a run. If a buffer is read only every thousandth
 * iteration, and the detailed part has no such iteration, it would seem dead too early. So if a
 * stack's objects had a use in the compacted part that does not recur, none of them gets advice. */
static void spare_rarely_used(pl_loader *loader) {
    for (pl_heap_kind kind = 0; kind < PL_HEAP_KINDS; kind++) {
        pl_heap *heap = loader->heaps[kind].heap;
        pl_map seen = {0}, spared = {0};
        if (!loader->old_uses[kind].count)
            continue;
        PL_EACH (object, &heap->objects) {
            uint64_t maker = pl_stack_of(heap, object->made)->key;
            if (object->made < heap->first_detailed)
                continue;
            if (object->escape)
                pl_map_put(&seen, pl_hash(maker, 0), 1);
            PL_EACH_USE (use, heap, object)
                pl_map_put(&seen, pl_hash(maker, pl_stack_of(heap, use->event)->key | 1), 1);
        }
        PL_EACH (use, &loader->old_uses[kind])
            if (!pl_map_get(&seen, pl_hash(use->maker, use->user)))
                pl_map_put(&spared, use->maker, 1);
        PL_EACH (object, &heap->objects)
            if (!object->escape && pl_map_get(&spared, pl_stack_of(heap, object->made)->key))
                object->escape = PL_ESCAPE_RARE_USE;
        pl_map_free(&seen);
        pl_map_free(&spared);
        pl_array_free(&loader->old_uses[kind]);
    }
}

void pl_load_compact_record(pl_loader *loader, const pl_record *record) {
    unsigned kind = record->kind;
    loader->thread = 0;
    if (kind == PL_RECORD_COMPACTED)
        load_compacted(loader, record);
    else if (kind == PL_RECORD_DETAIL)
        load_detail(loader);
    else if (kind == PL_RECORD_OLD_USE)
        load_old_use(loader, record);
    else if (kind == PL_RECORD_TOTAL)
        load_total(loader, record);
    else if (kind == PL_RECORD_AGGREGATE && !loader->has_ended)
        load_aggregate(loader, record);
    else if (kind == PL_RECORD_STEP_TOTAL && !loader->has_ended)
        load_step_total(loader, record);
}

/* For a compacted operator it is unknown whether its backward nodes ran, so unlink them. */
static void forget_old_graphs(pl_heap *tensors) {
    PL_EACH (one, &tensors->tensors->operators)
        if (one->first_event < tensors->first_detailed)
            one->saves = one->makes_nodes = false;
    PL_EACH (node, &tensors->tensors->nodes)
        if (node->made_by < tensors->first_detailed)
            node->made_by = PL_NONE;
}

void pl_end_compacted(pl_loader *loader) {
    spare_rarely_used(loader);
    forget_old_graphs(loader->heaps[PL_HEAP_TENSOR].heap);
}
