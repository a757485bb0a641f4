#include "answer/lines.h"

#include "base/keyed.h"

static uint64_t key_of(const pl_place *place, bool whole_function) {
    return !place ? 0 : whole_function ? pl_function_key(place) : pl_place_key(place);
}

static pl_line *line_at(pl_lines *lines, pl_map *numbers, const pl_place *place,
                        bool whole_function) {
    uint64_t key = key_of(place, whole_function);
    return pl_item_for(lines, numbers, key,
                       (pl_line){.place = place, .whole_function = whole_function});
}

/* Returns NULL for a site outside the run's focus. */
static pl_line *line_of(pl_lines *lines, pl_map *numbers, const pl_run *run, const pl_site *site) {
    bool is_reported;
    const pl_place *place = pl_reported_line(run, site->stack, &is_reported);
    return is_reported ? line_at(lines, numbers, place, false) : NULL;
}

/* The idle threads of a library's pool wait all the time, and so do a shell around the program and
 * the `tee` behind it. Only the threads' own figures show that. The same goes for a forked worker
 * that waits for its next task: its stack still has the line that started it, such as a loop over a
 * DataLoader, but that line is not waiting. */
pl_time pl_time_at(const pl_run *run, const pl_place *place, const pl_stack_time *at) {
    pl_time time = at->time;
    bool is_bystander = !place || (!place->file && run->process_count > 1);
    for (size_t i = 0; i < PL_WAIT_KINDS; i++) {
        size_t kind = PL_WAITS_IO + i;
        bool is_idle = at->stack->inherited && (kind == PL_WAITS_IO || kind == PL_WAITS_LOCK);
        if (is_idle || (is_bystander && kind != PL_WAITS_DEVICE))
            time.waits[i] = 0;
    }
    return time;
}

/* The waits that may be for work to come, or for another thread or process to finish it. */
static uint64_t waits_on_host(const pl_time *time) {
    return pl_time_waiting(time) - time->waits[PL_WAITS_DEVICE - PL_WAITS_IO] -
           time->waits[PL_WAITS_GIL - PL_WAITS_IO];
}

static void add_time(pl_lines *lines, pl_map *numbers, const pl_run *run, const pl_stack_time *at,
                     uint32_t thread, bool is_worker, bool is_main) {
    bool is_reported;
    const pl_place *place = pl_reported_line(run, at->stack, &is_reported);
    if (!is_reported)
        return;
    pl_time time = pl_time_at(run, place, at);
    bool waits = pl_time_waiting(&time) > 0;
    if (!pl_time_total(&time) && !(place && time.awaited))
        return;
    if (!place && !waits && !at->starting && at->stack->library.module)
        place = &at->stack->library;
    pl_line *line = line_at(lines, numbers, place, place && !place->file && !waits);
    pl_time_add(&line->time, &time);
    /* A worker may go on to run tasks that have no line of the user's. */
    line->shutdown_ns += is_main ? PL_MIN(at->shutdown_ns, time.cpu) : 0;
    if (waits && line->last_waiter != thread) {
        line->last_waiter = thread;
        line->waiting_threads++;
        line->waiting_workers += is_worker;
        line->side_threads += !is_main;
    }
    line->side_wait_ns += is_main ? 0 : waits_on_host(&time);
}

static void add_times(pl_lines *lines, pl_map *numbers, const pl_run *run) {
    pl_map has_lines = {0}, parents = {0};
    PL_EACH (thread, &run->times.threads)
        PL_EACH (at, &thread->stacks)
            if (at->stack->count && pl_user_line(at->stack)->file)
                pl_map_put(&has_lines, thread->pid, 1);
    PL_EACH_PROCESS (process, run)
        if (process->parent)
            pl_map_put(&parents, process->pid, process->parent);
    uint64_t main_wait_ns = 0;
    bool has_main = false;
    for (uint32_t i = 0; i < run->times.threads.count; i++) {
        const pl_thread_time *thread = &run->times.threads.items[i];
        bool is_worker = pl_map_get(&has_lines, pl_map_get(&parents, thread->pid));
        bool is_main = !is_worker && thread->tid == thread->pid;
        PL_EACH (at, &thread->stacks)
            add_time(lines, numbers, run, at, i + 1, is_worker, is_main);
        if (is_main && pl_map_get(&has_lines, thread->pid)) {
            has_main = true;
            main_wait_ns = PL_MAX(main_wait_ns, waits_on_host(&thread->time));
        }
    }
    /* If the main thread waited for 1 s in all, then of a worker's 10 s at `queue.get()` at least 9
     * held nothing up. */
    PL_EACH (line, lines)
        if (has_main)
            line->unawaited_ns =
                line->side_wait_ns - PL_MIN(line->side_wait_ns, main_wait_ns * line->side_threads);
    pl_map_free(&has_lines);
    pl_map_free(&parents);
}

