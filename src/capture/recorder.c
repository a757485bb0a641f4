#include "capture/recorder.h"

#include "base/clock.h"
#include "base/rank.h"
#include "capture/memory.h"
#include "trace/switches.h"

#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

enum {
    LONGEST_NAME = 128,
    LONGEST_STATUS = 8192,
    LONGEST_WAIT_NS = 100 * 1000 * 1000,
};

#define LAST_ID 0xffff0000U

typedef enum {
    NOT_STARTED,
    RECORDING,
    STOPPED,
    ENDED, /* Stopped on purpose, so nothing counts as lost. */
} phase;

typedef struct {
    _Atomic phase phase;
    pl_lock lock; /* Guards the start and the idle list. */
    pid_t pid;
    unsigned generation;
    pl_thread *idle, *all;
    pl_writer writer;
    _Atomic uint32_t ids[PL_ID_KINDS];
    _Atomic uint64_t latest;
} recorder;

static void *_Atomic recorder_slot;
static char run_folder[PATH_MAX - LONGEST_NAME];
/* Survives a fork, so that a child that may not write a trace can still be counted. */
static pl_file_header *latest_header;
static pl_file_header *manifest;
static bool may_write_manifest;
static unsigned options, head_start_s;
static pl_membership membership;
static atomic_bool configured, wanted;
static pthread_key_t thread_key;
static unsigned generations; /* Survives a fork, so the child's differs from its parent's. */

static PL_THREAD_LOCAL pl_thread *own_thread;
static PL_THREAD_LOCAL unsigned own_generation;
static PL_THREAD_LOCAL volatile bool adopting; /* Guards against re-entry through hooked calls. */

static void retire_thread(void *unused) {
    (void)unused;
    recorder *state = recorder_slot;
    pl_thread *thread = own_thread;
    own_thread = NULL;
    if (!thread || own_generation != state->generation)
        return;
    thread->busy = false;
    adopting = true;
    pl_acquire(&state->lock);
    thread->next_idle = state->idle;
    state->idle = thread;
    pl_release(&state->lock);
    adopting = false;
}

static unsigned number_in_variable(const char *name) {
    unsigned number = 0;
    for (const char *digits = getenv(name); digits && *digits >= '0' && *digits <= '9'; digits++)
        number = number * 10 + (unsigned)(*digits - '0');
    return number;
}

/* Runs before main, which may clear the environment, or earlier if a constructor needs it. */
__attribute__((constructor)) static void configure(void) {
    if (configured || !environ)
        return;
    options = number_in_variable(PL_OPTIONS_VARIABLE);
    head_start_s = number_in_variable("PEAKLINE_HEAD_START");
    const char *folder = getenv(PL_RUN_VARIABLE);
    if (folder && strlen(folder) < sizeof run_folder &&
        pthread_key_create(&thread_key, retire_thread) == 0)
        memcpy(run_folder, folder, strlen(folder) + 1);
    membership = pl_own_membership();
    wanted = run_folder[0] != '\0';
    options |= wanted ? 0 : PL_OPTION_CPU_ONLY;
    configured = true;
}

bool pl_recording_wanted(void) {
    configure();
    /* A forked child hears of the end of a late recording through the manifest. */
    return wanted && !((options & PL_OPTION_LATE) && manifest->closing);
}

unsigned pl_recording_options(void) {
    return options;
}

uint64_t pl_head_start_ns(void) {
    return (uint64_t)head_start_s * 1000 * 1000 * 1000;
}

const char *pl_run_folder_path(void) {
    return run_folder;
}

bool pl_memory_wanted(void) {
    return pl_recording_wanted() && !(options & PL_OPTION_CPU_ONLY);
}

bool pl_is_paused(void) {
    return manifest ? manifest->paused : options & PL_OPTION_PAUSED;
}

void pl_set_paused(bool paused) {
    if (pl_recording_wanted() && manifest && may_write_manifest)
        pl_switch(manifest, paused);
}

void pl_announce_file(void) {
    if (manifest && may_write_manifest)
        manifest->files++;
}

