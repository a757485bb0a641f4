/* Chooses the lines, functions and threads that are worth a row, and says what each was doing. */
#include "answer/build.h"
#include "symbols/origin.h"

#include <inttypes.h>

enum {
    MOST_NAMED = 3,
    NOTABLE_SHARE = 200,
    NOTABLE_IMPORT_SHARE = 20,
    NOTABLE_READY_SHARE = 10,
};

static void add_work(pl_text *text, const pl_line *line) {
    if (line->launches)
        pl_text_add(text, "%" PRIu64 " × ", line->launches);
    for (size_t i = 0; i < PL_MIN(line->kernels.count, MOST_NAMED); i++)
        pl_text_add(text, "%s%s", i ? ", " : "", line->kernels.items[i]);
    if (line->launches && line->kernels.count > MOST_NAMED)
        pl_text_add(text, ", …");
    else if (line->launches && !line->kernels.count)
        pl_text_add(text, "kernel");
    if (line->hidden_wait_ns > pl_line_cost(line) / 2)
        pl_text_add_item(text, "; ", "hidden wait");
    if (line->transfer_bytes)
        pl_text_add_item(text, "; ", "transfers %s", pl_size(line->transfer_bytes).text);
    if (line->pageable_bytes > line->transfer_bytes / 2)
        pl_text_add(text, ", pageable");
}

static void add_waits(const pl_answer *answer, pl_text *text, const pl_lines *lines,
                      const pl_line *line) {
    bool kernels_only = true;
    size_t count = PL_MIN(line->waits_for.count, MOST_NAMED);
    for (size_t i = 0; i < count; i++)
        kernels_only &= lines->items[line->waits_for.items[i]].launches > 0;
    if (count)
        pl_text_add_item(text, "; ", "waits for %s from ", kernels_only ? "kernels" : "work");
    for (size_t i = 0; i < count; i++) {
        const pl_place *other = lines->items[line->waits_for.items[i]].place;
        if (other && line->place && other->file && other->file == line->place->file)
            pl_text_add(text, "%s:%u", i ? ", " : "", other->line);
        else
            pl_text_add(text, "%s%s", i ? ", " : "", pl_place_text(answer->arena, other));
    }
    if (count < line->waits_for.count)
        pl_text_add(text, ", …");
}

static const char *longest_wait(const pl_time *time) {
    static const char *const words[PL_WAIT_KINDS] = {
        "waits for I/O",     "sleeps", "waits for a lock or a thread", "waits for the GIL",
        "waits for a child", "awaits", "waits for the device",         "is paged in or stopped"};
    size_t longest = 0;
    for (size_t i = 0; i < PL_WAIT_KINDS; i++)
        longest = time->waits[i] > time->waits[longest] ? i : longest;
    return time->waits[longest] > time->cpu / NOTABLE_READY_SHARE ? words[longest] : NULL;
}

/* The threads of a device that is the CPU do the work that the device column has already. */
static bool is_device_itself(const pl_line *line) {
    return line->whole_function && !line->place->function && line->place->module &&
           pl_module_is_cpu_device(line->place->module);
}

static const char *remark_on(const pl_answer *answer, const pl_lines *lines, const pl_line *line) {
    pl_text text = {0};
    add_work(&text, line);
    add_waits(answer, &text, lines, line);
    uint64_t tasks = pl_mean_tasks(&line->time);
    bool in_workers = line->waiting_workers && line->waiting_workers == line->waiting_threads;
    bool in_background = !in_workers && line->unawaited_ns > pl_time_waiting(&line->time) / 2;
    if (!text.count && tasks)
        pl_text_add(&text, "%" PRIu64 " %s here", tasks,
                    tasks == 1 ? "task awaits" : "tasks await");
    else if (!text.count && longest_wait(&line->time))
        pl_text_add(&text, "%s%s", in_background ? "in the background, " : "",
                    longest_wait(&line->time));
    if (text.count && line->waiting_threads > 1)
        pl_text_add(&text, ", in each of %u threads%s", line->waiting_threads,
                    in_workers ? " of child processes" : "");
    else if (text.count && in_workers)
        pl_text_add(&text, ", in a child process");
    if (!line->place && line->shutdown_ns > pl_line_cost(line) / 2)
        pl_text_add_item(&text, "; ", "mostly Python's shutdown");
    if (is_device_itself(line))
        pl_text_add(&text, "the device's own work");
    if (line->time.neuron_read)
        pl_text_add_item(&text, "; ", "Neuron %.0f%% busy",
                         100 * (double)line->time.neuron_busy / (double)line->time.neuron_read);
    if (line->time.neuron_read && line->time.neuron_bytes)
        pl_text_add(&text, ", %s", pl_size(line->time.neuron_bytes).text);
    return pl_intern_text(answer->arena, &text);
}

static const char *function_text(const pl_answer *answer, const pl_place *place) {
    const char *name = pl_base_name(place->file     ? place->file
                                    : place->module ? place->module
                                                    : "?");
    if (place->function)
        return PL_WORDS_IN(answer, "%s%s", place->function,
                           strpbrk(place->function, "(<") ? "" : "()");
    const char *version = strstr(name, ".so");
    return PL_WORDS_IN(answer, "%.*s", (int)(version ? (size_t)(version - name) : strlen(name)),
                       name);
}

static uint64_t if_known(bool is_known, uint64_t ns) {
    return is_known ? ns : PL_UNREAD;
}

