/* The page's view of each space: the plan, what filled the peak, and what grows. */
#include "analysis/findings/advice.h"
#include "analysis/tensors/recompute.h"
#include "answer/holdings.h"
#include "report/page/html.h"
#include "report/rss.h"
#include "report/verdict.h"

#include <inttypes.h>

enum {
    MOST_HOLDINGS = 12,
    MOST_FINDINGS = 200,
};

static void put_finding(pl_html *html, const char *number, const pl_analysis *analysis,
                        const pl_finding *finding) {
    pl_place place = pl_insertion_place(finding->fix.edit->change.insertion);
    fprintf(html->out, "<tr data-finding=%td>", finding - analysis->findings.items);
    pl_html_element(html, "td class=number", number);
    pl_html_place(html, &place);
    pl_html_open(html, "td");
    pl_html_text(html, PL_HTML_SAY(html, "%s. ", finding->summary));
    PL_EACH (caution, &finding->cautions)
        pl_html_element(html, "span class=dim", *caution);
    pl_html_close(html, "td");
}

static void put_plan(pl_html *html, const pl_analysis *analysis, uint32_t index, bool to_check) {
    const char *const headings[] = {
        "", "At", to_check ? PL_CHECKS_HEADING : "Change, in this order", ">Peak after"};
    const pl_plan *plan = to_check ? &analysis->checks : &analysis->plan;
    const pl_space *space = &analysis->heap->spaces.items[index];
    size_t number = 0;
    PL_EACH (step, plan) {
        if (step->space != index)
            continue;
        if (!number++)
            pl_html_open_table(html, headings, PL_COUNT(headings));
        const char *label = to_check ? "?" : PL_HTML_SAY(html, "%zu", number);
        PL_EACH (one, &step->findings) {
            put_finding(html, one == step->findings.items ? label : "+", analysis,
                        &analysis->findings.items[*one]);
            if (one == pl_last(&step->findings))
                pl_html_bar(html, pl_size(step->peak_bytes_after).text,
                            (double)step->peak_bytes_after / (double)space->peak_bytes);
            else
                pl_html_element(html, "td class=\"figure dim\"", "with the next");
            pl_html_close(html, "tr");
        }
    }
    if (number)
        pl_html_close_table(html);
}

static void put_recomputes(pl_html *html, const pl_analysis *analysis, uint32_t space) {
    static const char *const headings[] = {"Further, at a cost in time: checkpoint", "Results",
                                           ">Peak, about"};
    size_t shown = 0;
    PL_EACH (one, &analysis->recomputes) {
        if (one->space != space)
            continue;
        if (!shown++)
            pl_html_open_table(html, headings, PL_COUNT(headings));
        pl_html_open(html, "tr");
        const char *effect = pl_recompute_effect(analysis, one);
        pl_html_element(html, "td", pl_recomputed_nn_modules(&html->arena, one));
        pl_html_element(html, "td",
                        effect ? PL_HTML_SAY(html, "This changes results: %s.", effect) : "same");
        pl_html_size(html, one->peak_bytes_after);
        pl_html_close(html, "tr");
    }
    if (shown)
        pl_html_close_table(html);
}

static void put_withheld(pl_html *html, const pl_analysis *analysis, uint32_t space) {
    static const char *const headings[] = {"", "At", "Not advised", ">Would save, at most"};
    size_t shown = 0;
    PL_EACH (withheld, &analysis->withheld) {
        if (withheld->space != space)
            continue;
        if (!shown++)
            pl_html_open_table(html, headings, PL_COUNT(headings));
        pl_html_open(html, "tr");
        pl_html_element(html, "td class=number", "");
        pl_html_place(html, &withheld->at);
        pl_html_element(html, "td", PL_HTML_SAY(html, "%s.", withheld->reason));
        pl_html_size(html, withheld->bytes);
        pl_html_close(html, "tr");
    }
    if (shown)
        pl_html_close_table(html);
}

typedef enum {
    PLANNED,
    BESIDE,
    GROWING,
    OTHER,
} finding_class;

static finding_class class_of(const pl_finding *finding) {
    return finding->planned || finding->to_check ? PLANNED
           : finding->beside_plan                ? BESIDE
           : finding->pattern == PL_GROWTH       ? GROWING
                                                 : OTHER;
}

static void put_findings(pl_html *html, const pl_analysis *analysis, uint32_t space,
                         finding_class wanted) {
    static const char *const headings[][4] = {
        [BESIDE] = {"", "At", "Beside the plan", ">Saves more"},
        [GROWING] = {"", "At", "What grows", ">Held at the end"},
        [OTHER] = {"", "At", "Finding", ">Saves, alone"}};
    size_t count = 0, shown = 0;
    PL_EACH (finding, &analysis->findings)
        count += finding->space == space && class_of(finding) == wanted;
    if (!count)
        return;
    if (wanted == OTHER) {
        pl_html_open(html, "details");
        pl_html_element(
            html, "summary",
            PL_HTML_SAY(html, "%zu other %s", count, count == 1 ? "finding" : "findings"));
    }
    pl_html_open_table(html, headings[wanted], PL_COUNT(headings[wanted]));
    PL_EACH (finding, &analysis->findings) {
        if (finding->space != space || class_of(finding) != wanted || shown++ >= MOST_FINDINGS)
            continue;
        put_finding(html, "", analysis, finding);
        pl_html_size(html, wanted == GROWING ? finding->bytes : finding->saves_bytes);
        pl_html_close(html, "tr");
    }
    pl_html_close_table(html);
    if (count > MOST_FINDINGS)
        pl_html_element(html, "p class=dim", "`peakline report --all` has the rest.");
    if (wanted == OTHER)
        pl_html_close(html, "details");
}

