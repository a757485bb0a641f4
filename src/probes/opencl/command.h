/* Records enqueued commands. A hook describes its command, passes `&event` to the driver in
 * place of the program's pointer, and then hands over the driver's status. */
#ifndef PL_PROBES_OPENCL_COMMAND_H
#define PL_PROBES_OPENCL_COMMAND_H

#include "capture/control_block.h"
#include "probes/opencl/memory.h"

/* Names its memory by handle, or else by an address that may lie in an SVM allocation. */
typedef struct {
    cl_mem handle;
    const void *address;
    unsigned mode;  /* PL_USE_READ, PL_USE_WRITE and PL_USE_DECLARED. */
    pl_range range; /* Relative to the handle or address. A width of 0 means all of it. */
    uint32_t type;  /* In deep mode, the text of a parameter's type. */
} pl_cl_use;

#define PL_CL_READS (PL_USE_READ | PL_USE_DECLARED)
#define PL_CL_WRITES (PL_USE_WRITE | PL_USE_DECLARED)
#define PL_CL_MAY_USE (PL_USE_READ | PL_USE_WRITE)

typedef struct pl_cl_command {
    pl_anchor anchor;
    pl_command_kind kind;
    cl_command_queue queue;
    uint64_t began; /* 0 unless the call blocks. */
    cl_uint after_count;
    const cl_event *after;
    cl_event *wanted; /* Where the program wants the event, which may be within `after`. */
    cl_event event;
    uint64_t bytes;
    const pl_cl_use *uses;
    size_t use_count;
    /* Adds further uses with pl_cl_add_use, and may name the command. */
    void (*add_uses)(pl_cl_call *call, struct pl_cl_command *command);
    const void *subject; /* For add_uses. */
    size_t subject_count;
    uint32_t name;
    uint64_t untouched_bytes;
    bool succeeded;
    struct pl_cl_watch *watch; /* Only in deep mode. */
} pl_cl_command;

#define PL_CL_COMMAND(kind_, queue_, blocking, after_count_, after_, wanted_)                      \
    ((pl_cl_command){.anchor = PL_ANCHOR,                                                          \
                     .kind = (kind_),                                                              \
                     .queue = (queue_),                                                            \
                     .began = (blocking) ? pl_begin_device_wait() : 0,                             \
                     .after_count = (after_count_),                                                \
                     .after = (after_),                                                            \
                     .wanted = (wanted_)})

static inline pl_range pl_cl_bytes(uint64_t offset, uint64_t size) {
    return (pl_range){offset, size, 1, 0, 1, 0};
}

static inline pl_cl_use pl_cl_part(cl_mem buffer, uint64_t offset, uint64_t size) {
    return (pl_cl_use){.handle = buffer, .range = pl_cl_bytes(offset, size)};
}

static inline pl_cl_use pl_cl_addressed(const void *address, uint64_t size) {
    return (pl_cl_use){.address = address, .range = pl_cl_bytes(0, size)};
}

/* The use mode for a map's flags. The host's accesses are not seen, so the use is never
 * DECLARED. */
unsigned pl_cl_map_mode(cl_map_flags flags);

pl_cl_memory *pl_cl_memory_of(const pl_cl_state *state, const pl_cl_use *use);
void pl_cl_add_use(pl_cl_call *call, pl_cl_command *command, const pl_cl_use *use);
void pl_cl_add_all_uses(pl_cl_call *call, pl_cl_command *command);
void pl_cl_add_object(pl_cl_call *call, uint32_t object, unsigned mode, pl_range range);

/* An add_uses for a subject that is a list of handles. */
void pl_cl_add_handles(pl_cl_call *call, pl_cl_command *command);

/* Both return `status`. */
cl_int pl_cl_enqueued(pl_cl_command *command, cl_int status);
cl_int pl_cl_transferred(pl_cl_command *command, cl_int status, uint64_t bytes, pl_cl_use from,
                         pl_cl_use to);

/* The command that an event belongs to, or 0. */
uint32_t pl_cl_event_command(const pl_cl_state *state, cl_event event);

/* A value in the events map has the command's id in its low half, and the program's reference count
 * in its high half. */
#define PL_CL_ONE_REFERENCE ((uint64_t)1 << 32)

#endif