/* What was seen is known. That nothing was seen proves nothing where it could not be sampled. */
pl_time_figures pl_figures_of(const pl_run *run, const pl_time *time) {
    const pl_times *times = &run->times;
    uint64_t waiting = pl_time_waiting(time);
    pl_time_figures figures = {
        .cpu_ns = if_known(time->cpu || times->cpu_known, time->cpu),
        .waiting_ns = if_known(waiting || pl_waits_are_known(times, time), waiting),
        .import_ns = if_known(time->import || times->cpu_known, time->import)};
    for (pl_cpu_kind kind = 0; kind < PL_CPU_KINDS; kind++)
        figures.kind_ns[kind] =
            if_known(times->cpu_known && !time->kinds_unknown, time->kinds[kind]);
    return figures;
}

pl_time_figures pl_figures_of_line(const pl_run *run, const pl_line *line) {
    pl_time_figures figures = pl_figures_of(run, &line->time);
    figures.waiting_ns = if_known(figures.waiting_ns != PL_UNREAD, pl_line_waiting(line));
    return figures;
}

uint64_t pl_line_device_ns(const pl_run *run, const pl_line *line) {
    return if_known(pl_run_has_memory(run) &&
                        (line->device_ns || line->timed_operations >= line->operations),
                    line->device_ns);
}

static void add_lines(pl_answer *answer) {
    pl_time_answer *time = &answer->time;
    bool is_timed = false;
    PL_EACH (line, &time->lines)
        is_timed |= line->device_ns > 0;
    PL_EACH (line, &time->lines) {
        uint64_t own_ns = line->time.cpu + pl_line_waiting(line);
        bool has_work = line->operations || line->waits_for.count;
        if (!has_work && !own_ns)
            continue;
        bool is_notable = (has_work || own_ns > time->length_ns / NOTABLE_SHARE) &&
                          !(is_timed && is_device_itself(line));
        time->has_device |= line->operations > 0;
        pl_push(&time->line_rows,
                (pl_time_row){line->whole_function ? function_text(answer, line->place)
                                                   : pl_place_text(answer->arena, line->place),
                              remark_on(answer, &time->lines, line),
                              is_notable ? PL_ESSENTIAL : PL_DETAIL,
                              pl_figures_of_line(answer->run, line), line->time.kinds_estimated,
                              pl_line_device_ns(answer->run, line),
                              line->whole_function ? NULL : line->place});
    }
    pl_keep(answer, &time->line_rows);
    uint64_t most = time->length_ns / NOTABLE_READY_SHARE;
    PL_EACH (row, &time->line_rows) {
        if (row->last_ns != PL_UNREAD && row->last_ns > most) {
            most = row->last_ns;
            time->busiest = row;
        }
    }
}

static int slowest_import_first(const void *left, const void *right) {
    const pl_line *a = *(const pl_line *const *)left, *b = *(const pl_line *const *)right;
    return a->time.import != b->time.import ? PL_ORDER(b->time.import, a->time.import)
                                            : PL_ORDER(a, b);
}

static void add_imports(pl_answer *answer) {
    pl_time_answer *time = &answer->time;
    PL_ARRAY(const pl_line *) slow = {0};
    PL_EACH (line, &time->lines)
        if (line->place && line->time.import > time->length_ns / NOTABLE_SHARE)
            pl_push(&slow, line);
    pl_sort(&slow, slowest_import_first);
    PL_EACH (line, &slow)
        pl_push(&time->imports,
                (pl_remark){PL_WORDS_IN(answer, "%s at %s", pl_duration((*line)->time.import).text,
                                        pl_place_text(answer->arena, (*line)->place)),
                            (*line)->time.import > time->length_ns / NOTABLE_IMPORT_SHARE
                                ? PL_IF_ROOM
                                : PL_DETAIL});
    pl_keep(answer, &time->imports);
    pl_array_free(&slow);
}

static void add_functions(pl_answer *answer) {
    pl_time_answer *time = &answer->time;
    pl_functions_collect(&time->functions, &answer->run->times);
    pl_keep(answer, &time->functions);
    PL_EACH (function, &time->functions)
        if (function->total_ns > time->length_ns / NOTABLE_SHARE)
            pl_push(
                &time->function_rows,
                (pl_time_row){function_text(answer, function->place),
                              function->place->file ? pl_base_name(function->place->file) : NULL,
                              PL_DETAIL, pl_figures_of(answer->run, &function->own),
                              function->own.kinds_estimated, .last_ns = function->total_ns});
    pl_keep(answer, &time->function_rows);
}

static void add_threads(pl_answer *answer) {
    const pl_times *times = &answer->run->times;
    pl_time_answer *time = &answer->time;
    PL_EACH (thread, &times->threads) {
        const pl_place *function = pl_thread_function(thread);
        time->has_python |= thread->time.kinds[PL_PYTHON] || thread->time.import;
        if (times->threads.count > 1 &&
            pl_time_total(&thread->time) > time->length_ns / NOTABLE_SHARE)
            pl_push(&time->thread_rows,
                    (pl_time_row){thread->tid == thread->pid
                                      ? PL_WORDS_IN(answer, "%u", thread->pid)
                                      : PL_WORDS_IN(answer, "%u/%u", thread->pid, thread->tid),
                                  function ? function_text(answer, function) : NULL, PL_DETAIL,
                                  pl_figures_of(answer->run, &thread->time),
                                  thread->time.kinds_estimated, .last_ns = thread->time.import});
    }
    pl_keep(answer, &time->thread_rows);
    const pl_thread_time *busiest = times->threads.items;
    if (busiest && busiest->ready_ns > time->length_ns / NOTABLE_READY_SHARE)
        time->ready_ns = busiest->ready_ns;
}

void pl_answer_time(pl_answer *answer) {
    answer->time.length_ns = PL_MAX(pl_run_measured_ns(answer->run), 1);
    answer->time.has_kinds = answer->run->times.cpu_known;
    pl_lines_collect(&answer->time.lines, answer->run);
    add_lines(answer);
    add_imports(answer);
    add_functions(answer);
    add_threads(answer);
}
