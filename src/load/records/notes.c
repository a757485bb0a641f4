#include "load/records/records.h"
#include "trace/texts.h"

/* In the earliest runs of format 1, a note has only its text. These are all that were written then
 * about unseen memory, so the list never changes. */
static pl_unseen unseen_by_text(const char *text) {
    static const struct {
        const char *opening;
        pl_unseen what;
    } notes[] = {
        {"The program is linked statically", PL_UNSEEN_ANY},
        {"The program is setuid", PL_UNSEEN_ANY},
        {"The program runs under a sanitizer, so its host memory", PL_UNSEEN_HOST},
        {"The program's allocator has its own C++ new", PL_UNSEEN_HOST},
        {"This Python has a malloc of its own", PL_UNSEEN_HOST},
        {"Python's allocator was replaced", PL_UNSEEN_HOST},
        {"Python's own objects are missing", PL_UNSEEN_HOST},
        {"Native code loaded ", PL_UNSEEN_HOST},
        {"This version of JAX ", PL_UNSEEN_JAX},
    };
    for (size_t i = 0; i < PL_COUNT(notes); i++)
        if (pl_starts_with(text, notes[i].opening))
            return notes[i].what;
    return PL_UNSEEN_NOTHING;
}

/* A kind that this release does not know could be about any space. */
void pl_load_note(pl_run *run, const pl_record *record) {
    const char *text = pl_own_text(&run->arena, record);
    uint64_t what = record->field_count > PL_NOTE_UNSEEN ? pl_field(record, PL_NOTE_UNSEEN)
                                                         : unseen_by_text(text);
    pl_note_unseen(run, what < PL_UNSEEN_KINDS ? (pl_unseen)what : PL_UNSEEN_ANY, text);
}
