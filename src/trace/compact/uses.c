/* Remembers which stacks used the objects of which. A use that is rare may not recur in the detail,
 * and advice that overlooked it would break the program. */
#include "trace/compact/state.h"

static void add(pl_compaction *compaction, uint64_t part, uint64_t maker, uint64_t user) {
    uint64_t key = pl_hash(maker * PL_PARTS + part, user);
    if (pl_map_get(&compaction->known_uses, key))
        return;
    pl_map_put(&compaction->known_uses, key, 1);
    pl_push(&compaction->uses, (__typeof__(*compaction->uses.items)){{part, maker, user}});
}

void pl_compact_use(pl_compaction *compaction, const pl_compact_object *object, uint64_t user) {
    add(compaction, object->level->part, pl_kept_field(object->made, 2), user);
    if (object->array_bytes)
        add(compaction, PL_PART_ARRAYS, object->array_stack, user);
}

void pl_compact_use_record(pl_compaction *compaction) {
    const pl_record *record = compaction->record;
    pl_compact_thread *thread = compaction->thread;
    bool is_operator = record->kind == (pl_record_kind)PL_RECORD_OPERATOR;
    if (record->kind == (pl_record_kind)PL_RECORD_OLD_USE) {
        add(compaction, pl_field(record, 0), pl_field(record, 1), pl_field(record, 2));
        return;
    }
    for (size_t at = is_operator ? PL_OPERATOR_FIELDS : 0; at < record->field_count; at += 2)
        if (pl_field(record, at + 1) % PL_FORM_FACTOR)
            pl_push(&thread->operands, record->fields[at]);
    if (!is_operator)
        return;
    PL_EACH (id, &thread->operands) {
        const pl_compact_object *object = pl_map_get_pointer(&compaction->objects, *id);
        if (object)
            pl_compact_use(compaction, object, pl_field(record, PL_OPERATOR_STACK) + 1);
    }
    thread->operands.count = 0;
}

void pl_tell_uses(const pl_compaction *compaction, uint64_t time) {
    PL_EACH (use, &compaction->uses)
        pl_tell(compaction, PL_RECORD_OLD_USE, time, use->fields, PL_COUNT(use->fields));
}
