/* Reads each process's trace and waits into the run. */
#include "load/compacted.h"
#include "load/marks.h"
#include "load/trace_files.h"
#include "load/window.h"
#include "model/builder.h"

#include <errno.h>
#include <inttypes.h>

enum {
    RECORDS_PER_PROGRESS = 1 << 16,
    NOTABLE_NS = 500 * 1000 * 1000,
};

static void keep_if(pl_run *run, pl_heap *heap, bool wanted) {
    if (!wanted || !heap->process->host) {
        pl_heap_free(heap);
        return;
    }
    pl_heap *kept = heap->process->heaps[heap->kind] = pl_arena_new(&run->arena, pl_heap, 1);
    *kept = *heap;
    pl_builder builder = {.heap = kept};
    kept->spaces.count = 0;
    for (size_t i = 0; i < heap->spaces.count; i++)
        pl_add_space(&builder, heap->spaces.items[i]);
}

/* A brief process may come and go between two looks. */
static void note_missing_waits(pl_run *run, const pl_heap *heap) {
    if (heap->process->last_time - heap->process->first_time < NOTABLE_NS ||
        run->times.pauses.count || !run->times.waits_known)
        return;
    if (!pl_map_get(&run->times.unwatched, heap->process->pid))
        PL_ADD_NOTE(
            run,
            "The waits of some processes were not sampled, as happens to those with process ids of their own");
    pl_map_put(&run->times.unwatched, heap->process->pid, 1);
}

static bool read_waits(pl_run *run, pl_loaders *loaders, pl_trace_file *waits, pl_error *error) {
    pl_load_end_of_trace(&loaders->base);
    if (!waits->path) {
        note_missing_waits(run, loaders->base.heap);
        return true;
    }
    pl_reader *reader = pl_open_trace_file(waits, error);
    uint32_t stream;
    pl_clipped room;
    for (const pl_record *record; reader && (record = pl_reader_next(reader, &stream));) {
        run->heard_at = PL_MAX(run->heard_at, record->time);
        if (!(record = pl_through_window(run, record, &room)))
            continue;
        pl_load_launchers_record(&loaders->base, record);
        pl_load_line_sighting(&loaders->tensors, record);
        if (pl_rules_of(record->kind)->topic == PL_TOPIC_COMPACTION)
            pl_load_compact_record(loaders, record);
    }
    return reader && pl_reader_finish(reader, error);
}

static const char *remedy_for(int error) {
    switch (error) {
    case EACCES:
    case EPERM:
        return "if the program changes its user, start Peakline as that user";
    case ENOMEM:
        return "raise `ulimit -v` or `-d`, of which Peakline takes at most a twentieth";
    case EMFILE:
        return "raise `ulimit -n`";
    case EFBIG:
        return "raise `ulimit -f`";
    case ENOENT:
        return "choose with -o a folder that stays within the program's reach";
    default:
        return "make room, or use -o";
    }
}

static void note_losses(pl_run *run, const pl_file_header *status) {
    if (status->lost && status->error == ENOBUFS)
        PL_ADD_NOTE(
            run,
            "Recording stopped early, because events came faster than they could be packed, so the true peak may be higher and no advice is given: raise --max-size");
    else if (status->lost)
        PL_ADD_NOTE(
            run,
            "Recording stopped early (%s) and at least %" PRIu64 " events were lost, so the "
            "true peak may be higher and no advice is given: %s",
            strerror((int)status->error), (uint64_t)status->lost, remedy_for((int)status->error));
    if (status->unrecorded)
        PL_ADD_NOTE(
            run,
            "Some child processes could not use Peakline's files, and are missing: if they run "
            "as another user, start Peakline as that user, or install it where all may read it and give -o a folder that all may write in");
    if (status->unhooked && (run->options & PL_OPTION_LATE))
        PL_ADD_NOTE(run, "Programs that were started during the recording are not in it: use "
                         "`peakline run` to follow them");
    else if (status->unhooked)
        PL_ADD_NOTE(
            run,
            "Some programs were started without Peakline's LD_PRELOAD entry or " PL_RUN_VARIABLE
            ", so their time and host memory are missing: pass those on");
    run->complete &= !status->unrecorded;
}

