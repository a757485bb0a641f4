/* What the files of the JAX probe share. The probe wraps the functions of jaxlib's extension.
 *
 * arrays.c sees each array made and freed, and buffers.c records the memory behind them. layouts.c
 * gets their layouts from describe.py. calls.c follows compiled functions, whose arrays arguments.c
 * finds, and sharing.c the calls that share or transfer buffers. views.c recognises memory that
 * comes back from the host. pending.c follows work that runs after its call has returned, and
 * room.c checks that it found memory. holders.c guides the search for holders.
 *
 * The GIL guards everything. Running Python code lets other threads in, so keep no pointer into a
 * table across it, and run none between pl_enter and pl_leave. */
#ifndef PL_PROBES_JAX_STATE_H
#define PL_PROBES_JAX_STATE_H

#include "capture/extensions/calls.h"
#include "capture/holders/holders.h"
#include "capture/probes/table.h"
#include "capture/recorder.h"
#include "trace/format_tensors.h"

enum {
    PL_JAX_HIGHEST_RANK = 32
};

typedef struct {
    size_t rank;
    uint64_t lengths[PL_JAX_HIGHEST_RANK];
} pl_jax_shape;

typedef struct {
    uint32_t id;
    bool is_cpu;
    /* `reserved_for` is the live bytes when the pool was last asked. */
    uint64_t reserved, reserved_for;
    pl_water_mark mark;
    PL_ARRAY(struct pl_jax_buffer *) located; /* The buffers with a known address, sorted by it. */
    char name[48];
} pl_jax_space;

/* Shared by arrays of one dtype, shape and sharding. Never freed. */
typedef struct {
    uint32_t spec, sharding; /* Ids in the trace. */
    uint64_t bytes;          /* Of one shard. */
    size_t count;
    pl_jax_space *spaces[];
} pl_jax_layout;

/* What XLA says of an executable, for each of its devices. Never freed. */
typedef struct {
    uint64_t argument_bytes, output_bytes, alias_bytes, temporary_bytes;
    uint64_t work; /* A relative estimate of its cost. */
    /* 1 more than the temporary bytes that it would need with donation, or 0 if that is unknown. */
    uint64_t donated_scratch;
    bool donates;
    size_t count;
    pl_jax_space *spaces[];
} pl_jax_program;

/* One shard's memory, which several arrays may share. */
typedef struct pl_jax_buffer {
    uint32_t object; /* 0 once it has been released. */
    uint32_t sharers;
    pl_jax_space *space;
    uint64_t bytes;
    uint64_t holders; /* A hash of its holders as last recorded. */
    uint32_t vertex;  /* In the search that is running. */
    uint64_t address; /* 0 unless it is among its space's located ones. */
    bool escaped;
    bool has_views; /* Deleting or donating one of its arrays leaves the others valid. */
} pl_jax_buffer;

typedef struct pl_jax_array {
    pl_py_object *object;
    const pl_jax_layout *layout; /* NULL until it is settled, and if it is not understood. */
    const void *sharding;
    PL_ARRAY(pl_jax_buffer *) buffers;
    /* An array holds the single-device arrays that it has handed out: this one's holder, and its
     * list. */
    struct pl_jax_array *holder, *first_kept, *next_kept;
    uint64_t call;    /* The number of the wrapped call that made it, or 0. */
    uint32_t stack;   /* Where it was made, if `call` is 0. */
    uint64_t address; /* Of its data, or 0 if it has not been asked. */
    bool is_settled;
    bool is_void; /* Its computation ran out of memory: see room.c. */
} pl_jax_array;

typedef PL_ARRAY(pl_jax_array *) pl_jax_arrays;

/* A call whose work had not ended when it returned. */
typedef struct {
    uint64_t call, began, work;
    uint32_t stack;
    const void *thread;
    const pl_jax_space *space;
    pl_py_object *proxy; /* An output whose readiness shows that the work has ended, or NULL. */
} pl_jax_work;

