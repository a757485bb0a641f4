/* `peakline diff`. */
#include "cli/commands.h"
#include "cli/request.h"
#include "cli/terminal.h"

static const char help[] =
    "Usage: peakline diff [OPTION...] BEFORE [AFTER]\n\n"
    "Says what changed between two runs in peaks, RSS, lines and findings, and whether the first one's\n"
    "plan came true. Lines are matched though they have moved, and what one run could not see is not\n"
    "compared. Without AFTER, the newest run here is meant.\n\n"
    "  --all              every change, however small\n"
    "  --json             the same, as JSON\n" PL_READING_HELP "\nExample:\n"
    "  peakline run -o before train.py; edit train.py; peakline run train.py; peakline diff before\n";

int pl_command_diff(char **arguments) {
    pl_report_options shown = pl_options_for(stdout);
    bool json = false;
    const pl_option options[] = {{"--all", .flag = &shown.all}, {"--json", .flag = &json}};
    pl_request request;
    pl_opened before = {0}, after = {0};
    pl_error error = {"diff needs the earlier run: see `peakline diff --help`"};
    int status = pl_read_request(
        &request, &(pl_usage){"diff", help, options, PL_COUNT(options), false}, arguments);
    if (status < 0 && request.folders.count > 2)
        status = pl_complain(PL_EXIT_BAD_INPUT, "diff takes two runs, so %s is one too many",
                             request.folders.items[2]);
    if (status < 0) {
        const char *first = request.folders.count ? request.folders.items[0] : NULL;
        const char *second = request.folders.count > 1 ? request.folders.items[1] : NULL;
        request.folders.count = 0;
        bool are_open = first && pl_open_answer(&before, &request, first, &error) &&
                        pl_open_answer(&after, &request, second, &error);
        if (are_open && !second && pl_is_same_run(&before.run, &after.run))
            are_open =
                pl_fail(&error, "%s is the newest run itself: name the other one too", first);
        if (are_open) {
            pl_comparison comparison;
            pl_compare(&comparison, &before.answer, &after.answer);
            if (pl_contrast_of(&before))
                pl_compare_as_job(&comparison, PL_EARLIER, &before.contrast);
            if (pl_contrast_of(&after))
                pl_compare_as_job(&comparison, PL_LATER, &after.contrast);
            if (json)
                pl_comparison_json(stdout, &comparison);
            else
                pl_comparison_text(stdout, &comparison, &shown);
            pl_comparison_free(&comparison);
        }
        status = pl_conclude(are_open, &error);
    }
    pl_close_run(&before);
    pl_close_run(&after);
    pl_request_free(&request);
    return status;
}