pl_file_header *pl_own_manifest(void) {
    return manifest;
}

unsigned pl_recording_generation(void) {
    const recorder *state = pl_recording_wanted() ? recorder_slot : NULL;
    return state ? state->generation : 0;
}

void pl_recording_failed(int error) {
    recorder *state = recorder_slot;
    if (!state || state->phase == ENDED || atomic_exchange(&state->phase, STOPPED) == STOPPED)
        return;
    /* Nothing is printed: descriptor 2 may by now be one of the program's own files. */
    if (state->writer.header) {
        state->writer.header->error = (uint32_t)error;
        state->writer.header->lost++;
    } else if (latest_header) {
        latest_header->unrecorded++;
    }
}

/* The same pid comes again after exec, so a name that is taken gets the next number. The name is
 * built in place, because this may be a signal handler's small stack. */
static int create_trace(recorder *state, const char *host) {
    char *path = state->writer.path;
    char *at = stpcpy(stpcpy(stpcpy(stpcpy(path, run_folder), "/"), host), "-");
    at = stpcpy(pl_put_number(at, (unsigned)state->pid), "-");
    int error = EEXIST;
    for (unsigned attempt = 1; error == EEXIST; attempt++) {
        stpcpy(pl_put_number(at, attempt), PL_TRACE_SUFFIX);
        error = pl_writer_add(&state->writer, path);
    }
    if (error)
        return error;
    if (latest_header)
        pl_unmap_pages(latest_header, state->writer.page_size);
    latest_header = state->writer.header;
    latest_header->rank = membership.rank;
    latest_header->ranks = membership.ranks;
    latest_header->limit = manifest ? manifest->limit : 0;
    latest_header->pid_space = pl_pid_space();
    madvise(latest_header, state->writer.page_size, MADV_DOFORK);
    pl_announce_file();
    return 0;
}

static pl_thread *new_thread(recorder *state) {
    pl_thread *thread = pl_allocate(sizeof *thread);
    if (!thread) {
        pl_recording_failed(ENOMEM);
        return NULL;
    }
    pl_stream_open(&thread->stream, &state->writer);
    thread->runtime_addresses = &pl_own_control_block.runtime_addresses;
    thread->next = state->all;
    state->all = thread;
    return thread;
}

/* `path` is room to build the name in. The mapping serves forked children too. */
static void map_manifest(char *path) {
    stpcpy(stpcpy(path, run_folder), "/" PL_MANIFEST_NAME);
    if (!manifest && (manifest = pl_map_header(path, true)))
        may_write_manifest = true;
    manifest = manifest ? manifest : pl_map_header(path, false);
}

/* Gives each event a unique, increasing time, since the streams are merged by time and a coarse
 * clock can repeat. */
static void stamp(pl_thread *thread, uint64_t now) {
    recorder *state = recorder_slot;
    uint64_t latest = atomic_load_explicit(&state->latest, memory_order_relaxed);
    do
        thread->time = PL_MAX(now, latest + 1);
    while (!atomic_compare_exchange_weak(&state->latest, &latest, thread->time));
}

static void start(recorder *state) {
    pl_runtime_addresses *runtime_addresses = &pl_own_control_block.runtime_addresses;
    runtime_addresses->loader = (uintptr_t)&_r_debug;
    runtime_addresses->headers = getauxval(AT_PHDR);
    runtime_addresses->header_count = getauxval(AT_PHNUM);
    runtime_addresses->wants_native = options & PL_OPTION_NATIVE;
    map_manifest(state->writer.path);
    struct utsname system = {0};
    uname(&system);
    state->pid = getpid();
    state->generation = ++generations;
    int error = create_trace(state, system.nodename);
    if (error) {
        pl_recording_failed(error);
        return;
    }
    state->idle = new_thread(state);
    if (!state->idle)
        return;
    stamp(state->idle, pl_now());
    pl_record_text(state->idle, PL_RECORD(PROCESS, state->pid, getppid()), system.nodename,
                   strlen(system.nodename));
    phase expected = NOT_STARTED;
    atomic_compare_exchange_strong(&state->phase, &expected, RECORDING);
}

