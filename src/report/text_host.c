/* The text report's view of the host: the fullest process, and all processes together. */
#include "report/rss.h"
#include "report/screen.h"

enum {
    NOTABLE_BESIDE_DEVICE = 512 << 20 /* A framework's own code is a few hundred MiB of RSS. */
};

static bool has_growth(const pl_analysis *analysis) {
    return analysis->findings.count > 0;
}

static void show_highest_reading(pl_screen *screen, const pl_heap *host) {
    const pl_residence *residence = pl_residence_of(&screen->run->residents, host->process->pid);
    if (!residence)
        return;
    pl_tab(screen, 2);
    pl_put_clipped(screen, PL_DIM,
                   PL_SAY(screen, "highest reading of RSS: %s own + %s files + %s shared",
                          pl_size(residence->anonymous_bytes).text,
                          pl_size(residence->file_bytes).text,
                          pl_size(residence->shared_bytes).text),
                   screen->options->width);
    pl_end_line(screen);
}

static void explain_rss(pl_screen *screen, const pl_heap *host) {
    const char *words = pl_rss_words(&screen->arena, screen->run, host);
    if (!words)
        return;
    pl_tab(screen, 2);
    pl_put_wrapped(screen, PL_DIM, words, 2, screen->options->width);
    pl_end_line(screen);
}

/* Beside a device, the host gets little more than its heading. */
static void show_process(pl_screen *screen, const pl_analysis *analysis, bool brief) {
    const pl_heap *host = analysis->heap;
    pl_show_peak(screen, analysis, 0);
    if (!brief ||
        (!screen->tightness && pl_rss_difference(screen->run, host) > NOTABLE_BESIDE_DEVICE))
        explain_rss(screen, host);
    if (screen->options->all)
        show_highest_reading(screen, host);
    if (!brief)
        pl_show_holdings(screen, analysis, 0);
    pl_show_growth(screen, analysis, 0);
}

void pl_show_host(pl_screen *screen, const pl_answer *answer, bool beside_device) {
    const pl_run *run = answer->run;
    const pl_analysis *fullest = NULL, *end = answer->analyses + run->heaps.count;
    for (const pl_analysis *one = answer->analyses; one < end; one++)
        if (one->heap->kind == PL_HEAP_HOST &&
            (!fullest ||
             one->heap->spaces.items[0].peak_bytes > fullest->heap->spaces.items[0].peak_bytes))
            fullest = one;
    if (fullest && fullest->heap->spaces.items[0].peak_bytes)
        show_process(screen, fullest, beside_device && !screen->options->all);
    bool growth_shown = fullest && has_growth(fullest);
    for (const pl_analysis *one = answer->analyses; one < end; one++) {
        if (one == fullest || one->heap->kind != PL_HEAP_HOST ||
            !one->heap->spaces.items[0].peak_bytes ||
            !(screen->options->all || (has_growth(one) && !growth_shown)))
            continue;
        show_process(screen, one, !screen->options->all);
        growth_shown = true;
    }
    /* Beside a device, short-lived helpers such as a kernel's linker are not worth a line. */
    uint64_t together = run->residents.combined_peak_bytes;
    bool matters = !beside_device || screen->options->all ||
                   (fullest && together > pl_peak_resident(run, fullest->heap->process) / 2 * 3);
    if (run->process_count > 1 && together && matters) {
        pl_end_line(screen);
        pl_put_wrapped(
            screen, PL_NORMAL,
            PL_SAY(
                screen,
                "%zu processes had at least %s resident together, with shared pages counted once%s.",
                run->process_count, pl_size(together).text, screen->options->all ? "" : " (--all)"),
            2, screen->options->width);
        pl_end_line(screen);
    }
}
