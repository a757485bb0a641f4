/* The table of what is alive at one moment. */
#include "report/text/parts.h"

#include <inttypes.h>

enum {
    MOST_ROWS = 4,
    MOST_PARTS = 5,
    SIZE_END = 12,
    WIDEST_NAME = 28,
    WIDEST_SHAPE = 30,
    NOTABLE_SHARE = 200,
};

typedef struct {
    const pl_space_answer *space;
    unsigned subject_column, subject_end, last_column;
} layout;

void pl_show_amount(pl_screen *screen, uint64_t bytes, uint64_t count) {
    pl_put_right(screen, PL_BOLD, pl_size(bytes).text, SIZE_END);
    pl_put(screen, PL_DIM,
           count < 100000    ? PL_SAY(screen, " ×%" PRIu64, count)
           : count < 1000000 ? PL_SAY(screen, " ×%" PRIu64 "k", count / 1000)
                             : PL_SAY(screen, " ×%.1fM", (double)count / 1e6));
    pl_tab(screen, PL_HOLDING_COLUMN);
}

static void show_roles(pl_screen *screen, const pl_alive *alive) {
    const char *text = "";
    for (int role = PL_ROLES; role-- > 0;) {
        uint64_t bytes = alive->role_bytes[role];
        if (bytes && (screen->options->all || bytes >= alive->bytes / NOTABLE_SHARE))
            text = PL_SAY(screen, "%s%s%s %s", text, *text ? ", " : "", pl_role_name(role),
                          pl_size(bytes).text);
    }
    pl_show_remark(screen, PL_NORMAL, text, 2);
}

static void show_part(pl_screen *screen, const pl_tensor_part *part) {
    const pl_nn_module *in = part->nn_module;
    pl_tab(screen, PL_HOLDING_COLUMN + 2);
    pl_put_clipped(
        screen, PL_DIM,
        PL_SAY(screen, "%s ×%" PRIu64 "  %s%s%s%s%s%s%s", pl_size(part->bytes).text, part->count,
               part->spec ? pl_spec_text(&screen->arena, part->spec) : "scratch",
               part->sharding ? ", " : "", part->sharding ? part->sharding : "",
               part->maker ? " by " : "", part->maker ? part->maker : "", in ? " in " : "",
               !in        ? ""
               : in->name ? in->name
                          : in->type),
        screen->options->width);
    pl_end_line(screen);
}

/* For tensors the holder is the news, and for other objects their name. */
static void show_row(pl_screen *screen, const layout *in, const pl_holding *row) {
    bool is_tensors = in->space->has_tensors;
    pl_show_amount(screen, row->bytes, row->count);
    pl_put(screen, PL_CODE, row->where);
    pl_tab(screen, in->subject_column);
    pl_put_clipped(screen, is_tensors ? PL_DIM : PL_NORMAL, row->subject, in->subject_end);
    if (in->last_column > in->subject_column)
        pl_tab(screen, in->last_column);
    pl_put_shortened(screen, is_tensors && row->holder ? PL_NORMAL : PL_DIM,
                     !is_tensors   ? row->fate
                     : row->holder ? row->holder
                                   : "no variable was found",
                     screen->options->width);
    pl_end_line(screen);
    for (size_t i = 0;
         is_tensors && screen->options->all && i < PL_MIN(row->parts.count, MOST_PARTS); i++)
        show_part(screen, &row->parts.items[i]);
}

static layout lay_out(const pl_space_answer *space, const pl_holding *const *rows, size_t count) {
    unsigned place_width = space->has_tensors ? pl_text_width("made at") : 0, subject_width = 0;
    for (size_t i = 0; i < count; i++) {
        place_width = PL_MAX(place_width, pl_text_width(rows[i]->where));
        subject_width = PL_MAX(subject_width, pl_text_width(rows[i]->subject));
    }
    layout made = {space, .subject_column = PL_HOLDING_COLUMN + place_width + 2};
    made.subject_end = made.subject_column +
                       PL_MIN(subject_width, space->has_tensors ? WIDEST_SHAPE : WIDEST_NAME);
    made.last_column = made.subject_end + (subject_width || space->has_tensors ? 2 : 0);
    return made;
}

static void show_headings(pl_screen *screen, const layout *in, const char *heading) {
    if (in->space->has_tensors)
        pl_end_line(screen);
    pl_put(screen, PL_DIM, PL_SAY(screen, "  %s", heading));
    pl_tab(screen, PL_HOLDING_COLUMN);
    pl_put(screen, PL_DIM, "made at");
    if (in->space->has_tensors) {
        pl_tab(screen, in->last_column);
        pl_put(screen, PL_DIM, "kept alive by");
    }
    pl_end_line(screen);
}

void pl_show_alive(pl_screen *screen, const pl_space_answer *space, const pl_alive *alive,
                   const char *heading) {
    if (space->has_roles)
        show_roles(screen, alive);
    PL_ARRAY(const pl_holding *) rows = {0};
    PL_EACH (row, &alive->rows)
        if (screen->options->all || !row->is_model_state)
            pl_push(&rows, row);
    if (!rows.count)
        return;
    size_t shown = pl_rows_shown(screen, rows.count, MOST_ROWS);
    layout in = lay_out(space, rows.items, shown);
    show_headings(screen, &in, heading);
    uint64_t other_bytes = 0, other_count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        if (i < shown)
            show_row(screen, &in, rows.items[i]);
        other_bytes += i < shown ? 0 : rows.items[i]->bytes;
        other_count += i < shown ? 0 : rows.items[i]->count;
    }
    if (other_count) {
        pl_show_amount(screen, other_bytes, other_count);
        pl_put_line(
            screen, PL_DIM,
            PL_SAY(screen, "%s (--all)", pl_more_places(&screen->arena, rows.count - shown)));
    }
    pl_array_free(&rows);
}