static void start_loaders(pl_loaders *all, pl_run *run, pl_read_options options) {
    pl_process *process = pl_add_process(run);
    *all = (pl_loaders){.run = run,
                        .devices = {process, PL_HEAP_DEVICE},
                        .host = {process, PL_HEAP_HOST, .limits = PL_LIMIT_HIDDEN_USES},
                        .tensors.part = {process, PL_HEAP_TENSOR},
                        .arrays.part = {process, PL_HEAP_ARRAY}};
    pl_push(&all->host.spaces, (pl_space){.name = pl_intern(&run->arena, "host")});
    pl_loader *base = &all->base;
    *base = (pl_loader){.heap = &all->devices,
                        .host = &all->host,
                        .notes = &run->notes,
                        .times = &run->times,
                        .steps = &run->steps,
                        .texts = {.arena = &run->arena, .aliases = &run->aliases},
                        .keeps_details = options.details};
    base->stacks = (pl_stacks){.symbols = &run->symbols,
                               .texts = &base->texts,
                               .user_code_filter = &run->user_code_filter,
                               .folder = run->working_folder,
                               .started_at = run->started_at};
    all->tensors.base = all->arrays.base = base;
    all->arrays.searches = &all->tensors;
    all->deep[0] = (pl_deep_loader){base, &all->devices, &base->objects, &base->commands, {0}};
    all->deep[1] = (pl_deep_loader){
        base, &all->arrays.part, &all->arrays.own.objects, &all->arrays.own.commands, {0}};
    all->deep[2] = (pl_deep_loader){base, &all->tensors.part, &all->tensors.objects, NULL, {0}};
}

static inline void load(pl_loaders *all, const pl_record *record, uint32_t stream) {
    pl_load_record(&all->base, record, stream);
    pl_load_tensor_record(&all->tensors, record);
    pl_load_array_record(&all->arrays, record, stream);
    if (record->kind == PL_RECORD_SAMPLE)
        pl_load_line_sighting(&all->tensors, record);
    if (record->kind == PL_RECORD_SIGNAL)
        pl_signals_load(&all->run->signals, all->devices.process, record);
    pl_record_topic topic = pl_rules_of(record->kind)->topic;
    if (topic == PL_TOPIC_MARKS)
        pl_load_mark(all->run, &all->arrays, record);
    for (size_t i = 0; topic == PL_TOPIC_DEEP && i < PL_COUNT(all->deep); i++)
        pl_load_deep_record(&all->deep[i], record);
    if (topic == PL_TOPIC_COMPACTION)
        pl_load_compact_record(all, record);
}

static bool read_trace(pl_run *run, pl_trace *trace, pl_read_options options, pl_error *error) {
    pl_reader *reader = pl_open_trace_file(&trace->events, error);
    if (!reader)
        return false;
    const pl_reader_status *status = pl_reader_state(reader);
    pl_loaders all;
    pl_heap *heap = &all.devices;
    start_loaders(&all, run, options);
    bool is_clipped = pl_run_is_window(run) || pl_run_has_range(run);
    uint32_t stream, count = 0;
    pl_clipped room;
    for (const pl_record *record; (record = pl_reader_next(reader, &stream));) {
        if (is_clipped && !(record = pl_through_window(run, record, &room)))
            continue;
        load(&all, record, stream);
        if (++count % RECORDS_PER_PROGRESS == 0 && options.progress)
            options.progress("reading",
                             PL_MIN((double)status->done / (double)(status->records + 1), 1));
    }
    for (size_t i = 0; i < PL_COUNT(all.deep); i++)
        pl_deep_loader_finish(&all.deep[i]);
    if (all.arrays.has_missed && pl_run_is_window(run)) {
        run->complete = false;
        PL_ADD_NOTE(
            run,
            "Arrays in blocks that their pool had before the recording are missing: call free_held() first");
    }
    pl_close_window(run, heap, &all.tensors.part);
    bool waits_read = !heap->process->host || read_waits(run, &all, &trace->waits, error);
    pl_steps_end_trace(&run->steps, heap->process->last_time);
    pl_spare_rarely_used(&all);
    pl_forget_old_graphs(&all.tensors.part);
    pl_heap arrays = pl_array_loader_finish(&all.arrays),
            tensors = pl_tensor_loader_finish(&all.tensors);
    pl_loader_free(&all.base);
    note_losses(run, &status->header);
    heap->process->rank = status->header.ranks ? status->header.rank : run->rank;
    heap->process->lost_events = status->header.lost || status->damaged;
    run->complete &= !heap->process->lost_events && !(heap->limits & PL_LIMIT_BROKEN_OFF);
    all.host.was_paused = run->times.pauses.count > 0;
    keep_if(run, &tensors, tensors.spaces.count);
    keep_if(run, &all.host, true);
    keep_if(run, heap, heap->spaces.count);
    keep_if(run, &arrays, arrays.arrays && arrays.objects.count);
    run->processes.count -= !heap->process->host;
    return pl_reader_finish(reader, error) && waits_read;
}

bool pl_read_traces(pl_run *run, pl_read_options options, pl_error *error) {
    pl_traces traces = {0};
    bool ok = pl_list_traces(&traces, run, options, error);
    if (ok && pl_run_has_range(run))
        ok = pl_cut_out_range(&traces, run, error);
    if (ok && !pl_run_is_window(run))
        pl_make_digests(&traces, run, options.progress);
    for (size_t i = 0; ok && i < traces.count; i++) {
        pl_digest_if_bundled(&traces.items[i], run);
        ok = read_trace(run, &traces.items[i], options, error) ||
             pl_downgrade_to_warning(run, options, error);
        pl_trace_close(&traces.items[i]);
    }
    pl_traces_free(&traces);
    return ok && pl_note_compaction(run, error);
}
