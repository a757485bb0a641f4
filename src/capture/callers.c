#include "capture/callers.h"

#include "base/clock.h"
#include "capture/allowance.h"
#include "capture/control_block.h"
#include "capture/libraries.h"
#include "capture/memory.h"
#include "capture/python.h"
#include "capture/stack.h"

enum {
    KNOWN_CALLS = 1024
};

/* A thread that may be a caller, as last read. While its CPU clock still shows `cpu`, it has not
 * moved, and need not be read again. */
typedef struct {
    uint32_t tid, stack;
    uint64_t cpu;
    uintptr_t python_state;
    uint64_t library, package; /* The library and the Python package that it waits in, or 0. */
    uint64_t works_in[2];      /* Its outermost packages, if it has no user frames. */
    bool is_running, is_native_worker, is_python_worker;
} candidate;

typedef struct {
    uint64_t hash; /* Of Python's frames. */
    uint64_t library;
} native_call;

typedef struct {
    atomic_bool is_locked, has_workers;
    pl_allowance readings;
    size_t turn;
    pl_known_modules modules;
    native_call calls[KNOWN_CALLS];
    char text[256];
    /* The searching thread's own frames, saved while it walks other threads. */
    pl_safe_reader spare_safe_reader;
    __typeof__(((pl_thread *)0)->native_frames) spare_native_frames;
    __typeof__(((pl_thread *)0)->python_frames) spare_python_frames;
    char copies[PL_PEEK_PAGES][PL_PEEK_PAGE];
    candidate candidates[PL_MOST_THREADS]; /* By their entries in the control block. */
} table;

static PL_THREAD_LOCAL struct {
    unsigned generation;
    bool is_first;
    pl_libraries native; /* What its native stack last showed. */
    pl_charge caller;    /* The last answer. */
} own;

static void *_Atomic slot;

static void forget_table(void *state) {
    pl_array_free(&((table *)state)->spare_native_frames);
    pl_array_free(&((table *)state)->spare_python_frames);
}

/* Never waits for the lock, since all of a pool's threads would queue up on it. */
static table *try_lock(void) {
    if (!slot && pl_memory_allowance() < sizeof(table))
        return NULL;
    table *all = pl_process_state_that_owns(&slot, sizeof *all, forget_table);
    return all && !atomic_exchange(&all->is_locked, true) ? all : NULL;
}

/* Reads a blocked thread's state from /proc, and returns false if it is running. The line starts
 * with the system call's number, and ends with the stack and instruction pointers. */
static bool read_registers(table *all, uint32_t tid, pl_registers *registers, long *call) {
    stpcpy(pl_put_number(stpcpy(all->text, "/proc/self/task/"), tid), "/syscall");
    int file = pl_open(all->text, O_RDONLY);
    if (file < 0)
        return false;
    long length = syscall(SYS_read, file, all->text, sizeof all->text - 1);
    pl_close(file);
    all->text[PL_MAX(length, 0)] = '\0';
    *call = strtol(all->text, NULL, 10);
    *registers = (pl_registers){0};
    for (char *at = all->text; (at = strchr(at, ' '));) {
        registers->stack = registers->instruction;
        registers->instruction = strtoull(at + 1, &at, 16);
    }
    return registers->stack && registers->instruction;
}

/* A thread counts as waiting in a package if it is in `threading` or `queue`, or if it sleeps and
 * polls, as joblib does. A bare futex wait does not count: that is more likely the GIL. */
static void read_python_thread(table *all, pl_thread *thread, const pl_control_block_thread *entry,
                               candidate *one) {
    one->python_state = pl_find_thread_state(thread, entry->pthread, one->python_state);
    uint64_t hash = one->python_state ? pl_walk_python_stack(thread, one->python_state, 0) : 0;
    if (!hash || thread->memory.failed)
        return;
    thread->native_frames.count = 0;
    one->stack = pl_join_stack(thread, hash);
    bool is_waiting = false;
    pl_libraries packages = pl_python_libraries(thread);
    uint64_t package = packages.has_own_line ? pl_python_library_called(thread, &is_waiting) : 0;
    if (!packages.has_own_line)
        memcpy(one->works_in, packages.items, sizeof one->works_in);
    native_call *known = &all->calls[hash % KNOWN_CALLS];
    pl_registers registers;
    long call = SYS_futex;
    if (known->hash == hash)
        one->library = known->library;
    else if (!is_waiting && read_registers(all, one->tid, &registers, &call))
        one->library = pl_native_library_called(&all->modules, thread, registers);
    else
        one->is_running = !is_waiting;
    one->package = is_waiting || call == SYS_clock_nanosleep || call == SYS_pselect6 ? package : 0;
    /* Cache the library only if the thread has not run since: it may be at another line by now. */
    if (one->library && known->hash != hash && pl_thread_cpu_ns(one->tid) == one->cpu)
        *known = (native_call){hash, one->library};
}

