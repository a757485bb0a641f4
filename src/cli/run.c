/* `peakline run`. */
#include "base/clock.h"
#include "base/quantity.h"
#include "cli/commands.h"
#include "cli/depth.h"
#include "cli/options.h"
#include "cli/summary.h"
#include "cli/terminal.h"
#include "launch/child.h"
#include "launch/environment.h"
#include "launch/folders.h"
#include "launch/program.h"
#include "launch/ranks.h"
#include "load/inventory.h"
#include "source/privacy/secrets.h"
#include "trace/stamp.h"
#include "trace/writer.h"

#include <errno.h>
#include <sys/timex.h>
#include <sys/utsname.h>

enum {
    USUAL_LIMIT = 256 << 20,
    LEAST_LIMIT = 8 << 20,
    LEAST_USUAL_SHARE = 16 << 20,
    RANKS_WITH_USUAL_LIMIT = 16,
};

static const char help[] =
    "Usage: peakline run [OPTION...] [--] COMMAND...\n"
    "       peakline run [OPTION...] SCRIPT.py [ARGUMENT...]\n"
    "       peakline run [OPTION...] -m MODULE [ARGUMENT...]\n\n"
    "Runs a program unchanged, and prints the answer to standard error when it ends.\n"
    "Everything after the program's name belongs to the program. The exit status is the program's,\n"
    "or 125 if Peakline failed, 126 if the program cannot be executed, and 127 if it is missing.\n\n"
    "  -o, --output RUN   save the run in this new or empty folder\n"
    "                     (default: " PL_RUNS_FOLDER "/NAME-DATE-TIME)\n"
    "  -q, --quiet        save the run, and print nothing\n"
    "  --no-source        keep the text of your files out of the run\n"
    "  --max-size SIZE    the most that the folder may hold; old detail then gives way\n"
    "                     (default: 256MiB, and less for each rank of a large job)\n"
    "  --deep             see which bytes kernels touch, and what objects hold (very slow)\n"
    "  --kernel NAME      with --deep: only kernels whose name has this in it\n"
    "  --every N          with --deep: only every Nth launch of each\n"
    "  --exact            record every block of host memory, not samples of the small ones (slow)\n"
    "  --native           follow time and host memory into the native code that Python calls\n"
    "  --cpu-only         measure the host's time, and no memory or device\n"
    "  --paused           measure no time or host memory until `peakline resume`\n"
    "  --include PATTERN  count code whose path has this in it as yours, even if it is installed\n"
    "  --exclude PATTERN  charge such code's costs to the lines that call it\n\n"
    "Examples:\n"
    "  peakline run ./solver --size 4096      compile with -g to get lines\n"
    "  peakline run solver.py\n"
    "  peakline run -q -o before -m package.train\n"
    "  mpirun -n 4 peakline run -o job ./solver\n";

typedef struct {
    pl_arena arena;
    const char *output, *max_size;
    uint64_t limit;
    pl_team team;
    bool quiet;
    unsigned recording_options;
    pl_user_code_filter user_code_filter;
    pl_depth depth;
    pl_notes command; /* The last item, which is not counted, is NULL. */
    pl_program_traits traits;
    pl_run_folder folder;
    const char *absolute_folder;
    pl_writer manifest;
    pl_stream stream;
} launch;

/* Returns -1 to go on, or else an exit status. */
static int read_options(launch *state, char **arguments) {
    unsigned *bits = &state->recording_options;
    const pl_option options[] = {{"--output", "-o", .value = &state->output},
                                 {"--quiet", "-q", .flag = &state->quiet},
                                 {"--no-source", .bits = bits, PL_OPTION_NO_SOURCE},
                                 {"--max-size", .value = &state->max_size},
                                 {"--deep", .bits = bits, PL_OPTION_DEEP},
                                 {"--kernel", .values = &state->depth.kernels},
                                 {"--every", .value = &state->depth.every},
                                 {"--exact", .bits = bits, PL_OPTION_EXACT},
                                 {"--native", .bits = bits, PL_OPTION_NATIVE},
                                 {"--cpu-only", .bits = bits, PL_OPTION_CPU_ONLY},
                                 {"--paused", .bits = bits, PL_OPTION_PAUSED},
                                 {"--include", .values = &state->user_code_filter.includes},
                                 {"--exclude", .values = &state->user_code_filter.excludes}};
    int status = pl_read_arguments(&(pl_usage){"run", help, options, PL_COUNT(options), true},
                                   arguments, &state->command);
    if (status >= 0)
        return status;
    state->depth.quiet = state->quiet;
    if ((state->recording_options & PL_OPTION_CPU_ONLY) &&
        (state->recording_options & (PL_OPTION_EXACT | PL_OPTION_DEEP)))
        return pl_complain(
            PL_EXIT_LAUNCHER_FAILED,
            "--cpu-only records no memory, so it goes with neither --exact nor --deep");
    const char *every = state->depth.every;
    if ((every || state->depth.kernels.count) && !(state->recording_options & PL_OPTION_DEEP))
        return pl_complain(PL_EXIT_LAUNCHER_FAILED, "--kernel and --every go only with --deep");
    if (every && (every[strspn(every, "0123456789")] || !strtoull(every, NULL, 10)))
        return pl_complain(PL_EXIT_LAUNCHER_FAILED, "--every takes a whole number from 1, not `%s`",
                           every);
    if (!state->command.count ||
        (state->command.count == 1 && strcmp(state->command.items[0], "-m") == 0))
        return pl_complain(PL_EXIT_LAUNCHER_FAILED,
                           "run needs a program, as in `peakline run ./solver`");
    return -1;
}

