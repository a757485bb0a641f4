/* The notes by which a recording says that it could not see some memory. No budget may pass, and no
 * comparison conclude, from a peak that such a note puts in doubt.
 *
 * A note's record has only its text, which is shown as it is. So the openings below are part of the
 * format: whoever writes such a note starts it with one, and it gives the note its kind. */
#ifndef PL_TRACE_NOTES_H
#define PL_TRACE_NOTES_H

#define PL_NOTE_STATIC "The program is linked statically, so nothing inside it can be seen"
#define PL_NOTE_SETUID "The program is setuid or setgid, so nothing inside it can be seen"
#define PL_NOTE_UNHOOKED "Some programs were started without Peakline's LD_PRELOAD entry"
#define PL_NOTE_SANITIZER "The program runs under a sanitizer, so its host memory is not counted"
#define PL_NOTE_OWN_NEW "The program's allocator has its own C++ new"
#define PL_NOTE_PYTHON_ALLOCATOR "Python's allocator was replaced"
#define PL_NOTE_PYTHON_TOO_LATE "Python's own objects are missing on the host"
#define PL_NOTE_LOADED_LATE "Native code loaded "
#define PL_NOTE_UNKNOWN_JAX "This version of JAX "

typedef enum {
    PL_NOTE_HIDES_NOTHING,
    PL_NOTE_HIDES_ALL, /* Any space may be missing, or have a higher peak. */
    PL_NOTE_HIDES_HOST,
    PL_NOTE_HIDES_JAX,
} pl_note_kind;

#endif
