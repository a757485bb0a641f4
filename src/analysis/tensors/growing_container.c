/* Finds containers that keep arrays from each iteration, in a framework without graphs, and
 * proposes to stop storing them. The simulator frees each only after its last use, so a container
 * whose contents are needed gives no finding. */
#include "analysis/tensors/study.h"

enum {
    FEWEST_KEPT = 4
};

/* Doubts the edit for each line that looks at what is stored, but for one that the run shows to
 * need no more than it did. Returns that one, or NULL. */
static const pl_ast *judge_readers(pl_study *study, pl_edit *edit, const pl_asts *readers) {
    const pl_ast *named = NULL;
    PL_EACH (reader, readers) {
        const pl_ast *statement = pl_statement_of(*reader);
        if (!pl_looks_inside(*reader) || statement == named)
            continue;
        if (!named && pl_did_work(&study->visits, statement) && pl_surely_ran(study, statement))
            named = statement;
        else
            pl_doubt_line(study, edit, statement,
                          pl_intern_format(study->arena, "which also reads %s", (*reader)->text));
    }
    return named;
}

static void describe(pl_study *study, pl_edit *edit, const pl_holder *holder,
                     const pl_store *store) {
    const char *container = store->container->text;
    pl_asts readers = {0};
    pl_find_container_readers(study->project, store, pl_home_of(study->project, holder), &readers);
    const pl_ast *reader = judge_readers(study, edit, &readers);
    bool reads_itself = false; /* As `states[i + 1] = states[i] * 2` does. */
    PL_EACH_NODE (node, store->value)
        reads_itself |= node->text == container && node->flags & PL_LOADED;
    if (reads_itself)
        pl_doubt_line(study, edit, store->statement,
                      pl_intern_format(study->arena, "which also reads %s", container));
    const pl_ast *source = pl_outside_source(study->project, store);
    if (source)
        pl_doubt_line(study, edit, source,
                      pl_intern_format(study->arena,
                                       "where %s may come from code that also reads it",
                                       container));
    edit->change.holder = container;
    edit->change.drop_store.reader_line = reader ? reader->line : 0;
    edit->change.drop_store.is_counted = readers.count > 0;
    const pl_var *var = pl_var_of(study->project, store->container);
    if (!reader && pl_quote(store->value) && store->kind == PL_STORES_ITEM && !reads_itself &&
        !pl_ast_find(store->value, PL_AST_CALL, PL_AST_ASSIGN, PL_AST_YIELD, PL_AST_AWAIT) &&
        !(var && var->parameter)) {
        edit->change.value = store->value;
        edit->change.replaces = pl_quote(store->value);
        edit->change.code = "None";
    }
    pl_array_free(&readers);
}

/* Lines that take the container's owner whole, as `vars(log)` or `pickle.dump(log, file)` do. */
static void doubt_readers_of_owner(pl_study *study, pl_edit *edit, const pl_ast *scope,
                                   const char *owner) {
    PL_EACH_OF_KIND (name, scope, PL_AST_NAME)
        if (strcmp(name->text, owner) == 0 && name->flags & PL_LOADED &&
            (name->parent->kind != PL_AST_MEMBER || strcmp(name->parent->text, "__dict__") == 0))
            pl_doubt_line(study, edit, name,
                          pl_intern_format(study->arena, "which takes all of %s", owner));
}

static void propose(pl_study *study, const pl_holder *holder, uint32_t object) {
    pl_store store = pl_find_store(study->project, holder, pl_origin_of(study->heap, object));
    if (!store.statement)
        return;
    /* Several variables may lead to one container. */
    pl_edit *edit = pl_map_get_pointer(&study->storing_edits, (uintptr_t)store.statement);
    if (!edit) {
        edit = pl_propose(study, PL_DROP_STORE, store.statement, store.statement, false);
        describe(study, edit, holder, &store);
        pl_map_put_pointer(&study->storing_edits, (uintptr_t)store.statement, edit);
    }
    const pl_var *owner = pl_source_var(study->project, holder->variable);
    if (owner && store.container->text != owner->name) {
        doubt_readers_of_owner(study, edit, owner->scope, owner->name);
        const pl_ast *function = pl_function_of(store.statement);
        if (pl_is_method(function))
            doubt_readers_of_owner(study, edit, pl_ast_scope(function), "self");
    }
    const pl_ast *hidden = owner ? pl_find_reflective_reader(study->project, owner) : NULL;
    if (hidden)
        pl_doubt_line(study, edit, hidden, "which can read any variable");
    pl_map_put_pointer(&study->storing_edits, pl_container_key(study->arena, holder), edit);
}

void pl_propose_dropping_stores(pl_study *study) {
    const pl_heap *heap = study->heap;
    pl_map counts = {0}, latest = {0};
    for (uint32_t object = 0; heap->holders && object < heap->objects.count; object++) {
        if (!heap->spaces.items[heap->objects.items[object].space].is_bare)
            continue;
        PL_EACH_SIGHTING (sighting, heap->holders, object) {
            PL_EACH_HOLDER (holder, heap->holders, sighting) {
                if (!pl_is_users(holder) || !pl_is_container(holder))
                    continue;
                /* The objects of one allocation site count, as long as the first of them is still
                 * alive. */
                uint64_t key = pl_hash(pl_container_key(study->arena, holder),
                                       study->tensors->all.items[object].allocation_site);
                uint64_t previous = pl_map_get(&latest, key);
                if (previous == object + 1ULL)
                    continue;
                bool piles_up =
                    previous && heap->objects.items[previous - 1].released >
                                    heap->holders->searches.items[sighting->search].position;
                pl_map_put(&latest, key, object + 1ULL);
                pl_map_put(&counts, key, piles_up ? pl_map_get(&counts, key) + 1 : 1);
                if (pl_map_get(&counts, key) == FEWEST_KEPT && !pl_storing_edit_of(study, holder))
                    propose(study, holder, object);
            }
        }
    }
    pl_map_free(&counts);
    pl_map_free(&latest);
}
