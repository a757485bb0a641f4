#include "probes/marks/marks.h"

void pl_begin_step(const char *name, bool nests, uint64_t key) {
    pl_thread *thread = pl_enter();
    if (!thread)
        return;
    char shorter[PL_LONGEST_MARK + 1];
    if (strnlen(name, sizeof shorter) == sizeof shorter) {
        shorter[PL_LONGEST_MARK] = '\0';
        name = memcpy(shorter, name, PL_LONGEST_MARK);
    }
    pl_record_fields(thread, PL_RECORD(STEP, nests, key, pl_text_id(thread, name), pl_is_paused()));
    pl_leave(thread);
}

void pl_end_step(bool nests, uint64_t key) {
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_record_fields(thread, PL_RECORD(STEP_END, nests, key));
        pl_leave(thread);
    }
}
