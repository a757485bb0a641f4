/* `peakline pause` and `peakline resume`. */
#include "answer/job/job.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/terminal.h"
#include "launch/folders.h"
#include "trace/switches.h"
#include "trace/writer.h"

#include <errno.h>

static const char help[] =
    "Usage: peakline pause [RUN]\n"
    "       peakline resume [RUN]\n\n"
    "Stops or starts the measuring of time and host memory in a program that is running.\n"
    "A device's memory is always recorded, since advice needs every use.\n"
    "Without RUN, the program's own run is meant if it gives the command, and else the newest here.\n\n"
    "Example:\n"
    "  peakline run --paused server.py &\n"
    "  peakline resume; sleep 10; peakline pause\n";

static bool is_running(const char *manifest, const char *folder, pl_error *error) {
    if (access(manifest, F_OK) != 0)
        return pl_fail(error, "%s is not a Peakline run: name the folder that `peakline run` uses",
                       folder);
    pl_reader *reader = pl_reader_open(manifest, error);
    if (!reader)
        return false;
    bool ended = false;
    PL_EACH_RECORD (record, reader)
        ended |= record->kind == PL_RECORD_RESULT;
    pl_reader_finish(reader, error);
    return !ended || pl_fail(error, "the run %s has ended: name one that is running", folder);
}

static bool set_paused(pl_arena *arena, const char *folder, bool paused, pl_error *error) {
    const char *manifest = pl_intern_format(arena, "%s/" PL_MANIFEST_NAME, folder);
    if (!is_running(manifest, folder, error))
        return false;
    pl_file_header *header = pl_map_header(manifest, true);
    if (!header)
        return pl_fail(error, "cannot write %s: %s; act as the run's owner", manifest,
                       strerror(errno));
    pl_switch(header, paused);
    pl_unmap_pages(header, sizeof *header);
    return true;
}

/* It is enough that one of a job's launchers is still at work. */
static bool set_all_paused(pl_arena *arena, const char *folder, bool paused, pl_error *error) {
    folder = folder ? folder : getenv(PL_RUN_VARIABLE);
    folder = folder ? folder : pl_newest_run(arena);
    if (!folder)
        return pl_fail(error, "there is no run here: name its folder");
    pl_notes runs = {0};
    pl_list_runs(&runs, arena, folder);
    bool is_done = !runs.count && set_paused(arena, folder, paused, error);
    PL_EACH (run, &runs)
        is_done |= set_paused(arena, *run, paused, error);
    pl_array_free(&runs);
    return is_done;
}

static int command(char **arguments, const char *name, bool paused) {
    pl_notes names = {0};
    pl_arena arena = {0};
    pl_error error = {"only one run can be paused or resumed at a time: name one"};
    int status = pl_read_arguments(&(pl_usage){name, .help = help}, arguments, &names);
    if (status < 0)
        status = names.count <= 1 &&
                         set_all_paused(&arena, names.count ? names.items[0] : NULL, paused, &error)
                     ? 0
                     : pl_complain(PL_EXIT_BAD_INPUT, "%s", error.message);
    pl_array_free(&names);
    pl_arena_free(&arena);
    return status;
}

int pl_command_pause(char **arguments) {
    return command(arguments, "pause", true);
}

int pl_command_resume(char **arguments) {
    return command(arguments, "resume", false);
}
