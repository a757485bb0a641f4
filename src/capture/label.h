/* The names that a program gives to its objects and steps. */
#ifndef PL_CAPTURE_LABEL_H
#define PL_CAPTURE_LABEL_H

#include "capture/recorder.h"

enum {
    PL_LONGEST_MARK = 255 /* Of such a name, in bytes. */
};

static inline void pl_record_label(pl_thread *thread, uint32_t object, uint32_t block,
                                   const char *name) {
    pl_record_text(thread, PL_RECORD(LABEL, object, block), name, strnlen(name, PL_LONGEST_MARK));
}

#endif
