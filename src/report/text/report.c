/* The answer as one screen of text. */
#include "report/text/parts.h"

enum {
    MOST_SPACES_NOW = 3,
    MOST_DEVICES = 2,
    MOST_PROCESSES = 2,
    MOST_LINES = 37,
    JOB_LINES = 10,
    TIGHTEST = 5,
};

static void show_ending(pl_screen *screen) {
    const pl_answer *answer = screen->answer;
    uint32_t rank = answer->run->rank;
    pl_put(screen, PL_NORMAL,
           rank == PL_NONE ? "peakline: " : PL_SAY(screen, "peakline: rank %u: ", rank));
    pl_put(screen, PL_BOLD, pl_run_name(answer->run));
    pl_put(screen, answer->ending.is_bad ? PL_BAD : PL_NORMAL,
           PL_SAY(screen, " %s", answer->ending.words));
    pl_put_line(screen, PL_DIM, answer->ending.aside);
}

static void show_device(pl_screen *screen, const pl_device_answer *device) {
    const char *text = "";
    size_t shown = pl_rows_shown(screen, device->summaries.count, MOST_PROCESSES);
    for (size_t i = 0; i < shown; i++)
        text = PL_SAY(screen, "%s%s %s", text, i ? ";" : "", device->summaries.items[i]);
    if (shown < device->summaries.count)
        text = PL_SAY(screen, "%s; and more (--all)", text);
    pl_put(screen, PL_BOLD, device->monitored->name);
    pl_put_paragraph(screen, PL_NORMAL, text, 2);
}

static void show_activity(pl_screen *screen) {
    const pl_answer *answer = screen->answer;
    if (answer->devices.count)
        pl_end_line(screen);
    for (size_t i = 0; i < pl_rows_shown(screen, answer->devices.count, MOST_DEVICES); i++)
        show_device(screen, &answer->devices.items[i]);
    pl_show_time(screen);
    pl_show_steps(screen);
}

static void show_answer(pl_screen *screen) {
    const pl_answer *answer = screen->answer;
    if (screen->options->job)
        pl_show_job(screen, screen->options->job);
    show_ending(screen);
    for (size_t i = 0; i < answer->failures.count && (!i || screen->options->all); i++)
        pl_show_failure(screen, answer->failures.items[i]);
    pl_show_device_spaces(screen);
    pl_show_host_spaces(screen);
    show_activity(screen);
    PL_EACH (note, answer->notes)
        pl_show_note(screen, *note, note == answer->notes->items);
}

/* Lays the answer out more tightly each time, until it fits. */
static void show_within(pl_screen *screen, unsigned most_lines, void (*show)(pl_screen *)) {
    FILE *out = screen->out;
    for (bool done = false; !done; screen->tightness++) {
        char *text = NULL;
        size_t size = 0;
        screen->lines = 0;
        screen->out = open_memstream(&text, &size);
        if (!screen->out)
            break;
        show(screen);
        fclose(screen->out);
        done = screen->lines <= most_lines || screen->options->all || screen->tightness == TIGHTEST;
        if (done)
            fwrite(text, 1, size, out);
        free(text);
    }
    screen->out = out;
}

void pl_report_text(FILE *out, const pl_answer *answer, const pl_report_options *options) {
    pl_screen *screen = &(pl_screen){.out = out, .options = options, .answer = answer};
    if (answer->question.lists) {
        show_ending(screen);
        pl_show_listing(screen);
    } else {
        show_within(screen, MOST_LINES + (options->job ? JOB_LINES : 0), show_answer);
    }
    if (options->saved_to) {
        pl_end_line(screen);
        pl_put_line(screen, PL_DIM,
                    PL_SAY(screen, "Saved to %s. Open it with: peakline view%s%s",
                           options->saved_to, options->is_newest ? "" : " ",
                           options->is_newest ? "" : options->saved_to));
    }
    pl_arena_free(&screen->arena);
}

static void show_now(pl_screen *screen) {
    size_t shown = 0;
    show_ending(screen);
    PL_EACH (space, &screen->answer->ranked) {
        if ((*space)->is_minor || shown++ >= MOST_SPACES_NOW)
            continue;
        pl_show_peak(screen, *space);
        pl_show_holdings(screen, *space);
    }
    show_activity(screen);
}

void pl_report_now(FILE *out, const pl_answer *answer, const pl_report_options *options,
                   unsigned most_lines) {
    pl_screen *screen = &(pl_screen){.out = out, .options = options, .answer = answer};
    show_within(screen, most_lines, show_now);
    pl_arena_free(&screen->arena);
}