static void add_site(pl_line *line, const pl_site *site) {
    line->copy_bytes += site->kind == PL_EVENT_HOST_COPY ? site->bytes : 0;
    line->hidden_wait_ns += site->hidden_wait_ns;
    line->pageable_bytes += site->pageable_bytes;
    if (site->kind > PL_MIGRATE)
        return;
    line->operations += site->count;
    line->timed_operations += site->timed_count;
    line->launches += site->kind == PL_LAUNCH ? site->count : 0;
    line->device_ns += site->device_ns;
    line->transfer_bytes += site->kind == PL_UPLOAD || site->kind == PL_DOWNLOAD ? site->bytes : 0;
    PL_EACH (name, &site->kernels)
        pl_notes_add(&line->kernels, *name);
}

static int costliest_first(const void *left, const void *right) {
    const pl_line *a = left, *b = right;
    uint64_t first = pl_line_cost(a), second = pl_line_cost(b);
    if (first != second)
        return PL_ORDER(second, first);
    if (a->peak_bytes != b->peak_bytes)
        return PL_ORDER(b->peak_bytes, a->peak_bytes);
    return PL_ORDER(a->place ? a->place->line : 0, b->place ? b->place->line : 0);
}

/* `pairs` has the lines that are known to wait for one another. */
static void add_waits(pl_lines *lines, pl_map *numbers, pl_map *pairs, const pl_run *run,
                      const pl_heap *heap) {
    PL_EACH (site, &heap->sites) {
        if (!site->stack->count && !site->wait_ns)
            continue;
        PL_EACH (covered, &site->waited_for) {
            pl_line *other = line_of(lines, numbers, run, &heap->sites.items[*covered]);
            pl_line *line = line_of(lines, numbers, run, site);
            uint64_t pair = pl_hash((uintptr_t)line, (uintptr_t)other);
            if (line && other && other != line && pl_map_add(pairs, pair))
                pl_push(&line->waits_for, (uint32_t)(other - lines->items));
        }
    }
}

typedef struct {
    uint64_t device_ns;
    uint32_t position, line;
} awaited_line;

static int longest_first(const void *left, const void *right) {
    const awaited_line *a = left, *b = right;
    return a->device_ns != b->device_ns ? PL_ORDER(b->device_ns, a->device_ns)
                                        : PL_ORDER(a->position, b->position);
}

static void sort_waits(const pl_lines *lines, pl_indexes *waits) {
    PL_ARRAY(awaited_line) sorted = {0};
    PL_EACH (line, waits)
        pl_push(&sorted,
                (awaited_line){lines->items[*line].device_ns, (uint32_t)sorted.count, *line});
    pl_sort(&sorted, longest_first);
    for (size_t i = 0; i < sorted.count; i++)
        waits->items[i] = sorted.items[i].line;
    pl_array_free(&sorted);
}

static bool has_a_line(const pl_heap *heap, const pl_site *site) {
    if (heap->kind == PL_HEAP_ARRAY)
        return false; /* Its commands are counted in the devices' heap. */
    if (heap->kind == PL_HEAP_HOST)
        return site->kind != PL_EVENT_RELEASE;
    return site->kind <= PL_MIGRATE || (site->hidden_wait_ns && site->stack->count) ||
           (site->kind == PL_EVENT_WAIT &&
            (site->stack->count || (site->wait_ns && site->waited_for.count)));
}

void pl_lines_collect(pl_lines *lines, const pl_run *run) {
    pl_map numbers = {0};
    pl_indexes line_of_site = {0};
    PL_EACH_HEAP (heap, run) {
        line_of_site.count = 0;
        PL_EACH (site, &heap->sites) {
            pl_line *line = has_a_line(heap, site) ? line_of(lines, &numbers, run, site) : NULL;
            if (line)
                add_site(line, site);
            pl_push(&line_of_site, line ? (uint32_t)(line - lines->items) : PL_NONE);
        }
        if (heap->kind == PL_HEAP_HOST && heap->events.count)
            pl_lines_add_host(lines, &line_of_site, run, heap);
    }
    pl_array_free(&line_of_site);
    add_times(lines, &numbers, run);
    pl_sort(lines, costliest_first);
    for (size_t i = 0; i < lines->count; i++)
        pl_map_put(&numbers, key_of(lines->items[i].place, lines->items[i].whole_function), i + 1);
    pl_map pairs = {0};
    PL_EACH_HEAP (heap, run)
        if (heap->kind != PL_HEAP_ARRAY)
            add_waits(lines, &numbers, &pairs, run, heap);
    pl_map_free(&pairs);
    PL_EACH (line, lines)
        sort_waits(lines, &line->waits_for);
    pl_map_free(&numbers);
}

void pl_lines_free(pl_lines *lines) {
    PL_EACH (line, lines) {
        pl_array_free(&line->kernels);
        pl_array_free(&line->waits_for);
    }
    pl_array_free(lines);
}
