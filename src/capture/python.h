/* Finds the program's Python interpreter, and reads the calling thread's frames from a hook. */
#ifndef PL_CAPTURE_PYTHON_H
#define PL_CAPTURE_PYTHON_H

#include "capture/recorder.h"
#include "walk/python_frames.h"

/* Looks for an interpreter, if none has been found. One that is not understood gets a note. */
void pl_find_python(pl_thread *thread);

void pl_note_unknown_python(pl_thread *thread);
bool pl_python_is_understood(void);

/* Whether a file belongs to a library. Only a guess: the report decides, with --include and
 * --exclude. */
bool pl_py_is_installed(const char *file);

/* For a thread that is running Python code. */
bool pl_python_has_one_thread(void);

/* A finalizing interpreter unmaps the frames of threads that are still running native code. So a
 * thread registers as a reader while it reads frames, and the munmap hook waits for all readers. */
void pl_count_python_reader(int change);
void pl_wait_for_python_readers(void);
bool pl_python_is_readable(bool in_first_thread);

/* An address in the interpreter's code, or 0. */
uintptr_t pl_python_address(void);

/* Fills thread->python_frames, innermost first, and folds them into `hash`. */
uint64_t pl_read_python_stack(pl_thread *thread, uint64_t hash);

/* Completes the runtime addresses, once the interpreter has started. Safe in a signal handler. */
void pl_find_thread_states(void);

#endif
