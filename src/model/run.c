#include "model/run.h"

void pl_note_unseen(pl_run *run, pl_unseen what, const char *note) {
    pl_notes_add(&run->notes, note);
    if (what != PL_UNSEEN_NOTHING && !run->unseen[what])
        run->unseen[what] = note;
}

uint64_t pl_peak_resident(const pl_run *run, const pl_process *process) {
    const pl_residence *seen = pl_residence_of(&run->residents, process->pid);
    return PL_MAX(pl_run_has_range(run) ? 0 : process->ending.peak_rss_bytes,
                  seen ? seen->peak_bytes : 0);
}

static const char *started_program(const char *const *command, size_t count) {
    const char *program = pl_base_name(command[0]);
    for (size_t i = 1; i < count && pl_starts_with(program, "python"); i++) {
        if (strcmp(command[i], "-c") == 0)
            break;
        if (strcmp(command[i], "-X") == 0 || strcmp(command[i], "-W") == 0)
            i++;
        else if (command[i][0] != '-')
            return pl_base_name(command[i]);
    }
    return program;
}

/* For a launcher such as `torchrun --nproc-per-node 2 train.py`, name the script. The launcher's
 * options are not known here, so take the first argument that ends in `.py`. */
const char *pl_program_name(const char *const *command, size_t count) {
    const char *name = started_program(command, count);
    if (pl_name_has_role(name, PL_NAMES_LAUNCHER))
        for (size_t at = 1; at < count; at++)
            if (pl_ends_with(command[at], ".py"))
                return pl_base_name(command[at]);
    return name;
}

uint64_t pl_run_end_time(const pl_run *run) {
    uint64_t end = PL_MAX(run->start_time, run->ending.known ? run->ending.time : run->heard_at);
    PL_EACH_PROCESS (process, run)
        end = PL_MAX(end, process->last_time);
    return PL_MIN(end, run->to);
}

uint64_t pl_run_measured_ns(const pl_run *run) {
    uint64_t end = pl_run_end_time(run),
             length = pl_run_time(run, end) - pl_run_time(run, PL_MIN(run->from, end));
    return length -
           PL_MIN(length, pl_paused_ns(&run->times, end) - pl_paused_ns(&run->times, run->from));
}

uint64_t pl_run_startup_ns(const pl_run *run) {
    PL_EACH (thread, &run->times.threads)
        if (thread->tid == run->pid)
            return thread->time.import;
    return 0;
}

static bool is_in_focus(const pl_run *run, const pl_place *place) {
    /* A decorator's line lies within its function's range, but the module runs it, so leave it
     * out. */
    if (!place->python || (place->function && strcmp(place->function, "<module>") == 0))
        return false;
    PL_EACH (focus, &run->focus)
        if (focus->file == place->file && focus->first_line <= place->line &&
            place->line <= focus->last_line)
            return true;
    return false;
}

const pl_place *pl_reported_line(const pl_run *run, const pl_stack *stack, bool *is_reported) {
    *is_reported = true;
    if (!run->focus.count)
        return pl_user_line(stack);
    for (size_t i = stack->count; i-- > 0;)
        if (is_in_focus(run, pl_frame_at(stack, i)))
            return pl_frame_at(stack, i);
    *is_reported = false;
    return NULL;
}

void pl_run_free(pl_run *run) {
    pl_times_free(&run->times);
    pl_gauges_free(&run->gauges);
    pl_steps_free(&run->steps);
    pl_array_free(&run->focus);
    pl_map_free(&run->aliases);
    PL_EACH_PROCESS (process, run)
        for (pl_heap_kind kind = 0; kind < PL_HEAP_KINDS; kind++)
            if (process->heaps[kind])
                pl_heap_free(process->heaps[kind]);
    pl_array_free(&run->processes);
    pl_array_free(&run->heaps);
    pl_array_free(&run->command);
    pl_array_free(&run->notes);
    pl_residents_free(&run->residents);
    pl_user_code_filter_free(&run->user_code_filter);
    pl_symbols_free(&run->symbols);
    pl_arena_free(&run->arena);
}
