#include "probes/time/samples.h"

#include "base/clock.h"
#include "base/random.h"
#include "capture/callers.h"
#include "capture/control_block.h"
#include "capture/exports.h"
#include "capture/probes/table.h"
#include "capture/python.h"
#include "walk/join.h"
#include "walk/modules.h"
#include "walk/native_frames.h"

#include <sys/auxv.h>

enum {
    /* Every tick is sampled at first. The mean interval then grows with the thread's CPU time. */
    SAMPLES_WANTED = 2000,
    LONGEST_MEAN_NS = 10 * 1000 * 1000,
    INTERVAL_PER_COST = 100,
    BRIEF_THREAD_NS = 10 * 1000 * 1000,
    MOST_SYSTEM_FRAMES = 32,
    /* The thread's tick-based CPU clocks: user plus system time, and user time alone. */
    CLOCK_ALL_TICKS = -4,
    CLOCK_USER_TICKS = -3,
};

typedef struct {
    uint64_t cpu, all_ticks, user_ticks;
} clocks;

static PL_THREAD_LOCAL struct {
    clocks read;
    uint64_t began, uncharged, cost, random;
    uint32_t tid, last_stack, generation;
    pl_activity last_activity;
    bool is_first;
} own;

static pl_loaded_module system_libraries[5];
/* The CPU time of threads that ended before their first tick. */
static _Atomic uint64_t unsampled_ns;

void pl_find_system_libraries(void) {
    const uintptr_t within[PL_COUNT(system_libraries)] = {
        (uintptr_t)pl_find_export("gnu_get_libc_version"), (uintptr_t)pl_find_export("fegetround"),
        getauxval(AT_BASE), getauxval(AT_SYSINFO_EHDR), (uintptr_t)pl_on_tick};
    pl_safe_reader memory = {.guarded = true};
    for (size_t i = 0; i < PL_COUNT(within); i++)
        if (!pl_module_around(&memory, &pl_own_control_block.runtime_addresses, within[i],
                              &system_libraries[i]))
            system_libraries[i] = (pl_loaded_module){0};
}

static bool is_in_system_library(uintptr_t address) {
    for (size_t i = 0; i < PL_COUNT(system_libraries); i++)
        if (pl_module_spans(&system_libraries[i], address))
            return true;
    return false;
}

/* Whether the time is the interpreter's. Time in malloc or memcpy counts as its caller's. */
static bool works_for_interpreter(pl_thread *thread, pl_registers registers) {
    for (int i = 0; i < MOST_SYSTEM_FRAMES && is_in_system_library(registers.instruction); i++)
        if (!pl_step_out(thread, &registers))
            return false;
    pl_loaded_module interpreter;
    return pl_module_around(&thread->memory, thread->runtime_addresses,
                            thread->runtime_addresses->interpreter, &interpreter) &&
           pl_module_spans(&interpreter, registers.instruction);
}

/* Returns false if the tick came while a Python frame was half made. */
static bool take_stack(pl_thread *thread, pl_registers registers, pl_charge *whose) {
    static PL_THREAD_LOCAL uintptr_t state;
    uint64_t hash = 0;
    thread->python_frames.count = thread->native_frames.count = 0;
    if (pl_python_is_readable(own.is_first)) {
        /* Only the main thread can be sure that the interpreter is not being freed. */
        if (!thread->runtime_addresses->thread_states || own.is_first)
            pl_find_thread_states();
        state = pl_find_thread_state(thread, pl_own_entry->pthread, state);
        hash = state ? pl_walk_python_stack(thread, state, 0) : 0;
        if (thread->memory.failed)
            return false;
    }
    uint64_t python_hash = hash;
    if (!thread->python_frames.count || thread->runtime_addresses->wants_native)
        hash = pl_walk_native_stack(thread, registers, hash);
    uint32_t stack = pl_join_stack(thread, hash);
    if (!stack)
        return false;
    bool in_python =
        thread->runtime_addresses->interpreter && works_for_interpreter(thread, registers);
    own.last_activity = in_python ? PL_IN_PYTHON : PL_IN_NATIVE;
    *whose = pl_find_caller(thread, stack, NULL);
    if (thread->python_frames.count && !in_python)
        pl_note_native_call(thread, python_hash, registers);
    own.last_stack = whose->stack;
    return true;
}

