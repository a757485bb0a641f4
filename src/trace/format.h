/* The file format, as docs/trace-format.md describes it. Numbers here are stored in runs:
 * add to them, and never renumber. */
#ifndef PL_TRACE_FORMAT_H
#define PL_TRACE_FORMAT_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define PL_TRACE_MAGIC "PEAKLINE"
#define PL_CHUNK_MAGIC 0x4b4e4843U   /* "CHNK" */
#define PL_BLOCK_MAGIC 0x4b434150U   /* "PACK" */
#define PL_CURSORS_MAGIC 0x53525543U /* "CURS" */
/* After the name of a trace or its waits: the older records, while the process lives. */
#define PL_PACK_SUFFIX ".pack"
#define PL_TRACE_SUFFIX ".trace"
#define PL_WAITS_SUFFIX ".waits"
#define PL_GAUGES_SUFFIX ".gauges"
/* An empty file, HOST-PID-UUID and this, by which a process names a device to be monitored. */
#define PL_DEVICE_SUFFIX ".device"
#define PL_MANIFEST_NAME "manifest"
#define PL_SYMBOLS_NAME "symbols"

/* The environment variable that tells the capture library which folder to record into. */
#define PL_RUN_VARIABLE "PEAKLINE_RUN"
/* And the one that holds the sum of these options, in decimal. */
#define PL_OPTIONS_VARIABLE "PEAKLINE_OPTIONS"

typedef enum {
    PL_OPTION_EXACT = 1,
    PL_OPTION_NATIVE = 2,
    PL_OPTION_CPU_ONLY = 4,
    PL_OPTION_PAUSED = 8,
    PL_OPTION_IMPORTED = 16, /* No program was run. */
    PL_OPTION_WINDOW = 32,   /* Only what lies between the launch and the result counts. */
    PL_OPTION_LATE = 64,     /* The program started the recording itself. */
    PL_OPTION_DEEP = 128,
    PL_OPTION_NO_SOURCE = 1024,
} pl_recording_option;

enum {
    PL_TRACE_VERSION = 1,
    PL_LARGEST_CHUNK = 1 << 28,
    PL_USUAL_CHUNK = 256 * 1024,
};

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t first_chunk;        /* Its offset in the file. */
    _Atomic uint64_t extent;     /* The offset at which the last chunk ends. */
    _Atomic uint64_t lost;       /* Events that happened after recording had to stop. */
    _Atomic uint32_t error;      /* The errno that stopped it, or 0. */
    _Atomic uint32_t unrecorded; /* Children that could not write a trace. */
    _Atomic uint64_t unhooked;   /* Programs that were started without what makes them record. */
    /* The rest matters only while the program runs. */
    _Atomic uint64_t control_block, cookie; /* In a trace: see walk/landmarks.h. */
    _Atomic uint64_t switched_at;           /* In the manifest: when `paused` last changed. */
    _Atomic uint32_t paused;
    _Atomic uint32_t closing; /* One of the next two, or 0. */
    uint32_t rank, ranks; /* The process is this one of so many in a job, if `ranks` is not 0. */
    _Atomic uint32_t dropped; /* In the manifest: processes whose files gave way to the limit. */
    _Atomic uint32_t files;   /* And how many files the processes have made. */
    uint64_t limit;           /* The most bytes of the run, or 0 if nothing keeps it small. */
    uint64_t pid_space;       /* Tells apart the namespaces of process ids. */
    _Atomic uint64_t written; /* The bytes of all chunks so far, those that were reused included. */
    uint64_t edition;         /* Of a packed file. It changes unless the file is only added to. */
    uint64_t replaced;        /* A digest stands for this many records of that edition. */
    uint64_t stamp;           /* In the manifest: see stamp.h. */
    _Atomic uint32_t has_pack;
    uint32_t is_packed; /* It has blocks instead of chunks. */
    /* A process that may no longer open its trace says how long it needs it to be, and the
     * compactor says how long it has made it. */
    _Atomic uint64_t wanted_size, reserved_size;
} pl_file_header;

enum {
    PL_CLOSING = 1, /* In the manifest of a late recording: the program has stopped recording. */
    PL_CLOSED = 2,  /* The launcher or watcher will write no more to this file. */
};

typedef struct {
    uint32_t magic;
    uint32_t size; /* With this header. */
    uint32_t stream;
    _Atomic uint32_t used;   /* Bytes of whole records after this header. */
    _Atomic uint64_t serial; /* Its place in the stream, from 1. It is 0 while it is made ready. */
} pl_chunk_header;

/* Chunks that have been packed, and may be written again. It lies in the header's page. */
enum {
    PL_SPARES_OFFSET = 1024,
    PL_MOST_SPARES = 256,
};

typedef struct {
    _Atomic uint32_t given, taken;
    uint64_t offsets[PL_MOST_SPARES];
} pl_spares;

