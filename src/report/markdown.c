/* The findings as Markdown, each with its source. Nothing that the run holds becomes markup. */
#include "analysis/findings/advice.h"
#include "answer/holdings.h"
#include "answer/spaces.h"
#include "report/ending.h"
#include "report/rss.h"
#include "report/verdict.h"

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
    text = pl_intern(&to->arena, pl_text_string(&escaped));
    pl_array_free(&escaped);
    return text;
}

static const char *place_words(writer *to, const pl_place *place) {
    return plain(to, pl_place_text(&to->arena, place));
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
static void put_finding(writer *to, const pl_finding *finding) {
    pl_place place = pl_insertion_place(finding->fix.edit->change.insertion);
    const char *where = pl_place_text(&to->arena, &place);
    if (place.file) {
        const char *folder = pl_intern_format(
            &to->arena, "%s/", to->run->working_folder ? to->run->working_folder : "");
        where = pl_intern_format(
            &to->arena, "%s:%u",
            place.file + (folder[1] && pl_starts_with(place.file, folder) ? strlen(folder) : 0),
            place.line);
    }
    fprintf(to->out, "At %s (%s, %s): %s\n\n", plain(to, where), pl_pattern_name(finding->pattern),
            pl_size(finding->bytes).text, plain(to, pl_full_advice(&to->arena, finding)));
    put_source(to, &place);
}

static void put_holdings(writer *to, const pl_ranked_space *one) {
    const pl_heap *heap = one->analysis->heap;
    pl_holdings holdings = {0};
    uint64_t rest =
        pl_holdings_at(&holdings, one->analysis, one->space, pl_ranked(one)->peak_event);
    size_t shown = to->all ? holdings.count : PL_MIN(holdings.count, MOST_HOLDINGS);
    fputs("| At the peak | Objects | Made at | What | Kept alive by |\n|--:|--:|---|---|---|\n",
          to->out);
    for (size_t i = 0; i < shown; i++) {
        const pl_holding *holding = &holdings.items[i];
        fprintf(to->out, "| %s%s | %" PRIu64 " | %s | %s | %s%s |\n",
                holding->sampled ? "about " : "", pl_size(holding->bytes).text, holding->count,
                place_words(to, pl_made_at(heap, holding)),
                plain(to, pl_holding_words(&to->arena, heap, holding)),
                holding->holder_name.text ? plain(to, holding->holder_name.text) : "",
                holding->holder_name.text && holding->holder_name.inferred ? " (inferred)" : "");
        rest -= holding->bytes;
    }
    if (shown < holdings.count)
        fprintf(to->out, "| %s | | %zu more | | |\n", pl_size(rest).text, holdings.count - shown);
    fputc('\n', to->out);
    pl_holdings_free(&holdings);
}

static void put_others(writer *to, const pl_ranked_space *one, bool beside_plan) {
    size_t shown = 0, left_out = 0;
    PL_EACH (finding, &one->analysis->findings) {
        if (finding->space != one->space || finding->planned || finding->to_check ||
            finding->beside_plan != beside_plan)
            continue;
        if (!to->all && !beside_plan && finding->pattern != PL_GROWTH &&
            finding->pattern != PL_MEMORY_LEAK && finding->pattern != PL_RECOMPILATION &&
            !finding->fix.edit->premises.rests_on_input) {
            left_out++;
            continue;
        }
        if (!shown++ && beside_plan)
            fprintf(to->out, "### Beside the plan: down to %s\n\n",
                    pl_size(one->analysis->outlooks.items[one->space].offloaded_peak_bytes).text);
        else if (shown == 1)
            fputs("### Other findings\n\n", to->out);
        put_finding(to, finding);
    }
    if (left_out)
        fprintf(to->out, "Findings that do not lower the peak any further: %zu (`--all`).\n\n",
                left_out);
}

static void put_steps(writer *to, const pl_ranked_space *one, const pl_plan *plan,
                      const char *heading, uint64_t peak) {
    size_t number = 0;
    PL_EACH (step, plan) {
        if (step->space != one->space)
            continue;
        fprintf(to->out, "### %s %zu: %s → %s%s\n\n", heading, ++number, pl_size(peak).text,
                pl_size(step->peak_bytes_after).text,
                step->findings.count > 1 ? ", with all of these" : "");
        PL_EACH (index, &step->findings)
            put_finding(to, &one->analysis->findings.items[*index]);
        peak = step->peak_bytes_after;
    }
}

static void put_withheld(writer *to, const pl_ranked_space *one) {
    size_t shown = 0;
    PL_EACH (withheld, &one->analysis->withheld) {
        if (withheld->space != one->space)
            continue;
        if (!shown++)
            fputs("### Not advised\n\n", to->out);
        fprintf(to->out, "At %s (at most %s): %s.\n\n", place_words(to, &withheld->at),
                pl_size(withheld->bytes).text, plain(to, withheld->reason));
    }
}

static void put_space(writer *to, const pl_ranked_space *one) {
    const pl_analysis *analysis = one->analysis;
    uint64_t peak = one->peak_bytes,
             planned = analysis->outlooks.items[one->space].planned_peak_bytes;
    fprintf(to->out, "## %s: peak %s%s", plain(to, pl_space_title(&to->arena, to->run, one)),
            pl_size(peak).text, pl_rss_beside(&to->arena, to->run, analysis->heap));
    if (planned < peak)
        fprintf(to->out, ", or %s with the plan", pl_size(planned).text);
    fputs("\n\n", to->out);
    const char *difference = pl_rss_words(&to->arena, to->run, analysis->heap);
    if (difference)
        fprintf(to->out, "%s\n\n", difference);
    PL_EACH (failure, &analysis->heap->failures)
        if (failure == pl_last(&analysis->heap->failures) && failure->space == one->space)
            fprintf(to->out, "An allocation failed at %s (%s).\n\n",
                    place_words(to, pl_user_line(pl_stack_of(analysis->heap, failure->event))),
                    plain(to, failure->reason));
    put_holdings(to, one);
    put_steps(to, one, &analysis->plan, "Change", peak);
    put_steps(to, one, &analysis->checks, PL_CHECKS_HEADING ", change", planned);
    put_others(to, one, true);
    put_others(to, one, false);
    put_withheld(to, one);
    if (analysis->heap->kind != PL_HEAP_HOST)
        fprintf(to->out, "%s\n\n",
                plain(to, pl_verdict_words(&to->arena, analysis, one->space, false)));
}

void pl_report_markdown(FILE *out, const pl_answer *answer, const pl_report_options *options) {
    writer *to = &(writer){out, answer->run, .all = options->all};
    pl_ending_words ending = pl_describe_ending(&to->arena, to->run);
    pl_ranked_spaces spaces = {0};
    size_t shown = 0;
    pl_rank_spaces(&spaces, answer);
    fprintf(out, "# Peakline: %s %s\n\n", plain(to, pl_run_name(to->run)), ending.words);
    fputs("Line numbers are those before any change.\n\n", out);
    PL_EACH (one, &spaces)
        if (to->all || (!one->is_minor && shown++ < MOST_SPACES))
            put_space(to, one);
    if (to->run->notes.count)
        fputs("## Notes\n\n", out);
    PL_EACH (note, &to->run->notes)
        fprintf(out, "- %s.\n", plain(to, *note));
    pl_array_free(&spaces);
    pl_arena_free(&to->arena);
}
