/* The state of a compaction. compact.c reads the records and chooses where the detail begins.
 * objects.c follows lifetimes and peaks, tensors.c the facts about each object, queues.c pending
 * commands, totals.c and steps.c the sums, and uses.c which stacks use whose objects. emit.c writes
 * the result. */
#ifndef PL_TRACE_COMPACT_STATE_H
#define PL_TRACE_COMPACT_STATE_H

#include "base/assert.h"
#include "base/map.h"
#include "trace/compact/compact.h"
#include "trace/format_tensors.h"
#include "trace/writer.h"

enum {
    PL_CURVE_POINTS = 1024,
    PL_RECENT = 1 << 16, /* The size of the tables of recent commands, correlation ids and nodes. */
    PL_SAVES_KEPT = 4,
    PL_NO_STREAM = INT32_MAX,
};

/* A reference-counted copy of a record. */
typedef struct pl_kept {
    uint32_t references, stream;
    uint64_t order, time;
    /* A record that it depends on, and the one that ends it. Both are emitted with it, and may be
     * NULL. */
    struct pl_kept *needs, *closer;
    uint32_t field_count, text_size;
    uint8_t kind;
    uint64_t fields[]; /* The text follows. */
} pl_kept;

typedef PL_ARRAY(pl_kept *) pl_kepts;

/* A space's live bytes now, and their maximum in each of `count` equal intervals of time. */
typedef struct {
    uint64_t bytes, highs[PL_CURVE_POINTS];
    size_t count;
} pl_curve;

typedef struct {
    pl_part part;
    uint64_t space;
    size_t index;
    uint64_t first_time, first_order;
    uint64_t peak, peak_order, aggregate;
    uint64_t high; /* The maximum since a step last began or ended. */
    pl_curve curve;
    PL_ARRAY(struct pl_compact_object *) gone; /* Ended objects that were alive at the peak. */
} pl_level;

typedef struct pl_compact_object {
    uint32_t references;
    uint64_t bytes, array_bytes;
    pl_level *level, *array_level;
    pl_kept *made, *ended;
    pl_kepts facts;
    uint32_t total; /* For a host block: its index in `totals` plus 1. */
    uint32_t queue; /* The queue of its last use, as an index plus 1. */
    uint64_t last_use, array_stack;
    uint8_t role;
    bool has_maker, has_user, makes_nodes, has_gradient, has_escaped, is_listed;
} pl_compact_object;

typedef PL_ARRAY(pl_compact_object *) pl_compact_objects;

/* What follows once a queue has finished its command at `order`: either the released `object` ends,
 * or `other_queue` is known to have finished up to `other_order`. */
typedef struct {
    uint64_t order, other_order;
    uint32_t other_queue;
    pl_compact_object *object;
} pl_consequence;

typedef struct {
    uint64_t space, covered;
    PL_ARRAY(pl_consequence) pending;
    size_t first_pending;
} pl_compact_queue;

typedef struct {
    uint64_t id, order;
    uint32_t queue, total, steps; /* Each is an index plus 1. */
    bool is_timed, is_paused;
    uint64_t early_ns; /* Device time that arrived before its CORRELATION_ID record. */
} pl_compact_command;

typedef struct {
    uint64_t number;
    pl_kept *maker, *saves[PL_SAVES_KEPT];
} pl_compact_node;

typedef struct {
    uint32_t stream;
    uint64_t tid, shown_tid;
    pl_kept *phase, *last_node;
    pl_kepts nodes;
    PL_ARRAY(uint64_t) fresh, operands;
    bool is_emitted;
} pl_compact_thread;

typedef struct {
    uint64_t fields[PL_TOTAL_FIELDS], held;
} pl_total;

typedef struct {
    uint64_t operations, timed, device_ns;
    PL_ARRAY(uint64_t) peaks; /* By level. */
} pl_step_work_done;

typedef struct {
    uint64_t name;
    pl_spread spread;
    uint32_t open;
    pl_step_work_done work;
} pl_compact_step;

/* What was done while exactly these steps were open. */
typedef struct {
    pl_indexes steps;
    pl_step_work_done work;
} pl_step_set;

typedef struct {
    const pl_compaction_request *how;
    const pl_record *record;   /* The current record, */
    pl_compact_thread *thread; /* its thread, */
    pl_kept *copy;             /* and its copy, once that has been needed. */
    uint64_t order, origin, dropped, failures, gone_until, untimed;
    uint64_t lingering, lingering_bytes, drained_bytes;
    unsigned shift; /* A point of a curve is 1 << shift nanoseconds. */
    bool is_within_old, is_in_detail, has_clock;

    pl_kepts definitions;
    pl_map defined; /* Hashes of the records kept by pl_take_definition_once. */
    pl_kept *search;
    PL_ARRAY(pl_compact_thread *) threads;
    PL_ARRAY(pl_level *) levels;
    pl_map threads_by_stream, levels_by_space, tids;
    pl_map objects, blocks, segments; /* The live ones, by id. */
    pl_compact_objects nameless;      /* Live objects whose id was reused. */
    PL_ARRAY(pl_compact_queue) queues;
    pl_map queues_by_id;
    pl_compact_command *commands, *correlation_ids;
    pl_compact_node *nodes;
    PL_ARRAY(pl_total) totals;
    pl_map totals_by_key, known_uses;
    PL_ARRAY(struct { uint64_t fields[PL_OLD_USE_FIELDS]; }) uses;
    PL_ARRAY(pl_compact_step) steps;
    PL_ARRAY(pl_step_set) step_sets;
    pl_map steps_by_name, step_sets_by_key, open_steps;
    pl_indexes open_names;
    uint32_t step_set; /* The open steps' index in `step_sets` plus 1. */
} pl_compaction;

