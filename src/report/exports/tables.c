#include "report/exports/tables.h"

#include "model/deep.h"
#include "model/operations.h"

#define ROW(rows, ...)                                                                             \
    (rows)->take(rows, (const pl_cell[]){__VA_ARGS__},                                             \
                 sizeof((const pl_cell[]){__VA_ARGS__}) / sizeof(pl_cell))
#define PLACE(place)                                                                               \
    text((place) ? (place)->file : NULL),                                                          \
        maybe((place) && (place)->file, (place) ? (place)->line : 0),                              \
        text((place) ? (place)->function : NULL)

static pl_cell maybe(bool is_known, uint64_t value) {
    return (pl_cell){is_known ? PL_CELL_NUMBER : PL_CELL_NULL, value, NULL};
}

/* This and the next are null for PL_UNREAD. */
static pl_cell number(uint64_t value) {
    return maybe(value != PL_UNREAD, value);
}

static pl_cell seconds(uint64_t nanoseconds) {
    return (pl_cell){nanoseconds != PL_UNREAD ? PL_CELL_SECONDS : PL_CELL_NULL, nanoseconds, NULL};
}

static pl_cell text(const char *value) {
    return (pl_cell){value && *value ? PL_CELL_TEXT : PL_CELL_NULL, 0, value};
}

static pl_cell time_of(const pl_rows *rows, const pl_heap *heap, uint32_t event) {
    return seconds(event == PL_NONE
                       ? PL_UNREAD
                       : pl_run_time(rows->answer->run, heap->events.items[event].time));
}

/* Objects and operations are numbered through the whole run, so that tables can be joined. */
static pl_cell id_of(const pl_heap *heap, uint32_t index) {
    return number((uint64_t)heap->index << 32 | index);
}

static void fill_lines(pl_rows *rows) {
    const pl_run *run = rows->answer->run;
    bool has_memory = pl_run_has_memory(run);
    PL_EACH (line, &rows->answer->time.lines) {
        pl_time_figures time = pl_figures_of(run, &line->time);
        ROW(rows, PLACE(line->place), seconds(time.kind_ns[PL_PYTHON]),
            seconds(time.kind_ns[PL_NATIVE]), seconds(time.kind_ns[PL_SYSTEM]),
            seconds(time.waiting_ns), seconds(pl_line_device_ns(run, line)),
            maybe(has_memory, line->alloc_bytes), maybe(has_memory, line->peak_bytes),
            maybe(has_memory, line->copy_bytes), maybe(has_memory, line->transfer_bytes),
            text(pl_join(&rows->arena, &line->kernels)));
    }
}

static void fill_processes(pl_rows *rows) {
    PL_EACH (process, &rows->answer->processes)
        ROW(rows, number(process->pid), number(process->parent), text(process->host),
            seconds(process->wall_ns), seconds(process->cpu_ns), number(process->peak_rss_bytes));
}

static void fill_spaces(pl_rows *rows) {
    PL_EACH (space, &rows->answer->spaces)
        if (pl_run_has_memory(rows->answer->run))
            ROW(rows, text(space->name), number(space->pid), number(space->peak_bytes),
                time_of(rows, space->heap, space->peak_event), number(space->floor_bytes),
                number(space->planned_peak_bytes));
}

static void fill_at_peak(pl_rows *rows) {
    PL_EACH (space, &rows->answer->spaces)
        PL_EACH (row, &space->at_peak.rows)
            ROW(rows, text(space->name), number(space->pid), PLACE(row->is.made_at),
                number(row->bytes), number(row->count), number(row->sampled), text(row->what),
                text(row->is.held_by));
}

static void fill_findings(pl_rows *rows) {
    PL_EACH (finding, &rows->answer->findings) {
        const pl_place *place = &finding->at;
        ROW(rows, text(finding->space->name), number(finding->space->pid),
            text(finding->pattern_name), PLACE(place), maybe(finding->step, finding->step),
            number(finding->bytes), number(finding->count), number(finding->saves_bytes),
            text(finding->evidence), text(finding->text), text(finding->safety));
    }
}

static void fill_objects(pl_rows *rows) {
    PL_EACH_HEAP (heap, rows->answer->run) {
        for (uint32_t i = 0; i < heap->objects.count; i++) {
            const pl_object *object = &heap->objects.items[i];
            pl_description is =
                pl_describe_object(rows->answer, heap, i, pl_telling_event(heap, object));
            const pl_place *place = is.made_at;
            ROW(rows, id_of(heap, i), text(heap->spaces.items[object->space].name),
                number(heap->process->pid), PLACE(place), number(object->bytes),
                number(object->sampled), time_of(rows, heap, object->made),
                time_of(rows, heap, object->first_use), time_of(rows, heap, object->last_use),
                time_of(rows, heap, object->ended), text(pl_description_words(&rows->arena, &is)),
                text(is.held_by));
        }
    }
}

