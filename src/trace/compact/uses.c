/* Remembers which stacks used the objects that each stack made. A rare use may not recur in the
 * detail, and advice that overlooked it would break the program. */
#include "trace/compact/state.h"

static void add(pl_compaction *compaction, uint64_t part, uint64_t maker, uint64_t user) {
    uint64_t key = pl_hash(maker * PL_PARTS + part, user);
    if (pl_map_get(&compaction->known_uses, key))
        return;
    pl_map_put(&compaction->known_uses, key, 1);
    pl_push(&compaction->uses, (__typeof__(*compaction->uses.items)){{part, maker, user}});
}

void pl_compact_use(pl_compaction *compaction, const pl_compact_object *object, uint64_t user) {
    _Static_assert((int)PL_ALLOCATE_STACK == PL_TENSOR_STACK, "either kind may have made it");
    add(compaction, object->level->part, pl_kept_field(object->made, PL_ALLOCATE_STACK), user);
    if (object->array_bytes)
        add(compaction, PL_PART_ARRAYS, object->array_stack, user);
}

void pl_take_old_use(pl_compaction *compaction, const pl_record *record) {
    add(compaction, pl_field(record, PL_OLD_USE_PART), pl_field(record, PL_OLD_USE_MAKER),
        pl_field(record, PL_OLD_USE_USER));
}

static void note_operands(pl_compact_thread *thread, const pl_record *record, size_t first) {
    for (size_t at = first; at < record->field_count; at += PL_OPERAND_FIELDS)
        if (pl_field(record, at + PL_OPERAND_MODE) % PL_SPEC_FACTOR)
            pl_push(&thread->operands, record->fields[at + PL_OPERAND_OBJECT]);
}

void pl_take_operands(pl_compaction *compaction, const pl_record *record) {
    note_operands(compaction->thread, record, PL_OPERANDS_FIELDS);
}

void pl_compact_operator_uses(pl_compaction *compaction, const pl_record *record) {
    pl_compact_thread *thread = compaction->thread;
    note_operands(thread, record, PL_OPERATOR_FIELDS);
    PL_EACH (id, &thread->operands) {
        const pl_compact_object *object = pl_live_object(compaction, *id);
        if (object)
            pl_compact_use(compaction, object, pl_field(record, PL_OPERATOR_STACK) + 1);
    }
    thread->operands.count = 0;
}

void pl_emit_uses(const pl_compaction *compaction, uint64_t time) {
    PL_EACH (use, &compaction->uses)
        pl_emit(compaction, time, PL_RECORD_OLD_USE, use->fields, PL_COUNT(use->fields));
}
