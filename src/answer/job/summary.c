/* Makes a rank's summary, as records. They go to the process that asked, and into the rank's folder
 * for next time. The cache is of one release's analysis, and any other makes it again. */
#include "answer/job/job.h"
#include "answer/unseen.h"
#include "base/workers.h"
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
    pl_rank_process process;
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
        pl_push(&rank->processes, one.process);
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
static void put_lines(pl_packer *to, const pl_space_answer *space, uint64_t number) {
    PL_ARRAY(pl_rank_line) lines = {0};
    PL_EACH (holding, &space->at_peak.rows) {
        pl_place place = place_of(holding->is.made_at);
        size_t at = 0;
        while (at < lines.count &&
               (lines.items[at].file != place.file || lines.items[at].line != place.line))
            at++;
        if (at == MOST_LINES)
            continue;
        if (at == lines.count)
            pl_push(&lines, (pl_rank_line){number, place.line, 0, 0, place.file, place.function,
                                           holding->is.held_by});
        lines.items[at].bytes += holding->bytes;
        lines.items[at].count += holding->count;
    }
    PL_EACH (line, &lines)
        put(to, LINE, (item){.line = *line});
    pl_array_free(&lines);
}

static void put_spaces(pl_packer *to, const pl_answer *answer) {
    for (size_t i = 0; i < answer->ranked.count; i++) {
        const pl_space_answer *space = answer->ranked.items[i];
        put(to, SPACE,
            (item){.space = {space->pid, space->peak_bytes, space->floor_bytes,
                             space->planned_peak_bytes, space->last_bytes, space->is_minor,
                             space->peak_error_bytes,
                             pl_why_peak_unseen(answer, space->name) != NULL, space->name,
                             kind_of(answer->arena, space->name)}});
        put_lines(to, space, i);
    }
}

static void put_processes(pl_packer *to, const pl_answer *answer) {
    PL_EACH (process, &answer->processes)
        put(to, PROCESS,
            (item){
                .process = {process->pid, process->parent, process->wall_ns, process->cpu_ns,
                            process->peak_rss_bytes == PL_UNREAD ? 0 : process->peak_rss_bytes}});
}

static void put_troubles(pl_packer *to, const pl_answer *answer) {
    PL_EACH (finding, &answer->findings)
        put(to, FINDING,
            (item){.finding = {finding->at.line, finding->saves_bytes, finding->step > 0,
                               finding->pattern_name, kind_of(answer->arena, finding->space->name),
                               finding->at.file, finding->at.function, finding->summary,
                               finding->text}});
    PL_EACH (each, &answer->failures) {
        const pl_failed_allocation *failure = *each;
        uint64_t time = failure->space->heap->events.items[failure->event].time;
        pl_place place = place_of(failure->asked_at);
        put(to, FAILURE,
            (item){.failure = {moment_of(answer->run, time), failure->bytes, place.line,
                               failure->space->name, place.file}});
    }
}

/* On a GPU the host does not wait for a collective. Its kernel does. */
static uint64_t collective_device_ns(const pl_run *run) {
    uint64_t ns = 0;
    PL_EACH_HEAP (heap, run)
        PL_EACH (site, &heap->sites)
            if (site->kernels.count &&
                pl_name_has_role(site->kernels.items[0], PL_NAMES_COLLECTIVE_KERNEL))
                ns += site->device_ns;
    return ns;
}

static uint64_t unseen_patterns(const pl_answer *answer) {
    uint64_t bits = 0;
    for (pl_pattern pattern = 0; pattern < PL_PATTERNS; pattern++)
        if (pl_pattern_applies(answer->run, pattern) && pl_why_pattern_unseen(answer, pattern))
            bits |= (uint64_t)1 << pattern;
    return bits;
}

static void put_answer(pl_packer *to, const pl_answer *answer) {
    const pl_run *run = answer->run;
    bool outlasts_range =
        run->to != UINT64_MAX && (!run->ending.known || run->ending.time > run->to);
    bool is_running = run->is_running || outlasts_range;
    const pl_ending *ending = outlasts_range ? &(pl_ending){0} : &run->ending;
    put(to, OUTCOME,
        (item){.outcome = {ending->known, (uint64_t)ending->code, (uint64_t)ending->signal,
                           is_running, !ending->known && !is_running, run->complete,
                           run->started_at,
                           moment_of(run, ending->known ? ending->time : pl_run_end_time(run)),
                           run->clock_error_ns, run->times.collective_ns, collective_device_ns(run),
                           answer->resident_bytes, pl_unexplained_resident(run),
                           pl_why_peak_unseen(answer, PL_HOST_SPACE) != NULL,
                           unseen_patterns(answer), run->host, pl_run_name(run), NULL}});
    put_spaces(to, answer);
    put_processes(to, answer);
    put_troubles(to, answer);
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
        pl_answer_make(&answer, &run, (pl_question){0}, NULL);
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
    pl_reader *reader = pl_reader_adopt(file, "", NULL);
    bool fits = reader && pl_reader_state(reader)->edition == cache_key(rank);
    uint32_t stream;
    for (const pl_record *record; fits && (record = pl_reader_next(reader, &stream));)
        take(rank, &work->job->arena, record);
    if (pl_reader_finish(reader, NULL) && fits && (rank->outcome.program || rank->outcome.problem))
        return true;
    rank->processes.count = rank->spaces.count = rank->lines.count = rank->findings.count =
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
