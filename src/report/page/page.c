/* The page's frame. Its tables are written here, so they can be read where scripts are blocked. The
 * script adds whatever is drawn. */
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

static void put_figures(pl_html *html, const pl_answer *answer, const pl_page_extras *extras) {
    const pl_run *run = answer ? answer->run : NULL;
    pl_html_open(html, "dl class=leading");
    if (extras->tallies.count)
        put_step_figures(html, extras);
    else if (run && !pl_run_is_one_moment(run))
        put_fact(html, "Total Time", pl_duration(pl_run_time(run, pl_run_end_time(run))).text);
    for (size_t i = 0; answer && i < answer->ranked.count; i++) {
        const pl_space_answer *space = answer->ranked.items[i];
        if (pl_space_named(answer, space->name) == space)
            put_fact(html,
                     PL_HTML_SAY(html, "Peak of %s%s", space->name,
                                 space->peak_error_bytes ? " (estimated)" : ""),
                     pl_size(space->peak_bytes).text);
    }
    pl_html_close(html, "dl");
}

static void put_header(pl_html *html, const pl_answer *answer, const pl_page_extras *extras) {
    const pl_run *run = answer ? answer->run : NULL;
    fputs("<header><div>", html->out);
    if (run) {
        pl_ending_words ending = answer->ending;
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
    put_figures(html, answer, extras);
    fputs("</header>\n<main>\n<section id=plan>", html->out);
    if (!extras->facts.count)
        return;
    pl_html_open(html, "dl");
    PL_EACH (fact, &extras->facts)
        put_fact(html, fact->name, fact->value);
    pl_html_close(html, "dl");
}

static void put_notes(pl_html *html, const pl_answer *answer) {
    if (!answer->notes->count)
        return;
    pl_html_open(html, "div class=notes");
    PL_EACH (note, answer->notes)
        pl_html_element(html, "p", PL_HTML_SAY(html, "%s.", *note));
    pl_html_close(html, "div");
}

static void put_patch(pl_html *html, const pl_diff_answer *patch) {
    if (!patch->shown)
        return;
    pl_html_open(html, "details class=patch open");
    pl_html_open(html, "summary");
    pl_html_element(html, "h2", "The plan as a patch");
    pl_html_close(html, "summary");
    pl_html_element(html, "p class=dim", patch->how);
    fputs("<pre class=\"code scrolls\" tabindex=0>", html->out);
    for (const char *line = patch->shown; *line; line = strchr(line, '\n') + 1)
        pl_html_element(html,
                        *line == '+'   ? "span class=good"
                        : *line == '-' ? "span class=bad"
                        : *line == '@' ? "span class=dim"
                                       : "span",
                        pl_intern_bytes(&html->arena, line, strcspn(line, "\n")));
    pl_html_close(html, "pre");
    PL_EACH (one, &patch->left_out)
        pl_html_element(html, "p", PL_HTML_SAY(html, "Not in it: %s.", one->text));
    pl_html_close(html, "details");
}

static void put_script(FILE *out, const pl_answer *answer, const pl_space_list *spaces) {
    pl_text packed = {0};
    pl_page_pack(&packed, answer, spaces);
    fputs("<script id=data type=text/plain>", out);
    put_base64(out, packed.items, packed.count);
    fprintf(out, "</script>\n<script type=module>%s</script>\n", pl_page_script);
    pl_array_free(&packed);
}

/* A program's own profiler is about its steps, so they come first. */
static void put_run(pl_html *html, const pl_answer *answer, const pl_page_extras *extras) {
    const pl_run *run = answer->run;
    pl_space_list spaces = {0};
    PL_EACH (space, &answer->ranked)
        if (spaces.count < MOST_SPACES || (*space)->is_alarming)
            pl_push(&spaces, *space);
    size_t left_out = answer->ranked.count - spaces.count;
    if (extras->tallies.count)
        pl_html_steps(html, &answer->steps, extras);
    if (!run->complete)
        put_notes(html, answer);
    PL_EACH (space, &spaces)
        pl_html_space(html, *space);
    if (left_out)
        pl_html_element(html, "p class=dim",
                        PL_HTML_SAY(html, "%zu more %s left out: see `peakline report --all`.",
                                    left_out, left_out == 1 ? "space is" : "spaces are"));
    put_patch(html, &answer->patch);
    pl_html_lines(html, answer);
    if (run->complete)
        put_notes(html, answer);
    fputs("</section>\n<section id=steps>", html->out);
    if (!extras->tallies.count)
        pl_html_steps(html, &answer->steps, extras);
    fputs("</section>\n<section id=processes>", html->out);
    pl_html_processes(html, answer);
    fputs("</section></main>\n", html->out);
    put_script(html->out, answer, &spaces);
    pl_array_free(&spaces);
}

void pl_report_html(FILE *out, const pl_answer *answer, const pl_page_extras *extras) {
    static const pl_page_extras none;
    pl_html *html = &(pl_html){.out = out};
    extras = extras ? extras : &none;
    put_head(html, answer ? answer->run : NULL);
    put_header(html, answer, extras);
    if (answer) {
        put_run(html, answer, extras);
    } else {
        pl_html_steps(html, &(pl_step_totals){0}, extras);
        pl_html_element(html, "p class=dim",
                        "For what filled memory and what to change, start the program with "
                        "`peakline run`, or put the steps in `with peakline.record()`.");
        fputs("</section></main>\n", out);
    }
    fputs("</body></html>\n", out);
    pl_arena_free(&html->arena);
}