static inline uint64_t pl_kept_field(const pl_kept *kept, size_t index) {
    return index < kept->field_count ? kept->fields[index] : 0;
}

static inline pl_compact_object *pl_live_object(const pl_compaction *compaction, uint64_t id) {
    return pl_map_get_pointer(&compaction->objects, id);
}

static inline pl_kept *pl_share(pl_kept *kept) {
    PL_ASSERT(!kept || kept->references > 0);
    if (kept)
        kept->references++;
    return kept;
}

/* Takes the next record. Each row of records.def names one of these. */
typedef void pl_compaction_rule(pl_compaction *compaction, const pl_record *record);

/* compact.c. pl_take_nothing drops a record, pl_take_definition keeps it, and
 * pl_take_definition_once keeps it unless an equal one was kept. */
pl_compaction_rule pl_take_nothing, pl_take_definition, pl_take_definition_once;
pl_compaction_rule pl_take_thread, pl_take_failure, pl_take_compacted, pl_take_detail;
/* Both return a reference. pl_keep shares one copy of the current record. pl_keep_other copies
 * `record`, and gives it the current record's time and position. */
pl_kept *pl_keep(pl_compaction *compaction);
pl_kept *pl_keep_other(const pl_compaction *compaction, const pl_record *record);
void pl_let_go(pl_kept *kept);
pl_compact_thread *pl_compact_thread_of(pl_compaction *compaction, uint32_t stream);

/* objects.c */
pl_level *pl_level_of(pl_compaction *compaction, pl_part part, uint64_t space);
void pl_move_curve(const pl_compaction *compaction, pl_curve *curve, uint64_t time,
                   uint64_t change);
void pl_widen_curves(pl_compaction *compaction);
pl_compaction_rule pl_take_allocation, pl_take_release, pl_take_tensor, pl_take_tensor_release,
    pl_take_block, pl_take_block_release, pl_take_array, pl_take_array_return, pl_take_segment,
    pl_take_aggregate;
void pl_compact_place(pl_compaction *compaction, pl_compact_object *object, uint64_t space);
void pl_compact_end(pl_compaction *compaction, pl_compact_object *object);
void pl_drop_object(pl_compaction *compaction, pl_compact_object *object);

/* tensors.c */
/* Both take over the caller's reference. A changing fact replaces older facts of its kind, unless
 * they were true at a peak. pl_add_fact accepts NULL. */
void pl_add_fact(pl_compact_object *object, pl_kept *fact);
void pl_add_changing_fact(pl_compact_object *object, pl_kept *fact);
void pl_compact_new_tensor(pl_compaction *compaction, pl_compact_object *object);
pl_compaction_rule pl_take_operator, pl_take_save, pl_take_autograd_only, pl_take_node,
    pl_take_node_end, pl_take_phase, pl_take_role, pl_take_escape, pl_take_label, pl_take_search,
    pl_take_held;

/* queues.c */
pl_compaction_rule pl_take_queue, pl_take_command, pl_take_wait, pl_take_timing,
    pl_take_correlation_id, pl_take_correlation_id_timing, pl_take_correlation_id_wait;
/* Returns whether the released object has been put aside until its commands are done. */
bool pl_compact_lingers(pl_compaction *compaction, pl_compact_object *object);
void pl_compact_drain_all(pl_compaction *compaction);

/* totals.c */
pl_total *pl_total_of(pl_compaction *compaction, uint64_t variant, uint64_t stack, uint64_t name);
uint64_t pl_shown_tid(pl_compaction *compaction, uint64_t tid);
uint64_t pl_unless_paused(const pl_compaction *compaction, uint64_t ns);
pl_compaction_rule pl_take_clock, pl_take_sample, pl_take_copy, pl_take_attribution, pl_take_await,
    pl_take_collective, pl_take_total;
/* Emits the totals so far, and resets them. */
void pl_emit_totals(pl_compaction *compaction, uint64_t time);

/* uses.c. `user` is a stack id plus 1, or 0 for an escape. */
void pl_compact_use(pl_compaction *compaction, const pl_compact_object *object, uint64_t user);
void pl_compact_operator_uses(pl_compaction *compaction, const pl_record *record);
pl_compaction_rule pl_take_operands, pl_take_old_use;
void pl_emit_uses(const pl_compaction *compaction, uint64_t time);

/* steps.c */
pl_compaction_rule pl_take_step;
void pl_note_step_peaks(pl_compaction *compaction);
void pl_emit_steps(pl_compaction *compaction, uint64_t time);
void pl_free_steps(pl_compaction *compaction);

/* emit.c */
void pl_compact_emit(pl_compaction *compaction, uint64_t time);
void pl_emit(const pl_compaction *compaction, uint64_t time, pl_record_kind kind,
             const uint64_t *fields, size_t count);

#endif
