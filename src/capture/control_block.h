/* The calling thread's entry in the beacon, through which the launcher learns of it. */
#ifndef PL_CAPTURE_CONTROL_BLOCK_H
#define PL_CAPTURE_CONTROL_BLOCK_H

#include "capture/recorder.h"

/* NULL for a thread without one. */
extern PL_THREAD_LOCAL pl_beacon_thread *pl_own_entry;

/* Empties the beacon, and tells the launcher where it is. For the only thread of a new process. */
void pl_light_beacon(pl_thread *thread);
void pl_empty_beacon(void);

/* The same for a late recording, whose process may have threads with entries. Those stay. */
void pl_relight_beacon(pl_thread *thread);

/* These return false if the beacon is full. The second is for another thread, until a relighting.
 */
bool pl_join_beacon(void);
bool pl_invite_to_beacon(uint32_t tid, uintptr_t pthread);
void pl_leave_beacon(void);
bool pl_beacon_has(uint32_t tid);
uint32_t pl_own_tid(void);

/* Asks the launcher to monitor a device. It may change errno. */
void pl_beacon_add_device(const char *uuid);

/* A probe times its own waits for a device, so no sample may count them again. The first returns
 * the time. Neither changes errno. */
uint64_t pl_begin_device_wait(void);
void pl_end_device_wait(void);

#endif
