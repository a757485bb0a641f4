/* The answer as Markdown, each finding with its source. Nothing that the run holds becomes markup.
 */
#include "report/report.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MOST_SPACES = 3,
    MOST_HOLDINGS = 5,
    CONTEXT_LINES = 2,
    LONGEST_LINE = 300,
};

typedef struct {
    FILE *out;
    const pl_run *run;
    bool all;
    pl_arena arena;
} writer;

/* An underscore within a word is no markup, and names are easier to read without the backslash. */
static const char *plain(writer *to, const char *text) {
    pl_text escaped = {0};
    text = pl_intern_printable(&to->arena, text);
    for (const char *at = text; *at; at++) {
        bool is_in_word =
            at > text && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
        pl_text_add(&escaped, "%s%c",
                    strchr("\\`*[]<>|&~$#@", *at) || (*at == '_' && !is_in_word) ? "\\" : "", *at);
    }
    return pl_intern_text(&to->arena, &escaped);
}

static void put_fence(writer *to, const char *code, const char *language) {
    size_t longest = 2;
    for (const char *at = code; (at = strchr(at, '`')); at += strspn(at, "`"))
        longest = PL_MAX(longest, strspn(at, "`"));
    for (size_t i = 0; i <= longest; i++)
        fputc('`', to->out);
    fprintf(to->out, "%s\n", language);
}

static void put_source(writer *to, const pl_place *place) {
    const pl_symbols *symbols = &to->run->symbols;
    if (!place->file || !*pl_source_line(symbols, place->file, place->line))
        return;
    uint32_t first = PL_MAX(place->line, CONTEXT_LINES + 1) - CONTEXT_LINES;
    const char *line = pl_source_line(symbols, place->file, first);
    pl_text code = {0};
    for (uint32_t number = first; *line && number <= place->line + CONTEXT_LINES;
         number++, line = pl_next_line(line)) {
        pl_text_add(&code, "%c%4u%s", number == place->line ? '>' : ' ', number,
                    pl_line_length(line) ? "  " : "");
        pl_text_add_printable(&code, line, PL_MIN(pl_line_length(line), LONGEST_LINE), "\t");
        pl_text_add(&code, "\n");
    }
    put_fence(to, pl_text_string(&code), place->python ? "python" : "c");
    fputs(pl_text_string(&code), to->out);
    put_fence(to, pl_text_string(&code), "");
    fputc('\n', to->out);
    pl_array_free(&code);
}

/* The path is the one to edit, from where the program was started. */
static const char *path_to(writer *to, const pl_place *place) {
    if (!place->file)
        return pl_place_text(&to->arena, place);
    const char *folder =
        pl_intern_format(&to->arena, "%s/", to->run->working_folder ? to->run->working_folder : "");
    bool is_within = folder[1] && pl_starts_with(place->file, folder);
    return pl_intern_format(&to->arena, "%s:%u", place->file + (is_within ? strlen(folder) : 0),
                            place->line);
}

static void put_paragraph(writer *to, const char *text) {
    if (text)
        fprintf(to->out, "%s\n\n", plain(to, text));
}

static void put_entry(writer *to, const pl_entry *entry) {
    const pl_advice *finding = entry->finding;
    if (finding) {
        fprintf(to->out, "At %s (%s, %s): %s\n\n", plain(to, path_to(to, entry->at)),
                finding->pattern_name, pl_size(finding->bytes).text, plain(to, finding->text));
        put_source(to, entry->at);
    } else if (entry->at) {
        fprintf(to->out, "At %s (at most %s): %s.\n\n",
                plain(to, pl_place_text(&to->arena, entry->at)), entry->figure,
                plain(to, entry->text));
    } else {
        fprintf(to->out, "For a peak of about %s: %s.\n\n", entry->figure, plain(to, entry->text));
    }
    put_paragraph(to, entry->warning);
}

static void put_step_heading(writer *to, const pl_advice_section *section, pl_advice_kind kind,
                             const pl_entry *first) {
    if (kind == PL_ADVICE_PLAN)
        fprintf(to->out, "### Change %u", first->step);
    else if (kind == PL_ADVICE_CHECKS)
        fprintf(to->out, "### %s, change %u", section->heading, first->step);
    else
        fprintf(to->out, "### %s", plain(to, section->heading));
    fprintf(to->out, ": %s → %s%s\n\n", pl_size(first->peak_before).text,
            pl_size(first->peak_after).text, first->ends_step ? "" : ", with all of these");
}