static inline pl_spares *pl_spares_of(pl_file_header *trace) {
    return (pl_spares *)((char *)trace + PL_SPARES_OFFSET);
}

typedef enum {
    PL_SECTION_CHOICES,
    PL_SECTION_LITERALS,
    PL_SECTION_TIMES,
    PL_SECTION_NOISE,
    PL_SECTIONS,
} pl_section;

/* A packed file is made of these, each followed by its sections or by its cursors. */
typedef struct {
    uint32_t magic;
    uint32_t size;  /* With this header. */
    uint32_t count; /* Of records, or of cursors. */
    uint32_t plain[PL_SECTIONS], deflated[PL_SECTIONS];
} pl_block_header;

/* Where a stream's first record lies that has not been packed. */
typedef struct {
    uint32_t stream, offset;
    uint64_t serial;
} pl_cursor;

/* Each comment lists the record's fields in order, and after a semicolon its text. */
typedef enum {
    /* Any file. */
    PL_RECORD_TEXT = 1, /* id; the text */
    PL_RECORD_NOTE = 2, /* ; what the user should know */
    /* A process's trace. */
    PL_RECORD_PROCESS = 3,  /* pid, parent; host */
    PL_RECORD_THREAD = 4,   /* tid: the thread that writes this stream from here on */
    PL_RECORD_MODULE = 5,   /* id, pl_module_flags, path; build id */
    PL_RECORD_FRAME = 6,    /* stack, caller's stack, pl_frame_kind, then the kind's fields */
    PL_RECORD_SPACE = 7,    /* id, name, device, native hint, Python hint */
    PL_RECORD_QUEUE = 8,    /* id, space, stack, pl_queue_flags */
    PL_RECORD_ALLOCATE = 9, /* object, space, stack, bytes, pl_allocation_flags, reuse class */
    PL_RECORD_RELEASE = 10, /* object, stack, nanoseconds for which the call held the host up */
    PL_RECORD_MENTION = 11, /* object, pl_mention, stack or 0 */
    PL_RECORD_ESCAPE = 12,  /* object, pl_escape */
    PL_RECORD_COMMAND = 13, /* see pl_command_field */
    PL_RECORD_WAIT = 14,    /* stack, nanoseconds, queue or 0, count, those commands, more queues */
    PL_RECORD_TIMING = 15,  /* command, nanoseconds on the device, and in the queue before */
    PL_RECORD_FAILURE = 16, /* space, stack, bytes; the vendor's error */
    PL_RECORD_LIMITS = 17,  /* pl_limits */
    PL_RECORD_EXIT = 18,    /* status, CPU nanoseconds, peak resident bytes */
    PL_RECORD_EXEC = 19,    /* 1 before an exec, or 0 after one that failed */
    PL_RECORD_BLOCK = 20,   /* block, stack, bytes, pl_block_flags, the bytes it stands for or 0 */
    PL_RECORD_BLOCK_RELEASE = 21,  /* block */
    PL_RECORD_COPY = 22,           /* stack, bytes */
    PL_RECORD_CLOCK = 23,          /* tid: its CPU time is sampled from here on */
    PL_RECORD_DEVICE = 25,         /* space; the device's UUID as NVML spells it */
    PL_RECORD_CORRELATION_ID = 26, /* the number under which a command's times will come, command */
    PL_RECORD_CORRELATION_ID_TIMING =
        27,                  /* correlation id, nanoseconds on the device, and since they ended */
    PL_RECORD_STEP = 28,     /* 1 if it nests within its thread, key, name, 1 if paused */
    PL_RECORD_STEP_END = 29, /* the same two: it ends the latest that has them */
    /* nanoseconds for which a framework's threads have worked, then each stack that they did so for
     * and its weight */
    PL_RECORD_ATTRIBUTION = 30,
    PL_RECORD_AWAIT = 31,      /* stack, nanoseconds, the stacks whose work it waited for */
    PL_RECORD_COLLECTIVE = 43, /* nanoseconds for which a thread waited for the other ranks */
    PL_RECORD_SIGNAL = 46,     /* pid, signal, 1 if that child died of it or 0 if it was sent */
    /* bytes that libraries have freed with MADV_FREE, when those and their others are at a high */
    PL_RECORD_LAZY_PAGES = 47,
    /* A process's trace, or its waits. */
    PL_RECORD_SAMPLE = 24, /* tid, stack, pl_activity, nanoseconds, then what the activity adds */
    /* The manifest. */
    /* pid, parent, nanoseconds since 1970, options, 1 plus their error or 0 if unknown; host */
    PL_RECORD_LAUNCH = 32,
    PL_RECORD_ARGUMENT = 33,         /* ; one word of the command */
    PL_RECORD_RESULT = 34,           /* status, signal, CPU nanoseconds, peak resident bytes */
    PL_RECORD_FOLDER = 35,           /* ; the working directory */
    PL_RECORD_USER_CODE_FILTER = 36, /* 1 to include or 0 to exclude; the pattern */
    PL_RECORD_RESIDENT = 37, /* pid, anonymous, file-backed and shared bytes, address space, peak */
    PL_RECORD_COMBINED = 38, /* the bytes resident in all processes together */
    PL_RECORD_PAUSE = 39,    /* 1 for a pause or 0 for its end, the time of that */
    PL_RECORD_UNWATCHED = 40, /* pid, the errno with which it could not be read from outside */
    /* A monitor's gauges. */
    PL_RECORD_MONITORED = 41, /* id, name; the device's UUID, or PL_NEURON */
    /* device, pid or 0 for all of it, the nanoseconds over which it was taken, each pl_gauge plus 1
     */
    PL_RECORD_READING = 42,
    /* The symbols. */
    /* module, offset, offset in its function, count, callee, offset of the callee's tail call, then
     * function, file and line for each of `count` frames */
    PL_RECORD_SYMBOL = 48,
    PL_RECORD_SOURCE = 49, /* path; the file's contents */
} pl_record_kind;