/* A job's launchers have equal shares of its folder. */
static int choose_limit(launch *state) {
    uint32_t ranks = PL_MAX(state->team.membership.ranks, 1);
    pl_error why;
    state->limit = PL_MAX((uint64_t)USUAL_LIMIT * PL_MIN(ranks, RANKS_WITH_USUAL_LIMIT) / ranks,
                          LEAST_USUAL_SHARE);
    if (!state->max_size)
        return -1;
    if (!pl_read_limit(state->max_size, &state->limit, &why))
        return pl_complain(PL_EXIT_LAUNCHER_FAILED, "--max-size takes a size: %s", why.message);
    state->limit /= ranks;
    if (state->limit < LEAST_LIMIT)
        return pl_complain(PL_EXIT_LAUNCHER_FAILED, "--max-size must be at least %s%s",
                           pl_size((uint64_t)LEAST_LIMIT * ranks).text,
                           ranks > 1 ? " for this many ranks" : "");
    return -1;
}

static int build_command(launch *state) {
    const char *first = state->command.items[0];
    if (pl_needs_python(first)) {
        const char *python = pl_choose_python(&state->arena);
        if (!python)
            return pl_complain(PL_EXIT_NOT_FOUND, "there is no python3 on the PATH to run %s with",
                               first);
        pl_push(&state->command, python);
        memmove(state->command.items + 1, state->command.items,
                (state->command.count - 1) * sizeof python);
        state->command.items[0] = python;
    }
    pl_push(&state->command, NULL);
    state->command.count--;
    state->traits = pl_inspect_program(pl_find_program(&state->arena, state->command.items[0]));
    return -1;
}

static int write_text(launch *state, pl_record record, const char *text) {
    record.text = text;
    record.text_size = strlen(text);
    return pl_stream_write(&state->stream, &record);
}

static int write_user_code_filter(launch *state, bool includes, const char *pattern) {
    return write_text(state, (pl_record){PL_MEMBERS(USER_CODE_FILTER, includes)}, pattern);
}

/* Creating the manifest is what claims the folder. */
static bool start_manifest(launch *state, pl_error *error) {
    char folder[PATH_MAX] = "", working[PATH_MAX] = "";
    int cause = realpath(state->folder.path, folder) ? 0 : errno;
    state->absolute_folder = pl_intern(&state->arena, folder);
    const char *path = pl_intern_format(&state->arena, "%s/" PL_MANIFEST_NAME, folder);
    cause = cause ? cause : pl_writer_create(&state->manifest, path);
    pl_stream_open(&state->stream, &state->manifest);
    if (!cause) {
        state->manifest.header->paused = (state->recording_options & PL_OPTION_PAUSED) != 0;
        state->manifest.header->stamp = pl_stamp_of(path);
        state->manifest.header->limit = state->limit;
        state->manifest.header->rank = state->team.membership.rank;
        state->manifest.header->ranks = state->team.membership.ranks;
        pl_hold_file(path);
    }
    for (size_t i = 0; !cause && i < state->command.count; i++)
        cause = write_text(state, (pl_record){.kind = PL_RECORD_ARGUMENT},
                           pl_masked_argument(&state->arena, state->command.items, i));
    PL_EACH (pattern, &state->user_code_filter.includes)
        cause = cause ? cause : write_user_code_filter(state, true, *pattern);
    PL_EACH (pattern, &state->user_code_filter.excludes)
        cause = cause ? cause : write_user_code_filter(state, false, *pattern);
    if (!cause && getcwd(working, sizeof working))
        cause = write_text(state, (pl_record){.kind = PL_RECORD_FOLDER}, working);
    if (!cause && (state->traits.is_static || state->traits.is_setuid))
        cause = write_text(state, (pl_record){PL_MEMBERS(NOTE, PL_UNSEEN_ANY)},
                           state->traits.is_static
                               ? "The program is linked statically, so nothing inside it can be "
                                 "seen: link it dynamically"
                               : "The program is setuid or setgid, so nothing inside it can be "
                                 "seen: run it as its owner");
    if (cause && cause != EEXIST && *folder)
        unlink(path);
    return !cause || pl_fail(error, "cannot write in %s: %s; choose another folder with -o",
                             state->folder.path, strerror(cause));
}

