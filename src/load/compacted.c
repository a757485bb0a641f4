#include "load/compacted.h"

#include "trace/compact/compact.h"

#include "trace/writer.h"

#include <inttypes.h>

enum {
    /* A sum of samples is cut into so many, for each to be lent to a line of its own. */
    LENT_PIECES = 64
};

static pl_heap *part_of(pl_loaders *all, uint64_t part) {
    pl_heap *const parts[PL_PARTS] = {&all->devices, &all->tensors.part, &all->arrays.part,
                                      &all->host};
    return parts[part % PL_PARTS];
}

static void load_compacted(pl_loaders *all, const pl_record *record) {
    pl_run *run = all->run;
    run->compacted.gone_until =
        PL_MAX(run->compacted.gone_until, pl_field(record, PL_COMPACTED_GONE_UNTIL));
    run->compacted.pending_bytes =
        PL_MAX(run->compacted.pending_bytes, pl_field(record, PL_COMPACTED_PENDING_BYTES));
    if (pl_field(record, PL_COMPACTED_CAUSE) == PL_FOR_RANGE || all->base.has_ended)
        return;
    run->compacted.until = PL_MAX(run->compacted.until, pl_field(record, PL_COMPACTED_UNTIL));
    run->compacted.records += pl_field(record, PL_COMPACTED_RECORDS);
    run->compacted.failures += pl_field(record, PL_COMPACTED_FAILURES);
}

/* Another range of the run may need any frame's lines, and they can be found only here and now. */
static void load_detail(pl_loaders *all) {
    if (all->run->symbols.live)
        pl_stacks_get_all(&all->base.stacks);
    for (pl_part number = 0; number < PL_PARTS && !all->base.has_ended; number++) {
        pl_heap *part = part_of(all, number);
        part->first_detailed = (uint32_t)part->events.count;
        PL_EACH (site, &part->sites)
            site->is_old = true;
        PL_EACH (object, &part->objects)
            object->escape = object->escape ? object->escape : PL_ESCAPE_COMPACTED;
    }
}

static void load_aggregate(pl_loaders *all, const pl_record *record) {
    pl_part number = pl_field(record, PL_AGGREGATE_PART) % PL_PARTS;
    pl_heap *part = part_of(all, number);
    uint64_t space = pl_field(record, PL_AGGREGATE_SPACE),
             bytes = pl_field(record, PL_AGGREGATE_BYTES), id = ~(space * PL_PARTS + number);
    uint64_t time = record->time;
    size_t index = part->objects.count;
    pl_record end = {PL_MEMBERS(RELEASE, id, 0), .time = time};
    pl_record start = {PL_MEMBERS(ALLOCATE, id, space, 0, bytes), .time = time};
    if (number == PL_PART_HOST) {
        pl_load_block_release(&all->base, &end);
        pl_load_block(&all->base,
                      &(pl_record){PL_MEMBERS(BLOCK, id, 0, bytes, 0, 0), .time = time});
    } else if (number == PL_PART_ARRAYS) {
        pl_load_array_aggregate(&all->arrays, time, id, space, bytes);
    } else if (number == PL_PART_TENSORS) {
        end.kind = PL_RECORD_TENSOR_RELEASE;
        start.kind = PL_RECORD_TENSOR;
    }
    for (size_t i = 0; number <= PL_PART_TENSORS && i <= (bytes > 0); i++) {
        pl_load_record(&all->base, i ? &start : &end, PL_NONE);
        pl_load_tensor_record(&all->tensors, i ? &start : &end);
    }
    if (index == part->objects.count)
        return;
    part->objects.items[index].blocks = 0;
    pl_map_put_pointer(&part->labels, index,
                       pl_intern(&all->run->arena, "objects whose detail was dropped"));
}

static pl_site *old_site(pl_loader *loader, pl_heap *part, unsigned kind, const pl_record *record) {
    uint32_t index = pl_load_site(loader, part, kind, pl_field(record, PL_TOTAL_STACK));
    pl_site *site = &part->sites.items[index];
    site->is_old = true;
    site->count += pl_field(record, PL_TOTAL_COUNT) - 1;
    return site;
}

static void load_samples(pl_loader *loader, const pl_stack *stack, const pl_record *record) {
    uint64_t pieces = loader->may_attribute && pl_may_be_lent(stack) ? LENT_PIECES : 1;
    for (uint64_t i = 0; i < pieces; i++)
        pl_load_sample(
            loader, stack,
            &(pl_record){.kind = record->kind,
                         .time = record->time - i,
                         .fields = PL_FIELDS(pl_field(record, PL_TOTAL_TID),
                                             pl_field(record, PL_TOTAL_STACK),
                                             pl_field(record, PL_TOTAL_VARIANT),
                                             pl_field(record, PL_TOTAL_NS) / pieces,
                                             pl_field(record, PL_TOTAL_BYTES) / pieces)});
}