static void read_native_thread(table *all, pl_thread *thread, candidate *one) {
    pl_registers registers;
    if (!read_registers(all, one->tid, &registers, &(long){0}))
        return;
    one->library = pl_native_library_called(&all->modules, thread, registers);
    thread->python_frames.count = 0;
    if (one->library)
        one->stack = pl_join_stack(thread, pl_walk_native_stack(thread, registers, 0));
}

static void exchange_frames(table *all, pl_thread *thread) {
    __typeof__(all->spare_native_frames) native = thread->native_frames;
    __typeof__(all->spare_python_frames) python = thread->python_frames;
    thread->native_frames = all->spare_native_frames;
    thread->python_frames = all->spare_python_frames;
    all->spare_native_frames = native;
    all->spare_python_frames = python;
}

/* Another thread's frames can be unmapped at any moment, so they are read through the kernel, as
 * those of another process are. */
static void read_candidate(table *all, pl_thread *thread, const pl_control_block_thread *entry,
                           candidate *one) {
    bool native_cut = thread->native_cut, python_cut = thread->python_cut;
    all->spare_safe_reader = thread->memory;
    thread->memory.pid = getpid();
    thread->memory.copies = all->copies;
    pl_peek_afresh(&thread->memory);
    exchange_frames(all, thread);
    if (pl_python_address())
        read_python_thread(all, thread, entry, one);
    else
        read_native_thread(all, thread, one);
    exchange_frames(all, thread);
    thread->memory = all->spare_safe_reader;
    thread->native_cut = native_cut;
    thread->python_cut = python_cut;
}

static candidate *candidate_for(table *all, const pl_control_block_thread *entry) {
    candidate *one = &all->candidates[entry - pl_own_control_block.threads];
    uint32_t tid = entry->tid;
    if (one->tid != tid)
        *one = (candidate){.tid = tid};
    return one;
}

/* Without Python, the user's threads cannot be told from a pool's, so only the main thread
 * counts. */
static const candidate *examine(table *all, pl_thread *thread,
                                const pl_control_block_thread *entry) {
    candidate *one = candidate_for(all, entry);
    if (!one->tid || one->is_native_worker || entry->waits_for_device ||
        (!pl_python_address() && one->tid != (uint32_t)getpid()))
        return NULL;
    uint64_t cpu = pl_thread_cpu_ns(one->tid);
    /* A thread may be seen running just as it blocks, so read it again after any unclear answer. */
    if (cpu != one->cpu || one->is_running || (one->python_state && !one->stack)) {
        *one = (candidate){one->tid, 0, cpu, one->python_state,
                           .is_python_worker = one->is_python_worker};
        read_candidate(all, thread, entry, one);
    }
    return one->stack ? one : NULL;
}

/* Finds a thread that waits in one of the libraries in `works_in`. If several do, they are chosen
 * in rotation. An OpenMP caller works alongside its pool instead of waiting, so for OpenMP a single
 * running thread is taken as the caller. */
static const candidate *search(table *all, pl_thread *thread, const pl_libraries *works_in,
                               bool is_for_python, bool *is_unsure) {
    size_t count = pl_own_control_block.thread_count, running_count = 0;
    uint32_t own_tid = pl_own_tid();
    const candidate *running = NULL;
    for (size_t step = 1; step <= count; step++) {
        size_t index = (all->turn + step) % count;
        const pl_control_block_thread *entry = &pl_own_control_block.threads[index];
        if (entry->tid == own_tid || (is_for_python && candidate_for(all, entry)->is_python_worker))
            continue;
        const candidate *one = examine(all, thread, entry);
        uint64_t waits_in = !one ? 0 : is_for_python ? one->package : one->library;
        if (waits_in && pl_libraries_include(works_in, waits_in)) {
            all->turn = index;
            return one;
        }
        running = one && one->is_running ? one : running;
        running_count += one && one->is_running;
    }
    *is_unsure = running_count > 0;
    return running_count == 1 && works_in->is_in_openmp ? running : NULL;
}

/* The caller may itself be a worker, as when dask's threads call Arrow, so look one step
 * further. */
static pl_charge follow_callers(table *all, pl_thread *thread, const pl_libraries *works_in) {
    bool is_unsure = false;
    const candidate *caller =
        search(all, thread, works_in, thread->python_frames.count > 0, &is_unsure);
    if (!caller)
        return (pl_charge){.is_unsure = is_unsure};
    pl_charge direct = {caller->stack, caller->tid, false};
    pl_libraries packages = {{caller->works_in[0], caller->works_in[1]}, .count = 2};
    caller = packages.items[0] ? search(all, thread, &packages, true, &is_unsure) : NULL;
    return caller ? (pl_charge){caller->stack, caller->tid, false} : direct;
}

/* If the time allowance is used up, keeps the last answer, and returns false if that had a caller.
 * Hooks may use only half of the allowance, to leave the rest for ticks. */