static int explain_failure_to_execute(launch *state, int cause) {
    const char *program = state->command.items[0];
    if (cause == ENOENT && access(program, F_OK) == 0 && !strchr(program, '/'))
        return pl_complain(PL_EXIT_NOT_FOUND, "%s is not on the PATH: write ./%s", program,
                           program);
    if (cause == ENOENT && access(program, F_OK) == 0)
        return pl_complain(PL_EXIT_NOT_FOUND, "cannot run %s: its interpreter is missing", program);
    return pl_complain(cause == ENOENT ? PL_EXIT_NOT_FOUND : PL_EXIT_CANNOT_EXECUTE,
                       "cannot run %s: %s; check its %s", program, strerror(cause),
                       cause == EACCES ? "permissions" : "name and path");
}

/* What the host's time service says that it may be off by. PL_UNREAD if it has none. */
static uint64_t clock_error_ns(void) {
    struct timex clock = {0};
    return adjtimex(&clock) < 0 || clock.status & STA_UNSYNC ? PL_UNREAD
                                                             : (uint64_t)clock.maxerror * 1000;
}

static int run_program(launch *state, pl_ending *ending) {
    struct utsname system = {0};
    uname(&system);
    uint64_t clock_error = state->team.job_folder ? clock_error_ns() : PL_UNREAD;
    uint64_t started_at = pl_read_clock(CLOCK_REALTIME), start_time = pl_now();
    pl_child child;
    int cause = pl_child_start(&child, (char *const *)state->command.items);
    if (cause) {
        unlink(state->manifest.path);
        pl_give_up_folder(&state->team, &state->folder, &state->arena);
        return explain_failure_to_execute(state, cause);
    }
    write_text(state,
               (pl_record){PL_MEMBERS(LAUNCH, child.pid, getpid(), started_at,
                                      state->recording_options, clock_error + 1),
                           .time = start_time},
               system.nodename);
    if (state->team.job_folder)
        pl_count_as_started(&state->team, &state->folder, &state->arena);
    pl_run_compactor compactor = {state->absolute_folder, system.nodename, state->manifest.header,
                                  child.pid, .began = start_time};
    pl_monitor monitor;
    pl_monitor_start(&monitor, &state->stream, state->absolute_folder, system.nodename,
                     !(state->recording_options & PL_OPTION_CPU_ONLY),
                     state->recording_options & PL_OPTION_PAUSED);
    *ending = pl_child_wait(&child, &monitor, &compactor);
    pl_stream_write(&state->stream, &(pl_record){PL_MEMBERS(RESULT, ending->code, ending->signal,
                                                            ending->cpu_ns, ending->peak_rss_bytes),
                                                 .time = ending->time});
    pl_monitor_finish(&monitor);
    pl_compactor_finish(&compactor);
    pl_write_inventory(&state->stream, state->absolute_folder);
    return -1;
}

static bool make_folder(launch *state, pl_error *error) {
    const char *name = pl_program_name(state->command.items, state->command.count);
    return pl_is_in_team(&state->team)
               ? pl_join_team(&state->team, &state->folder, &state->arena, state->output, name,
                              error)
               : pl_make_run_folder(&state->folder, &state->arena, state->output, name, error);
}

static int prepare(launch *state) {
    pl_error error;
    const char *library =
        pl_find_capture_library(&state->arena, state->traits.unversioned_opencl, &error);
    if (!library ||
        (state->recording_options & PL_OPTION_DEEP &&
         !pl_prepare_depth(&state->arena, &state->depth, state->traits, &error)) ||
        !make_folder(state, &error) || !start_manifest(state, &error)) {
        pl_give_up_folder(&state->team, &state->folder, &state->arena);
        return pl_complain(PL_EXIT_LAUNCHER_FAILED, "%s", error.message);
    }
    pl_prepare_environment(&state->arena, library, state->absolute_folder,
                           state->recording_options);
    return -1;
}

int pl_command_run(char **arguments) {
    launch state = {.team = {pl_own_membership(), .job_folder = NULL}};

    pl_ending ending = {0};
    int status = read_options(&state, arguments);
    status = status >= 0 ? status : choose_limit(&state);
    status = status >= 0 ? status : build_command(&state);
    status = status >= 0 ? status : prepare(&state);
    status = status >= 0 ? status : run_program(&state, &ending);
    pl_stream_close(&state.stream);
    pl_writer_close(&state.manifest);
    if (ending.known)
        pl_sum_up(&(pl_finished){&state.folder, state.absolute_folder, &state.team, state.quiet,
                                 !state.output, ending.code || ending.signal});
    pl_user_code_filter_free(&state.user_code_filter);
    pl_array_free(&state.depth.kernels);
    pl_array_free(&state.command);
    pl_arena_free(&state.arena);
    return ending.known ? pl_end_likewise(&ending) : status;
}
