/* Recording, for probes. The process's trace is made when it is first needed.
 *
 * A probe brackets its work with pl_enter and pl_leave, and calls everything else in between.
 * When recording fails it stops for good, and later events are counted as lost, for the report to
 * tell. */
#ifndef PL_CAPTURE_RECORDER_H
#define PL_CAPTURE_RECORDER_H

#include "walk/thread.h"

#define PL_EXPORT __attribute__((visibility("default")))
/* Other TLS models call into the dynamic linker, which may allocate. */
#define PL_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* What the launcher, and this process's own signal handler, know of the process. */
extern pl_control_block pl_own_control_block;

/* Whether a launcher asked for this process to be recorded. Callable anywhere. */
bool pl_recording_wanted(void);
unsigned pl_recording_options(void);
/* Work that is limited to a share of the run's time gets a budget as if the run had begun this much
 * earlier. It is 0 unless PEAKLINE_HEAD_START gives whole seconds. Callable anywhere. */
uint64_t pl_head_start_ns(void);
const char *pl_run_folder_path(void);
/* Whether this process is to be recorded, and not just for its CPU time. */
bool pl_memory_wanted(void);
/* Samples and new host blocks are left out while this holds. Callable anywhere. */
bool pl_is_paused(void);
void pl_set_paused(bool paused);

/* For a process that no launcher started. pl_recording_begin zeroes every probe's state, as a fork
 * does, and returns 0 or an errno. The folder must have a manifest. */
int pl_recording_begin(const char *folder);
void pl_recording_end(void);
pl_file_header *pl_own_manifest(void);
/* Tells the launcher of a new file in the run, which spares it listing the folder again and again.
 */
void pl_announce_file(void);
/* Tells one trace of this process from the next. It is 0 while none is wanted. */
unsigned pl_recording_generation(void);

/* Starts an event, later than every event before it. Returns NULL if it cannot be recorded, and
 * also if this thread is already between pl_enter and pl_leave. Neither changes errno. */
pl_thread *pl_enter(void);
void pl_leave(pl_thread *thread);

/* Like pl_enter, but starts no trace, and refuses the child of a vfork, which shares this memory.
 */
pl_thread *pl_enter_own_process(void);

/* Records a note as an event of its own. */
void pl_enter_and_note(const char *note);
void pl_enter_and_note_unseen(pl_unseen what, const char *note);

/* Like pl_enter, for an event of which only the order matters. It saves reading the clock. */
pl_thread *pl_enter_untimed(void);

/* Moves the event's time past other threads' events. Call it after waiting for a lock, so that the
 * records are in the same order as the changes made under that lock. */
void pl_restamp(pl_thread *thread);

/* For a signal handler: like pl_enter, but only for a thread that has entered before. */
pl_thread *pl_enter_from_signal(void);

/* Stops recording, for the reason that an errno gives. */
void pl_recording_failed(int error);

/* Count a child program that will not be recorded: "unhooked" if it lacks Peakline's variables, and
 * "unrecorded" if it may not use Peakline's files. Safe in the child of a vfork. */
void pl_count_unhooked(int change);
void pl_count_unrecorded(int change);

/* Marks the trace as finished, if this process has one. */
void pl_record_exit(int status);

#endif
