/* One line of a budget's check as text, and under a failure whatever explains it. */
#include "report/text/parts.h"

enum {
    TEXT_COLUMN = 6
};

void pl_report_check_line(FILE *out, const pl_check_line *line, const pl_report_options *options) {
    pl_screen *screen = &(pl_screen){.out = out, .options = options, .answer = line->answer};
    if (line->kind != PL_CHECK_HEADING) {
        bool is_kept = line->kind == PL_CHECK_KEPT;
        pl_put(screen, is_kept ? PL_GOOD : PL_BAD, is_kept ? "ok" : "FAIL");
        pl_tab(screen, TEXT_COLUMN);
    }
    pl_put_paragraph(screen, PL_NORMAL, line->text, TEXT_COLUMN);
    if (line->space) {
        if (line->needs_heading)
            pl_show_peak(screen, line->space);
        pl_show_holdings(screen, line->space);
        if (line->space->verdict.kind == PL_VERDICT_PLAN) {
            pl_show_pool_advice(screen, line->space);
            pl_show_advice(screen, line->space, true);
        }
        pl_end_line(screen);
    }
    if (line->compared)
        pl_show_peak_shifts(screen, line->compared);
    pl_arena_free(&screen->arena);
}
