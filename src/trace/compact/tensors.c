/* An object's *facts* are the records from which the model learns its spec, role, label and
 * holders. They are kept with it, so that the model can learn the same from a compacted trace. */
#include "trace/compact/state.h"

enum {
    MOST_FRESH = 64,
    DEEPEST_NODES = 64,
    MOST_NODES = 1 << 12,
};

/* Whether a fact is needed to describe a space's peak. `before` and `after` are the positions of
 * the object's previous and next facts of the same kind. A fact is needed if it was the latest at
 * the peak. Holders are found by a search that runs just after the peak, so the first HELD record
 * after it is needed too. */
static bool tells_of_peak(const pl_level *level, uint64_t before, const pl_kept *fact,
                          uint64_t after) {
    return level && level->peak_order < after &&
           (fact->order <= level->peak_order ||
            (fact->kind == PL_RECORD_HELD && before <= level->peak_order));
}

void pl_add_fact(pl_compact_object *object, pl_kept *fact) {
    if (fact)
        pl_push(&object->facts, fact);
}

void pl_add_changing_fact(pl_compact_object *object, pl_kept *fact) {
    pl_kepts *facts = &object->facts;
    pl_push(facts, fact);
    for (size_t i = 0, before = 0; i + 1 < facts->count; i++) {
        pl_kept *old = facts->items[i], **next = &facts->items[i + 1];
        if (old->kind != fact->kind)
            continue;
        while ((*next)->kind != fact->kind)
            next++;
        bool is_wanted = tells_of_peak(object->level, before, old, (*next)->order) ||
                         tells_of_peak(object->array_level, before, old, (*next)->order);
        before = old->order;
        if (!is_wanted) {
            pl_let_go(old);
            pl_remove(facts, i);
            i--;
        }
    }
}

void pl_compact_new_tensor(pl_compaction *compaction, pl_compact_object *object) {
    pl_compact_thread *thread = compaction->thread;
    pl_kept *node = thread->nodes.count ? *pl_last(&thread->nodes) : thread->last_node;
    if (node && (thread->nodes.count || pl_kept_field(node, PL_NODE_STACK) ==
                                            pl_field(compaction->record, PL_TENSOR_STACK)))
        pl_add_fact(object, pl_share(node));
    pl_add_fact(object, pl_share(thread->phase));
    thread->fresh.count %= MOST_FRESH;
    pl_push(&thread->fresh, pl_field(compaction->record, PL_TENSOR_OBJECT));
}

static pl_compact_node *node_numbered(const pl_compaction *compaction, uint64_t number) {
    pl_compact_node *node =
        &compaction->nodes[(number / PL_NODE_STRIDE + number % PL_NODE_STRIDE * 7919) % PL_RECENT];
    if (node->number == number)
        return node;
    pl_let_go(node->maker);
    for (size_t i = 0; i < PL_SAVES_KEPT; i++)
        pl_let_go(node->saves[i]);
    *node = (pl_compact_node){.number = number};
    return node;
}

void pl_take_operator(pl_compaction *compaction, const pl_record *record) {
    pl_compact_operator_uses(compaction, record);
    uint64_t nodes = PL_MIN(pl_field(record, PL_OPERATOR_NODE_COUNT), MOST_NODES);
    for (size_t at = PL_OPERATOR_FIELDS; at < record->field_count; at += PL_OPERAND_FIELDS) {
        pl_compact_object *object =
            pl_live_object(compaction, record->fields[at + PL_OPERAND_OBJECT]);
        bool only_gives_spec = pl_field(record, at + PL_OPERAND_MODE) % PL_SPEC_FACTOR == 0;
        if (object && object->has_maker && !object->makes_nodes &&
            (!object->has_user || only_gives_spec)) {
            object->has_user |= !only_gives_spec;
            pl_add_fact(object, pl_keep(compaction));
        }
    }
    PL_EACH (id, &compaction->thread->fresh) {
        pl_compact_object *object = pl_live_object(compaction, *id);
        if (!object)
            continue;
        object->has_maker = true;
        object->makes_nodes = nodes > 0;
        pl_add_fact(object, pl_keep(compaction));
    }
    compaction->thread->fresh.count = 0;
    for (uint64_t i = 0; i < nodes; i++) {
        pl_compact_node *node = node_numbered(compaction, pl_field(record, PL_OPERATOR_FIRST_NODE) +
                                                              i * PL_NODE_STRIDE);
        node->maker = node->maker ? node->maker : pl_keep(compaction);
    }
}

/* A backward pass runs in reverse, so the first node that saved a tensor is the last to need it. So
 * while that node has yet to run, later saves of the tensor are dropped. */
