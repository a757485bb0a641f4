/* The answer as one screen of text. */
#include "answer/spaces.h"
#include "report/ending.h"
#include "report/job/forms.h"
#include "report/text_arrays.h"

enum {
    MOST_SPACES = 3,
    MOST_LINES = 37,
    JOB_LINES = 10,
    TIGHTEST = 5,
};

void pl_show_ending(pl_screen *screen) {
    pl_ending_words ending = pl_describe_ending(&screen->arena, screen->run);
    pl_put(screen, PL_NORMAL,
           screen->run->rank == PL_NONE ? "peakline: "
                                        : PL_SAY(screen, "peakline: rank %u: ", screen->run->rank));
    pl_put(screen, PL_BOLD, pl_run_name(screen->run));
    pl_put(screen, ending.is_bad ? PL_BAD : PL_NORMAL, PL_SAY(screen, " %s", ending.words));
    pl_put(screen, PL_DIM, ending.aside);
    pl_end_line(screen);
}

static void show_spaces(pl_screen *screen, const pl_answer *answer) {
    pl_ranked_spaces spaces = {0};
    pl_rank_spaces(&spaces, answer);
    size_t kept = 0;
    PL_EACH (one, &spaces)
        if (one->analysis->heap->kind != PL_HEAP_HOST && (screen->options->all || !one->is_minor))
            spaces.items[kept++] = *one;
    spaces.count = kept;
    size_t shown = pl_rows_shown(screen, spaces.count, MOST_SPACES);
    for (size_t i = 0; i < PL_MIN(shown, spaces.count); i++) {
        pl_show_peak(screen, spaces.items[i].analysis, spaces.items[i].space);
        pl_show_arrays(screen, answer, spaces.items[i].analysis, spaces.items[i].space);
        pl_show_footprint(screen, spaces.items[i].analysis, spaces.items[i].space);
        pl_show_holdings(screen, spaces.items[i].analysis, spaces.items[i].space);
        pl_show_plan(screen, spaces.items[i].analysis, spaces.items[i].space, i == 0);
    }
    if (shown < spaces.count) {
        uint64_t highest = 0;
        for (size_t i = shown; i < spaces.count; i++)
            highest = PL_MAX(highest, spaces.items[i].peak_bytes);
        pl_end_line(screen);
        pl_put(screen, PL_NORMAL,
               PL_SAY(screen, "%zu more %s at %s or less (--all).", spaces.count - shown,
                      spaces.count - shown == 1 ? "space peaks" : "spaces peak",
                      pl_size(highest).text));
        pl_end_line(screen);
    }
    pl_show_host(screen, answer, spaces.count > 0);
    pl_array_free(&spaces);
}

static void show_answer(pl_screen *screen, const pl_answer *answer) {
    const pl_run *run = answer->run;
    const pl_report_options *options = screen->options;
    if (options->job)
        pl_show_job(screen, options->job);
    pl_show_ending(screen);
    bool failure_shown = false;
    for (size_t i = 0; i < run->heaps.count; i++) {
        if (pl_reports_failures(run->heaps.items[i]) && (options->all || !failure_shown)) {
            pl_show_failure(screen, &answer->analyses[i]);
            failure_shown = true;
        }
    }
    show_spaces(screen, answer);
    pl_show_devices(screen);
    pl_show_time(screen);
    pl_show_steps(screen);
    if (run->notes.count)
        pl_end_line(screen);
    PL_EACH (note, &run->notes) {
        pl_put(screen, PL_BOLD, "Note: ");
        pl_put_wrapped(screen, PL_NORMAL, PL_SAY(screen, "%s.", *note), screen->column,
                       options->width);
        pl_end_line(screen);
    }
}

/* Lays the answer out more tightly each time, until it fits. */
static void show_within(pl_screen *screen, unsigned most_lines,
                        void (*show)(pl_screen *, const pl_answer *), const pl_answer *answer) {
    FILE *out = screen->out;
    for (bool done = false; !done; screen->tightness++) {
        char *text = NULL;
        size_t size = 0;
        screen->lines = 0;
        screen->out = open_memstream(&text, &size);
        if (!screen->out)
            break;
        show(screen, answer);
        fclose(screen->out);
        done = screen->lines <= most_lines || screen->options->all || screen->tightness == TIGHTEST;
        if (done)
            fwrite(text, 1, size, out);
        free(text);
    }
    screen->out = out;
}

void pl_report_text(FILE *out, const pl_answer *answer, const pl_report_options *options) {
    pl_screen *screen = &(pl_screen){.out = out, .options = options, .run = answer->run};
    if (options->lists) {
        pl_show_ending(screen);
        pl_show_listing(screen, answer);
    } else {
        show_within(screen, MOST_LINES + (options->job ? JOB_LINES : 0), show_answer, answer);
    }
    if (options->saved_to) {
        pl_end_line(screen);
        pl_put(screen, PL_DIM,
               PL_SAY(screen, "Saved to %s. Open it with: peakline view%s%s", options->saved_to,
                      options->is_newest ? "" : " ", options->is_newest ? "" : options->saved_to));
        pl_end_line(screen);
    }
    pl_arena_free(&screen->arena);
}

static void show_now(pl_screen *screen, const pl_answer *answer) {
    pl_ranked_spaces spaces = {0};
    size_t shown = 0;
    pl_rank_spaces(&spaces, answer);
    pl_show_ending(screen);
    PL_EACH (one, &spaces) {
        if (one->is_minor || shown++ >= MOST_SPACES)
            continue;
        pl_show_peak(screen, one->analysis, one->space);
        pl_show_holdings(screen, one->analysis, one->space);
    }
    pl_show_devices(screen);
    pl_show_time(screen);
    pl_show_steps(screen);
    pl_array_free(&spaces);
}

void pl_report_now(FILE *out, const pl_answer *answer, const pl_report_options *options,
                   unsigned most_lines) {
    pl_report_options now = *options;
    now.at.kind = answer->run->is_running ? PL_AT_EXIT : PL_AT_PEAK;
    pl_screen *screen = &(pl_screen){.out = out, .options = &now, .run = answer->run};
    show_within(screen, most_lines, show_now, answer);
    pl_arena_free(&screen->arena);
}
