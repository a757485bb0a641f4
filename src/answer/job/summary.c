/* Makes a rank's summary, as records. They go to the process that asked, and into the rank's folder
 * for next time. The cache is of one release's analysis, and any other makes it again. */
#include "analysis/findings/advice.h"
#include "answer/holdings.h"
#include "answer/job/job.h"
#include "answer/spaces.h"
#include "base/workers.h"
#include "model/estimates.h"
#include "report/unseen.h"
#include "trace/packer.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    MOST_LINES = 64,
    BATCH = 256, /* Each rank of one takes a descriptor. */
};

typedef enum {
    OUTCOME = 200,
    PROCESS,
    SPACE,
    LINE,
    FINDING,
    FAILURE,
} item_kind;

#define NUMBERS_BEFORE(type, member) (offsetof(type, member) / sizeof(uint64_t))

static const struct {
    size_t numbers, size;
} layouts[] = {{NUMBERS_BEFORE(pl_rank_outcome, host), sizeof(pl_rank_outcome)},
               {sizeof(pl_rank_process) / sizeof(uint64_t), sizeof(pl_rank_process)},
               {NUMBERS_BEFORE(pl_rank_space, name), sizeof(pl_rank_space)},
               {NUMBERS_BEFORE(pl_rank_line, file), sizeof(pl_rank_line)},
               {NUMBERS_BEFORE(pl_rank_finding, pattern), sizeof(pl_rank_finding)},
               {NUMBERS_BEFORE(pl_rank_failure, space), sizeof(pl_rank_failure)}};

typedef union {
    pl_rank_outcome outcome;
    pl_rank_process heap;
    pl_rank_space space;
    pl_rank_line line;
    pl_rank_finding finding;
    pl_rank_failure failure;
    union {
        uint64_t number;
        const char *text;
    } members[sizeof(pl_rank_outcome) / sizeof(uint64_t)];
} item;

static void put(pl_packer *to, item_kind kind, item one) {
    size_t numbers = layouts[kind - OUTCOME].numbers;
    pl_text texts = {0};
    for (size_t i = numbers; i < layouts[kind - OUTCOME].size / sizeof(uint64_t); i++)
        pl_text_add(&texts, "%s%c", one.members[i].text ? one.members[i].text : "", '\0');
    pl_packer_put(to,
                  &(pl_record){(pl_record_kind)kind, 0, &one.members[0].number, numbers,
                               texts.items, texts.count},
                  0);
    pl_array_free(&texts);
}

static void take(pl_rank *rank, pl_arena *arena, const pl_record *record) {
    item_kind kind = (item_kind)record->kind;
    item one = {0};
    if (kind < OUTCOME || kind > FAILURE)
        return;
    for (size_t i = 0, at = 0; i < layouts[kind - OUTCOME].size / sizeof(uint64_t); i++) {
        if (i < layouts[kind - OUTCOME].numbers) {
            one.members[i].number = pl_field(record, i);
            continue;
        }
        size_t length =
            at < record->text_size ? strnlen(record->text + at, record->text_size - at) : 0;
        one.members[i].text = length ? pl_intern_bytes(arena, record->text + at, length) : NULL;
        at += length + 1;
    }
    if (kind == OUTCOME)
        rank->outcome = one.outcome;
    else if (kind == PROCESS)
        pl_push(&rank->heaps, one.heap);
    else if (kind == SPACE && one.space.name && one.space.kind)
        pl_push(&rank->spaces, one.space);
    else if (kind == LINE && one.line.space < rank->spaces.count)
        pl_push(&rank->lines, one.line);
    else if (kind == FINDING && one.finding.pattern && one.finding.space_kind &&
             one.finding.summary)
        pl_push(&rank->findings, one.finding);
    else if (kind == FAILURE && one.failure.space)
        pl_push(&rank->failures, one.failure);
}

static const char *kind_of(pl_arena *arena, const char *name) {
    const char *colon = strrchr(name, ':');
    return colon && isdigit((unsigned char)colon[1])
               ? pl_intern_format(arena, "%.*s:*", (int)(colon - name), name)
               : name;
}

static uint64_t moment_of(const pl_run *run, uint64_t time) {
    return run->started_at + pl_run_time(run, time);
}

static pl_place place_of(const pl_place *place) {
    return place ? *place : (pl_place){0};
}

