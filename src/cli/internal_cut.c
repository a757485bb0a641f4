/* Makes a run of one stretch of another: a manifest that says which, beside links to the traces. */
#include "base/path.h"
#include "cli/internal.h"
#include "load/inventory.h"
#include "load/run.h"
#include "load/window.h"
#include "source/privacy/secrets.h"
#include "trace/bundle.h"
#include "trace/packer.h"
#include "trace/stamp.h"
#include "trace/switches.h"
#include "trace/writer.h"

#include <errno.h>
#include <sys/sendfile.h>

enum {
    CELL_WORDS = 3
};

typedef struct {
    const char *name;
    uint32_t pid, parent;
    uint64_t began;
    const pl_member *member; /* NULL unless it lies in the bundle. */
} trace;

typedef struct {
    pl_arena arena;
    const char *source, *folder;
    uint32_t pid, parent;
    uint64_t from, to;
    pl_bundle *bundle;
    unsigned options; /* Those that it has beyond its source's. */
    pl_map pids;      /* Of the processes that are in it. */
    pl_writer manifest;
    pl_stream stream;
    int cause;
    bool is_late, was_paused;
    uint64_t last_switch;
} cut;

static const char *path_of(cut *state, const char *folder, const char *name) {
    return pl_intern_format(&state->arena, "%s/%s", folder, name);
}

static int copy_file(const char *from, const char *to) {
    int source = open(from, O_RDONLY | O_CLOEXEC);
    int target = source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t copied = target < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(target, source, NULL, 1 << 30);
    int cause = copied < 0 ? errno : 0;
    if (source >= 0)
        close(source);
    if (target >= 0)
        close(target);
    return cause;
}

