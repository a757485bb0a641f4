#include "report/exports/tables.h"

#include "analysis/findings/advice.h"
#include "analysis/plan/plan.h"
#include "answer/holdings.h"
#include "model/arrays.h"
#include "model/deep.h"
#include "model/lines.h"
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

static pl_cell number(uint64_t value) {
    return maybe(true, value);
}

static pl_cell seconds(bool is_known, uint64_t nanoseconds) {
    return (pl_cell){is_known ? PL_CELL_SECONDS : PL_CELL_NULL, nanoseconds, NULL};
}

static pl_cell text(const char *value) {
    return (pl_cell){value && *value ? PL_CELL_TEXT : PL_CELL_NULL, 0, value};
}

static pl_cell time_of(const pl_rows *rows, const pl_heap *heap, uint32_t event) {
    return seconds(
        event != PL_NONE,
        event == PL_NONE ? 0 : pl_run_time(rows->answer->run, heap->events.items[event].time));
}

/* Objects and operations are numbered through the whole run, so that tables can be joined. */
static pl_cell id_of(const pl_rows *rows, const pl_analysis *analysis, uint32_t index) {
    return number((uint64_t)(analysis - rows->answer->analyses) << 32 | index);
}

static void fill_lines(pl_rows *rows) {
    const pl_run *run = rows->answer->run;
    bool has_memory = pl_run_has_memory(run);
    pl_lines lines = {0};
    pl_lines_collect(&lines, run);
    PL_EACH (line, &lines) {
        const pl_time *time = &line->time;
        bool has_kinds = pl_kinds_are_known(&run->times, time);
        ROW(rows, PLACE(line->place), seconds(has_kinds, time->kinds[PL_PYTHON]),
            seconds(has_kinds, time->kinds[PL_NATIVE]), seconds(has_kinds, time->kinds[PL_SYSTEM]),
            seconds(pl_waits_are_known(&run->times, time), pl_time_waiting(time)),
            seconds(has_memory && (line->timed_operations || !line->operations), line->device_ns),
            maybe(has_memory, line->alloc_bytes), maybe(has_memory, line->peak_bytes),
            maybe(has_memory, line->copy_bytes), maybe(has_memory, line->transfer_bytes),
            text(pl_join(&rows->arena, &line->kernels)));
    }
    pl_lines_free(&lines);
}

static void fill_processes(pl_rows *rows) {
    const pl_run *run = rows->answer->run;
    PL_EACH_HEAP (heap, run) {
        const pl_ending *ending = &heap->process->ending;
        uint64_t peak = pl_peak_resident(run, heap->process);
        if (heap->kind == PL_HEAP_HOST && heap->process->is_last)
            ROW(rows, number(heap->process->pid), number(heap->process->parent),
                text(heap->process->host), seconds(ending->known, pl_wall_ns(run, heap->process)),
                seconds(ending->known, ending->cpu_ns), maybe(peak, peak));
    }
}

static void fill_spaces(pl_rows *rows) {
    PL_EACH_ANALYSIS (analysis, rows->answer) {
        const pl_heap *heap = analysis->heap;
        for (size_t i = 0; i < heap->spaces.count && pl_run_has_memory(rows->answer->run); i++) {
            const pl_space *space = &heap->spaces.items[i];
            ROW(rows, text(space->name), number(heap->process->pid), number(space->peak_bytes),
                time_of(rows, heap, space->peak_event),
                maybe(space->floor_known, space->floor_bytes),
                number(analysis->outlooks.items[i].planned_peak_bytes));
        }
    }
}

static void fill_at_peak(pl_rows *rows) {
    PL_EACH_ANALYSIS (analysis, rows->answer) {
        const pl_heap *heap = analysis->heap;
        for (uint32_t space = 0; space < heap->spaces.count; space++) {
            pl_holdings holdings = {0};
            pl_holdings_at(&holdings, analysis, space, heap->spaces.items[space].peak_event);
            PL_EACH (holding, &holdings) {
                const pl_place *place = pl_made_at(heap, holding);
                ROW(rows, text(heap->spaces.items[space].name), number(heap->process->pid),
                    PLACE(place), number(holding->bytes), number(holding->count),
                    number(holding->sampled), text(pl_holding_words(&rows->arena, heap, holding)),
                    text(holding->holder_name.text));
            }
            pl_holdings_free(&holdings);
        }
    }
}