/* Holdings come the largest first, so a line keeps the holder of its largest. */
static void put_lines(pl_packer *to, const pl_ranked_space *one, uint64_t number) {
    PL_ARRAY(pl_rank_line) lines = {0};
    pl_holdings holdings = {0};
    pl_holdings_at(&holdings, one->analysis, one->space, pl_ranked(one)->peak_event);
    PL_EACH (holding, &holdings) {
        pl_place place = place_of(pl_made_at(one->analysis->heap, holding));
        size_t at = 0;
        while (at < lines.count &&
               (lines.items[at].file != place.file || lines.items[at].line != place.line))
            at++;
        if (at == MOST_LINES)
            continue;
        if (at == lines.count)
            pl_push(&lines, (pl_rank_line){number, place.line, 0, 0, place.file, place.function,
                                           holding->holder_name.text});
        lines.items[at].bytes += holding->bytes;
        lines.items[at].count += holding->count;
    }
    PL_EACH (line, &lines)
        put(to, LINE, (item){.line = *line});
    pl_holdings_free(&holdings);
    pl_array_free(&lines);
}

static void put_spaces(pl_packer *to, const pl_answer *answer) {
    pl_ranked_spaces spaces = {0};
    pl_rank_spaces(&spaces, answer);
    PL_EACH (one, &spaces) {
        const pl_space *space = pl_ranked(one);
        uint64_t last = 0;
        PL_EACH (object, &one->analysis->heap->objects)
            last += object->space == one->space && object->ended == PL_NONE ? object->bytes : 0;
        put(to, SPACE,
            (item){.space = {one->analysis->heap->process->pid, space->peak_bytes,
                             space->floor_known ? space->floor_bytes : PL_UNREAD,
                             one->analysis->outlooks.items[one->space].planned_peak_bytes, last,
                             one->is_minor, pl_peak_error(one->analysis->heap, one->space),
                             pl_why_peak_unseen(answer->run, space->name) != NULL, space->name,
                             kind_of(&answer->run->arena, space->name)}});
        put_lines(to, one, (uint64_t)(one - spaces.items));
    }
    pl_array_free(&spaces);
}

static void put_part(pl_packer *to, pl_run *run, const pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    const pl_ending *ending = &heap->process->ending;
    if (heap->kind == PL_HEAP_HOST && heap->process->is_last)
        put(to, PROCESS,
            (item){.heap = {heap->process->pid, heap->process->parent,
                            ending->known ? pl_wall_ns(run, heap->process) : PL_UNREAD,
                            ending->known ? ending->cpu_ns : PL_UNREAD,
                            pl_peak_resident(run, heap->process)}});
    PL_EACH (finding, &analysis->findings) {
        pl_place place = pl_insertion_place(finding->fix.edit->change.insertion);
        put(to, FINDING,
            (item){.finding = {place.line, finding->saves_bytes, finding->planned,
                               pl_pattern_name(finding->pattern),
                               kind_of(&run->arena, heap->spaces.items[finding->space].name),
                               place.file, place.function, finding->summary,
                               pl_full_advice(&run->arena, finding)}});
    }
    if (!pl_reports_failures(heap))
        return;
    const pl_failure *failure = pl_last(&heap->failures);
    pl_place place = place_of(pl_user_line(pl_stack_of(heap, failure->event)));
    put(to, FAILURE,
        (item){.failure = {moment_of(run, heap->events.items[failure->event].time), failure->bytes,
                           place.line, heap->spaces.items[failure->space].name, place.file}});
}

/* On a GPU the host does not wait for a collective. Its kernel does. */
static uint64_t collective_device_ns(const pl_run *run) {
    uint64_t ns = 0;
    PL_EACH_HEAP (heap, run)
        PL_EACH (site, &heap->sites)
            if (site->kernels.count &&
                pl_framework_of_name(PL_NAMES_COLLECTIVE_KERNEL, site->kernels.items[0],
                                     strlen(site->kernels.items[0])))
                ns += site->device_ns;
    return ns;
}

static uint64_t unseen_patterns(pl_run *run) {
    uint64_t bits = 0;
    for (pl_pattern pattern = 0; pattern < PL_PATTERNS; pattern++)
        if (pl_pattern_applies(run, pattern) && pl_why_pattern_unseen(run, pattern))
            bits |= (uint64_t)1 << pattern;
    return bits;
}

