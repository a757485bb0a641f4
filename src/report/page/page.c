/* The page's frame. Its tables are written here, so they can be read where scripts are blocked. The
 * script adds whatever is drawn. */
#include "model/estimates.h"
#include "report/ending.h"
#include "report/page/assets.h"
#include "report/page/data.h"
#include "report/page/html.h"

#include <inttypes.h>

enum {
    MOST_SPACES = 16
};

static void put_base64(FILE *out, const void *start, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const unsigned char *bytes = start;
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? bytes[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            fputc(at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

/* The policy lets the one script run, and nothing be fetched. */
static void put_head(pl_html *html, const pl_run *run) {
    fputs("<!DOCTYPE html>\n<html lang=en><head><meta charset=utf-8>\n"
          "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
          "<meta http-equiv=Content-Security-Policy content=\"default-src 'none';img-src data:;"
          "style-src 'unsafe-inline';script-src 'sha256-",
          html->out);
    put_base64(html->out, pl_page_script_hash, sizeof pl_page_script_hash);
    fputs("'\">\n<link rel=icon href=data:,>\n", html->out);
    pl_html_element(html, "title",
                    run ? PL_HTML_SAY(html, "%s · Profiling Report", pl_run_name(run))
                        : "Profiling Report");
    fprintf(html->out, "<style>%s</style></head><body>\n", pl_page_style);
}

static void put_fact(pl_html *html, const char *name, const char *value) {
    pl_html_open(html, "div");
    pl_html_element(html, "dt", name);
    pl_html_element(html, "dd", value);
    pl_html_close(html, "div");
}

static void put_step_figures(pl_html *html, const pl_page_extras *extras) {
    uint64_t total = 0, count = 0;
    bool is_timed = true;
    PL_EACH (tally, &extras->tallies) {
        is_timed &= tally->total_ns != PL_UNREAD;
        total += tally->total_ns;
        count += tally->count;
    }
    if (is_timed)
        put_fact(html, "Total Time", pl_duration(total).text);
    put_fact(html, "Steps", PL_HTML_SAY(html, "%" PRIu64, count));
}

static void put_figures(pl_html *html, const pl_run *run, const pl_ranked_spaces *spaces,
                        const pl_page_extras *extras) {
    pl_html_open(html, "dl class=leading");
    if (extras->tallies.count)
        put_step_figures(html, extras);
    else if (run && !pl_run_is_one_moment(run))
        put_fact(html, "Total Time", pl_duration(pl_run_time(run, pl_run_end_time(run))).text);
    PL_EACH (one, spaces)
        if (pl_space_named(spaces, pl_ranked(one)->name) == one)
            put_fact(
                html,
                PL_HTML_SAY(html, "Peak of %s%s", pl_ranked(one)->name,
                            pl_peak_error(one->analysis->heap, one->space) ? " (estimated)" : ""),
                pl_size(one->peak_bytes).text);
    pl_html_close(html, "dl");
}

static void put_header(pl_html *html, const pl_run *run, const pl_ranked_spaces *spaces,
                       const pl_page_extras *extras) {
    fputs("<header><div>", html->out);
    if (run) {
        pl_ending_words ending = pl_describe_ending(&html->arena, run);
        pl_html_element(html, "p class=dim", "Profiling Report");
        pl_html_open(html, "h1");
        pl_html_text(html, pl_run_name(run));
        pl_html_element(html, ending.is_bad ? "small class=bad" : "small",
                        PL_HTML_SAY(html, " %s%s", ending.words, ending.aside));
        pl_html_close(html, "h1");
    } else {
        pl_html_element(html, "h1", "Profiling Report");
    }
    pl_html_close(html, "div");
    put_figures(html, run, spaces, extras);
    fputs("</header>\n<main>\n<section id=plan>", html->out);
    if (!extras->facts.count)
        return;
    pl_html_open(html, "dl");
    PL_EACH (fact, &extras->facts)
        put_fact(html, fact->name, fact->value);
    pl_html_close(html, "dl");
}

static void put_notes(pl_html *html, const pl_run *run) {
    if (!run->notes.count)
        return;
    pl_html_open(html, "div class=notes");
    PL_EACH (note, &run->notes)
        pl_html_element(html, "p", PL_HTML_SAY(html, "%s.", *note));
    pl_html_close(html, "div");
}

static void put_script(FILE *out, const pl_answer *answer, const pl_ranked_spaces *spaces) {
    pl_text packed = {0};
    pl_page_pack(&packed, answer, spaces);
    fputs("<script id=data type=text/plain>", out);
    put_base64(out, packed.items, packed.count);
    fprintf(out, "</script>\n<script type=module>%s</script>\n", pl_page_script);
    pl_array_free(&packed);
}

/* A program's own profiler is about its steps, so they come first. */
static void put_run(pl_html *html, const pl_answer *answer, pl_ranked_spaces *spaces,
                    const pl_page_extras *extras) {
    const pl_run *run = answer->run;
    pl_step_totals totals = {0};
    pl_steps_total(&totals, run);
    size_t left_out = spaces->count - PL_MIN(spaces->count, MOST_SPACES);
    spaces->count -= left_out;
    if (extras->tallies.count)
        pl_html_steps(html, &totals, extras);
    if (!run->complete)
        put_notes(html, run);
    pl_html_spaces(html, run, spaces);
    if (left_out)
        pl_html_element(html, "p class=dim",
                        PL_HTML_SAY(html, "%zu more %s left out: see `peakline report --all`.",
                                    left_out, left_out == 1 ? "space is" : "spaces are"));
    pl_html_lines(html, run);
    if (run->complete)
        put_notes(html, run);
    fputs("</section>\n<section id=steps>", html->out);
    if (!extras->tallies.count)
        pl_html_steps(html, &totals, extras);
    fputs("</section>\n<section id=processes>", html->out);
    pl_html_processes(html, run);
    fputs("</section></main>\n", html->out);
    put_script(html->out, answer, spaces);
    pl_step_totals_free(&totals);
}

void pl_report_html(FILE *out, const pl_answer *answer, const pl_page_extras *extras) {
    static const pl_page_extras none;
    pl_html *html = &(pl_html){.out = out};
    pl_ranked_spaces spaces = {0};
    extras = extras ? extras : &none;
    if (answer)
        pl_rank_spaces(&spaces, answer);
    put_head(html, answer ? answer->run : NULL);
    put_header(html, answer ? answer->run : NULL, &spaces, extras);
    if (answer) {
        put_run(html, answer, &spaces, extras);
    } else {
        pl_html_steps(html, &(pl_step_totals){0}, extras);
        pl_html_element(html, "p class=dim",
                        "For what filled memory and what to change, start the program with "
                        "`peakline run`, or put the steps in `with peakline.record()`.");
        fputs("</section></main>\n", out);
    }
    fputs("</body></html>\n", out);
    pl_array_free(&spaces);
    pl_arena_free(&html->arena);
}
