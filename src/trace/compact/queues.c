/* Sums commands and waits, and follows the queues far enough to know when a released object has
 * gone. Each queue is taken to keep order, and an object to wait for its last use alone. */
#include "trace/compact/state.h"

static uint32_t queue_of(const pl_thinner *thinner, uint64_t id) {
    return (uint32_t)pl_map_get(&thinner->queues_by_id, id);
}

static pl_thin_command *recall(pl_thin_command *recent, uint64_t id) {
    return id && recent[id % PL_RECENT].id == id ? &recent[id % PL_RECENT] : NULL;
}

static void expect(pl_thin_queue *queue, pl_consequence next) {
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

static void cover(pl_thinner *thinner, uint32_t first_queue, uint64_t first_order) {
    PL_ARRAY(pl_consequence) others = {0};
    for (pl_consequence next = {0, first_order, first_queue, NULL}; next.other_queue;
         next = others.count ? others.items[--others.count] : (pl_consequence){0}) {
        pl_thin_queue *queue = &thinner->queues.items[next.other_queue - 1];
        queue->covered = PL_MAX(queue->covered, next.other_order);
        while (queue->first_pending < queue->pending.count &&
               queue->pending.items[queue->first_pending].order <= queue->covered) {
            pl_consequence due = queue->pending.items[queue->first_pending++];
            if (due.object) {
                thinner->lingering--;
                thinner->lingering_bytes -= due.object->bytes;
                pl_thin_end(thinner, due.object);
            } else {
                pl_push(&others, due);
            }
        }
    }
    pl_array_free(&others);
}

bool pl_thin_lingers(pl_thinner *thinner, pl_thin_object *object) {
    pl_thin_queue *queue = object->queue ? &thinner->queues.items[object->queue - 1] : NULL;
    if (!queue || object->last_use <= queue->covered ||
        pl_kept_field(object->made, 4) & PL_ALLOCATION_IMMEDIATE)
        return false;
    expect(queue, (pl_consequence){.order = object->last_use, .object = object});
    thinner->lingering++;
    thinner->lingering_bytes += object->bytes;
    return true;
}

void pl_thin_drain_all(pl_thinner *thinner) {
    thinner->drained_bytes = PL_MAX(thinner->drained_bytes, thinner->lingering_bytes);
    for (uint32_t queue = 1; queue <= thinner->queues.count; queue++)
        cover(thinner, queue, thinner->order);
}

static void follow_command(pl_thinner *thinner, const pl_record *record, uint32_t number) {
    pl_thin_queue *queue = number ? &thinner->queues.items[number - 1] : NULL;
    size_t at = PL_COMMAND_FIELDS;
    for (uint64_t left = pl_field(record, PL_COMMAND_AFTER_COUNT); left && at < record->field_count;
         left--) {
        const pl_thin_command *earlier = recall(thinner->commands, record->fields[at++]);
        if (queue && earlier && earlier->queue && earlier->queue != number &&
            queue->pending.count - queue->first_pending < PL_RECENT)
            expect(queue, (pl_consequence){thinner->order, earlier->order, earlier->queue, NULL});
    }
    for (uint64_t left = pl_field(record, PL_COMMAND_USE_COUNT); left && at < record->field_count;
         left--) {
        pl_thin_object *object = pl_map_get_pointer(&thinner->objects, record->fields[at]);
        uint64_t mode = pl_field(record, at + 1);
        at += !(mode & PL_USE_RANGE) ? 2 : mode & PL_USE_BOX ? 8 : 4;
        if (object)
            pl_thin_use(thinner, object, pl_field(record, PL_COMMAND_STACK) + 1);
        if (!queue || !object || object->level->part != PL_PART_DEVICES)
            continue;
        object->queue = number;
        object->last_use = thinner->order;
        if (pl_kept_field(object->made, 4) & PL_ALLOCATION_FLOATING)
            pl_thin_place(thinner, object, queue->space);
    }
    if (pl_field(record, PL_COMMAND_FLAGS) & PL_COMMAND_BLOCKING)
        cover(thinner, number, thinner->order);
}

static void take_command(pl_thinner *thinner, const pl_record *record) {
    uint64_t id = pl_field(record, PL_COMMAND_ID), kind = pl_field(record, PL_COMMAND_KIND);
    uint64_t flags = pl_field(record, PL_COMMAND_FLAGS), bytes = pl_field(record, PL_COMMAND_BYTES);
    uint64_t waited = pl_unless_paused(thinner, pl_field(record, PL_COMMAND_WAITED));
    uint32_t queue = queue_of(thinner, pl_field(record, PL_COMMAND_QUEUE));
    pl_total *total = pl_total_of(thinner, kind, pl_field(record, PL_COMMAND_STACK),
                                  pl_field(record, PL_COMMAND_NAME));
    total->fields[PL_TOTAL_COUNT]++;
    total->fields[PL_TOTAL_BYTES] += bytes;
    total->fields[PL_TOTAL_WAITED] += waited;
    total->fields[PL_TOTAL_HIDDEN] +=
        flags & (PL_COMMAND_BLOCKING | PL_COMMAND_STAGED) ? 0 : waited;
    total->fields[PL_TOTAL_PAGEABLE] += flags & PL_COMMAND_PAGEABLE ? bytes : 0;
    total->fields[PL_TOTAL_TIMED] += !queue;
    if (thinner->step_set && queue && kind <= PL_MIGRATE)
        thinner->step_sets.items[thinner->step_set - 1].work.operations++;
    thinner->untimed += queue != 0;
    follow_command(thinner, record, queue);
    thinner->commands[id % PL_RECENT] =
        (pl_thin_command){id,
                          thinner->order,
                          queue,
                          (uint32_t)(total - thinner->totals.items) + 1,
                          thinner->step_set,
                          false,
                          !pl_unless_paused(thinner, 1),
                          0};
}

static void take_wait(pl_thinner *thinner, const pl_record *record) {
    uint64_t *sums = pl_total_of(thinner, 0, pl_field(record, 0), 0)->fields;
    sums[PL_TOTAL_COUNT]++;
    sums[PL_TOTAL_WAITED] += pl_unless_paused(thinner, pl_field(record, 1));
    cover(thinner, queue_of(thinner, pl_field(record, 2)), thinner->order);
    for (size_t at = 4; at < record->field_count; at++) {
        const pl_thin_command *command = recall(thinner->commands, record->fields[at]);
        if (at - 4 >= pl_field(record, 3))
            cover(thinner, queue_of(thinner, record->fields[at]), thinner->order);
        else if (command)
            cover(thinner, command->queue, command->order);
    }
}

static void charge(pl_thinner *thinner, pl_thin_command *command, uint64_t ns) {
    uint64_t *sums = thinner->totals.items[command->total - 1].fields;
    sums[PL_TOTAL_TIMED] += !command->is_timed;
    sums[PL_TOTAL_NS] += command->is_paused ? 0 : ns;
    thinner->untimed -= thinner->untimed && !command->is_timed;
    command->is_timed = true;
    if (command->steps) {
        thinner->step_sets.items[command->steps - 1].work.timed++;
        thinner->step_sets.items[command->steps - 1].work.device_ns += ns;
    }
}

static void take_ticket(pl_thinner *thinner, const pl_record *record) {
    uint64_t id = pl_field(record, 0);
    const pl_thin_command *command = recall(thinner->commands, pl_field(record, 1));
    pl_thin_command *known = recall(thinner->tickets, id),
                    *ticket = &thinner->tickets[id % PL_RECENT];
    if (!command)
        return;
    if (known && known->total)
        charge(thinner, known, 0);
    bool is_early = known && !known->total;
    uint64_t early_ns = ticket->early_ns;
    *ticket = *command;
    ticket->id = id;
    if (is_early)
        charge(thinner, ticket, early_ns);
}

static void take_ticket_timing(pl_thinner *thinner, const pl_record *record) {
    uint64_t id = pl_field(record, 0);
    pl_thin_command *ticket = recall(thinner->tickets, id);
    if (ticket && ticket->total)
        charge(thinner, ticket, pl_field(record, 1));
    else if (!thinner->is_cut)
        thinner->tickets[id % PL_RECENT] = (pl_thin_command){
            .id = id, .early_ns = (ticket ? ticket->early_ns : 0) + pl_field(record, 1)};
}

void pl_thin_queue_record(pl_thinner *thinner) {
    const pl_record *record = thinner->record;
    pl_thin_command *command;
    switch ((unsigned)record->kind) {
    case PL_RECORD_QUEUE:
        pl_push(&thinner->queues, (pl_thin_queue){.space = pl_field(record, 1)});
        pl_map_put(&thinner->queues_by_id, pl_field(record, 0), thinner->queues.count);
        break;
    case PL_RECORD_COMMAND:
        take_command(thinner, record);
        break;
    case PL_RECORD_WAIT:
        take_wait(thinner, record);
        break;
    case PL_RECORD_TIMING:
        if ((command = recall(thinner->commands, pl_field(record, 0))))
            charge(thinner, command, pl_field(record, 1));
        break;
    case PL_RECORD_TICKET:
        take_ticket(thinner, record);
        break;
    default:
        take_ticket_timing(thinner, record);
        break;
    }
}