static void put_holdings(pl_html *html, const pl_analysis *analysis, uint32_t space) {
    static const char *const headings[] = {">Size", ">Objects", "Made at", "What", "Kept alive by"};
    pl_holdings holdings = {0};
    uint64_t total =
        pl_holdings_at(&holdings, analysis, space, analysis->heap->spaces.items[space].peak_event);
    uint64_t rest = total;
    pl_html_element(html, "h3", "At the peak");
    pl_html_open_table(html, headings, PL_COUNT(headings));
    for (size_t i = 0; i < PL_MIN(holdings.count, MOST_HOLDINGS); i++) {
        const pl_holding *holding = &holdings.items[i];
        const char *about = holding->sampled ? "about " : "";
        pl_html_open(html, "tr");
        pl_html_bar(html, PL_HTML_SAY(html, "%s%s", about, pl_size(holding->bytes).text),
                    (double)holding->bytes / (double)total);
        pl_html_figure(html, PL_HTML_SAY(html, "%s%" PRIu64, about, holding->count));
        pl_html_place(html, pl_made_at(analysis->heap, holding));
        pl_html_element(html, "td class=code",
                        pl_holding_words(&html->arena, analysis->heap, holding));
        pl_html_element(
            html, "td",
            PL_HTML_SAY(html, "%s%s", holding->holder_name.text ? holding->holder_name.text : "",
                        holding->holder_name.text && holding->holder_name.inferred ? " (inferred)"
                                                                                   : ""));
        pl_html_close(html, "tr");
        rest -= holding->bytes;
    }
    pl_html_close_table(html);
    if (holdings.count > MOST_HOLDINGS)
        pl_html_element(
            html, "p class=dim",
            PL_HTML_SAY(html, "%zu more %s %s.", holdings.count - MOST_HOLDINGS,
                        holdings.count == MOST_HOLDINGS + 1 ? "place holds" : "places hold",
                        pl_size(rest).text));
    pl_holdings_free(&holdings);
}

static void put_failure(pl_html *html, const pl_heap *heap, uint32_t space) {
    const pl_failure *failure = heap->failures.count ? pl_last(&heap->failures) : NULL;
    if (failure && failure->space == space)
        pl_html_element(html, "p class=bad",
                        PL_HTML_SAY(html, "An allocation of %s failed at %s (%s).",
                                    failure->bytes ? pl_size(failure->bytes).text : "unknown size",
                                    pl_place_text(&html->arena,
                                                  pl_user_line(pl_stack_of(heap, failure->event))),
                                    failure->reason));
}

static void put_space(pl_html *html, const pl_run *run, const pl_ranked_space *one) {
    const pl_analysis *analysis = one->analysis;
    const pl_heap *heap = analysis->heap;
    uint64_t time = pl_run_time(run, heap->events.items[pl_ranked(one)->peak_event].time);
    uint64_t planned = analysis->outlooks.items[one->space].planned_peak_bytes;
    pl_html_open(html, one->is_minor ? "details class=space" : "details class=space open");
    pl_html_open(html, "summary");
    pl_html_element(
        html, "h2",
        PL_HTML_SAY(
            html, "%s: peak %s%s%s", pl_space_title(&html->arena, run, one),
            pl_size(one->peak_bytes).text, pl_rss_beside(&html->arena, run, heap),
            pl_run_is_one_moment(run) ? "" : PL_HTML_SAY(html, " at %s", pl_duration(time).text)));
    if (planned < one->peak_bytes)
        pl_html_element(html, "span class=good",
                        PL_HTML_SAY(html, "→ %s with the plan", pl_size(planned).text));
    pl_html_close(html, "summary");
    const char *difference = pl_rss_words(&html->arena, run, heap);
    if (difference)
        pl_html_element(html, "p class=dim", difference);
    put_failure(html, heap, one->space);
    fputs("<div class=pair><div class=advice>", html->out);
    put_plan(html, analysis, one->space, false);
    put_plan(html, analysis, one->space, true);
    put_recomputes(html, analysis, one->space);
    put_withheld(html, analysis, one->space);
    if (heap->kind != PL_HEAP_HOST)
        pl_html_element(html, "p class=dim",
                        pl_verdict_words(&html->arena, analysis, one->space, false));
    for (finding_class which = BESIDE; which <= OTHER; which++)
        put_findings(html, analysis, one->space, which);
    fputs("</div></div><div class=alive>", html->out);
    put_holdings(html, analysis, one->space);
    fputs("</div></details>\n", html->out);
}

void pl_html_spaces(pl_html *html, const pl_run *run, const pl_ranked_spaces *spaces) {
    PL_EACH (one, spaces)
        put_space(html, run, one);
}
