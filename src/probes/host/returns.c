#include "probes/host/returns.h"

#include "base/clock.h"
#include "probes/host/pages.h"

enum {
    BRIEF_CALL_NS = 5 * 1000,
    LONG_CALL_NS = 50 * 1000,
    LONGEST_TICK_NS = 200 * 1000,
    /* Reading the clock at every event would slow pure Python down. So each native call earns some
     * readings, and once those are used up only every eighth event reads the clock. */
    EVENTS_SKIPPED = 7,
    NS_PER_READING = 512,
    MOST_READINGS_SAVED = 8192,
};

atomic_bool pl_returns_are_wanted;
_Atomic uint64_t pl_brief_returns_until;
PL_THREAD_LOCAL int pl_events_to_skip;

static PL_THREAD_LOCAL uint64_t last_reading, readings_saved;

bool pl_return_is_pending(void) {
    return pl_returns_are_wanted && last_reading && pl_rough_now() - last_reading > LONGEST_TICK_NS;
}

/* `last_reading` stays 0 if Python's allocator was replaced, or a pause would seem pending for
 * ever. */
void pl_ignore_pause(void) {
    last_reading = last_reading ? pl_rough_now() : 0;
}

void pl_check_for_return(void) {
    uint64_t began = last_reading, now = last_reading = pl_rough_now(), pause = now - began;
    pl_events_to_skip = readings_saved ? 0 : EVENTS_SKIPPED;
    readings_saved -= readings_saved > 0;
    if (pause < BRIEF_CALL_NS)
        return;
    readings_saved = PL_MIN(readings_saved + pause / NS_PER_READING, MOST_READINGS_SAVED);
    pl_events_to_skip = 0;
    if (began && (pause >= LONG_CALL_NS || now < pl_brief_returns_until)) {
        pl_pages_on_return(began, pause < LONG_CALL_NS);
        last_reading = pl_rough_now();
    }
}
