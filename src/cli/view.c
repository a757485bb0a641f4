/* `peakline view`. */
#include "base/path.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/request.h"
#include "cli/terminal.h"
#include "report/page/page.h"

#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <unistd.h>

static const char help[] =
    "Usage: peakline view [OPTION...] [RUN]\n\n"
    "Writes a run's page, prints its path, and opens it in a browser if there is a display. The page is\n"
    "one file that needs nothing else. Without RUN, the newest here is meant.\n\n"
    "  -o, --output FILE  where to write it (default: report.html in the run)\n"
    "  --no-source        leave your source out of it\n"
    "  --no-open          only write it\n" PL_READING_HELP "\nExample:\n"
    "  peakline run train.py && peakline view\n";

/* A run that may not be written in gets its page in a private temporary folder. */
static bool open_page(pl_output *output, pl_run *run, const char *wanted, pl_error *error) {
    if (wanted)
        return pl_output_open(output, wanted, true, error);
    if (pl_output_open(output, pl_intern_format(&run->arena, "%s/report.html", run->folder), false,
                       error))
        return true;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/peakline-XXXXXX", pl_temporary_folder());
    return mkdtemp(folder) &&
           pl_output_open(output, pl_intern_format(&run->arena, "%s/report.html", folder), false,
                          error);
}

static bool is_set(const char *name) {
    const char *value = getenv(name);
    return value && *value;
}

/* Editors that work over SSH set BROWSER without a display, and so say that they can show a page.
 */
static const char *find_browser(pl_arena *arena) {
    const char *choices = getenv("BROWSER");
    for (size_t length; choices && *choices; choices += length + (choices[length] == ':')) {
        length = strcspn(choices, ":");
        const char *found = pl_find_program(arena, pl_intern_bytes(arena, choices, length));
        if (found)
            return found;
    }
    return is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") ? pl_find_program(arena, "xdg-open")
                                                          : NULL;
}

/* The browser outlives the command, so it gets neither the terminal nor a pipe to hold open. */
static bool browse(const char *browser, const char *page) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    for (int file = 0; file <= STDERR_FILENO; file++)
        posix_spawn_file_actions_addopen(&files, file, "/dev/null", O_RDWR, 0);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int cause = posix_spawn(&(pid_t){0}, browser, &files, &attributes,
                            (char *[]){(char *)browser, (char *)page, NULL}, environ);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return !cause;
}

static bool view(pl_opened *opened, const char *wanted, bool opens, pl_error *error) {
    pl_output output;
    char page[PATH_MAX];
    if (!open_page(&output, &opened->run, wanted, error))
        return false;
    pl_report_html(output.file, &opened->answer, NULL);
    if (!pl_output_close(&output, true, error))
        return false;
    if (strcmp(output.path, "-") == 0 || !realpath(output.path, page))
        return true;
    puts(isatty(STDOUT_FILENO) ? pl_intern_printable(&opened->run.arena, page) : page);
    fflush(stdout);
    const char *browser = opens ? find_browser(&opened->run.arena) : NULL;
    if (opens && !(browser && browse(browser, page)))
        pl_complain(0, "no browser can be opened here: copy that file to any machine that has one");
    return true;
}

int pl_command_view(char **arguments) {
    const char *wanted = NULL;
    bool only_writes = false;
    pl_request request;
    const pl_option options[] = {{"--output", "-o", .value = &wanted},
                                 {"--no-source", .flag = &request.reading.hides_source},
                                 {"--no-open", .flag = &only_writes}};
    pl_opened opened = {0};
    pl_error error;
    int status = pl_read_request(
        &request, &(pl_usage){"view", help, options, PL_COUNT(options), false}, arguments);
    request.reading.details = true;
    if (status < 0)
        status = pl_conclude(pl_open_answer(&opened, &request, NULL, &error) &&
                                 view(&opened, wanted, !only_writes, &error),
                             &error);
    pl_close_run(&opened);
    pl_request_free(&request);
    return status;
}
