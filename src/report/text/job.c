/* A job as text: how its ranks ended, and how they differ. */
#include "answer/job/words.h"
#include "report/text/parts.h"

enum {
    MOST_ROWS = 3,
    NAME_END = 22,
    FIGURE_WIDTH = 12,
};

static void show_heading(pl_screen *screen, const pl_contrast *contrast) {
    pl_put(screen, PL_NORMAL, "peakline: ");
    pl_put(screen, PL_BOLD, PL_SAY(screen, "a job of %u ranks", contrast->job->size));
    pl_put_line(screen, PL_NORMAL, pl_job_ending_words(&screen->arena, contrast));
    pl_notes troubles = {0};
    pl_list_job_troubles(&troubles, &screen->arena, contrast);
    PL_EACH (trouble, &troubles)
        pl_show_remark(screen, PL_BAD, *trouble, 2);
    pl_array_free(&troubles);
}

static void show_row(pl_screen *screen, pl_style style, const char *const texts[5]) {
    pl_tab(screen, 2);
    pl_put(screen, style, texts[0]);
    for (unsigned i = 1; i <= 3; i++)
        pl_put_right(screen, style, texts[i], NAME_END + i * FIGURE_WIDTH);
    pl_put_line(screen, style, texts[4]);
}

static void show_extremes(pl_screen *screen, const pl_contrast *contrast, const char *name,
                          const pl_extremes *of, bool are_bytes) {
    pl_figure (*figure)(uint64_t) = are_bytes ? pl_size : pl_duration;
    if (!of->most)
        return;
    /* The rank that waits least is the one that the others wait for. */
    const char *which = of->least == of->most ? ""
                        : are_bytes
                            ? PL_SAY(screen, "   most in rank %s",
                                     pl_rank_words(&screen->arena, contrast, of->most_rank))
                            : PL_SAY(screen, "   least in rank %s",
                                     pl_rank_words(&screen->arena, contrast, of->least_rank));
    show_row(screen, PL_NORMAL,
             (const char *[]){name, figure(of->least).text, figure(of->median).text,
                              figure(of->most).text, which});
}

static void show_differences(pl_screen *screen, const pl_job_space *space) {
    size_t count = pl_count_notable_differences(space, screen->options->all);
    if (!count)
        return;
    pl_end_line(screen);
    pl_show_remark(screen, PL_DIM,
                   PL_SAY(screen, "Where rank %u has more of %s than rank %u",
                          space->peaks.most_rank->number, space->name,
                          space->peaks.median_rank->number),
                   2);
    for (size_t i = 0; i < pl_rows_shown(screen, count, MOST_ROWS); i++) {
        const pl_difference *one = &space->differences.items[i];
        const pl_rank_line *line = one->line;
        pl_put_right(screen, PL_BOLD,
                     PL_SAY(screen, "+%s", pl_size(one->bytes - one->median_bytes).text),
                     FIGURE_WIDTH + 2);
        pl_put(screen, PL_CODE,
               PL_SAY(screen, "  %s", pl_rank_line_words(&screen->arena, line->file, line->line)));
        pl_put_clipped(screen, PL_NORMAL,
                       PL_SAY(screen, "  %s against %s%s%s", pl_size(one->bytes).text,
                              pl_size(one->median_bytes).text, line->held_by ? ", kept by " : "",
                              line->held_by ? line->held_by : ""),
                       screen->options->width);
        pl_end_line(screen);
    }
}

static void show_findings(pl_screen *screen, const pl_contrast *contrast) {
    size_t rows = 0;
    PL_EACH (shared, &contrast->findings) {
        const pl_rank_finding *finding = shared->finding;
        if (!pl_is_only_in_some(contrast, shared) ||
            !pl_has_room_for(screen, pl_priority_in_job(contrast, shared)) ||
            (rows == MOST_ROWS && !screen->options->all))
            continue;
        if (!rows++) {
            pl_end_line(screen);
            pl_show_remark(screen, PL_DIM, "Found in only some ranks", 2);
        }
        pl_show_remark(screen, PL_NORMAL,
                       PL_SAY(screen, "%s  %s (%s)",
                              pl_rank_line_words(&screen->arena, finding->file, finding->line),
                              finding->summary, pl_rank_list(&screen->arena, &shared->ranks)),
                       2);
    }
}

void pl_show_job(pl_screen *screen, const pl_contrast *contrast) {
    show_heading(screen, contrast);
    pl_end_line(screen);
    show_row(screen, PL_DIM, (const char *[]){"Over the ranks", "least", "median", "most", ""});
    PL_EACH (space, &contrast->spaces)
        show_extremes(screen, contrast, PL_SAY(screen, "%s peak", space->name), &space->peaks,
                      true);
    show_extremes(screen, contrast, "in collectives", &contrast->waits, false);
    show_extremes(screen, contrast, "in NCCL's kernels", &contrast->device_waits, false);
    for (size_t i = 0; i < contrast->spaces.count && (!i || screen->options->all); i++)
        show_differences(screen, &contrast->spaces.items[i]);
    PL_EACH (note, &contrast->job->notes)
        pl_show_remark(screen, PL_NORMAL, PL_SAY(screen, "%s.", *note), 2);
    show_findings(screen, contrast);
    pl_end_line(screen);
    pl_put_paragraph(screen, PL_DIM, pl_shown_rank_words(&screen->arena, contrast), 0);
    pl_end_line(screen);
}
