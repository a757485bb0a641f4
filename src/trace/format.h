/* The file format, as docs/trace-format.md describes it, and the values that fields can have. The
 * records are in records.def. Numbers here are stored in runs: add to them, and never renumber. */
#ifndef PL_TRACE_FORMAT_H
#define PL_TRACE_FORMAT_H

#include "trace/records.h"

#include <stdatomic.h>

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
    _Atomic uint64_t control_block, cookie; /* In a trace: see walk/runtime_addresses.h. */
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

/* No object is this large, and sums of this size cannot wrap around. */
#define PL_LARGEST_OBJECT ((uint64_t)1 << 52)

typedef enum {
    PL_MODULE_MAIN = 1,
    PL_MODULE_INTERPRETER = 2,
    PL_MODULE_INSTALLED = 4, /* Only in the symbols. */
} pl_module_flags;

typedef enum {
    PL_FRAME_NATIVE = 1,
    PL_FRAME_PYTHON = 2,
    PL_FRAME_CUT = 3, /* Stands for the outer frames of a stack that was too deep. */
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
     * of such samples. */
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
    /* Some commands have no time, for a reason that a note of the probe gives. */
    PL_LIMIT_LOST_TIMES = 32,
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

/* How many fields a use with this mode takes in a command's tail. */
static inline size_t pl_use_length(uint64_t mode) {
    if (!(mode & PL_USE_RANGE))
        return PL_USE_FIELDS;
    return PL_USE_FIELDS + PL_USED_RANGE_FIELDS + (mode & PL_USE_BOX ? PL_USED_BOX_FIELDS : 0);
}

/* `slices` times `rows` runs of `width` bytes. A plain range has one slice of one row. */
typedef struct {
    uint64_t offset, width, rows, row_pitch, slices, slice_pitch;
} pl_range;

static inline uint64_t pl_range_bytes(const pl_range *range) {
    return range->width * range->rows * range->slices;
}

#endif