/* All zeros in the child of a fork. */
typedef struct {
    pl_map arrays, buffers; /* By the Python object, and by the id in the trace. */
    pl_jax_arrays unsettled;
    pl_map spaces, specs, layouts, layouts_by_type, shardings;
    PL_ARRAY(pl_py_object *) types; /* The abstract values that `layouts_by_type` has keys of. */
    pl_map functions, programs, programs_by_signature;
    PL_ARRAY(pl_jax_work) pending;
    uint64_t pending_since;
    uint64_t calls, live_bytes;
    uint64_t fitted_bytes; /* The highest total with which a call has succeeded. */
    bool wants_settling, has_noted;
} pl_jax_state;

/* These outlast a fork. */
typedef struct {
    pl_py_object *array_type, *describer;
    pl_py_object *is_ready, *is_deleted, *block_until_ready,
        *address_of; /* An array's own methods. */
} pl_jax_setup;

extern pl_jax_setup pl_jax;

/* The innermost wrapped call that a thread is in. It is stored by value, not as a pointer into the
 * C stack, because greenlet moves that stack. */
typedef struct {
    uint64_t number; /* 0 outside all. */
    bool is_compiled_call;
    bool is_users_function;  /* The user's own code compiled it. */
    pl_jax_program *program; /* The executable that it ran, if that was seen. */
    uint64_t compiled_at, inner_compile_ns;
} pl_jax_call;

extern PL_THREAD_LOCAL pl_jax_call pl_jax_own_call;

/* Returns NULL if nothing is to be recorded. */
pl_jax_state *pl_jax_own_state(void);
/* The same while the interpreter ends, when no Python object may be touched. */
pl_jax_state *pl_jax_last_state(void);

static inline pl_jax_array *pl_jax_array_of(const pl_jax_state *state, const pl_py_object *object) {
    return pl_map_get_pointer(&state->arrays, (uintptr_t)object);
}

/* In startup.c. */
void pl_jax_note_misunderstanding(pl_jax_state *state);

/* In arrays.c. */
void pl_jax_watch_arrays(void);
/* Starts a wrapped call, and returns the one around it, which pl_jax_end_call takes. */
pl_jax_call pl_jax_begin_call(pl_jax_state *state);
/* Describes the arrays that the call made and that are still alive, and adds each to `made` with a
 * reference, which pl_jax_let_go drops. They have no buffers yet. */
pl_jax_call pl_jax_end_call(pl_jax_state *state, pl_jax_call outer, pl_jax_arrays *made);
void pl_jax_let_go(pl_jax_arrays *made);
/* For an array that exists already, or is about to be constructed by the call that is running. */
void pl_jax_adopt(pl_jax_state *state, pl_py_object *object);
void pl_jax_settle_strays(pl_jax_state *state);

/* In layouts.c. They run Python code, and return NULL for what is not understood. */
void pl_jax_describe(pl_jax_state *state, pl_jax_array *array);
void pl_jax_forget_sharding(pl_jax_state *state, const pl_jax_array *array);
pl_jax_program *pl_jax_program_of(pl_jax_state *state, pl_py_object *executable, bool is_users);
/* Runs no Python code. Returns an id in the trace. */
uint32_t pl_jax_spec(pl_jax_state *state, pl_thread *thread, const char *type, pl_jax_shape shape);

/* In buffers.c. An event is the records of one moment, at one stack. */
typedef struct {
    pl_jax_state *state;
    pl_thread *thread;
    uint32_t stack;
} pl_jax_event;

/* Both return false if nothing can be recorded. pl_jax_enter walks the stack itself. */
bool pl_jax_enter_at(pl_jax_event *event, pl_jax_state *state, uint32_t stack);
bool pl_jax_enter(pl_jax_event *event, pl_jax_state *state);
pl_jax_buffer *pl_jax_make_buffer(pl_jax_event *event, pl_jax_space *space, uint64_t bytes,
                                  unsigned flags, uint32_t sharding);
