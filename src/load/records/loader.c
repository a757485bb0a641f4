#include "load/records/loader.h"

pl_loader *pl_start_loader(pl_run *run, pl_signals *signals, bool keeps_details) {
    pl_loader *loader = pl_allocate(sizeof *loader);
    *loader = (pl_loader){.run = run,
                          .process = pl_add_process(run),
                          .signals = signals,
                          .keeps_details = keeps_details,
                          .texts = {.arena = &run->arena, .aliases = &run->aliases},
                          .stacks = {.symbols = &run->symbols,
                                     .texts = &loader->texts,
                                     .user_code_filter = &run->user_code_filter,
                                     .folder = run->working_folder,
                                     .started_at = run->started_at},
                          .first_step = run->steps.runs.count};
    pl_heap_loader *heaps = loader->heaps;
    for (pl_heap_kind kind = 0; kind < PL_HEAP_KINDS; kind++) {
        pl_builder builder = pl_start_heap(run, loader->process, kind);
        heaps[kind] = (pl_heap_loader){loader, builder, .heap = builder.heap};
    }
    heaps[PL_HEAP_HOST].heap->was_paused = run->times.pauses.count > 0;
    loader->tensors =
        (pl_tensor_loader){loader, &heaps[PL_HEAP_TENSOR], .heap = heaps[PL_HEAP_TENSOR].heap};
    loader->arrays = (pl_array_loader){&heaps[PL_HEAP_ARRAY], .devices = &heaps[PL_HEAP_DEVICE]};
    return loader;
}

pl_process *pl_loaded_process(const pl_loader *loader) {
    return loader->process;
}

static void load_sample(pl_loader *loader, const pl_record *record) {
    pl_thread_sample sample = {.stack = pl_stack_field(loader, record, PL_SAMPLE_STACK),
                               .time = record->time,
                               .activity = pl_field(record, PL_SAMPLE_ACTIVITY),
                               .ns = pl_field(record, PL_SAMPLE_NS),
                               .added = pl_field(record, PL_SAMPLE_ADDED),
                               .tid = (uint32_t)pl_field(record, PL_SAMPLE_TID),
                               .has_stack = pl_field(record, PL_SAMPLE_STACK) != 0};
    pl_load_sample(loader, sample);
    pl_load_line_sighting(&loader->tensors, &sample);
}

/* Loads the kinds of record that both a trace and the launcher's waits file have. */
void pl_load_launchers_record(pl_loader *loader, const pl_record *record) {
    if (record->kind == PL_RECORD_TEXT)
        pl_texts_define(&loader->texts, record);
    else if (record->kind == PL_RECORD_NOTE)
        pl_load_note(loader->run, record);
    else if (record->kind == PL_RECORD_MODULE)
        pl_stacks_define_module(&loader->stacks, record);
    else if (record->kind == PL_RECORD_FRAME)
        pl_stacks_define_frame(&loader->stacks, record);
    else if (record->kind == PL_RECORD_CLOCK)
        pl_load_clock(loader, (uint32_t)pl_field(record, PL_CLOCK_TID));
    else if (record->kind == PL_RECORD_SAMPLE)
        load_sample(loader, record);
    else if (pl_rules_of(record->kind)->topic == PL_TOPIC_COMPACTION)
        pl_load_compact_record(loader, record);
}

static void load_core_record(pl_loader *loader, const pl_record *record, uint32_t stream) {
    pl_process *process = loader->process;
    switch (record->kind) {
    case PL_RECORD_PROCESS:
        process->pid = (uint32_t)pl_field(record, PL_PROCESS_PID);
        process->parent = (uint32_t)pl_field(record, PL_PROCESS_PARENT);
        process->host = pl_own_text(loader->texts.arena, record);
        break;
    case PL_RECORD_THREAD:
        pl_push(&loader->tids, (uint32_t)pl_field(record, PL_THREAD_TID));
        pl_map_put(&loader->thread_of_stream, stream, loader->tids.count);
        break;
    case PL_RECORD_EXIT:
        process->ending = (pl_ending){.known = true,
                                      .code = (int)(pl_field(record, PL_EXIT_STATUS) & 0xff),
                                      .time = record->time,
                                      .cpu_ns = pl_field(record, PL_EXIT_CPU_NS),
                                      .peak_rss_bytes = pl_field(record, PL_EXIT_PEAK_RSS)};
        break;
    case PL_RECORD_EXEC:
        process->replaced = pl_field(record, PL_EXEC_IS_STARTING);
        break;
    case PL_RECORD_SIGNAL:
        pl_signals_load(loader->signals, process, record);
        break;
    case PL_RECORD_STEP:
    case PL_RECORD_STEP_END:
        pl_load_step(loader, record);
        break;
    case PL_RECORD_ATTRIBUTION:
        pl_attribution_load(&loader->attribution, &loader->stacks, record);
        break;
    case PL_RECORD_COLLECTIVE:
        loader->run->times.collective_ns += pl_unless_paused(
            loader, record->time, PL_MIN(pl_field(record, PL_COLLECTIVE_NS), record->time));
        break;
    default:
        pl_load_device_record(&loader->heaps[PL_HEAP_DEVICE], record);
        pl_load_array_record(&loader->arrays, record);
        pl_load_host_record(&loader->heaps[PL_HEAP_HOST], record);
        pl_load_launchers_record(loader, record);
        break;
    }
}