/* Under the launcher a trace's chunks are written again, so a link to it would not last. */
static int repack(cut *state, pl_reader *reader, const char *to) {
    if (!reader)
        return EBADMSG;
    pl_packer packer;
    uint32_t stream;
    pl_packer_start(&packer, open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    pl_packer_describe(&packer, &pl_reader_state(reader)->header);
    for (const pl_record *record; (record = pl_reader_next(reader, &stream));)
        if (record->time >= state->from || !pl_is_event(record->kind))
            pl_packer_put(&packer, record, stream);
    int cause = pl_reader_finish(reader, NULL) ? pl_packer_commit(&packer, NULL) : EBADMSG;
    pl_packer_close(&packer);
    return cause;
}

static void take_file(cut *state, const char *name) {
    const char *from = path_of(state, state->source, name),
               *to = path_of(state, state->folder, name);
    pl_file_header header;
    if (state->cause || !pl_read_file_header(from, &header))
        return;
    if (header.limit)
        state->cause = repack(state, pl_reader_open(from, NULL), to);
    else if (link(from, to) != 0)
        state->cause = copy_file(from, to);
}

static pl_reader *open_member(cut *state, const pl_member *member, pl_bundled_file which) {
    return pl_reader_adopt(pl_member_extract(state->bundle, member, which), PL_BUNDLE_NAME, NULL);
}

/* Its own name may be that of another process with the same pid. */
static void take_member(cut *state, const pl_member *member) {
    static const char *const suffixes[] = {PL_TRACE_SUFFIX, PL_WAITS_SUFFIX};
    for (pl_bundled_file which = 0; which < PL_BUNDLED_FILES; which++)
        if (member->header.plain[which] && !state->cause)
            state->cause =
                repack(state, open_member(state, member, which),
                       pl_intern_format(&state->arena, "%s/" PL_BUNDLE_NAME "-%td%s", state->folder,
                                        member - state->bundle->members.items, suffixes[which]));
}

static bool read_start(cut *state, trace *one) {
    pl_reader *reader = one->member
                            ? open_member(state, one->member, PL_BUNDLED_TRACE)
                            : pl_reader_open(path_of(state, state->source, one->name), NULL);
    const pl_record *first = reader ? pl_reader_next(reader, &(uint32_t){0}) : NULL;
    if (first && first->kind == PL_RECORD_PROCESS)
        *one = (trace){one->name, (uint32_t)pl_field(first, PL_PROCESS_PID),
                       (uint32_t)pl_field(first, PL_PROCESS_PARENT), first->time, one->member};
    pl_reader_finish(reader, NULL);
    return one->pid != 0;
}

static int earliest_first(const void *left, const void *right) {
    return PL_ORDER(((const trace *)left)->began, ((const trace *)right)->began);
}

/* The process's own latest trace, and those of the processes that it started meanwhile. */
static void take_traces(cut *state) {
    PL_ARRAY(trace) traces = {0};
    state->bundle = pl_bundle_open(state->source);
    PL_EACH (member, &state->bundle->members) {
        trace one = {.member = member};
        if (read_start(state, &one))
            pl_push(&traces, one);
    }
    PL_EACH_FILE (entry, folder, state->source) {
        trace one = {.name = pl_intern(&state->arena, entry->d_name)};
        if (pl_ends_with(one.name, PL_TRACE_SUFFIX) && read_start(state, &one))
            pl_push(&traces, one);
    }
    pl_sort(&traces, earliest_first);
    const trace *own = NULL;
    PL_EACH (one, &traces)
        own = one->pid == state->pid ? one : own;
    state->parent = own ? own->parent : 0;
    state->from = own ? PL_MAX(state->from, own->began) : state->from;
    PL_EACH (one, &traces) {
        if (one != own && (one->began < state->from || one->began > state->to ||
                           !pl_map_get(&state->pids, one->parent)))
            continue;
        pl_map_put(&state->pids, one->pid, 1);
        if (one->member) {
            take_member(state, one->member);
            continue;
        }
        int stem = (int)(strlen(one->name) - strlen(PL_TRACE_SUFFIX));
        take_file(state, one->name);
        take_file(state, pl_intern_format(&state->arena, "%.*s" PL_WAITS_SUFFIX, stem, one->name));
    }
    pl_array_free(&traces);
    pl_bundle_close(state->bundle);
}

static void put(cut *state, pl_record record) {
    if (!state->cause)
        state->cause = pl_stream_write(&state->stream, &record);
}

static void put_switch(cut *state, bool paused, uint64_t time) {
    if (time <= state->last_switch || time > state->to)
        return;
    state->last_switch = time;
    if (time > state->from && state->was_paused)
        put(state, (pl_record){PL_MEMBERS(PAUSE, true, state->from)});
    state->was_paused = time <= state->from && paused;
    if (time > state->from)
        put(state, (pl_record){PL_MEMBERS(PAUSE, paused, time)});
}

/* The monitor may not have written the latest yet. */
static void put_last_switches(cut *state, const char *manifest) {
    pl_file_header *header = pl_map_header(manifest, false);
    const pl_switches *switches = header ? pl_switches_of(header) : NULL;
    uint64_t count = switches ? switches->count : 0;
    for (uint64_t i = count - PL_MIN(count, PL_SWITCHES_KEPT); i < count; i++) {
        uint64_t entry = switches->latest[i % PL_SWITCHES_KEPT];
        put_switch(state, entry % 2, entry / 2);
    }
    if (header)
        pl_unmap_pages(header, sizeof *header);
    if (state->was_paused)
        put(state, (pl_record){PL_MEMBERS(PAUSE, true, state->from)});
}

static bool is_own(const cut *state, const pl_record *record, size_t pid_field) {
    return pl_map_get(&state->pids, pl_field(record, pid_field));
}

static void take_record(cut *state, const pl_record *record) {
    pl_record_kind kind = record->kind;
    bool is_within = state->from <= record->time && record->time <= state->to;

    if (kind == PL_RECORD_LAUNCH) {
        state->is_late = pl_field(record, PL_LAUNCH_OPTIONS) & PL_OPTION_LATE;
        put(state,
            (pl_record){PL_MEMBERS(LAUNCH, state->pid, state->parent,
                                   pl_field(record, PL_LAUNCH_STARTED_AT),
                                   pl_field(record, PL_LAUNCH_OPTIONS) | state->options),
                        .time = state->from, .text = record->text, .text_size = record->text_size});
    } else if (kind == PL_RECORD_PAUSE) {
        put_switch(state, pl_field(record, PL_PAUSE_BEGINS),
                   PL_MAX(pl_field(record, PL_PAUSE_TIME), 1));
    } else if (kind == PL_RECORD_RESIDENT && is_own(state, record, PL_RESIDENT_PID) && is_within) {
        /* The kernel's mark is for all of the process's life. */
        pl_record reading = *record;
        reading.field_count = PL_MIN(reading.field_count, PL_RESIDENT_PEAK);
        put(state, reading);
    } else if (pl_rules_of(kind)->window == PL_WINDOW_COPIED ||
               (kind == PL_RECORD_UNWATCHED && is_own(state, record, PL_UNWATCHED_PID)) ||
               (kind == PL_RECORD_COMBINED && is_within && state->is_late)) {
        put(state, *record);
    }
}

static bool take_manifest(cut *state, pl_error *error) {
    const char *path = path_of(state, state->source, PL_MANIFEST_NAME);
    pl_reader *reader = pl_reader_open(path, error);
    PL_EACH_RECORD (record, reader)
        take_record(state, record);
    put_last_switches(state, path);
    return pl_reader_finish(reader, error);
}

static void put_names(cut *state, const pl_words *words) {
    /* A test's name has its parameters in it. */
    const char *title = words->count ? pl_masked_text(&state->arena, words->items[0]) : "";
    if (*title)
        put(state, (pl_record){PL_RECORD_TITLE, PL_WITH_TEXT(title)});
    for (size_t at = 1; at + CELL_WORDS <= words->count; at += CELL_WORDS) {
        const char *file = words->items[at];
        const char *both = pl_intern_format(&state->arena, "%s%s", file, words->items[at + 1]);
        put(state, (pl_record){PL_MEMBERS(ALIAS, strlen(file)), PL_WITH_TEXT(both)});
    }
}

/* The run keeps only the cells that its stacks go through. */
static bool seal(const cut *state, const pl_words *words, pl_error *error) {
    pl_given_sources cells = {0};
    for (size_t at = 1; at + CELL_WORDS <= words->count; at += CELL_WORDS)
        pl_push(&cells, (pl_source){.path = words->items[at + 1], .text = words->items[at + 2]});
    pl_run run;
    bool done = pl_run_read(&run, state->folder,
                            (pl_read_options){.salvage = true, .given = &cells}, error) &&
                pl_run_seal(&run, error);
    pl_run_free(&run);
    pl_array_free(&cells);
    return done;
}

bool pl_internal_cut(char **arguments, const pl_words *words, pl_error *error) {
    uint64_t numbers[6];
    for (size_t i = 0; i < PL_COUNT(numbers); i++)
        numbers[i] = strtoull(arguments[2 + i], NULL, 10);
    bool is_without_source = arguments[8] && strcmp(arguments[8], "--no-source") == 0;
    cut state = {.source = arguments[0],
                 .folder = arguments[1],
                 .pid = (uint32_t)numbers[0],
                 .from = numbers[1],
                 .to = numbers[2],
                 .options = PL_OPTION_WINDOW | (is_without_source ? PL_OPTION_NO_SOURCE : 0)};
    state.cause =
        pl_writer_create(&state.manifest, path_of(&state, state.folder, PL_MANIFEST_NAME));
    if (!state.cause)
        state.manifest.header->stamp = pl_stamp_of(state.manifest.path);
    pl_stream_open(&state.stream, &state.manifest);
    take_traces(&state);
    bool done = take_manifest(&state, error);
    put_names(&state, words);
    put(&state,
        (pl_record){PL_MEMBERS(RESULT, numbers[3], 0, numbers[4], numbers[5]), .time = state.to});
    state.cause = state.cause ? state.cause : pl_write_inventory(&state.stream, state.folder);
    pl_stream_close(&state.stream);
    pl_writer_close(&state.manifest);
    if (done && state.cause)
        done = pl_fail(error, "cannot write in %s: %s", state.folder, strerror(state.cause));
    done = done && seal(&state, words, error);
    pl_map_free(&state.pids);
    pl_arena_free(&state.arena);
    return done;
}
