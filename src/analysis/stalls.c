#include "analysis/stalls.h"

#include "base/keyed.h"

#include "analysis/findings/advice.h"
#include "base/keyed.h"

enum {
    NOTABLE_SHARE = 20,
    LEAST_NOTABLE_NS = 50 * 1000 * 1000,
    MOST_NAMED = 2,
};

typedef struct {
    const pl_place *place;
    uint64_t ns;
} stall;

typedef PL_ARRAY(stall) stalls;

static uint64_t pageable_ns(const pl_site *site) {
    double share = site->pageable_bytes ? (double)site->pageable_bytes / (double)site->bytes : 0;
    return share > 0 && share <= 1 ? (uint64_t)((double)site->device_ns * share) : 0;
}

static uint64_t hidden_ns(const pl_site *site) {
    return site->kind == PL_LAUNCH ? 0 : site->hidden_wait_ns;
}

static uint64_t full_queue_ns(const pl_site *site) {
    return site->kind == PL_LAUNCH ? site->hidden_wait_ns : 0;
}

static int longest_first(const void *left, const void *right) {
    return PL_ORDER(((const stall *)right)->ns, ((const stall *)left)->ns);
}

/* Returns the worst lines with their times, or NULL if they are not worth a note. */
static const char *worst_lines(pl_run *run, uint64_t (*time_of)(const pl_site *)) {
    stalls lines = {0};
    pl_map numbers = {0};
    uint64_t total = 0;
    PL_EACH_HEAP (heap, run) {
        PL_EACH (site, &heap->sites) {
            const pl_place *place = pl_user_line(site->stack);
            if (!place || !time_of(site))
                continue;
            pl_item_for(&lines, &numbers, pl_place_key(place), (stall){place, 0})->ns +=
                time_of(site);
            total += time_of(site);
        }
    }
    pl_sort(&lines, longest_first);
    const char *text = NULL;
    bool is_notable = total > PL_MAX(pl_run_measured_ns(run) / NOTABLE_SHARE, LEAST_NOTABLE_NS);
    for (size_t i = 0; is_notable && i < PL_MIN(lines.count, MOST_NAMED) &&
                       lines.items[i].ns >= lines.items[0].ns / NOTABLE_SHARE;
         i++)
        text = pl_intern_format(&run->arena, "%s%s%s at %s", text ? text : "", text ? " and " : "",
                                pl_duration(lines.items[i].ns).text,
                                pl_place_text(&run->arena, lines.items[i].place));
    pl_array_free(&lines);
    pl_map_free(&numbers);
    return text;
}

void pl_note_stalls(pl_run *run) {
    const char *pageable = worst_lines(run, pageable_ns), *hidden = worst_lines(run, hidden_ns);
    if (pageable)
        PL_ADD_NOTE(run,
                    "Transfers through pageable memory took %s: with pinned host memory they are "
                    "faster, and can overlap other work",
                    pageable);
    if (hidden)
        PL_ADD_NOTE(run,
                    "Hidden waits for the device took %s: a release does that unless it is "
                    "stream-ordered, and so does an asynchronous copy with pageable memory",
                    hidden);
    const char *full = worst_lines(run, full_queue_ns);
    if (full)
        PL_ADD_NOTE(run,
                    "Launches waited for room in the device's queue for %s: the device sets the "
                    "pace there, so faster host code would not help",
                    full);
}
