/* Sums commands and waits, and follows the queues just enough to know when a released object is
 * really freed. It assumes that every queue is in order, and that an object waits only for its last
 * use. */
#include "trace/compact/state.h"

static uint32_t queue_of(const pl_compaction *compaction, uint64_t id) {
    return (uint32_t)pl_map_get(&compaction->queues_by_id, id);
}

static pl_compact_command *recall(pl_compact_command *recent, uint64_t id) {
    return id && recent[id % PL_RECENT].id == id ? &recent[id % PL_RECENT] : NULL;
}

static void expect(pl_compact_queue *queue, pl_consequence next) {
    if (queue->first_pending > queue->pending.count / 2) {
        queue->pending.count -= queue->first_pending;
        memmove(queue->pending.items, queue->pending.items + queue->first_pending,
                queue->pending.count * sizeof next);
        queue->first_pending = 0;
    }
    if (!pl_reserve(&queue->pending, 1))
        return;
    size_t at = queue->pending.count;
    while (at > queue->first_pending && queue->pending.items[at - 1].order > next.order)
        at--;
    pl_open_gap(&queue->pending, at);
    queue->pending.items[at] = next;
}

/* Notes that a queue has finished its commands up to a position in the trace, and follows what that
 * implies. Released objects that only waited for those commands end. If one of the commands waited
 * for a command of another queue, that queue has finished up to there too. */
static void cover(pl_compaction *compaction, uint32_t first_queue, uint64_t first_order) {
    PL_ARRAY(pl_consequence) others = {0};
    for (pl_consequence next = {0, first_order, first_queue, NULL}; next.other_queue;
         next = others.count ? others.items[--others.count] : (pl_consequence){0}) {
        pl_compact_queue *queue = &compaction->queues.items[next.other_queue - 1];
        queue->covered = PL_MAX(queue->covered, next.other_order);
        while (queue->first_pending < queue->pending.count &&
               queue->pending.items[queue->first_pending].order <= queue->covered) {
            pl_consequence due = queue->pending.items[queue->first_pending++];
            if (due.object) {
                PL_ASSERT(compaction->lingering > 0);
                compaction->lingering--;
                compaction->lingering_bytes -= due.object->bytes;
                pl_compact_end(compaction, due.object);
            } else {
                pl_push(&others, due);
            }
        }
    }
    pl_array_free(&others);
}

bool pl_compact_lingers(pl_compaction *compaction, pl_compact_object *object) {
    pl_compact_queue *queue = object->queue ? &compaction->queues.items[object->queue - 1] : NULL;
    if (!queue || object->last_use <= queue->covered ||
        pl_kept_field(object->made, PL_ALLOCATE_FLAGS) & PL_ALLOCATION_IMMEDIATE)
        return false;
    expect(queue, (pl_consequence){.order = object->last_use, .object = object});
    compaction->lingering++;
    compaction->lingering_bytes += object->bytes;
    return true;
}

void pl_compact_drain_all(pl_compaction *compaction) {
    compaction->drained_bytes = PL_MAX(compaction->drained_bytes, compaction->lingering_bytes);
    for (uint32_t queue = 1; queue <= compaction->queues.count; queue++)
        cover(compaction, queue, compaction->order);
    PL_ASSERT(!compaction->lingering);
}

static void follow_command(pl_compaction *compaction, const pl_record *record, uint32_t number) {
    pl_compact_queue *queue = number ? &compaction->queues.items[number - 1] : NULL;
    size_t at = PL_COMMAND_FIELDS;
    for (uint64_t left = pl_field(record, PL_COMMAND_AFTER_COUNT); left && at < record->field_count;
         left--) {
        const pl_compact_command *earlier = recall(compaction->commands, record->fields[at++]);
        if (queue && earlier && earlier->queue && earlier->queue != number &&
            queue->pending.count - queue->first_pending < PL_RECENT)
            expect(queue,
                   (pl_consequence){compaction->order, earlier->order, earlier->queue, NULL});
    }
    for (uint64_t left = pl_field(record, PL_COMMAND_USE_COUNT); left && at < record->field_count;
         left--) {
        pl_compact_object *object = pl_live_object(compaction, record->fields[at + PL_USE_OBJECT]);
        at += pl_use_length(pl_field(record, at + PL_USE_MODE));
        if (object)
            pl_compact_use(compaction, object, pl_field(record, PL_COMMAND_STACK) + 1);
        if (!queue || !object || object->level->part != PL_PART_DEVICES)
            continue;
        object->queue = number;
        object->last_use = compaction->order;
        if (pl_kept_field(object->made, PL_ALLOCATE_FLAGS) & PL_ALLOCATION_FLOATING)
            pl_compact_place(compaction, object, queue->space);
    }
    if (pl_field(record, PL_COMMAND_FLAGS) & PL_COMMAND_BLOCKING)
        cover(compaction, number, compaction->order);
}