void pl_take_save(pl_compaction *compaction, const pl_record *record) {
    pl_compact_object *object = pl_live_object(compaction, pl_field(record, PL_SAVE_OBJECT));
    if (!object)
        return;
    PL_EACH (fact, &object->facts)
        if ((*fact)->kind == PL_RECORD_SAVE && !(*fact)->needs)
            return;
    pl_compact_node *node = node_numbered(compaction, pl_field(record, PL_SAVE_NODE));
    size_t at = 0;
    while (at < PL_SAVES_KEPT && node->saves[at])
        at++;
    if (at < PL_SAVES_KEPT)
        node->saves[at] = pl_keep(compaction);
    pl_add_changing_fact(object, pl_keep(compaction));
}

void pl_take_node(pl_compaction *compaction, const pl_record *record) {
    pl_compact_thread *thread = compaction->thread;
    pl_compact_node *node = node_numbered(compaction, pl_field(record, PL_NODE_NUMBER));
    if (thread->nodes.count == DEEPEST_NODES)
        return;
    pl_push(&thread->nodes, pl_keep(compaction));
    compaction->copy->needs = pl_share(node->maker);
    for (size_t i = 0; i < PL_SAVES_KEPT && node->saves[i]; i++)
        if (!node->saves[i]->needs)
            node->saves[i]->needs = pl_keep(compaction);
}

void pl_take_node_end(pl_compaction *compaction, const pl_record *record) {
    (void)record;
    pl_compact_thread *thread = compaction->thread;
    if (!thread->nodes.count)
        return;
    pl_let_go(thread->last_node);
    thread->last_node = thread->nodes.items[--thread->nodes.count];
    thread->last_node->closer = pl_keep(compaction);
}

/* A kept PHASE record needs a record that ends it. The next PHASE would do, but that refers to its
 * own successor in turn, so one old tensor would keep every later phase. So make a new record. */
void pl_take_phase(pl_compaction *compaction, const pl_record *record) {
    pl_compact_thread *thread = compaction->thread;
    if (thread->phase)
        thread->phase->closer =
            pl_keep_other(compaction, &(pl_record){PL_MEMBERS(PHASE, PL_ROLE_TEMPORARY)});
    pl_let_go(thread->phase);
    compaction->order++;
    thread->phase = pl_field(record, PL_PHASE_ROLE) ? pl_keep(compaction) : NULL;
}

/* A parameter may be known only from its gradient's ROLE record, so keep that with the parameter
 * too. */
void pl_take_role(pl_compaction *compaction, const pl_record *record) {
    pl_compact_object *object = pl_live_object(compaction, pl_field(record, PL_ROLE_OBJECT));
    uint64_t role = pl_field(record, PL_ROLE_VALUE);
    if (object && role > object->role && role < PL_ROLES) {
        object->role = (uint8_t)role;
        pl_add_fact(object, pl_keep(compaction));
    }
    pl_compact_object *owner = pl_live_object(compaction, pl_field(record, PL_ROLE_OWNER));
    if (owner && owner->role != PL_ROLE_PARAMETER && !owner->has_gradient) {
        owner->has_gradient = true;
        pl_add_fact(owner, pl_keep(compaction));
    }
}

_Static_assert((int)PL_ESCAPE_OBJECT == PL_TENSOR_ESCAPE_OBJECT, "one rule takes both kinds");

void pl_take_escape(pl_compaction *compaction, const pl_record *record) {
    pl_compact_object *object = pl_live_object(compaction, pl_field(record, PL_ESCAPE_OBJECT));
    if (!object || object->has_escaped)
        return;
    object->has_escaped = true;
    pl_compact_use(compaction, object, 0);
    pl_add_fact(object, pl_keep(compaction));
}

void pl_take_autograd_only(pl_compaction *compaction, const pl_record *record) {
    pl_compact_object *object =
        pl_live_object(compaction, pl_field(record, PL_AUTOGRAD_ONLY_OBJECT));
    if (object)
        pl_add_changing_fact(object, pl_keep(compaction));
}

void pl_take_label(pl_compaction *compaction, const pl_record *record) {
    uint64_t id = pl_field(record, PL_LABEL_OBJECT);
    pl_compact_object *object =
        id ? pl_live_object(compaction, id)
           : pl_map_get_pointer(&compaction->blocks, pl_field(record, PL_LABEL_BLOCK));
    if (object)
        pl_add_changing_fact(object, pl_keep(compaction));
}

void pl_take_search(pl_compaction *compaction, const pl_record *record) {
    (void)record;
    pl_let_go(compaction->search);
    compaction->search = pl_keep(compaction);
}

void pl_take_held(pl_compaction *compaction, const pl_record *record) {
    bool is_block = pl_field(record, PL_HELD_PART) == PL_HELD_BLOCK;
    pl_compact_object *object = pl_map_get_pointer(
        is_block ? &compaction->blocks : &compaction->objects, pl_field(record, PL_HELD_ID));
    if (!object)
        return;
    pl_add_changing_fact(object, pl_keep(compaction));
    compaction->copy->needs = pl_share(compaction->search);
}
