/* Each space as text: its heading, its pool, its rows and its advice. */
#include "report/text/parts.h"

enum {
    MOST_SPACES = 3,
    MOST_ALARMING = 2, /* Beyond those, and beside the fullest host. */
    MOST_PINS = 2,
};

const char *pl_space_text(const pl_screen *screen, const pl_space_answer *space) {
    bool is_among_hosts =
        space->is_host && screen->options->all && screen->answer->processes.count > 1;
    return space->has_rivals || is_among_hosts ? space->numbered_name : space->name;
}

void pl_show_failure(pl_screen *screen, const pl_failed_allocation *failure) {
    pl_end_line(screen);
    pl_put(screen, PL_BAD, "Allocation failed: ");
    pl_put_paragraph(screen, PL_NORMAL,
                     PL_SAY(screen, "%s asked for on %s %s",
                            failure->bytes ? pl_size(failure->bytes).text : "memory",
                            pl_space_text(screen, failure->space), failure->circumstances),
                     2);
    const char *pool = failure->pool_words;
    for (size_t i = 0; i < pl_rows_shown(screen, failure->pin_words.count, MOST_PINS); i++)
        pool = PL_SAY(screen, "%s %s", pool, failure->pin_words.items[i]);
    pl_show_remark(screen, PL_NORMAL, pool, 4);
    if (failure->alive.rows.count)
        pl_show_alive(screen, failure->space, &failure->alive, "Alive then");
}

static const char *sparkline(pl_screen *screen, const pl_space_answer *space) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const char *line = "";
    for (size_t i = 0; i < PL_OUTLINE_STEPS; i++) {
        uint64_t most = space->outline[i], peak = space->peak_bytes;
        line = PL_SAY(screen, "%s%s", line,
                      bars[most >= peak ? 7 : (size_t)((double)most / (double)peak * 7)]);
    }
    return line;
}

void pl_show_peak(pl_screen *screen, const pl_space_answer *space) {
    unsigned width = screen->options->width, end = width - PL_OUTLINE_STEPS - 1;
    pl_end_line(screen);
    pl_put(screen, PL_BOLD,
           PL_SAY(screen, "%s   peak %s%s ", pl_space_text(screen, space),
                  pl_size(space->peak_bytes).text, space->peak_aside));
    if (space->peak_when) {
        /* The host's figures are longer, and its line matters more than its curve. */
        bool has_curve = !space->is_host || screen->column + pl_text_width(space->peak_when) <= end;
        pl_put_shortened(screen, PL_NORMAL, space->peak_when, has_curve ? end : width);
        if (has_curve)
            pl_put_right(screen, PL_CODE, sparkline(screen, space), width);
    }
    pl_end_line(screen);
    if (screen->options->all && space->device)
        pl_put_line(screen, PL_DIM, PL_SAY(screen, "  on %s", space->device));
}

void pl_show_holdings(pl_screen *screen, const pl_space_answer *space) {
    pl_moment at = screen->answer->question.at;
    const pl_alive *alive = &space->at_moment;
    if (at.kind == PL_AT_PEAK &&
        (space->failure_has_rows || (space->arrays_have_rows && !screen->options->all)))
        return;
    const char *heading = at.kind == PL_AT_PEAK ? "At the peak"
                          : at.kind == PL_AT_TIME
                              ? PL_SAY(screen, "At %s", pl_duration(at.nanoseconds).text)
                          : !screen->answer->run->is_running ? "At exit"
                          : alive->bytes ? PL_SAY(screen, "Now %s", pl_size(alive->bytes).text)
                                         : "Now";
    if (!space->has_tensors)
        pl_end_line(screen);
    if (alive->rows.count)
        pl_show_alive(screen, space, alive, heading);
    else
        pl_show_remark(screen, PL_NORMAL, PL_SAY(screen, "%s, nothing is alive.", heading), 2);
}

static void show_space(pl_screen *screen, const pl_space_answer *space, bool has_rows,
                       bool is_first) {
    const pl_residence *residence = space->residence;
    pl_show_peak(screen, space);
    if (pl_has_room_for(screen, space->rss.priority))
        pl_show_remark(screen, PL_DIM, space->rss.text, 2);
    if (screen->options->all && residence)
        pl_show_remark(screen, PL_DIM,
                       PL_SAY(screen, "highest reading of RSS: %s own + %s files + %s shared",
                              pl_size(residence->anonymous_bytes).text,
                              pl_size(residence->file_bytes).text,
                              pl_size(residence->shared_bytes).text),
                       2);
    if (!screen->options->all && !screen->tightness)
        pl_show_remark(screen, PL_DIM, space->arrays_aside, 4);
    PL_EACH (words, &space->pool_words)
        pl_show_remark(screen, PL_NORMAL, *words, 4);
    pl_show_pool_advice(screen, space);
    if (screen->options->all || (has_rows && !space->is_brief))
        pl_show_holdings(screen, space);
    pl_show_advice(screen, space, is_first);
}

/* A space that there is no room for is still shown if it leaks or grows, but without its rows. */
void pl_show_device_spaces(pl_screen *screen) {
    const pl_space_list *ranked = &screen->answer->ranked;
    size_t count = 0, left_out = 0, alarming = 0;
    uint64_t highest = 0;
    PL_EACH (space, ranked)
        count += !(*space)->is_host && (screen->options->all || !(*space)->is_minor);
    size_t room = pl_rows_shown(screen, count, MOST_SPACES), shown = 0;
    PL_EACH (each, ranked) {
        const pl_space_answer *space = *each;
        if (space->is_host)
            continue;
        if (shown < room) {
            show_space(screen, space, true, !shown++);
        } else if (space->is_alarming && alarming++ < MOST_ALARMING) {
            show_space(screen, space, false, false);
        } else if (!space->is_minor) {
            left_out++;
            highest = PL_MAX(highest, space->peak_bytes);
        }
    }
    if (!left_out)
        return;
    pl_end_line(screen);
    pl_put_line(screen, PL_NORMAL,
                PL_SAY(screen, "%zu more %s at %s or less (--all).", left_out,
                       left_out == 1 ? "space peaks" : "spaces peak", pl_size(highest).text));
}

void pl_show_host_spaces(pl_screen *screen) {
    const pl_answer *answer = screen->answer;
    size_t alarming = 0;
    if (answer->fullest_host)
        show_space(screen, answer->fullest_host, true, false);
    PL_EACH (space, &answer->spaces)
        if (space->is_host && space->peak_bytes && space != answer->fullest_host &&
            (screen->options->all || (space->is_alarming && alarming++ < MOST_ALARMING)))
            show_space(screen, space, false, false);
    const pl_remark *together = &answer->resident_together;
    if (!together->text || !pl_has_room_for(screen, together->priority))
        return;
    pl_end_line(screen);
    pl_put_paragraph(
        screen, PL_NORMAL,
        PL_SAY(screen, "%s%s.", together->text, screen->options->all ? "" : " (--all)"), 2);
}