typedef struct {
    pl_record_kind kind;
    uint64_t time; /* Never less than that of the stream's previous record. */
    const uint64_t *fields;
    size_t field_count;
    const char *text;
    size_t text_size;
} pl_record;

typedef enum {
    PL_MODULE_MAIN = 1,
    PL_MODULE_INTERPRETER = 2,
    PL_MODULE_INSTALLED = 4, /* Only in the symbols. */
} pl_module_flags;

typedef enum {
    PL_FRAME_NATIVE = 1, /* module, offset of the call */
    PL_FRAME_PYTHON = 2, /* file, function, line, instruction */
    PL_FRAME_CUT = 3,    /* Stands for the outer frames of a stack that was too deep. */
} pl_frame_kind;

typedef enum {
    PL_GAUGE_BYTES,
    PL_GAUGE_BUSY,
    PL_GAUGE_TOTAL_BYTES,
    PL_GAUGE_CELSIUS,
    PL_GAUGE_MILLIWATTS,
    PL_GAUGES,
} pl_gauge;

#define PL_UNREAD UINT64_MAX
#define PL_BUSY_PER_PERCENT 100
/* neuron-monitor gives figures for a process, over all of its devices. */
#define PL_NEURON "neuron"

/* What a thread was doing when it was sampled. */
typedef enum {
    /* On a processor, seen from inside. These add how many of the nanoseconds were the kernel's. */
    PL_IN_PYTHON = 1,
    PL_IN_NATIVE = 2,
    /* Not waiting, seen from outside. It has a stack only if that held still, and adds the number
     * of looks. */
    PL_RUNNING = 3,
    PL_READY = 4, /* Waiting for a processor. It has no stack, and adds the time on one. */
    /* Tasks were suspended at the stack, whatever the thread did. It adds their nanoseconds. */
    PL_SUSPENDED = 5,
    PL_WAITS_IO = 8,
    PL_WAITS_SLEEP = 9,
    PL_WAITS_LOCK = 10,
    PL_WAITS_GIL = 11,
    PL_WAITS_CHILD = 12,
    PL_WAITS_AWAIT = 13,  /* A share of an event loop's idle time. */
    PL_WAITS_DEVICE = 14, /* Never sampled: the probes time these waits. */
    PL_WAITS_OTHER = 15,
} pl_activity;

typedef enum {
    PL_QUEUE_OUT_OF_ORDER = 1,
} pl_queue_flags;

typedef enum {
    /* The space is a guess: the object lies on the device that first uses it. */
    PL_ALLOCATION_FLOATING = 1,
    /* Releasing it does not wait for pending commands, so the program has to. */
    PL_ALLOCATION_UNGUARDED = 2,
    /* Its memory is free for another as soon as it is released, whatever is pending. */
    PL_ALLOCATION_IMMEDIATE = 16,
    /* Another device that uses it makes no copy. */
    PL_ALLOCATION_FIXED = 32,
    /* It is known by its address, which the allocator stores through a pointer. A kernel's uses
     * were found by looking for that among its arguments. */
    PL_ALLOCATION_SCANNED = 64,
} pl_allocation_flags;

typedef enum {
    PL_BLOCK_PYTHON = 4,     /* It came from Python's own allocator. */
    PL_BLOCK_REMAINDER = 8,  /* It is what was left of a mapping, and no new allocation. */
    PL_BLOCK_SAME_CALL = 16, /* It is a page, of the same native call as the page before. */
    PL_BLOCK_PAGES = 128,    /* It is a resident page of a library's own allocator. */
} pl_block_flags;