static pl_thread *adopt_thread(recorder *state) {
    pl_acquire(&state->lock);
    if (state->phase == NOT_STARTED)
        start(state);
    pl_thread *thread = state->idle;
    if (thread)
        state->idle = thread->next_idle;
    else if (state->phase == RECORDING)
        thread = new_thread(state);
    if (thread)
        thread->busy = true;
    pl_release(&state->lock);
    if (!thread)
        return NULL;
    own_thread = thread;
    own_generation = state->generation;
    pthread_setspecific(thread_key, thread);
    stamp(thread, pl_now());
    long tid = syscall(SYS_gettid);
    /* A finalizing interpreter can free the frames of any thread but the main one at any moment. */
    thread->memory.guarded = tid != state->pid;
    pl_record_fields(thread, PL_RECORD(THREAD, tid));
    thread->busy = false;
    return thread;
}

static inline pl_thread *enter(bool reads_clock) {
    if (adopting || !pl_recording_wanted())
        return NULL;
    int saved_errno = errno;
    recorder *state = pl_process_state(&recorder_slot, sizeof *state);
    pl_thread *thread = own_thread;
    if (state && state->phase < STOPPED && (!thread || own_generation != state->generation)) {
        adopting = true;
        thread = adopt_thread(state);
        adopting = false;
    }
    errno = saved_errno;
    if (state && state->phase == STOPPED && state->writer.header)
        state->writer.header->lost++;
    if (!state || state->phase != RECORDING || !thread || thread->busy)
        return NULL;
    thread->busy = true;
    thread->saved_errno = saved_errno;
    stamp(thread, reads_clock ? pl_now() : 0);
    /* stamp() was a memory barrier, so either pl_recording_end sees `busy`, or we see ENDED
     * here. */
    if (state->phase != ENDED)
        return thread;
    thread->busy = false;
    return NULL;
}

pl_thread *pl_enter(void) {
    return enter(true);
}

pl_thread *pl_enter_untimed(void) {
    return enter(false);
}

void pl_leave(pl_thread *thread) {
    errno = thread->saved_errno;
    thread->busy = false;
}

void pl_enter_and_note(const char *note) {
    pl_enter_and_note_unseen(PL_UNSEEN_NOTHING, note);
}

void pl_enter_and_note_unseen(pl_unseen what, const char *note) {
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_record_unseen(thread, what, note);
        pl_leave(thread);
    }
}

void pl_restamp(pl_thread *thread) {
    const recorder *state = recorder_slot;
    if (atomic_load_explicit(&state->latest, memory_order_relaxed) != thread->time)
        stamp(thread, pl_now());
}

uint32_t pl_new_id(pl_id_kind kind) {
    recorder *state = recorder_slot;
    uint32_t id = atomic_fetch_add_explicit(&state->ids[kind], 1, memory_order_relaxed) + 1;
    /* A job that runs for days can exhaust the ids. Long-lived objects were nearly all made early,
     * so wrap around to the upper half of the range. */
    if (id == LAST_ID && (kind == PL_ID_OBJECT || kind == PL_ID_COMMAND || kind == PL_ID_BLOCK))
        state->ids[kind] = LAST_ID / 2;
    else if (id == PL_NONE)
        pl_recording_failed(EOVERFLOW);
    return id;
}

void pl_record_text(pl_thread *thread, pl_record_kind kind, const uint64_t *fields, size_t count,
                    const char *text, size_t size) {
    recorder *state = recorder_slot;
    if (atomic_load_explicit(&state->phase, memory_order_relaxed) >= STOPPED)
        return;
    pl_record record = {kind, thread->time, fields, count, text, size};
    int error = pl_stream_write(&thread->stream, &record);
    if (error)
        pl_recording_failed(error);
}

pl_thread *pl_enter_from_signal(void) {
    recorder *state = recorder_slot;
    bool ready = state && state->phase == RECORDING && own_thread &&
                 own_generation == state->generation && !pl_is_allocating();
    return ready ? pl_enter() : NULL;
}

