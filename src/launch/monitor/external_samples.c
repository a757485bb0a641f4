#include "launch/monitor/external_samples.h"

#include "base/clock.h"
#include "base/random.h"
#include "walk/join.h"
#include "walk/python_frames.h"
#include "walk/python_places.h"

#include <errno.h>

enum {
    LONGEST_HELD_NS = 500 * 1000 * 1000,
    /* A longer gap between samples means that the launcher was stopped, and usually the program
     * too. */
    LONGEST_GAP_NS = 1000 * 1000 * 1000,
    MOST_INTERVALS_UNSEEN = 8,
    HASH_TRUSTED_NS = 1000 * 1000 * 1000,
    BRIEF_QUEUE_NS = 300 * 1000,
    READINGS_TO_AGREE = 3,
    MOST_TASKS_READ = 64,
};

static void write_sample(pl_thread *walker, const pl_seen_thread *seen, uint32_t stack,
                         pl_activity activity, uint64_t nanoseconds, uint64_t added) {
    if (nanoseconds || added)
        pl_record_fields(walker, PL_RECORD(SAMPLE, seen->tid, stack, activity, nanoseconds, added));
}

/* Writes the time in `held`. An event loop's idle time is shared among its suspended tasks. */
static void write_held(pl_thread *walker, pl_seen_thread *seen) {
    double tasks = 0;
    PL_EACH (place, &seen->held.awaited)
        tasks += place->tasks;
    bool loop_is_idle = tasks > 0 && seen->held.activity == PL_WAITS_AWAIT;
    PL_EACH (place, &seen->held.awaited) {
        write_sample(walker, seen, place->stack, PL_SUSPENDED, seen->held.elapsed,
                     (uint64_t)((double)seen->held.elapsed * place->tasks));
        if (loop_is_idle)
            write_sample(walker, seen, place->stack, PL_WAITS_AWAIT,
                         (uint64_t)((double)seen->held.nanoseconds * place->tasks / tasks), 0);
    }
    if (seen->held.activity && !loop_is_idle)
        write_sample(walker, seen, seen->held.stack, seen->held.activity, seen->held.nanoseconds,
                     0);
    seen->held.nanoseconds = seen->held.elapsed = 0;
}

static void write_ready(pl_thread *walker, pl_seen_thread *seen) {
    write_sample(walker, seen, 0, PL_READY, seen->ready, seen->ran);
    seen->ready = seen->ran = 0;
}

static void hold(pl_thread *walker, pl_seen_thread *seen, pl_activity activity, uint32_t stack) {
    if (activity != seen->held.activity || stack != seen->held.stack || seen->held.awaited.count)
        write_held(walker, seen);
    seen->held.activity = activity;
    seen->held.stack = stack;
    seen->held.awaited.count = 0;
}

static void add_task(pl_thread *walker, pl_seen_thread *seen, size_t index, double weight) {
    pl_suspended task;
    pl_peek(&walker->memory, seen->entry.suspended + index * sizeof task, &task, sizeof task);
    uint64_t hash = pl_walk_awaits(walker, task);
    walker->native_frames.count = 0;
    uint32_t stack =
        walker->python_frames.count && !walker->memory.failed ? pl_join_stack(walker, hash) : 0;
    walker->memory.failed = false;
    PL_EACH (place, &seen->held.awaited) {
        if (place->stack == stack) {
            place->tasks += weight;
            return;
        }
    }
    if (stack)
        pl_push(&seen->held.awaited, (pl_awaited){stack, weight});
}

/* Reads the suspended asyncio tasks. If there are too many, it splits the list into equal parts and
 * reads a random task from each, weighted by the size of the part. */
static void find_tasks(pl_thread *walker, pl_seen_thread *seen) {
    size_t count = walker->runtime_addresses->layout ? (uint32_t)seen->entry.suspended_count : 0;
    size_t parts = PL_MIN(count, MOST_TASKS_READ);
    for (size_t i = 0; i < parts; i++) {
        size_t first = i * count / parts, size = (i + 1) * count / parts - first;
        add_task(walker, seen, first + pl_random_below(&seen->random, size), (double)size);
    }
}

static uintptr_t find_python_state(pl_thread *walker, pl_seen_thread *seen) {
    pl_peek_afresh(&walker->memory);
    walker->python_frames.count = walker->native_frames.count = 0;
    if (walker->runtime_addresses->layout)
        seen->python_state = pl_find_thread_state(walker, seen->entry.pthread, seen->python_state);
    return seen->python_state;
}

/* A running thread's frames change while they are read, so its stack counts only if several
 * readings show the same calls. Returns 0 otherwise. */