/* Ways to need an object's handle without touching its bytes. */
typedef enum {
    PL_MENTION_BIND = 1,   /* It was set as a kernel's argument. */
    PL_MENTION_VIEW = 2,   /* A view of it was made, which holds a reference. */
    PL_MENTION_RETAIN = 3, /* A reference was added. */
    PL_MENTION_DROP = 4,   /* A reference was dropped, but not the last. */
    PL_MENTION_QUERY = 5,
} pl_mention;

/* Why an object may be in use without the trace showing it. */
typedef enum {
    PL_ESCAPE_MAPPED = 1,
    PL_ESCAPE_HOST_POINTER = 2,
    PL_ESCAPE_INDIRECT = 3, /* Its address may be stored in device memory. */
    PL_ESCAPE_POOL = 4,     /* It is a pool's segment, or may be one. */
    PL_ESCAPE_GRAPH = 5,
    PL_ESCAPE_DESCRIPTOR = 6,
    PL_ESCAPE_EXPORTED = 7,
    PL_ESCAPE_VIRTUAL = 8,
    PL_ESCAPE_OTHER_QUEUE = 9,
    PL_ESCAPE_CONTEXT = 10,    /* It was released by no call of its own. */
    PL_ESCAPE_PINNED = 11,     /* It is the host's own memory, which is worth no note. */
    PL_ESCAPE_LIBRARY = 12,    /* A library made it for itself, which is worth none either. */
    PL_ESCAPE_UNREPORTED = 13, /* It is in the program's own pool, which tells of no uses. */
    PL_ESCAPE_COMPACTED = 14,  /* Never recorded: it was made before the run's detail begins. */
    PL_ESCAPE_RARE_USE = 15, /* Nor this: before then, its like had a use that is not seen since. */
} pl_escape;

typedef enum {
    /* A command waits for something that only the host can signal, so an added wait may hang. */
    PL_LIMIT_HOST_GATES = 1,
    /* The program has a way to use objects that the probe cannot see. */
    PL_LIMIT_HIDDEN_USES = 2,
    /* A command or a wait failed, so objects may have missed the uses that they were made for. */
    PL_LIMIT_FAILED_COMMANDS = 4,
    /* A probe had to stop while the program went on. */
    PL_LIMIT_BROKEN_OFF = 8,
    /* Its kernels ran on a simulator, so they have no times. */
    PL_LIMIT_SIMULATED = 16,
} pl_limits;

/* The first seven are operations. Markers and barriers only order them. */
typedef enum {
    PL_LAUNCH = 1,
    PL_UPLOAD = 2,
    PL_DOWNLOAD = 3,
    PL_COPY = 4,
    PL_FILL = 5,
    PL_MAP = 6,
    PL_MIGRATE = 7,
    PL_MARKER = 8,
    PL_BARRIER = 9,
} pl_command_kind;

/* The fixed fields of a command. The commands that it waits for follow, then its uses. A use is an
 * object and a mode, then offset and width if it has a range, then rows, row pitch, slices and
 * slice pitch if that range is a box. */
typedef enum {
    PL_COMMAND_ID,
    PL_COMMAND_KIND,
    PL_COMMAND_FLAGS,
    PL_COMMAND_QUEUE, /* 0 for work that was done within the call. */
    PL_COMMAND_STACK,
    PL_COMMAND_NAME,
    PL_COMMAND_BYTES,
    PL_COMMAND_WAITED, /* Nanoseconds spent in a blocking call. */
    PL_COMMAND_AFTER_COUNT,
    PL_COMMAND_USE_COUNT,
    PL_COMMAND_FIELDS,
} pl_command_field;

typedef enum {
    PL_COMMAND_BLOCKING = 1,
    PL_COMMAND_AFTER_ALL = 2, /* It follows every earlier command of its queue. */
    PL_COMMAND_PAGEABLE = 4,  /* It transfers to or from host memory that is not pinned. */
    PL_COMMAND_STAGED =
        8, /* Its call seems to finish it, but only its own queue may rely on that. */
} pl_command_flags;

/* A mode with neither OBSERVED nor DECLARED is a possible use. OBSERVED alone is an argument that
 * the kernel was seen not to touch. */
typedef enum {
    PL_USE_READ = 1,
    PL_USE_WRITE = 2,
    PL_USE_DECLARED = 4,
    PL_USE_OBSERVED = 8,
    PL_USE_RANGE = 16,
    PL_USE_BOX = 32,
} pl_use_mode;

/* `slices` times `rows` runs of `width` bytes. A plain range has one slice of one row. */
typedef struct {
    uint64_t offset, width, rows, row_pitch, slices, slice_pitch;
} pl_range;

static inline uint64_t pl_range_bytes(const pl_range *range) {
    return range->width * range->rows * range->slices;
}

#endif