void pl_count_unhooked(int change) {
    if (latest_header)
        latest_header->unhooked += (uint64_t)change;
}

void pl_count_unrecorded(int change) {
    if (latest_header)
        latest_header->unrecorded += (uint32_t)change;
}

pl_thread *pl_enter_own_process(void) {
    recorder *state = recorder_slot;
    return state && state->phase == RECORDING && state->pid == getpid() ? pl_enter() : NULL;
}

/* Reads VmHWM, because getrusage includes the peak from before an exec. Returns 0 if unknown. */
static uint64_t peak_resident_bytes(void) {
    char *text = pl_allocate(LONGEST_STATUS);
    int file = text ? pl_open("/proc/thread-self/status", O_RDONLY) : -1;
    bool got = file >= 0 && syscall(SYS_read, file, text, LONGEST_STATUS - 1) > 0;
    const char *line = got ? strstr(text, "VmHWM:") : NULL;
    uint64_t bytes = line ? strtoull(line + strlen("VmHWM:"), NULL, 10) * 1024 : 0;
    if (file >= 0)
        pl_close(file);
    pl_free(text, LONGEST_STATUS);
    return bytes;
}

void pl_record_exit(int status) {
    pl_thread *thread = pl_enter_own_process();
    if (!thread)
        return;
    uint64_t cpu = pl_read_clock(CLOCK_PROCESS_CPUTIME_ID);
    pl_record_fields(thread, PL_RECORD(EXIT, status & 0xff, cpu, peak_resident_bytes()));
    pl_leave(thread);
}

/* Another thread may be reading the old manifest, so map the new one at the same address. */
static int replace_manifest(const char *folder) {
    char path[PATH_MAX];
    stpcpy(stpcpy(path, folder), "/" PL_MANIFEST_NAME);
    pl_file_header *fresh = pl_map_header(path, true);
    if (!fresh || (manifest && syscall(SYS_mremap, fresh, sizeof *fresh, sizeof *fresh,
                                       MREMAP_MAYMOVE | MREMAP_FIXED, manifest) == -1))
        return errno ? errno : EINVAL;
    manifest = manifest ? manifest : fresh;
    may_write_manifest = true;
    return 0;
}

static void free_threads(recorder *state) {
    for (pl_thread *thread = state ? state->all : NULL, *next; thread; thread = next) {
        next = thread->next;
        if (!thread->busy)
            pl_free(thread, sizeof *thread);
    }
}

int pl_recording_begin(const char *folder) {
    static recorder *before_last;
    if (strlen(folder) >= sizeof run_folder)
        return ENAMETOOLONG;
    configure();
    int error = run_folder[0] ? 0 : pthread_key_create(&thread_key, retire_thread);
    if (error)
        return error;
    memcpy(run_folder, folder, strlen(folder) + 1);
    free_threads(before_last);
    before_last = recorder_slot;
    error = pl_renew_process_states() ? replace_manifest(folder) : ENOMEM;
    if (error)
        return error;
    options = PL_OPTION_LATE;
    wanted = true;
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_leave(thread);
        return 0;
    }
    error = errno ? errno : EIO;
    pl_recording_end();
    return error;
}

void pl_recording_end(void) {
    recorder *state = recorder_slot;
    wanted = false;
    options |= PL_OPTION_CPU_ONLY;
    if (!state)
        return;
    pl_acquire(&state->lock);
    state->phase = ENDED;
    pl_release(&state->lock);
    uint64_t limit = pl_now() + LONGEST_WAIT_NS;
    for (pl_thread *thread = state->all; thread; thread = thread->next) {
        while (thread->busy && pl_now() < limit)
            sched_yield();
        if (!thread->busy) {
            pl_stream_close(&thread->stream);
            pl_thread_forget(thread);
        }
    }
    /* Map over the header, or it would keep the trace's disk blocks after the file is deleted. */
    if (latest_header)
        syscall(SYS_mmap, latest_header, (size_t)getpagesize(), PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1L, 0L);
}
