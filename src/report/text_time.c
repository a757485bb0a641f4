/* The text report's view of time: what each line, function and thread ran and waited for, as
 * shares of the run's length. */
#include "analysis/findings/advice.h"
#include "model/functions.h"
#include "model/lines.h"
#include "report/screen.h"
#include "symbols/origin.h"

#include <inttypes.h>

enum {
    MOST_LINES = 6,
    MOST_LINES_BESIDE_DEVICE = 3,
    MOST_NAMED = 3,
    WIDEST_LABEL = 32,
    FIGURE_WIDTH = 8,
    NOTABLE_SHARE = 200,
    NOTABLE_READY_SHARE = 10,
};

typedef struct {
    const char *label, *remark;
    pl_time time;
    uint64_t waiting;
    const char *last_figure;
    uint64_t device_ns;
} row;

typedef struct {
    pl_screen *screen;
    uint64_t length;
    bool has_python;
    PL_ARRAY(row) rows;
} table;

static const char *share(const table *in, uint64_t ns) {
    double percent = (double)ns * 100 / (double)in->length;
    return !ns ? "–" : percent < 0.5 ? "<1%" : PL_SAY(in->screen, "%.0f%%", percent);
}

static const char *kind_share(const table *in, const pl_time *time, pl_cpu_kind kind) {
    if (time->kinds_unknown)
        return "?";
    return PL_SAY(in->screen, "%s%s", time->kinds_estimated && time->kinds[kind] ? "~" : "",
                  share(in, time->kinds[kind]));
}

/* Without a row, these are the headings. Returns the column at which the figures end. */
static unsigned show_figures(const table *in, const row *of, const char *last, unsigned column) {
    static const char *const headings[PL_CPU_KINDS] = {"python", "native", "system"};
    const pl_times *times = &in->screen->run->times;
    const char *figures[PL_CPU_KINDS + 2];
    size_t count = 0;
    for (pl_cpu_kind kind = in->has_python ? PL_PYTHON : PL_NATIVE;
         times->cpu_known && kind < PL_CPU_KINDS; kind++)
        figures[count++] = of ? kind_share(in, &of->time, kind) : headings[kind];
    if (!times->cpu_known)
        figures[count++] = !of ? "running" : of->time.cpu ? share(in, of->time.cpu) : "?";
    figures[count++] = !of ? "waiting"
                       : of->waiting || pl_waits_are_known(times, &of->time)
                           ? share(in, of->waiting)
                           : "?";
    if (last)
        figures[count++] = of ? of->last_figure : last;
    for (size_t i = 0; i < count; i++)
        pl_put_right(in->screen, of ? PL_NORMAL : PL_DIM, figures[i],
                     column += FIGURE_WIDTH + (i == count - 1 - !!last));
    return column;
}

/* `last` heads a further column, or is NULL. The rows are used up. */
static void show_table(table *in, const char *title, const char *last) {
    pl_screen *screen = in->screen;
    unsigned column = pl_text_width(title);
    PL_EACH (one, &in->rows)
        column = PL_MAX(column, 2 + PL_MIN(pl_text_width(one->label), WIDEST_LABEL));
    if (in->rows.count) {
        pl_end_line(screen);
        pl_put(screen, PL_BOLD, title);
        show_figures(in, NULL, last, column);
        pl_end_line(screen);
    }
    PL_EACH (one, &in->rows) {
        pl_tab(screen, 2);
        pl_put_clipped(screen, PL_CODE, one->label, column);
        unsigned end = show_figures(in, one, last, column);
        if (one->remark && *one->remark) {
            pl_tab(screen, end + 3);
            pl_put_clipped(screen, PL_DIM, one->remark, screen->options->width);
        }
        pl_end_line(screen);
    }
    pl_array_free(&in->rows);
}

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
        pl_text_add(text, "%shidden wait", text->count ? "; " : "");
    if (line->transfer_bytes)
        pl_text_add(text, "%stransfers %s", text->count ? "; " : "",
                    pl_size(line->transfer_bytes).text);
    if (line->pageable_bytes > line->transfer_bytes / 2)
        pl_text_add(text, ", pageable");
}