static void fill_findings(pl_rows *rows) {
    PL_EACH_ANALYSIS (analysis, rows->answer) {
        PL_EACH (finding, &analysis->findings) {
            const pl_place insertion = pl_insertion_place(finding->fix.edit->change.insertion),
                           *place = &insertion;
            ROW(rows, text(analysis->heap->spaces.items[finding->space].name),
                number(analysis->heap->process->pid), text(pl_pattern_name(finding->pattern)),
                PLACE(place), maybe(finding->planned, pl_step_number(analysis, finding)),
                number(finding->bytes), number(finding->count), number(finding->saves_bytes),
                text(pl_evidence_name(finding->evidence)),
                text(pl_full_advice(&rows->arena, finding)),
                text(pl_safety_name(finding->fix.edit)));
        }
    }
}

static void fill_objects(pl_rows *rows) {
    PL_EACH_ANALYSIS (analysis, rows->answer) {
        const pl_heap *heap = analysis->heap;
        for (uint32_t i = 0; i < heap->objects.count; i++) {
            const pl_object *object = &heap->objects.items[i];
            pl_holding holding = pl_holding_of(analysis, i, pl_telling_event(heap, object));
            const pl_place *place = pl_made_at(heap, &holding);
            ROW(rows, id_of(rows, analysis, i), text(heap->spaces.items[object->space].name),
                number(heap->process->pid), PLACE(place), number(object->bytes),
                number(object->sampled), time_of(rows, heap, object->made),
                time_of(rows, heap, object->first_use), time_of(rows, heap, object->last_use),
                time_of(rows, heap, object->ended),
                text(pl_holding_words(&rows->arena, heap, &holding)),
                text(holding.holder_name.text));
        }
    }
}

static void fill_operations(pl_rows *rows) {
    PL_EACH_ANALYSIS (analysis, rows->answer) {
        const pl_heap *heap = analysis->heap;
        for (uint32_t i = 0; i < heap->events.count && heap->kind != PL_HEAP_ARRAY; i++) {
            const pl_event *event = &heap->events.items[i];
            if (!pl_is_on_timeline(event))
                continue;
            const pl_place *place = pl_user_line(pl_stack_of(heap, i));
            pl_detail detail = pl_detail_of(heap, i);
            ROW(rows, id_of(rows, analysis, i), number(heap->process->pid),
                text(event->queue ? pl_queue_name(&rows->arena, heap, event->queue) : NULL),
                text(pl_operation_kind(event->kind)), text(detail.name), PLACE(place),
                time_of(rows, heap, i), seconds(detail.started, detail.device_ns),
                seconds(true, detail.waited_ns), maybe(detail.bytes, detail.bytes));
        }
    }
}

static void fill_uses(pl_rows *rows) {
    PL_EACH_ANALYSIS (analysis, rows->answer) {
        const pl_heap *heap = analysis->heap;
        for (uint32_t i = 0; i < heap->objects.count && heap->kind != PL_HEAP_ARRAY; i++)
            PL_EACH_USE (use, heap, &heap->objects.items[i])
                if (use->mode & (PL_USE_READ | PL_USE_WRITE))
                    ROW(rows, id_of(rows, analysis, i), id_of(rows, analysis, use->event),
                        number((use->mode & PL_USE_READ) != 0),
                        number((use->mode & PL_USE_WRITE) != 0),
                        text(pl_evidence_name(use->mode & (PL_USE_DECLARED | PL_USE_OBSERVED))));
    }
}

static void add_touches(pl_rows *rows, const pl_analysis *analysis, const pl_access *access,
                        int half) {
    const pl_heap *heap = analysis->heap;
    const pl_observation *seen = pl_observation_at(heap, access->observation);
    const pl_cell start[] = {id_of(rows, analysis, access->object),
                             seen->event == PL_NONE ? text(NULL)
                                                    : id_of(rows, analysis, seen->event),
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
    PL_EACH_ANALYSIS (analysis, rows->answer) {
        const pl_deep *deep = analysis->heap->kind == PL_HEAP_ARRAY ? NULL : analysis->heap->deep;
        for (size_t i = 0; deep && i < 2 * deep->accesses.count; i++)
            add_touches(rows, analysis, &deep->accesses.items[i / 2], (int)(i % 2));
    }
}

static void fill_steps(pl_rows *rows) {
    const pl_run *run = rows->answer->run;
    PL_EACH (step, &run->steps.runs)
        if (step->name)
            ROW(rows, text(step->name), number(step->pid),
                seconds(true, pl_run_time(run, step->begin)),
                seconds(true, pl_run_time(run, step->end)));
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