static void put_answer(pl_packer *to, const pl_answer *answer) {
    pl_run *run = answer->run;
    bool outlasts_range =
        run->to != UINT64_MAX && (!run->ending.known || run->ending.time > run->to);
    bool is_running = run->is_running || outlasts_range;
    const pl_ending *ending = outlasts_range ? &(pl_ending){0} : &run->ending;
    put(to, OUTCOME,
        (item){.outcome = {ending->known, (uint64_t)ending->code, (uint64_t)ending->signal,
                           is_running, !ending->known && !is_running, run->complete,
                           run->started_at,
                           moment_of(run, ending->known ? ending->time : pl_run_end_time(run)),
                           run->clock_error_ns, pl_run_measured_ns(run), run->times.collective_ns,
                           collective_device_ns(run), pl_resident_peak(run),
                           pl_unexplained_resident(run), pl_why_peak_unseen(run, "host") != NULL,
                           unseen_patterns(run), run->host, pl_run_name(run), NULL}});
    put_spaces(to, answer);
    PL_EACH_ANALYSIS (analysis, answer)
        put_part(to, run, analysis);
}

typedef struct {
    pl_rank *rank;
    int file;
} task;

typedef struct {
    pl_job *job;
    pl_read_options options;
    bool is_usual; /* The options are those that the cache is for. */
    PL_ARRAY(task) tasks;
} summarising;

static const char *cache_path(const summarising *work, const pl_rank *rank) {
    return pl_intern_format(&work->job->arena, "%s/summary-%u", rank->folder, rank->number);
}

static uint64_t cache_key(const pl_rank *rank) {
    return pl_hash_bytes(pl_hash_bytes(rank->key, layouts, sizeof layouts), PL_VERSION,
                         sizeof PL_VERSION);
}

static void summarise(void *context, size_t index) {
    const summarising *work = context;
    const pl_rank *rank = work->tasks.items[index].rank;
    pl_packer packer;
    pl_packer_start(&packer, dup(work->tasks.items[index].file));
    packer.header.edition = cache_key(rank);
    pl_run run;
    pl_error error;
    bool is_read = pl_run_read(&run, rank->folder,
                               pl_options_for_rank(work->job, rank, work->options), &error);
    if (is_read) {
        pl_answer answer;
        pl_analyse(&answer, &run, NULL);
        put_answer(&packer, &answer);
        pl_answer_free(&answer);
    } else {
        put(&packer, OUTCOME, (item){.outcome = {.problem = error.message}});
    }
    if (!pl_packer_commit(&packer, NULL) && is_read && work->is_usual && run.is_own &&
        !run.is_running && !run.symbols.live)
        pl_packer_save(&packer, cache_path(work, rank));
    pl_packer_close(&packer);
    pl_run_free(&run);
}

static bool read_summary(const summarising *work, pl_rank *rank, int file) {
    pl_error ignored;
    pl_reader *reader = pl_reader_adopt(file, "", &ignored);
    bool fits = reader && pl_reader_state(reader)->edition == cache_key(rank);
    uint32_t stream;
    for (const pl_record *record; fits && (record = pl_reader_next(reader, &stream));)
        take(rank, &work->job->arena, record);
    if (reader && pl_reader_finish(reader, &ignored) && fits &&
        (rank->outcome.program || rank->outcome.problem))
        return true;
    rank->heaps.count = rank->spaces.count = rank->lines.count = rank->findings.count =
        rank->failures.count = 0;
    rank->outcome =
        (pl_rank_outcome){.problem = "it could not be analysed, perhaps for lack of memory"};
    return false;
}

void pl_job_summarise(pl_job *job, pl_read_options options) {
    pl_progress *progress = options.progress;
    const pl_user_code_filter *user_code_filter = options.user_code_filter;
    summarising work = {job,
                        options,
                        !options.from && !options.to && !options.salvage &&
                            !(user_code_filter && (user_code_filter->includes.count ||
                                                   user_code_filter->excludes.count)),
                        {0}};
    work.options.progress = NULL;
    work.options.details = false;
    PL_EACH (rank, &job->ranks) {
        if (!work.is_usual || !read_summary(&work, rank, pl_open_in_run(cache_path(&work, rank))))
            pl_push(&work.tasks, (task){rank, pl_scratch_file()});
        if (work.tasks.count < BATCH && rank != pl_last(&job->ranks))
            continue;
        pl_share_out(work.tasks.count, summarise, &work,
                     job->ranks.count <= BATCH ? progress : NULL);
        PL_EACH (one, &work.tasks)
            read_summary(&work, one->rank, one->file);
        work.tasks.count = 0;
        if (progress)
            progress("summarising", (double)(rank - job->ranks.items) / (double)job->ranks.count);
    }
    pl_array_free(&work.tasks);
}