void pl_take_command(pl_compaction *compaction, const pl_record *record) {
    uint64_t id = pl_field(record, PL_COMMAND_ID), kind = pl_field(record, PL_COMMAND_KIND);
    uint64_t flags = pl_field(record, PL_COMMAND_FLAGS), bytes = pl_field(record, PL_COMMAND_BYTES);
    uint64_t waited = pl_unless_paused(compaction, pl_field(record, PL_COMMAND_WAITED));
    uint32_t queue = queue_of(compaction, pl_field(record, PL_COMMAND_QUEUE));
    pl_total *total = pl_total_of(compaction, kind, pl_field(record, PL_COMMAND_STACK),
                                  pl_field(record, PL_COMMAND_NAME));
    total->fields[PL_TOTAL_COUNT]++;
    total->fields[PL_TOTAL_BYTES] += bytes;
    total->fields[PL_TOTAL_WAITED] += waited;
    total->fields[PL_TOTAL_HIDDEN] +=
        flags & (PL_COMMAND_BLOCKING | PL_COMMAND_STAGED) ? 0 : waited;
    total->fields[PL_TOTAL_PAGEABLE] += flags & PL_COMMAND_PAGEABLE ? bytes : 0;
    total->fields[PL_TOTAL_TIMED] += !queue;
    if (compaction->step_set && queue && kind <= PL_MIGRATE)
        compaction->step_sets.items[compaction->step_set - 1].work.operations++;
    compaction->untimed += queue != 0;
    follow_command(compaction, record, queue);
    compaction->commands[id % PL_RECENT] =
        (pl_compact_command){id,
                             compaction->order,
                             queue,
                             (uint32_t)(total - compaction->totals.items) + 1,
                             compaction->step_set,
                             false,
                             !pl_unless_paused(compaction, 1),
                             0};
}

void pl_take_wait(pl_compaction *compaction, const pl_record *record) {
    uint64_t *sums = pl_total_of(compaction, 0, pl_field(record, PL_WAIT_STACK), 0)->fields;
    sums[PL_TOTAL_COUNT]++;
    sums[PL_TOTAL_WAITED] += pl_unless_paused(compaction, pl_field(record, PL_WAIT_NS));
    cover(compaction, queue_of(compaction, pl_field(record, PL_WAIT_QUEUE)), compaction->order);
    for (size_t at = PL_WAIT_FIELDS; at < record->field_count; at++) {
        const pl_compact_command *command = recall(compaction->commands, record->fields[at]);
        if (at - PL_WAIT_FIELDS >= pl_field(record, PL_WAIT_COMMAND_COUNT))
            cover(compaction, queue_of(compaction, record->fields[at]), compaction->order);
        else if (command)
            cover(compaction, command->queue, command->order);
    }
}

static void charge(pl_compaction *compaction, pl_compact_command *command, uint64_t ns) {
    uint64_t *sums = compaction->totals.items[command->total - 1].fields;
    sums[PL_TOTAL_TIMED] += !command->is_timed;
    sums[PL_TOTAL_NS] += command->is_paused ? 0 : ns;
    compaction->untimed -= compaction->untimed && !command->is_timed;
    command->is_timed = true;
    if (command->steps) {
        compaction->step_sets.items[command->steps - 1].work.timed++;
        compaction->step_sets.items[command->steps - 1].work.device_ns += ns;
    }
}

void pl_take_correlation_id(pl_compaction *compaction, const pl_record *record) {
    uint64_t id = pl_field(record, PL_CORRELATION_ID);
    const pl_compact_command *command =
        recall(compaction->commands, pl_field(record, PL_CORRELATION_COMMAND));
    pl_compact_command *known = recall(compaction->correlation_ids, id),
                       *correlation_id = &compaction->correlation_ids[id % PL_RECENT];
    if (!command)
        return;
    if (known && known->total)
        charge(compaction, known, 0);
    bool is_early = known && !known->total;
    uint64_t early_ns = correlation_id->early_ns;
    *correlation_id = *command;
    correlation_id->id = id;
    if (is_early)
        charge(compaction, correlation_id, early_ns);
}

void pl_take_correlation_id_timing(pl_compaction *compaction, const pl_record *record) {
    uint64_t id = pl_field(record, PL_CORRELATED_ID);
    pl_compact_command *correlation_id = recall(compaction->correlation_ids, id);
    if (correlation_id && correlation_id->total)
        charge(compaction, correlation_id, pl_field(record, PL_CORRELATED_DEVICE_NS));
    else if (!compaction->is_in_detail)
        compaction->correlation_ids[id % PL_RECENT] =
            (pl_compact_command){.id = id,
                                 .early_ns = (correlation_id ? correlation_id->early_ns : 0) +
                                             pl_field(record, PL_CORRELATED_DEVICE_NS)};
}

void pl_take_correlation_id_wait(pl_compaction *compaction, const pl_record *record) {
    const pl_compact_command *command =
        recall(compaction->correlation_ids, pl_field(record, PL_CORRELATED_WAIT_ID));
    if (!command || !command->total || command->is_paused)
        return;
    uint64_t *sums = compaction->totals.items[command->total - 1].fields;
    if (sums[PL_TOTAL_VARIANT] == PL_LAUNCH) {
        sums[PL_TOTAL_WAITED] += pl_field(record, PL_CORRELATED_WAIT_NS);
        sums[PL_TOTAL_HIDDEN] += pl_field(record, PL_CORRELATED_WAIT_NS);
    }
}

void pl_take_queue(pl_compaction *compaction, const pl_record *record) {
    pl_take_definition(compaction, record);
    pl_push(&compaction->queues, (pl_compact_queue){.space = pl_field(record, PL_QUEUE_SPACE)});
    pl_map_put(&compaction->queues_by_id, pl_field(record, PL_QUEUE_ID), compaction->queues.count);
}

void pl_take_timing(pl_compaction *compaction, const pl_record *record) {
    pl_compact_command *command = recall(compaction->commands, pl_field(record, PL_TIMING_COMMAND));
    if (command)
        charge(compaction, command, pl_field(record, PL_TIMING_DEVICE_NS));
}