static void add_waits(pl_screen *screen, pl_text *text, const pl_lines *lines,
                      const pl_line *line) {
    bool kernels_only = true;
    size_t count = PL_MIN(line->waits_for.count, MOST_NAMED);
    for (size_t i = 0; i < count; i++)
        kernels_only &= lines->items[line->waits_for.items[i]].launches > 0;
    if (count)
        pl_text_add(text, "%swaits for %s from ", text->count ? "; " : "",
                    kernels_only ? "kernels" : "work");
    for (size_t i = 0; i < count; i++) {
        const pl_place *other = lines->items[line->waits_for.items[i]].place;
        if (other && line->place && other->file && other->file == line->place->file)
            pl_text_add(text, "%s:%u", i ? ", " : "", other->line);
        else
            pl_text_add(text, "%s%s", i ? ", " : "", pl_place_text(&screen->arena, other));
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

static const char *remark_on(pl_screen *screen, const pl_lines *lines, const pl_line *line) {
    pl_text text = {0};
    add_work(&text, line);
    add_waits(screen, &text, lines, line);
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
        pl_text_add(&text, "%smostly Python's shutdown", text.count ? "; " : "");
    if (is_device_itself(line))
        pl_text_add(&text, "the device's own work");
    if (line->time.neuron_read)
        pl_text_add(&text, "%sNeuron %.0f%% busy", text.count ? "; " : "",
                    100 * (double)line->time.neuron_busy / (double)line->time.neuron_read);
    if (line->time.neuron_read && line->time.neuron_bytes)
        pl_text_add(&text, ", %s", pl_size(line->time.neuron_bytes).text);
    const char *remark = pl_intern(&screen->arena, pl_text_string(&text));
    pl_array_free(&text);
    return remark;
}

static const char *function_text(pl_screen *screen, const pl_place *place) {
    const char *name = pl_base_name(place->file     ? place->file
                                    : place->module ? place->module
                                                    : "?");
    if (place->function)
        return PL_SAY(screen, "%s%s", place->function, strpbrk(place->function, "(<") ? "" : "()");
    const char *version = strstr(name, ".so");
    return PL_SAY(screen, "%.*s", (int)(version ? (size_t)(version - name) : strlen(name)), name);
}

/* However many threads run and wait, the line that keeps the device busiest is among them. */
static void keep_rows(table *in, size_t count) {
    const row *busiest = in->rows.items;
    PL_EACH (one, &in->rows)
        busiest = one->device_ns > busiest->device_ns ? one : busiest;
    if (busiest && count && busiest >= in->rows.items + count &&
        busiest->device_ns > in->length / NOTABLE_READY_SHARE)
        in->rows.items[count - 1] = *busiest;
    in->rows.count = count;
}

static void show_lines(table *in, const pl_lines *lines) {
    pl_screen *screen = in->screen;
    bool has_device = false, is_timed = false;
    PL_EACH (line, lines)
        is_timed |= line->device_ns > 0;
    PL_EACH (line, lines) {
        uint64_t least = screen->options->all ? 0 : in->length / NOTABLE_SHARE;
        if (!line->operations && !line->waits_for.count &&
            line->time.cpu + pl_line_waiting(line) <= least)
            continue;
        if (is_timed && !screen->options->all && is_device_itself(line))
            continue;
        has_device |= line->operations > 0;
        pl_push(&in->rows, (row){line->whole_function ? function_text(screen, line->place)
                                                      : pl_place_text(&screen->arena, line->place),
                                 remark_on(screen, lines, line), line->time, pl_line_waiting(line),
                                 !line->device_ns && line->timed_operations < line->operations
                                     ? "?"
                                     : share(in, line->device_ns),
                                 line->device_ns});
    }
    keep_rows(in, pl_rows_shown(screen, in->rows.count,
                                has_device ? MOST_LINES_BESIDE_DEVICE : MOST_LINES));
    show_table(in, "Time", has_device ? "device" : NULL);
}

static int slowest_import_first(const void *left, const void *right) {
    const pl_line *a = left, *b = right;
    return PL_ORDER(b->time.import, a->time.import);
}

/* This reorders the lines. */
static void show_imports(const table *in, pl_lines *lines) {
    pl_screen *screen = in->screen;
    pl_text text = {0};
    size_t left = screen->options->all ? SIZE_MAX : screen->tightness ? 0 : MOST_NAMED;
    uint64_t least = in->length / (screen->options->all ? NOTABLE_SHARE : 2 * NOTABLE_READY_SHARE);
    pl_sort(lines, slowest_import_first);
    PL_EACH (line, lines) {
        if (!line->place || line->time.import <= least || !left)
            continue;
        left--;
        pl_text_add(&text, "%s%s at %s", text.count ? ", " : "Imports take ",
                    pl_duration(line->time.import).text,
                    pl_place_text(&screen->arena, line->place));
    }
    if (text.count) {
        pl_tab(screen, 2);
        pl_put_wrapped(screen, PL_DIM, PL_SAY(screen, "%s.", text.items), 2,
                       screen->options->width);
        pl_end_line(screen);
    }
    pl_array_free(&text);
}

static void show_ready(const table *in) {
    pl_screen *screen = in->screen;
    const pl_thread_time *busiest = screen->run->times.threads.items;
    if (!busiest || screen->tightness || busiest->ready_ns <= in->length / NOTABLE_READY_SHARE)
        return;
    pl_tab(screen, 2);
    pl_put(screen, PL_DIM,
           PL_SAY(screen, "The busiest thread also spent %s waiting for a free processor.",
                  share(in, busiest->ready_ns)));
    pl_end_line(screen);
}

static void show_functions(table *in) {
    pl_functions functions = {0};
    pl_functions_collect(&functions, &in->screen->run->times);
    PL_EACH (function, &functions)
        if (function->total_ns > in->length / NOTABLE_SHARE)
            pl_push(&in->rows,
                    (row){function_text(in->screen, function->place),
                          function->place->file ? pl_base_name(function->place->file) : NULL,
                          function->own, pl_time_waiting(&function->own),
                          share(in, function->total_ns), 0});
    show_table(in, "Functions", "in all");
    pl_array_free(&functions);
}

static void show_threads(table *in) {
    pl_screen *screen = in->screen;
    const pl_run *run = screen->run;
    PL_EACH (thread, &run->times.threads) {
        const pl_place *function = pl_thread_function(thread);
        if (run->times.threads.count > 1 &&
            pl_time_total(&thread->time) > in->length / NOTABLE_SHARE)
            pl_push(&in->rows,
                    (row){thread->tid == thread->pid
                              ? PL_SAY(screen, "%u", thread->pid)
                              : PL_SAY(screen, "%u/%u", thread->pid, thread->tid),
                          function ? function_text(screen, function) : NULL, thread->time,
                          pl_time_waiting(&thread->time), share(in, thread->time.import), 0});
    }
    show_table(in, "Threads", in->has_python ? "imports" : NULL);
}

void pl_show_time(pl_screen *screen) {
    table in = {.screen = screen, .length = PL_MAX(pl_run_measured_ns(screen->run), 1)};
    PL_EACH (thread, &screen->run->times.threads)
        in.has_python |= thread->time.kinds[PL_PYTHON] || thread->time.import;
    pl_lines lines = {0};
    pl_lines_collect(&lines, screen->run);
    unsigned lines_before = screen->lines;
    show_lines(&in, &lines);
    if (screen->lines > lines_before) {
        show_imports(&in, &lines);
        show_ready(&in);
    }
    pl_lines_free(&lines);
    if (screen->options->all) {
        show_functions(&in);
        show_threads(&in);
    }
}