static uint32_t running_stack(pl_thread *walker, pl_seen_thread *seen) {
    uintptr_t state = find_python_state(walker, seen);
    pl_python_stack_hash hashes = {0};
    for (int reading = 0; state && reading < READINGS_TO_AGREE; reading++) {
        uint64_t calls = hashes.calls;
        if (reading)
            pl_peek_afresh(&walker->memory);
        hashes = pl_hash_python_stack(walker, state);
        if (!hashes.calls || (reading && hashes.calls != calls))
            return 0;
    }
    /* The hash is of addresses, which other code may reuse, so it is cached for only a second. */
    uint64_t key = pl_hash(hashes.whole, walker->time / HASH_TRUSTED_NS);
    uint32_t stack = (uint32_t)pl_map_get(&walker->stacks, key);
    if (stack || !state)
        return stack;
    pl_walk_python_stack(walker, state, 0);
    /* The walk may have fetched pages again, so check that the calls are still the same. */
    bool has_held_still = pl_hash_python_stack(walker, state).calls == hashes.calls;
    return has_held_still ? pl_join_stack(walker, key) : 0;
}

static bool is_named(pl_thread *walker, size_t depth, const char *name) {
    return depth < walker->python_frames.count &&
           pl_describe_python_frame(walker, &walker->python_frames.items[depth]).function ==
               pl_text_id(walker, name);
}

/* asyncio's own loop waits in a selector. A native one, such as uvloop, waits in epoll. */
static bool is_idle_loop(pl_thread *walker, pl_activity activity) {
    if (is_named(walker, 0, "select"))
        return is_named(walker, 1, "_run_once");
    PL_EACH (frame, &walker->python_frames)
        if (pl_is_coroutine_frame(walker, frame))
            return false;
    return activity == PL_WAITS_AWAIT;
}

static bool has_not_run(pl_schedule before, pl_schedule now) {
    return now.turns && now.turns == before.turns && now.ran == before.ran;
}

static void see_wait(pl_thread *walker, pl_seen_thread *seen, pl_activity activity,
                     pl_registers where) {
    uintptr_t state = find_python_state(walker, seen);
    uint64_t hash = state ? pl_walk_python_stack(walker, state, 0) : 0;
    bool readable = !walker->memory.failed;
    if (!walker->python_frames.count || walker->runtime_addresses->wants_native)
        hash = pl_walk_native_stack(walker, where, hash);
    bool may_be_loop = seen->entry.suspended_count && readable && is_idle_loop(walker, activity);
    activity = activity == PL_WAITS_AWAIT ? PL_WAITS_IO : activity;
    bool has_woken = !readable || (seen->schedule.turns &&
                                   !has_not_run(seen->schedule, pl_task_schedule(&seen->task)));
    uint32_t stack = has_woken ? 0 : pl_join_stack(walker, hash);
    /* Without a stack, the time stays in `unplaced` for the next wait that is seen. */
    if (!stack) {
        hold(walker, seen, 0, 0);
        return;
    }
    hold(walker, seen, activity, stack);
    find_tasks(walker, seen);
    if (may_be_loop && seen->held.awaited.count) {
        write_sample(walker, seen, seen->held.stack, activity, seen->held.nanoseconds, 0);
        seen->held.nanoseconds = 0;
        seen->held.activity = PL_WAITS_AWAIT;
    }
}

static int see_anew(pl_thread *walker, pl_seen_thread *seen) {
    pl_registers where;
    pl_activity activity = pl_task_activity(&seen->task, walker->runtime_addresses, &where);
    if (activity == PL_RUNNING) {
        hold(walker, seen, activity,
             walker->runtime_addresses->wants_native ? 0 : running_stack(walker, seen));
        find_tasks(walker, seen);
    } else if (activity) {
        see_wait(walker, seen, activity, where);
    } else {
        int error = errno;
        hold(walker, seen, 0, 0);
        return error;
    }
    return 0;
}

/* The kernel's counters give how long the thread waited, and the samples only where. Otherwise a
 * launcher that mostly gets a processor while the program sleeps would overstate the sleeping. */
static void add_time(pl_seen_thread *seen, uint64_t elapsed, uint64_t mean_interval) {
    seen->held.elapsed += elapsed;
    if (seen->held.activity == PL_RUNNING) {
        if (!seen->doubtful.count || pl_last(&seen->doubtful)->stack != seen->held.stack)
            pl_push(&seen->doubtful, (pl_running){.stack = seen->held.stack});
        pl_last(&seen->doubtful)->nanoseconds += elapsed;
        pl_last(&seen->doubtful)->samples++;
    } else if (!seen->schedule.turns) {
        seen->held.nanoseconds += elapsed;
    } else if (seen->held.activity && seen->unplaced > 0) {
        /* Cap it, because time that a hypervisor steals from a running thread also looks like a
         * wait. */
        seen->held.nanoseconds +=
            PL_MIN((uint64_t)seen->unplaced, elapsed + MOST_INTERVALS_UNSEEN * mean_interval);
        seen->unplaced = 0;
    }
}