static clocks read_clocks(void) {
    return (clocks){pl_read_clock(CLOCK_THREAD_CPUTIME_ID), pl_read_clock(CLOCK_ALL_TICKS),
                    pl_read_clock(CLOCK_USER_TICKS)};
}

/* Returns the kernel's share of the ticks since the last reading. */
static double advance(void) {
    clocks now = read_clocks();
    uint64_t all = now.all_ticks - own.read.all_ticks, user = now.user_ticks - own.read.user_ticks;
    if (!pl_is_paused() && pl_own_entry && !pl_own_entry->waits_for_device)
        own.uncharged += now.cpu - own.read.cpu;
    own.read = now;
    return all > user ? (double)(all - user) / (double)all : 0;
}

static void charge(pl_thread *thread, double system_share) {
    pl_record_fields(thread,
                     PL_RECORD(SAMPLE, own.tid, own.last_stack, own.last_activity, own.uncharged,
                               (uint64_t)((double)own.uncharged * system_share)));
    own.uncharged = 0;
}

/* Each tick is sampled independently at random, which makes the intervals geometric. */
static bool is_chosen(uint64_t since_last_tick) {
    uint64_t mean = PL_MIN((own.read.cpu - own.began) / SAMPLES_WANTED, LONGEST_MEAN_NS);
    return pl_random_below(&own.random, PL_MAX(mean, own.cost * INTERVAL_PER_COST) + 1) <=
           since_last_tick;
}

/* A thread may outlast the late recording that it was sampled for. */
static bool is_left_over(void) {
    return (pl_recording_options() & PL_OPTION_LATE) && own.tid &&
           own.generation != pl_recording_generation();
}

bool pl_on_tick(const mcontext_t *context) {
    if (is_left_over())
        return false;
    uint64_t before = own.uncharged;
    double system_share = own.tid ? advance() : 0;
    pl_thread *thread =
        own.uncharged > before && is_chosen(own.uncharged - before) ? pl_enter_from_signal() : NULL;
    if (!thread)
        return true;
    bool was_guarded = thread->memory.guarded;
    thread->memory.guarded = true;
    pl_peek_afresh(&thread->memory);
    pl_count_python_reader(1);
    pl_charge whose;
    bool has_stack = take_stack(thread, pl_registers_of(context), &whose);
    if (has_stack)
        charge(thread, system_share);
    pl_count_python_reader(-1);
    thread->memory.guarded = was_guarded;
    /* Measured before on_tick: page scans have their own allowance, and must not make samples
     * rarer. */
    own.cost = (own.cost * 15 + pl_read_clock(CLOCK_THREAD_CPUTIME_ID) - own.read.cpu) / 16;
    if (has_stack)
        PL_TELL_PROBES(on_tick, (thread, whose, own.last_activity == PL_IN_NATIVE));
    /* The cost of sampling is charged to no line. */
    own.read.cpu = pl_read_clock(CLOCK_THREAD_CPUTIME_ID);
    pl_leave(thread);
    return true;
}

void pl_begin_samples(pl_thread *thread) {
    memset(&own, 0, sizeof own);
    own.read = read_clocks();
    own.began = own.read.cpu;
    own.random = thread->time | 1;
    own.generation = pl_recording_generation();
    own.tid = pl_own_entry->tid;
    own.is_first = own.tid == (uint32_t)getpid();
    if (own.is_first)
        unsampled_ns = 0;
    pl_record_fields(thread, PL_RECORD(CLOCK, own.tid));
}

bool pl_is_sampled(void) {
    return own.tid != 0;
}

/* A brief thread that was sampled also gets the CPU time of the threads that ended unsampled. */
void pl_end_samples(pl_thread *thread) {
    if (!own.tid || is_left_over())
        return;
    uint64_t mask = pl_hold_signals();
    advance();
    if (own.last_activity && own.read.cpu - own.began < BRIEF_THREAD_NS)
        own.uncharged += atomic_exchange(&unsampled_ns, 0);
    if (!own.last_activity)
        unsampled_ns += own.uncharged;
    else if (own.uncharged)
        charge(thread, 0);
    own.tid = 0;
    own.uncharged = 0;
    pl_restore_signals(mask);
}