/* Gives each shard of an array the buffer of a matching shard in `sources`, or else a new one. */
void pl_jax_give_buffers(pl_jax_event *event, pl_jax_array *array, const pl_jax_arrays *sources);
void pl_jax_release(pl_jax_event *event, pl_jax_buffer *buffer);
/* Releases the buffer too, if nothing else shares it. `event->thread` may be NULL. */
void pl_jax_drop_buffer(pl_jax_event *event, pl_jax_buffer *buffer);
void pl_jax_drop_buffers(pl_jax_event *event, pl_jax_array *array);
/* For an array that has been deleted or donated. */
void pl_jax_delete_buffers(pl_jax_event *event, pl_jax_array *array);
void pl_jax_escape(pl_jax_event *event, const pl_jax_array *array);
/* Operands are gathered until their operator is recorded. */
void pl_jax_add_operand(pl_jax_event *event, const pl_jax_buffer *buffer, unsigned mode,
                        uint32_t spec);
void pl_jax_add_operands(pl_jax_event *event, const pl_jax_arrays *arrays, unsigned mode);
void pl_jax_record_operator(pl_jax_event *event, const char *name, unsigned flags);
void pl_jax_count_visit(const pl_jax_event *event, bool is_new_call);
/* Both run Python code. pl_jax_bytes_refused returns the size named in an out-of-memory exception,
 * or 0 if it names none. pl_jax_record_failure records such an exception, and ignores any other. */
#define PL_JAX_NOT_REFUSED UINT64_MAX
uint64_t pl_jax_bytes_refused(pl_py_error *error);
void pl_jax_record_failure(pl_jax_state *state, pl_py_error *error, const pl_jax_space *likely);

/* Whether any of them is void. Its failure has been recorded already. */
bool pl_jax_has_void(const pl_jax_arrays *arrays);

/* In views.c. Only pl_jax_ask_address runs Python code. The others need the address that it
 * finds. */
void pl_jax_ask_address(pl_jax_array *array);
void pl_jax_locate_buffer(const pl_jax_array *array);
void pl_jax_forget_address(pl_jax_buffer *buffer);
/* Gives a new array the located buffer that it lies within, or returns false. */
bool pl_jax_share_if_view(pl_jax_array *array);

/* In room.c. `bytes` is what a call needs beyond what is alive. pl_jax_await_allocation lets other
 * threads in, and returns the exception if memory ran out, or else an empty one. */
bool pl_jax_may_not_fit(const pl_jax_state *state, uint64_t bytes);
pl_py_error pl_jax_await_allocation(pl_jax_state *state, pl_py_object *output, uint64_t bytes);

/* In arguments.c. */
typedef struct {
    pl_jax_arrays arrays; /* The settled ones, in order, as often as they occur. */
    PL_ARRAY(const pl_py_object *) host_arrays;
    uint64_t host_bytes;
    uint64_t specs;  /* A hash of their layouts and of the other leaves' types. */
    uint64_t values; /* A hash of those other leaves. */
    bool has_tracers, is_cut;
    size_t steps, depth;
} pl_jax_arguments;

/* Adds what one argument holds. It runs no Python code. */
void pl_jax_scan(pl_jax_state *state, pl_jax_arguments *found, pl_py_object *argument);
pl_jax_shape pl_jax_host_shape(const pl_py_object *array);

/* In calls.c and sharing.c. They return false if the extension lacks something. */
bool pl_jax_watch_calls(pl_py_object *module);
bool pl_jax_watch_sharing(pl_py_object *module);

/* In pending.c. Only pl_jax_begin_wait lets other threads in. */
void pl_jax_expect(pl_jax_state *state, pl_jax_work work);
void pl_jax_poll(pl_jax_state *state);
void pl_jax_lose_proxy(pl_jax_state *state, const pl_jax_array *array);
/* Attributes the work of XLA's threads since `since` to the event's stack, if nothing is
 * pending. */
void pl_jax_attribute(pl_jax_event *event, uint64_t since);

typedef struct {
    uint64_t began; /* 0 if nothing is pending. */
    uint64_t stacks[8];
    size_t count;
} pl_jax_wait;

/* Bracket a wait for the outputs of the calls numbered up to `call`. */
pl_jax_wait pl_jax_begin_wait(pl_jax_state *state, uint64_t call);
void pl_jax_end_wait(pl_jax_state *state, const pl_jax_wait *wait);

/* In holders.c. */
void pl_jax_lead_searches(void);

#endif
