/* `peakline import`. */
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "launch/folders.h"
#include "load/import/captures.h"
#include "load/import/snapshot.h"
#include "load/run.h"

static const char help[] =
    "Usage: peakline import [OPTION...] SNAPSHOT|FOLDER\n\n"
    "Makes a run, and prints the answer, from a file of torch.cuda.memory._dump_snapshot, or from\n"
    "one or a folder of the files of jax.profiler.save_device_memory_profile.\n"
    "Nothing in a file is executed, and no Python is needed.\n\n"
    "  -o, --output RUN   save the run in this new or empty folder\n"
    "                     (default: " PL_RUNS_FOLDER "/NAME-DATE-TIME)\n"
    "  -q, --quiet        save the run, and print nothing\n\n"
    "Examples:\n"
    "  peakline import dump_snapshot.pickle\n"
    "  peakline import profiles/\n";

typedef struct {
    const char *path, *output;
    bool quiet;
    const pl_pickled *snapshot; /* Or NULL, for the captures. */
    pl_captures captures;
    pl_arena arena;
    pl_run_folder folder;
    pl_writer writer;
    pl_stream stream;
    PL_ARRAY(const char *) files;
} request;

static int start_file(request *asked, const char *name) {
    pl_stream_close(&asked->stream);
    pl_writer_close(&asked->writer);
    pl_push(&asked->files, pl_intern_format(&asked->arena, "%s/%s", asked->folder.path, name));
    int error = pl_writer_create(&asked->writer, *pl_last(&asked->files));
    pl_stream_open(&asked->stream, &asked->writer);
    return error;
}

/* The symbols stay empty: a file from elsewhere must not choose what is read on this machine. */
static int write_run(request *asked) {
    uint64_t end = 0;
    int error = start_file(asked, "snapshot-0-1" PL_TRACE_SUFFIX);
    if (!error)
        error = asked->snapshot ? pl_write_snapshot(&asked->stream, asked->snapshot, &end)
                                : pl_write_captures(&asked->stream, &asked->captures, &end);
    error = error ? error : start_file(asked, PL_SYMBOLS_NAME);
    error = error ? error : start_file(asked, PL_MANIFEST_NAME);
    const pl_record records[] = {
        {.kind = PL_RECORD_ARGUMENT, PL_WITH_TEXT(asked->path)},
        {PL_MEMBERS(LAUNCH, 0, 0, 0, PL_OPTION_IMPORTED), PL_WITH_TEXT("snapshot")},
        {PL_RECORD_RESULT, .time = end}};
    for (size_t i = 0; i < PL_COUNT(records) && !error; i++)
        error = pl_stream_write(&asked->stream, &records[i]);
    pl_stream_close(&asked->stream);
    pl_writer_close(&asked->writer);
    return error;
}

static bool load(request *asked, pl_pickle *pickle, pl_error *error) {
    if (pl_has_captures(asked->path))
        return pl_captures_read(&asked->captures, asked->path, error);
    asked->snapshot = pl_pickle_read(pickle, asked->path, error);
    if (asked->snapshot && !pl_is_snapshot(asked->snapshot))
        return pl_fail(
            error,
            "%s is a pickle, but has no segments: give the file that torch.cuda.memory._dump_snapshot wrote",
            asked->path);
    return asked->snapshot != NULL;
}

static bool save(request *asked, pl_error *error) {
    const char *name = pl_base_name(asked->path);
    if (!pl_make_run_folder(&asked->folder, &asked->arena, asked->output,
                            pl_intern_bytes(&asked->arena, name, strcspn(name, ".")), error))
        return false;
    int cause = write_run(asked);
    if (!cause)
        return true;
    PL_EACH (file, &asked->files)
        unlink(*file);
    pl_remove_run_folder(&asked->folder);
    return pl_fail(error, "cannot write in %s: %s; choose another folder with -o",
                   asked->folder.path, strerror(cause));
}

static bool show(const request *asked, pl_error *error) {
    pl_run run;
    bool readable = pl_run_read(&run, asked->folder.path, (pl_read_options){0}, error);
    if (readable) {
        pl_answer answer;
        pl_answer_make(&answer, &run, (pl_question){0}, NULL);
        pl_report_options options = pl_options_for(stdout);
        options.saved_to = asked->folder.path;
        options.is_newest = !asked->output;
        pl_report_text(stdout, &answer, &options);
        pl_answer_free(&answer);
    }
    pl_run_free(&run);
    return readable;
}

/* Returns -1 to go on, or else an exit status. */
static int read_options(request *asked, char **arguments) {
    const pl_option options[] = {{"--output", "-o", .value = &asked->output},
                                 {"--quiet", "-q", .flag = &asked->quiet}};
    pl_notes names = {0};
    int status = pl_read_arguments(&(pl_usage){"import", help, options, PL_COUNT(options), false},
                                   arguments, &names);
    asked->path = names.count == 1 ? names.items[0] : NULL;
    pl_array_free(&names);
    return status >= 0 || asked->path
               ? status
               : pl_complain(PL_EXIT_BAD_INPUT,
                             "import needs one snapshot: see `peakline import --help`");
}

int pl_command_import(char **arguments) {
    request asked = {0};
    int status = read_options(&asked, arguments);
    if (status >= 0 || !asked.path)
        return status;
    signal(SIGXFSZ, SIG_IGN);
    pl_error error;
    pl_pickle pickle = {0};
    size_t size = strlen(asked.path);
    while (size > 1 && asked.path[size - 1] == '/')
        size--;
    asked.path = pl_intern_bytes(&asked.arena, asked.path, size);
    bool done = load(&asked, &pickle, &error) && save(&asked, &error);
    pl_pickle_free(&pickle);
    pl_captures_free(&asked.captures);
    done = done && (asked.quiet || show(&asked, &error));
    pl_array_free(&asked.files);
    pl_arena_free(&asked.arena);
    return done ? 0 : pl_complain(PL_EXIT_BAD_INPUT, "%s", error.message);
}