/* Writes or discards the `doubtful` samples. A thread that waits for a processor stays at the line
 * where it was preempted, which would bias the samples. The kernel reports that queueing only
 * afterwards. A brief wait is allowed, since the launcher's own sampling may cause one. */
static void resolve_doubt(pl_thread *walker, pl_seen_thread *seen, pl_schedule before,
                          pl_schedule now) {
    bool has_queued = now.ready - before.ready > BRIEF_QUEUE_NS;
    if (!has_queued && has_not_run(before, now))
        return;
    PL_EACH (place, &seen->doubtful)
        if (!has_queued)
            write_sample(walker, seen, place->stack, PL_RUNNING, place->nanoseconds,
                         place->samples);
    seen->doubtful.count = 0;
}

static int start_sampling(pl_thread *walker, pl_seen_thread *seen) {
    seen->tid = seen->entry.tid;
    seen->sampled_at = seen->born = seen->entry.born;
    seen->random = seen->born | 1;
    int error = pl_task_open(&seen->task, (uint32_t)walker->memory.pid, seen->tid);
    seen->schedule = (pl_schedule){.ran = seen->entry.cpu_at_birth};
    return error;
}

int pl_sample_thread(pl_thread *walker, pl_seen_thread *seen, bool paused, uint64_t mean_interval) {
    if (seen->tid != seen->entry.tid || seen->born != seen->entry.born)
        pl_stop_sampling(walker, seen);
    int error = seen->entry.tid && !seen->tid ? start_sampling(walker, seen) : 0;
    if (error || !seen->tid || seen->task.call_file < 0)
        return error;
    pl_schedule before = seen->schedule, now = seen->schedule = pl_task_schedule(&seen->task);
    walker->time = pl_now();
    uint64_t elapsed = walker->time - seen->sampled_at;
    seen->sampled_at = walker->time;
    if (before.turns && !now.turns)
        return ESRCH;
    uint64_t ready = PL_MIN(now.ready - before.ready, before.turns ? UINT64_MAX : elapsed);
    seen->unplaced += (int64_t)(elapsed - (now.ran - before.ran) - ready);
    bool was_away = !paused && seen->idle_samples < PL_IDLE_SAMPLES &&
                    elapsed > LONGEST_GAP_NS + (uint64_t)2 * MOST_INTERVALS_UNSEEN * mean_interval;
    if (was_away)
        pl_record_note(
            walker,
            "Peakline was stopped or held up for a while, and the program's waits meanwhile are missing");
    if (paused || seen->entry.waits_for_device || was_away) {
        hold(walker, seen, 0, 0);
        seen->unplaced = 0;
        return 0;
    }
    seen->ready += ready;
    seen->ran += now.ran - PL_MIN(before.ran, now.ran);
    resolve_doubt(walker, seen, before, now);
    if (seen->held.activity >= PL_WAITS_IO && has_not_run(before, now)) {
        seen->idle_samples++;
    } else {
        /* An idle thread is sampled rarely. On average it left its wait halfway through the gap. */
        if (seen->idle_samples >= PL_IDLE_SAMPLES && seen->held.activity && seen->unplaced > 0) {
            uint64_t part = PL_MIN((uint64_t)seen->unplaced, elapsed / 2);
            seen->held.nanoseconds += part;
            seen->unplaced -= (int64_t)part;
            elapsed -= part;
        }
        seen->idle_samples = 0;
        error = see_anew(walker, seen);
    }
    add_time(seen, elapsed, mean_interval);
    if (seen->held.elapsed > LONGEST_HELD_NS)
        write_held(walker, seen);
    if (seen->ready + seen->ran > LONGEST_HELD_NS)
        write_ready(walker, seen);
    return error;
}

void pl_stop_sampling(pl_thread *walker, pl_seen_thread *seen) {
    if (!seen->tid)
        return;
    write_held(walker, seen);
    write_ready(walker, seen);
    pl_task_close(&seen->task);
    pl_array_free(&seen->held.awaited);
    pl_array_free(&seen->doubtful);
    size_t kept = offsetof(pl_seen_thread, tid);
    memset((char *)seen + kept, 0, sizeof *seen - kept);
}
