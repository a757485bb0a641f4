/* Finds containers that keep arrays from each iteration, in a framework without graphs, and
 * proposes to stop storing them. The replay frees each only after its last use, so a container
 * whose contents are needed gives no finding. */
#include "analysis/tensors/study.h"

enum {
    FEWEST_KEPT = 4
};

static bool has_call(const pl_store *store) {
    for (const pl_token *token = store->first; token < store->limit; token++)
        if (pl_token_is(token, "= := yield await") ||
            (token > store->first && pl_token_is(token, "(") &&
             (token[-1].is_word || pl_token_is(token - 1, ") ]"))))
            return true;
    return false;
}

static void describe(pl_study *study, pl_edit *edit, const pl_holder *holder,
                     const pl_store *store) {
    const char *container = pl_container_of(study->arena, holder);
    const pl_code *home = pl_home_of(study, holder), *reader = NULL;
    bool is_counted = false;
    PL_EACH_USERS_CODE (code, study->visits.scripts) {
        if (!pl_reads_container(code, store, container, home))
            continue;
        is_counted = true;
        if (!pl_looks_inside(code, container))
            continue;
        /* The run shows what one line needs, and the advice names it. Any other may need more. */
        if (!reader && pl_code_works(&study->visits, code) && pl_surely_ran(&study->index, code))
            reader = code;
        else
            pl_doubt_line(study, edit, code,
                          pl_intern_format(study->arena, "which also reads %s", container));
    }
    bool reads_itself = false; /* As `states[i + 1] = states[i] * 2` does. */
    for (const pl_token *token = store->first; token < store->limit; token++)
        reads_itself |= pl_token_is(token, container);
    if (reads_itself)
        pl_doubt_line(study, edit, store->code,
                      pl_intern_format(study->arena, "which also reads %s", container));
    const pl_code *source = pl_outside_source(study, store, container);
    if (source)
        pl_doubt_line(study, edit, source,
                      pl_intern_format(study->arena,
                                       "where %s may come from code that also reads it",
                                       container));
    const char *value = pl_tokens_text(study->arena, store->first, store->limit);
    bool adds_one = pl_token_is(store->first - 1, "=") || pl_token_is(store->first - 2, "append");
    edit->change.holder = container;
    edit->change.drop_store.reader_line = reader ? reader->first_line : 0;
    edit->change.drop_store.is_counted = is_counted;
    if (!reader && value && !has_call(store) && adds_one && !reads_itself &&
        !pl_has_parameter(store->code->scope, container)) {
        edit->change.replaces = value;
        edit->change.code = "None";
    }
}

/* Lines that take the container's owner whole, as `vars(log)` or `pickle.dump(log, file)` do. */
static void doubt_readers_of_owner(pl_study *study, pl_edit *edit, const pl_code *scope,
                                   const char *owner) {
    PL_EACH_CODE (code, scope->body, scope->end)
        for (const pl_token *token = code->first + 1;
             code->kind < PL_LINE_DEF && token < code->limit; token++)
            if (pl_token_is(token, owner) && !pl_token_is(token - 1, ".") &&
                !pl_token_is(token + 1, "=") &&
                (!pl_token_is(token + 1, ".") || pl_token_is(token + 2, "__dict__")))
                pl_doubt_line(study, edit, code,
                              pl_intern_format(study->arena, "which takes all of %s", owner));
}

static void propose(pl_study *study, const pl_holder *holder, uint32_t object) {
    pl_store store =
        pl_find_store(study->visits.scripts, holder, pl_origin_of(study->heap, object));
    if (!store.code)
        return;
    /* Several variables may lead to one container. */
    pl_edit *edit = pl_map_get_pointer(&study->collections, (uintptr_t)store.code);
    if (!edit) {
        edit = pl_propose(study, PL_DROP_STORE, store.code, store.code, false);
        describe(study, edit, holder, &store);
        pl_map_put_pointer(&study->collections, (uintptr_t)store.code, edit);
    }
    const pl_code *scope = pl_scope_of(study->visits.scripts, holder->variable);
    const char *owner = holder->variable->name;
    if (scope && pl_container_of(study->arena, holder) != owner) {
        doubt_readers_of_owner(study, edit, scope, owner);
        const pl_code *class = store.code->scope->scope;
        if (class && class->kind == PL_LINE_CLASS)
            doubt_readers_of_owner(study, edit, class, "self");
    }
    const pl_code *hidden = scope ? pl_hidden_reader(scope, owner) : NULL;
    if (hidden && !pl_name_uses(hidden, owner))
        pl_doubt_line(study, edit, hidden, "which can read any variable");
    pl_map_put_pointer(&study->collections, pl_container_key(study->arena, holder), edit);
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
                if (pl_map_get(&counts, key) == FEWEST_KEPT && !pl_detaching_of(study, holder))
                    propose(study, holder, object);
            }
        }
    }
    pl_map_free(&counts);
    pl_map_free(&latest);
}
