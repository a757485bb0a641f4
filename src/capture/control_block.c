#include "capture/control_block.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

pl_control_block pl_own_control_block;
PL_THREAD_LOCAL pl_control_block_thread *pl_own_entry;

static atomic_bool taken[PL_MOST_THREADS];
static bool is_guest[PL_MOST_THREADS]; /* Another thread made the entry for it. */

static void publish(pl_thread *thread) {
    pl_own_control_block.size = sizeof pl_own_control_block;
    pl_file_header *header = thread->stream.writer->header;
    header->cookie = pl_own_control_block.cookie = pl_hash(thread->time, (uint64_t)getpid());
    header->control_block = (uintptr_t)&pl_own_control_block;
}

void pl_empty_control_block(void) {
    for (size_t i = 0; i < pl_own_control_block.thread_count; i++) {
        pl_own_control_block.threads[i].tid = 0;
        taken[i] = is_guest[i] = false;
    }
    pl_own_entry = NULL;
    pl_own_control_block.thread_count = 0;
}

void pl_publish_control_block(pl_thread *thread) {
    pl_empty_control_block();
    publish(thread);
}

static void give_birth(pl_control_block_thread *entry, uint32_t tid) {
    entry->born = pl_now();
    entry->cpu_at_birth = pl_thread_cpu_ns(tid);
}

void pl_republish_control_block(pl_thread *thread) {
    for (size_t i = 0; i < pl_own_control_block.thread_count; i++) {
        pl_control_block_thread *entry = &pl_own_control_block.threads[i];
        if (is_guest[i]) {
            entry->tid = 0;
            taken[i] = is_guest[i] = false;
        } else if (entry->tid) {
            give_birth(entry, entry->tid);
        }
    }
    publish(thread);
}

static pl_control_block_thread *add_entry(uint32_t tid, uintptr_t pthread) {
    size_t index = 0;
    while (index < PL_MOST_THREADS && (taken[index] || atomic_exchange(&taken[index], true)))
        index++;
    if (index == PL_MOST_THREADS)
        return NULL;
    pl_control_block_thread *entry = &pl_own_control_block.threads[index];
    *entry = (pl_control_block_thread){.pthread = pthread};
    give_birth(entry, tid);
    entry->tid = tid;
    for (size_t count = pl_own_control_block.thread_count; count <= index;)
        atomic_compare_exchange_weak(&pl_own_control_block.thread_count, &count, index + 1);
    return entry;
}

bool pl_join_control_block(void) {
    pl_own_entry = add_entry((uint32_t)syscall(SYS_gettid), pthread_self());
    return pl_own_entry != NULL;
}

uint32_t pl_own_tid(void) {
    return pl_own_entry ? pl_own_entry->tid : (uint32_t)syscall(SYS_gettid);
}

bool pl_control_block_has(uint32_t tid) {
    for (size_t i = 0; i < pl_own_control_block.thread_count; i++)
        if (pl_own_control_block.threads[i].tid == tid)
            return true;
    return false;
}

bool pl_invite_to_control_block(uint32_t tid, uintptr_t pthread) {
    if (pl_control_block_has(tid))
        return true;
    const pl_control_block_thread *entry = add_entry(tid, pthread);
    if (entry)
        is_guest[entry - pl_own_control_block.threads] = true;
    return entry != NULL;
}

void pl_leave_control_block(void) {
    pl_control_block_thread *entry = pl_own_entry;
    pl_own_entry = NULL;
    if (entry) {
        entry->tid = 0;
        taken[entry - pl_own_control_block.threads] = false;
    }
}

/* Uses an empty file, which works even where the launcher may not read this process's memory. */
void pl_control_block_add_device(const char *uuid) {
    struct utsname system = {0};
    uname(&system);
    char *path = pl_allocate(PATH_MAX);
    if (path && snprintf(path, PATH_MAX, "%s/%s-%d-%s" PL_DEVICE_SUFFIX, pl_run_folder_path(),
                         system.nodename, getpid(), uuid) < PATH_MAX)
        mknod(path, S_IFREG | 0600, 0);
    pl_announce_file();
    pl_free(path, PATH_MAX);
}

static void set_waiting(bool waits) {
    if (pl_own_entry)
        atomic_store_explicit(&pl_own_entry->waits_for_device, waits, memory_order_relaxed);
}

uint64_t pl_begin_device_wait(void) {
    set_waiting(true);
    return pl_now();
}

void pl_end_device_wait(void) {
    set_waiting(false);
}