/* All the lines that were worked for share one stretch, which is just long enough for those pieces.
 */
static void load_attribution(pl_loader *loader, const pl_stack *stack, const pl_record *record) {
    pl_attribution *attribution = &loader->attribution;
    if (!attribution->stretches.count || pl_last(&attribution->stretches)->to != record->time)
        pl_push(&attribution->stretches,
                (pl_attributed_span){record->time - PL_MIN(record->time, LENT_PIECES), record->time,
                                     (uint32_t)attribution->callers.count, 0});
    pl_push(&attribution->callers,
            (pl_attributed_caller){stack, (pl_field(record, PL_TOTAL_NS) >> 16) + 1});
    pl_last(&attribution->stretches)->count++;
}

static void load_work(pl_loader *loader, const pl_record *record) {
    uint64_t kind = pl_field(record, PL_TOTAL_KIND), variant = pl_field(record, PL_TOTAL_VARIANT);
    unsigned command =
        variant >= PL_LAUNCH && variant <= PL_BARRIER ? (unsigned)variant : PL_LAUNCH;
    pl_site *site = old_site(loader, loader->heap,
                             kind == PL_RECORD_COMMAND ? command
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
    const pl_stack *stack = pl_stacks_get(&loader->stacks, pl_field(record, PL_TOTAL_STACK));
    uint64_t kind = pl_field(record, PL_TOTAL_KIND), variant = pl_field(record, PL_TOTAL_VARIANT);
    uint64_t tid = pl_field(record, PL_TOTAL_TID), waited = pl_field(record, PL_TOTAL_WAITED);
    pl_heap *host = loader->host;
    if (kind == PL_RECORD_SAMPLE) {
        load_samples(loader, stack, record);
    } else if (loader->has_ended) {
        return;
    } else if (kind == PL_RECORD_CLOCK) {
        pl_load_sample(loader, stack, &(pl_record){PL_MEMBERS(CLOCK, tid), .time = record->time});
    } else if (kind == PL_RECORD_BLOCK) {
        const pl_site *site = old_site(loader, host, PL_EVENT_ALLOCATE, record);
        pl_push(&host->old_blocks,
                (pl_old_blocks){(uint32_t)(site - host->sites.items), variant & PL_BLOCK_PYTHON,
                                variant & 1, pl_field(record, PL_TOTAL_BYTES),
                                pl_field(record, PL_TOTAL_MOST_HELD)});
    } else if (kind == PL_RECORD_COPY) {
        old_site(loader, host, PL_EVENT_HOST_COPY, record)->bytes +=
            pl_field(record, PL_TOTAL_BYTES);
    } else if (kind == PL_RECORD_ATTRIBUTION) {
        load_attribution(loader, stack, record);
    } else if (kind == PL_RECORD_COMMAND || kind == PL_RECORD_WAIT || kind == PL_RECORD_RELEASE) {
        load_work(loader, record);
    }
    if (kind == PL_RECORD_COLLECTIVE)
        loader->times->collective_ns += waited;
    else if (waited)
        pl_times_add_device_wait(loader->times, loader->heap->process->pid, (uint32_t)tid, stack,
                                 waited);
}

static void load_step_total(pl_loaders *all, const pl_record *record) {
    const char *name = pl_text_field(&all->base.texts, record, PL_STEP_TOTAL_NAME);
    pl_step_total total = {.name = name ? name : pl_intern(&all->run->arena, "(other steps)"),
                           .runs = pl_spread_in(record),
                           .operations = pl_field(record, PL_STEP_TOTAL_OPERATIONS),
                           .device_ns = pl_field(record, PL_STEP_TOTAL_DEVICE_NS),
                           .has_queues = all->devices.queues.count > 1,
                           .has_timings = pl_field(record, PL_STEP_TOTAL_TIMED) > 0};
    const pl_ids *const spaces[] = {&all->base.spaces, &all->tensors.spaces,
                                    &all->arrays.own.spaces};
    for (size_t at = PL_STEP_TOTAL_FIELDS; at + PL_SPACE_PEAK_FIELDS <= record->field_count;
         at += PL_SPACE_PEAK_FIELDS) {
        pl_part part = record->fields[at + PL_SPACE_PEAK_PART] % PL_PARTS;
        uint32_t space = part == PL_PART_HOST
                             ? 0
                             : pl_look_up(spaces[part], record->fields[at + PL_SPACE_PEAK_SPACE]);
        if (space != PL_NONE)
            pl_push(&total.peaks, (pl_step_peak){part_of(all, part)->spaces.items[space].name,
                                                 record->fields[at + PL_SPACE_PEAK_BYTES]});
    }
    pl_push(&all->run->steps.compacted, total);
}

static void load_old_use(pl_loaders *all, const pl_record *record) {
    uint64_t user = pl_field(record, PL_OLD_USE_USER);
    pl_old_use use = {pl_stacks_get(&all->base.stacks, pl_field(record, PL_OLD_USE_MAKER))->key,
                      user ? pl_stacks_get(&all->base.stacks, user - 1)->key | 1 : 0};
    pl_push(&all->old_uses[pl_field(record, PL_OLD_USE_PART) % PL_PARTS], use);
}

void pl_spare_rarely_used(pl_loaders *all) {
    for (pl_part number = 0; number < PL_PARTS; number++) {
        pl_heap *part = part_of(all, number);
        pl_map seen = {0}, spared = {0};
        if (!all->old_uses[number].count)
            continue;
        PL_EACH (object, &part->objects) {
            uint64_t maker = pl_stack_of(part, object->made)->key;
            if (object->made < part->first_detailed)
                continue;
            if (object->escape)
                pl_map_put(&seen, pl_hash(maker, 0), 1);
            PL_EACH_USE (use, part, object)
                pl_map_put(&seen, pl_hash(maker, pl_stack_of(part, use->event)->key | 1), 1);
        }
        PL_EACH (use, &all->old_uses[number])
            if (!pl_map_get(&seen, pl_hash(use->maker, use->user)))
                pl_map_put(&spared, use->maker, 1);
        PL_EACH (object, &part->objects)
            if (!object->escape && pl_map_get(&spared, pl_stack_of(part, object->made)->key))
                object->escape = PL_ESCAPE_RARE_USE;
        pl_map_free(&seen);
        pl_map_free(&spared);
        pl_array_free(&all->old_uses[number]);
    }
}

void pl_load_compact_record(pl_loaders *all, const pl_record *record) {
    unsigned kind = record->kind;
    all->base.thread = 0;
    if (kind == PL_RECORD_COMPACTED)
        load_compacted(all, record);
    else if (kind == PL_RECORD_DETAIL)
        load_detail(all);
    else if (kind == PL_RECORD_OLD_USE)
        load_old_use(all, record);
    else if (kind == PL_RECORD_TOTAL)
        load_total(&all->base, record);
    else if (kind == PL_RECORD_AGGREGATE && !all->base.has_ended)
        load_aggregate(all, record);
    else if (kind == PL_RECORD_STEP_TOTAL && !all->base.has_ended)
        load_step_total(all, record);
}

void pl_forget_old_graphs(pl_heap *tensors) {
    if (!tensors->tensors || !tensors->first_detailed)
        return;
    PL_EACH (one, &tensors->tensors->operators)
        if (one->first_event < tensors->first_detailed)
            one->saves = one->makes_nodes = false;
    PL_EACH (node, &tensors->tensors->nodes)
        if (node->made_by < tensors->first_detailed)
            node->made_by = PL_NONE;
}

bool pl_note_compaction(pl_run *run, pl_error *error) {
    uint64_t gone = run->compacted.gone_until, start = run->from ? run->from : run->to;
    pl_figure gone_for = pl_duration(pl_run_time(run, gone)),
              until = pl_duration(pl_run_time(run, run->compacted.until));
    if (gone && start < gone)
        return pl_fail(
            error,
            "the first %s were thinned to stay within --max-size, so only a later range can be chosen",
            gone_for.text);
    if (pl_run_is_window(run)) {
        if (gone > run->start_time)
            PL_ADD_NOTE(
                run,
                "The recording began in a stretch that was thinned to stay within --max-size, so its totals include what came before");
        run->complete &= gone <= run->start_time;
        return true;
    }
    if (!run->compacted.until)
        return true;
    if (gone && !run->from)
        PL_ADD_NOTE(
            run,
            "To stay within --max-size, the detail of the first %s was dropped. Its totals, its curve and what was alive at the peak remain",
            gone_for.text);
    if (run->compacted.until > gone)
        PL_ADD_NOTE(run,
                    "The run is too long to analyse in full, so %" PRIu64
                    " events up to %s are only summed up: --from and --to look into %s",
                    run->compacted.records, until.text,
                    gone && !run->from ? "those that remain" : "them");
    PL_ADD_NOTE(run,
                "Advice rests on what came after %s, and none is given for what was made before",
                until.text);
    if (run->compacted.failures)
        PL_ADD_NOTE(run, "%" PRIu64 " %s failed before %s", run->compacted.failures,
                    run->compacted.failures == 1 ? "allocation" : "allocations", until.text);
    return true;
}