void pl_load_record(pl_loader *loader, const pl_record *record, uint32_t stream) {
    PL_ASSERT(!loader->has_ended);
    if (!loader->has_begun)
        loader->process->first_time = record->time;
    loader->has_begun = true;
    loader->process->last_time = record->time;
    loader->thread = (uint32_t)pl_map_get(&loader->thread_of_stream, stream);
    PL_ASSERT(loader->thread <= loader->tids.count);
    switch ((pl_record_topic)pl_rules_of(record->kind)->topic) {
    case PL_TOPIC_CORE:
        load_core_record(loader, record, stream);
        break;
    case PL_TOPIC_MARKS:
        pl_load_mark(loader, record);
        break;
    case PL_TOPIC_TENSORS:
        loader->tensors.has_begun = true;
        pl_load_tensor_record(&loader->tensors, record);
        break;
    case PL_TOPIC_GRAPHS:
        pl_load_graph_record(&loader->tensors, record);
        break;
    case PL_TOPIC_CALLS:
        pl_load_call_record(&loader->tensors, record);
        break;
    case PL_TOPIC_HOLDERS:
        pl_load_holder_record(loader, record);
        break;
    case PL_TOPIC_DEEP:
        for (pl_heap_kind kind = 0; kind < PL_HEAP_HOST; kind++)
            pl_load_deep_record(&loader->heaps[kind], record);
        break;
    case PL_TOPIC_COMPACTION:
        pl_load_compact_record(loader, record);
        break;
    case PL_TOPIC_LAUNCHER:
    case PL_TOPIC_UNKNOWN:
        break;
    }
}

void pl_load_end_of_trace(pl_loader *loader) {
    PL_EACH (site, &loader->heaps[PL_HEAP_DEVICE].heap->sites)
        if (site->wait_ns && site->thread)
            pl_load_device_wait(loader, loader->tids.items[site->thread - 1], site->stack,
                                site->wait_ns, site->kind == PL_LAUNCH);
    loader->has_ended = true;
    PL_EACH (sample, &loader->unattributed)
        pl_load_sample(loader, *sample);
    pl_attribute_blocks(&loader->attribution, &loader->heaps[PL_HEAP_HOST].builder);
    /* The launcher's waits file follows, and has its own text and stack ids. */
    pl_map_free(&loader->texts.by_id);
    pl_stacks_free(&loader->stacks);
}

static bool has_anything_to_tell(const pl_heap *heap) {
    return heap->process->host && heap->spaces.count &&
           (heap->kind != PL_HEAP_ARRAY || (heap->arrays && heap->objects.count));
}

static void end_heap_loader(pl_heap_loader *loader) {
    pl_end_heap(&loader->builder);
    pl_ids *const ids[] = {&loader->spaces, &loader->queues, &loader->objects, &loader->commands};
    for (size_t i = 0; i < PL_COUNT(ids); i++)
        pl_ids_free(ids[i]);
    pl_map_free(&loader->ranges);
    pl_map_free(&loader->bindings);
    pl_map_free(&loader->observations);
    if (!has_anything_to_tell(loader->heap))
        pl_drop_heap(loader->heap);
}

void pl_end_loader(pl_loader *loader) {
    pl_run *run = loader->run;
    run->complete &= !(loader->heaps[PL_HEAP_DEVICE].heap->limits & PL_LIMIT_BROKEN_OFF);
    pl_end_steps(loader);
    pl_end_compacted(loader);
    pl_end_array_loader(&loader->arrays);
    pl_end_tensor_loader(&loader->tensors);
    for (pl_heap_kind kind = 0; kind < PL_HEAP_KINDS; kind++)
        end_heap_loader(&loader->heaps[kind]);
    PL_ASSERT(*pl_last(&run->processes) == loader->process);
    run->processes.count -= !loader->process->host;

    pl_stacks_free(&loader->stacks);
    pl_attribution_free(&loader->attribution);
    pl_array_free(&loader->unattributed);
    pl_array_free(&loader->tids);
    pl_map *const maps[] = {
        &loader->texts.by_id, &loader->thread_of_stream,  &loader->backward_callers,
        &loader->blocks,      &loader->correlation_ids,   &loader->kernel_names,
        &loader->variables,   &loader->variables_by_name, &loader->open_steps};
    for (size_t i = 0; i < PL_COUNT(maps); i++)
        pl_map_free(maps[i]);
    pl_free(loader, sizeof *loader);
}
