/* The calling thread's entry in the control block, through which the launcher learns of it. */
#ifndef PL_CAPTURE_CONTROL_BLOCK_H
#define PL_CAPTURE_CONTROL_BLOCK_H

#include "capture/recorder.h"

/* NULL for a thread without one. */
extern PL_THREAD_LOCAL pl_control_block_thread *pl_own_entry;

/* Empties the control block, and tells the launcher where it is. For the only thread of a new
 * process. */
void pl_publish_control_block(pl_thread *thread);
void pl_empty_control_block(void);

/* The same for a late recording. Threads that joined by themselves earlier keep their entries. */
void pl_republish_control_block(pl_thread *thread);

/* Both return false if the control block is full. pl_invite_to_control_block adds an entry for
 * another thread, which lasts until pl_republish_control_block. */
bool pl_join_control_block(void);
bool pl_invite_to_control_block(uint32_t tid, uintptr_t pthread);
void pl_leave_control_block(void);
bool pl_control_block_has(uint32_t tid);
uint32_t pl_own_tid(void);

/* Asks the launcher to monitor a device. It may change errno. */
void pl_control_block_add_device(const char *uuid);

/* Bracket a wait for a device. The probe times it, so samples must not count it again.
 * pl_begin_device_wait returns the time. Neither changes errno. */
uint64_t pl_begin_device_wait(void);
void pl_end_device_wait(void);

#endif
