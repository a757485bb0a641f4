#include "capture/python.h"

#include "base/clock.h"
#include "capture/exports.h"
#include "capture/memory.h"

#include <sched.h>
#include <stdio.h>

enum {
    SEARCHED_BYTES = 32 * 1024, /* PyInterpreterState is larger than this in every version. */
    TYPE_DEALLOCATOR = 48,
    LONGEST_WAIT_NS = 100 * 1000 * 1000,
};

static pl_runtime_addresses *const runtime_addresses = &pl_own_control_block.runtime_addresses;
static const char *(*main_interpreter)(void);
static const void *(*first_thread_state)(const char *);
static const char *(*this_thread_state)(void);
static int (*is_finalizing)(void);
static const char *_Atomic unknown_version;
static atomic_uintptr_t interpreter;
static _Atomic uint64_t modules_searched;

static size_t size_at(const char *base, size_t offset) {
    return *(const size_t *)(base + offset);
}

static const pl_python_layout *choose_layout(const char *version) {
    const char *runtime = pl_find_export("_PyRuntime");
    if (strncmp(version, "3.", 2) != 0 || !runtime)
        return NULL;
    unsigned minor = (unsigned)strtoul(version + 2, NULL, 10);
    /* Up to 3.12, a build that traces references has larger objects. */
    if (minor < 13)
        return pl_find_export("_Py_ForgetReference") ? NULL : pl_find_python_layout(minor, false);
    /* From 3.13, _PyRuntime starts with a cookie, the version, and a free-threaded flag. */
    bool is_final = (size_at(runtime, 8) & 0xf0) == 0xf0;
    if (memcmp(runtime, "xdebugpy", 8) != 0 || !is_final)
        return NULL;
    return pl_find_python_layout(minor, size_at(runtime, 16) != 0);
}

static void (*deallocate_code)(void *code);
static _Atomic uint64_t code_deaths = 1;

static void count_death(void *code) {
    code_deaths++;
    deallocate_code(code);
}

/* Before 3.12 a code object is identified by a slow hash of its contents. Counting deallocations
 * lets that hash be cached until any code object dies. */
static void watch_code_deaths(void) {
    void (**slot)(void *) = (void *)(runtime_addresses->code_type + TYPE_DEALLOCATOR);
    deallocate_code = *slot;
    atomic_thread_fence(memory_order_release);
    *slot = count_death;
    runtime_addresses->code_deaths = &code_deaths;
}

static void set_runtime_addresses(const pl_python_layout *layout) {
    *(void **)&main_interpreter = pl_find_export("PyInterpreterState_Main");
    *(void **)&first_thread_state = pl_find_export("PyInterpreterState_ThreadHead");
    runtime_addresses->code_type = (uintptr_t)pl_find_export("PyCode_Type");
    runtime_addresses->coroutine_type = (uintptr_t)pl_find_export("PyCoro_Type");
    runtime_addresses->generator_type = (uintptr_t)pl_find_export("PyAsyncGen_Type");
    runtime_addresses->sender_type = (uintptr_t)pl_find_export("_PyAsyncGenASend_Type");
    runtime_addresses->runtime = (uintptr_t)pl_find_export("_PyRuntime");
    runtime_addresses->runtime_size = pl_export_size("_PyRuntime");
    runtime_addresses->minor = layout->minor;
    runtime_addresses->free_threaded = layout->free_threaded;
    if (runtime_addresses->code_type && !layout->code.version && pl_recording_wanted())
        watch_code_deaths();
    atomic_thread_fence(memory_order_release);
    runtime_addresses->layout = main_interpreter && first_thread_state ? layout : NULL;
}

