/* What the devices' monitors read, in a few words for each process. */
#include "answer/build.h"

#include <inttypes.h>

static const char *summary_of(const pl_answer *answer, const pl_monitored *device, uint32_t pid) {
    pl_gauge_summary of[PL_GAUGES];
    for (pl_gauge gauge = 0; gauge < PL_GAUGES; gauge++)
        of[gauge] = pl_summarise_gauge(device, pid, gauge);
    pl_text text = {0};
    if (of[PL_GAUGE_BUSY].mean != PL_UNREAD)
        pl_text_add(&text, "%.0f%% busy", (double)of[PL_GAUGE_BUSY].mean / PL_BUSY_PER_PERCENT);
    if (of[PL_GAUGE_BYTES].highest != PL_UNREAD)
        pl_text_add_item(&text, ", ", "read at up to %s", pl_size(of[PL_GAUGE_BYTES].highest).text);
    if (of[PL_GAUGE_TOTAL_BYTES].highest != PL_UNREAD)
        pl_text_add(&text, " of %s", pl_size(of[PL_GAUGE_TOTAL_BYTES].highest).text);
    if (of[PL_GAUGE_CELSIUS].highest != PL_UNREAD)
        pl_text_add_item(&text, ", ", "%" PRIu64 " °C at most", of[PL_GAUGE_CELSIUS].highest);
    if (of[PL_GAUGE_MILLIWATTS].mean != PL_UNREAD)
        pl_text_add_item(&text, ", ", "%.0f W", (double)of[PL_GAUGE_MILLIWATTS].mean / 1000);
    const char *whose = pid == answer->run->pid ? "this program"
                        : pid                   ? PL_WORDS_IN(answer, "process %u", pid)
                                                : "in all";
    return PL_WORDS_IN(answer, "%s: %s", whose,
                       text.count ? pl_intern_text(answer->arena, &text) : "unknown");
}

void pl_answer_devices(pl_answer *answer) {
    PL_EACH (monitored, &answer->run->gauges) {
        pl_device_answer device = {monitored, {0}};
        pl_indexes pids = {0};
        PL_EACH (reading, &monitored->readings)
            pl_indexes_include(&pids, reading->pid);
        PL_EACH (pid, &pids)
            pl_push(&device.summaries, summary_of(answer, monitored, *pid));
        pl_keep(answer, &device.summaries);
        if (pids.count)
            pl_push(&answer->devices, device);
        pl_array_free(&pids);
    }
    pl_keep(answer, &answer->devices);
}