static bool update_caller(table *all, pl_thread *thread, const pl_libraries *works_in,
                          bool is_tick) {
    bool is_fresh = true;
    if (works_in->has_own_line || !works_in->count) {
        own.caller = (pl_charge){0};
    } else if (pl_owes_less_than(&all->readings, thread->time, PL_BURST_NS / (is_tick ? 1 : 2))) {
        uint64_t began = pl_read_clock(CLOCK_THREAD_CPUTIME_ID);
        all->has_workers = true;
        pl_restamp(thread);
        own.caller = follow_callers(all, thread, works_in);
        pl_spend(&all->readings, thread->time, pl_read_clock(CLOCK_THREAD_CPUTIME_ID) - began);
    } else {
        is_fresh = !own.caller.tid;
    }
    if (pl_own_entry) {
        candidate *self = candidate_for(all, pl_own_entry);
        /* A starting Python thread has no Python frames either, but it is in no library yet. */
        self->is_native_worker = !thread->python_frames.count && works_in->count;
        self->is_python_worker = own.caller.tid != 0;
    }
    return is_fresh;
}

/* Puts the worker's own frames on top of its caller's stack. Under Python, native frames are left
 * out unless the user asked for them. */
static uint32_t joint_stack(pl_thread *thread, uint32_t stack, const pl_anchor *anchor) {
    bool has_python = thread->python_frames.count > 0;
    bool wants_native = thread->runtime_addresses->wants_native || !pl_python_address();
    if (!stack || !(has_python || wants_native))
        return own.caller.stack;
    uint64_t key = pl_hash(pl_hash((uintptr_t)&slot, own.caller.stack), stack);
    if (anchor && !pl_map_get(&thread->stacks, key)) {
        thread->native_frames.count = 0;
        if (wants_native && anchor->caller_bottom)
            pl_unwind(thread, *anchor);
    }
    return pl_join_stack_under(thread, own.caller.stack, key);
}

/* Returns false if the previous answer had to be kept, as when another thread was searching. */
static bool ask_for_native_thread(pl_thread *thread, const pl_anchor *anchor) {
    /* A pool thread stays in the same libraries, so a hook reuses what the last tick saw. */
    bool has_frames = !anchor || (anchor->caller_bottom && !own.native.count);
    if (anchor && has_frames)
        pl_unwind(thread, *anchor);
    table *all = try_lock();
    if (!all)
        return false;
    if (has_frames)
        own.native = pl_native_libraries(&all->modules, thread);
    bool is_fresh = update_caller(all, thread, &own.native, !anchor);
    all->is_locked = false;
    return is_fresh;
}

static bool ask_for_python_thread(pl_thread *thread, bool is_tick) {
    pl_libraries packages = pl_python_libraries(thread);
    if (packages.has_own_line && !own.caller.tid)
        return true;
    own.caller = packages.has_own_line ? (pl_charge){0} : own.caller;
    table *all = try_lock();
    if (!all)
        return false;
    update_caller(all, thread, &packages, is_tick);
    all->is_locked = false;
    return true;
}

pl_charge pl_find_caller(pl_thread *thread, uint32_t stack, const pl_anchor *anchor) {
    if (own.generation != pl_recording_generation()) {
        memset(&own, 0, sizeof own);
        own.generation = pl_recording_generation();
        own.is_first = syscall(SYS_gettid) == getpid();
    }
    bool has_python = thread->python_frames.count > 0;
    pl_charge as_it_is = {stack, has_python ? pl_own_tid() : 0, false};
    if (own.is_first || (pl_python_address() && !pl_python_is_readable(false)) ||
        (anchor && !has_python && own.native.has_own_line))
        return as_it_is;
    bool was_guarded = thread->memory.guarded;
    thread->memory.guarded = true;
    pl_count_python_reader(1);
    bool is_fresh =
        has_python ? ask_for_python_thread(thread, !anchor) : ask_for_native_thread(thread, anchor);
    uint32_t joint = own.caller.tid ? joint_stack(thread, stack, anchor) : 0;
    pl_count_python_reader(-1);
    thread->memory.guarded = was_guarded;
    as_it_is.is_unsure = !has_python && (!is_fresh || own.caller.is_unsure);
    return joint ? (pl_charge){joint, own.caller.tid, as_it_is.is_unsure} : as_it_is;
}

pl_charge pl_charge_for_hook(pl_thread *thread, pl_anchor anchor) {
    return pl_find_caller(thread, pl_host_stack_id(thread, anchor, PL_NATIVE_IF_NO_PYTHON),
                          &anchor);
}

void pl_note_native_call(pl_thread *thread, uint64_t hash, pl_registers registers) {
    table *all = slot;
    if (!all || !all->has_workers || !try_lock())
        return;
    uint64_t library = pl_native_library_called(&all->modules, thread, registers);
    if (library)
        all->calls[hash % KNOWN_CALLS] = (native_call){hash, library};
    all->is_locked = false;
}