/* Returns whether an interpreter was found just now. */
static bool search_modules(void) {
    uint64_t loaded = pl_modules_loaded();
    if (atomic_exchange(&modules_searched, loaded) == loaded)
        return false;
    const char *(*get_version)(void);
    *(void **)&get_version = pl_find_export("Py_GetVersion");
    void *get_state = get_version ? pl_find_export("PyGILState_GetThisThreadState") : NULL;
    if (!get_state || atomic_exchange(&interpreter, (uintptr_t)get_state))
        return false;
    *(void **)&this_thread_state = get_state;
    *(void **)&is_finalizing = pl_find_export("Py_IsFinalizing");
    if (!is_finalizing)
        *(void **)&is_finalizing = pl_find_export("_Py_IsFinalizing");
    const char *version = get_version();
    const pl_python_layout *layout = is_finalizing ? choose_layout(version) : NULL;
    unknown_version = layout ? NULL : version;
    runtime_addresses->interpreter = (uintptr_t)get_state;
    if (layout)
        set_runtime_addresses(layout);
    return true;
}

__attribute__((constructor(101))) static void search_at_start(void) {
    search_modules();
}

void pl_find_python(pl_thread *thread) {
    if (!interpreter && search_modules())
        pl_keep_loaded((const void *)interpreter);
    pl_note_unknown_python(thread);
}

void pl_note_unknown_python(pl_thread *thread) {
    const char *version = atomic_exchange(&unknown_version, NULL);
    if (version) {
        char note[192];
        snprintf(note, sizeof note,
                 "Python %.*s is not understood, so its lines are not shown: use a release of "
                 "CPython 3.10 to 3.15",
                 (int)strcspn(version, " "), version);
        pl_record_note(thread, note);
    }
}

bool pl_py_is_installed(const char *file) {
    if (*file == '<')
        return strcmp(file, "<string>") != 0 && strcmp(file, "<stdin>") != 0 &&
               !strstr(file, "python-input-") && !strstr(file, "<cell-");
    return strstr(file, "-packages/") || strstr(file, "/lib/python3") ||
           strstr(file, "/lib64/python3") || strstr(file, "/torchinductor_") ||
           strstr(file, "/lib/peakline/");
}

bool pl_python_is_understood(void) {
    return runtime_addresses->layout != NULL;
}

static atomic_uint *count_of_readers(void) {
    static void *_Atomic slot;
    return runtime_addresses->layout ? pl_process_state(&slot, sizeof(atomic_uint)) : NULL;
}

void pl_count_python_reader(int change) {
    atomic_uint *readers = count_of_readers();
    if (readers)
        *readers += (unsigned)change;
}

void pl_wait_for_python_readers(void) {
    atomic_uint *readers = runtime_addresses->layout && is_finalizing() ? count_of_readers() : NULL;
    uint64_t limit = readers ? pl_now() + LONGEST_WAIT_NS : 0;
    while (readers && (int)*readers > 0 && pl_now() < limit)
        sched_yield();
}

uintptr_t pl_python_address(void) {
    return interpreter;
}

/* Finds the head of the thread-state list by scanning PyInterpreterState for the first thread's
 * address. Its offset differs even between the releases of one version. */
void pl_find_thread_states(void) {
    const char *state = runtime_addresses->layout && !is_finalizing() ? main_interpreter() : NULL;
    const void *first = state ? first_thread_state(state) : NULL;
    const void *const *known = (const void *const *)runtime_addresses->thread_states;
    for (size_t at = 0; first && !(known && *known == first) && at < SEARCHED_BYTES;
         at += sizeof first) {
        if (*(const void *const *)(state + at) == first) {
            runtime_addresses->thread_states = (uintptr_t)(state + at);
            break;
        }
    }
}

bool pl_python_has_one_thread(void) {
    const void *(*next_thread_state)(const void *);
    *(void **)&next_thread_state = pl_find_export("PyThreadState_Next");
    return runtime_addresses->layout && next_thread_state &&
           !next_thread_state(first_thread_state(main_interpreter()));
}

bool pl_python_is_readable(bool in_first_thread) {
    return runtime_addresses->layout && (in_first_thread || !is_finalizing());
}

uint64_t pl_read_python_stack(pl_thread *thread, uint64_t hash) {
    thread->python_frames.count = 0;
    const char *state = pl_python_is_readable(!thread->memory.guarded) ? this_thread_state() : NULL;
    if (!state)
        return hash;
    if (!runtime_addresses->thread_states)
        pl_find_thread_states();
    thread->memory.failed = false;
    return pl_walk_python_stack(thread, (uintptr_t)state, hash);
}