static void fill_operations(pl_rows *rows) {
    PL_EACH_HEAP (heap, rows->answer->run) {
        for (uint32_t i = 0; i < heap->events.count && heap->kind != PL_HEAP_ARRAY; i++) {
            const pl_event *event = &heap->events.items[i];
            if (!pl_is_on_timeline(event))
                continue;
            const pl_place *place = pl_user_line(pl_stack_of(heap, i));
            pl_detail detail = pl_detail_of(heap, i);
            ROW(rows, id_of(heap, i), number(heap->process->pid),
                text(event->queue ? pl_queue_name(&rows->arena, heap, event->queue) : NULL),
                text(pl_operation_kind(event->kind)), text(detail.name), PLACE(place),
                time_of(rows, heap, i), seconds(detail.started ? detail.device_ns : PL_UNREAD),
                seconds(detail.waited_ns), maybe(detail.bytes, detail.bytes));
        }
    }
}

static void fill_uses(pl_rows *rows) {
    PL_EACH_HEAP (heap, rows->answer->run) {
        for (uint32_t i = 0; i < heap->objects.count && heap->kind != PL_HEAP_ARRAY; i++)
            PL_EACH_USE (use, heap, &heap->objects.items[i])
                if (use->mode & (PL_USE_READ | PL_USE_WRITE))
                    ROW(rows, id_of(heap, i), id_of(heap, use->event),
                        number((use->mode & PL_USE_READ) != 0),
                        number((use->mode & PL_USE_WRITE) != 0),
                        text(pl_evidence_name(use->mode & (PL_USE_DECLARED | PL_USE_OBSERVED))));
    }
}

static void add_touches(pl_rows *rows, const pl_heap *heap, const pl_access *access, int half) {
    const pl_observation *seen = pl_observation_at(heap, access->observation);
    const pl_cell start[] = {id_of(heap, access->object),
                             seen->event == PL_NONE ? text(NULL) : id_of(heap, seen->event),
                             text(seen->name), text(half == PL_READ_HALF ? "read" : "write")},
                  none = text(NULL);
    uint64_t size = heap->objects.items[access->object].bytes;
    if (!access->is_placed && access->mode & (half == PL_READ_HALF ? PL_USE_READ : PL_USE_WRITE))
        ROW(rows, start[0], start[1], start[2], start[3], none, none, none, none, none, none);
    for (uint32_t i = 0; i < access->halves[half].run_count; i++) {
        const pl_bucket_run *run = &heap->deep->runs.items[access->halves[half].first_run + i];
        uint64_t offset = (uint64_t)run->start << access->shift;
        ROW(rows, start[0], start[1], start[2], start[3], number(access->halves[half].count),
            number((uint64_t)1 << access->shift), number(offset),
            number(PL_MIN((uint64_t)run->length << access->shift, size - PL_MIN(size, offset))),
            number(run->repeats), number((uint64_t)run->stride << access->shift));
    }
}

static void fill_touches(pl_rows *rows) {
    PL_EACH_HEAP (heap, rows->answer->run) {
        const pl_deep *deep = heap->kind == PL_HEAP_ARRAY ? NULL : heap->deep;
        for (size_t i = 0; deep && i < 2 * deep->accesses.count; i++)
            add_touches(rows, heap, &deep->accesses.items[i / 2], (int)(i % 2));
    }
}

static void fill_steps(pl_rows *rows) {
    const pl_run *run = rows->answer->run;
    PL_EACH (step, &run->steps.runs)
        if (step->name)
            ROW(rows, text(step->name), number(step->pid), seconds(pl_run_time(run, step->begin)),
                seconds(pl_run_time(run, step->end)));
}

const pl_table pl_tables[] = {
    {"lines",
     "file,line,function,python_s,native_s,system_s,wait_s,device_s,alloc_bytes,peak_bytes,copy_bytes,transfer_bytes,kernels",
     fill_lines},
    {"processes", "pid,parent,host,wall_s,cpu_s,peak_rss_bytes", fill_processes},
    {"spaces", "space,pid,peak_bytes,peak_s,floor_bytes,planned_peak_bytes", fill_spaces},
    {"at_peak", "space,pid,file,line,function,bytes,count,sampled,what,held_by", fill_at_peak},
    {"findings",
     "space,pid,pattern,file,line,function,step,bytes,count,saves_bytes,evidence,advice,safety",
     fill_findings},
    {"objects",
     "id,space,pid,file,line,function,bytes,sampled,made_s,first_use_s,last_use_s,ended_s,what,held_by",
     fill_objects},
    {"operations", "id,pid,queue,kind,name,file,line,function,time_s,device_s,wait_s,bytes",
     fill_operations},
    {"uses", "object,operation,reads,writes,evidence", fill_uses},
    {"touches", "object,operation,kernel,mode,accesses,bucket_bytes,offset,bytes,repeats,stride",
     fill_touches},
    {"steps", "name,pid,start_s,end_s", fill_steps},
    {0},
};