static void put_section(writer *to, const pl_advice_section *section, pl_advice_kind kind) {
    size_t shown = 0;
    if (section->is_borrowed && to->all)
        return;
    PL_EACH (entry, &section->entries) {
        if (entry->priority == PL_DETAIL && !to->all)
            continue;
        if (entry->starts_step)
            put_step_heading(to, section, kind, entry);
        else if (!shown)
            fprintf(to->out, "### %s\n\n", plain(to, section->heading));
        put_entry(to, entry);
        shown++;
    }
    if (shown < section->entries.count)
        fprintf(to->out, "Findings that do not lower the peak any further: %zu (`--all`).\n\n",
                section->entries.count - shown);
}

static void put_holdings(writer *to, const pl_alive *alive) {
    size_t shown = to->all ? alive->rows.count : PL_MIN(alive->rows.count, MOST_HOLDINGS);
    uint64_t rest = alive->bytes;
    fputs("| At the peak | Objects | Made at | What | Kept alive by |\n|--:|--:|---|---|---|\n",
          to->out);
    for (size_t i = 0; i < shown; i++) {
        const pl_holding *row = &alive->rows.items[i];
        fprintf(to->out, "| %s%s | %" PRIu64 " | %s | %s | %s%s |\n", row->sampled ? "about " : "",
                pl_size(row->bytes).text, row->count,
                plain(to, pl_place_text(&to->arena, row->is.made_at)), plain(to, row->what),
                row->is.held_by ? plain(to, row->is.held_by) : "",
                row->is.is_inferred ? " (inferred)" : "");
        rest -= row->bytes;
    }
    if (shown < alive->rows.count)
        fprintf(to->out, "| %s | | %s | | |\n", pl_size(rest).text,
                pl_more_places(&to->arena, alive->rows.count - shown));
    fputc('\n', to->out);
}

static void put_space(writer *to, const pl_space_answer *space) {
    fprintf(to->out, "## %s: peak %s%s", plain(to, space->title), pl_size(space->peak_bytes).text,
            space->peak_aside);
    if (space->planned_peak_bytes < space->peak_bytes)
        fprintf(to->out, ", or %s with the plan", pl_size(space->planned_peak_bytes).text);
    fputs("\n\n", to->out);
    put_paragraph(to, space->rss.text);
    PL_EACH (words, &space->pool_words)
        put_paragraph(to, *words);
    put_paragraph(to, space->failure ? space->failure->summary : NULL);
    put_holdings(to, &space->at_peak);
    for (pl_advice_kind kind = 0; kind < PL_ADVICE_KINDS; kind++)
        put_section(to, &space->sections[kind], kind);
    put_paragraph(to, space->leaks);
    put_paragraph(to, space->verdict.text);
}

static void put_patch(writer *to, const pl_diff_answer *patch) {
    if (!patch->shown)
        return;
    fputs("## The plan as a patch\n\n", to->out);
    put_paragraph(to, patch->how);
    put_fence(to, patch->shown, "diff");
    fputs(patch->shown, to->out);
    put_fence(to, patch->shown, "");
    fputc('\n', to->out);
    PL_EACH (one, &patch->left_out)
        fprintf(to->out, "Not in it: %s.\n\n", plain(to, one->text));
}

void pl_report_markdown(FILE *out, const pl_answer *answer, const pl_report_options *options) {
    writer *to = &(writer){out, answer->run, .all = options->all};
    size_t shown = 0, left_out = 0;
    fprintf(out, "# Peakline: %s %s\n\n", plain(to, pl_run_name(to->run)), answer->ending.words);
    fputs("Line numbers are those before any change.\n\n", out);
    PL_EACH (space, &answer->ranked) {
        if (to->all || (!(*space)->is_minor && shown++ < MOST_SPACES) || (*space)->is_alarming ||
            *space == answer->fullest_host)
            put_space(to, *space);
        else
            left_out += !(*space)->is_minor;
    }
    if (left_out)
        fprintf(out, "Smaller spaces that are left out: %zu (`--all`).\n\n", left_out);
    put_patch(to, &answer->patch);
    if (answer->notes->count)
        fputs("## Notes\n\n", out);
    PL_EACH (note, answer->notes)
        fprintf(out, "- %s.\n", plain(to, *note));
    pl_arena_free(&to->arena);
}
