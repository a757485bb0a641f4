#include "analysis/findings/advice.h"

#include "analysis/edits/old_releases.h"
#include "model/deep.h"

enum {
    MOST_LISTED = 4,
    /* Below this, a transfer's time is mostly latency, and says little about a large one. */
    SMALLEST_TIMED_TRANSFER = 64 * 1024,
};

typedef struct {
    const pl_context_tree *contexts;
    pl_arena *arena;
    pl_finding *finding;
    const pl_edit *edit;
    const char *subject;
    const char *it, *is, *its;
} writer;

#define TEXT(...) pl_intern_format(state->arena, __VA_ARGS__)
#define CAUTION(...) pl_notes_add(&state->finding->cautions, TEXT(__VA_ARGS__))

static const char *start_text(pl_arena *arena, const pl_node *statement) {
    pl_place place = pl_insertion_place((pl_insertion_point){statement, false});
    return pl_place_text(arena, &place);
}

/* Within the file that is being changed, a line's number is enough. */
static const char *statement_text(const writer *state, const pl_node *statement) {
    const char *file = pl_place_or_blank(statement)->file;
    if (file && file == pl_place_or_blank(state->edit->change.insertion.statement)->file)
        return TEXT("line %u", statement->first_line);
    return start_text(state->arena, statement);
}

const char *pl_statement_via(const pl_context_tree *contexts, const pl_node *statement) {
    const char *text = start_text(contexts->arena, statement);
    const pl_node *caller = pl_enclosing(statement, PL_BODY)->parent;
    if (pl_count_other_contexts(contexts, statement) > 1 && caller->kind == PL_STATEMENT)
        return pl_intern_format(contexts->arena, "%s via %s", text,
                                start_text(contexts->arena, caller));
    return text;
}

bool pl_is_first_of_its_source(const pl_node *const *statements, size_t index) {
    for (size_t i = 0; i < index; i++)
        if (statements[i]->key == statements[index]->key)
            return false;
    return true;
}

static const char *name_of(const writer *state, const pl_group *group, size_t contexts_meant) {
    bool is_ambiguous = pl_count_other_contexts(state->contexts, group->named) > contexts_meant;
    if (group->name && group->named == state->edit->change.insertion.statement && !is_ambiguous)
        return group->name;
    const char *where = is_ambiguous ? pl_statement_via(state->contexts, group->named)
                                     : statement_text(state, group->named);
    return group->name ? TEXT("%s (%s)", group->name, where) : TEXT("what %s makes", where);
}

static const char *list_of(const writer *state, const pl_node *const *statements, size_t count) {
    const char *text = "";
    for (size_t i = 0, listed = 0; i < count; i++) {
        if (!pl_is_first_of_its_source(statements, i))
            continue;
        if (listed++ == MOST_LISTED)
            return TEXT("%s and more", text);
        bool is_ambiguous =
            pl_count_other_contexts(state->contexts, statements[i]) > state->edit->bindings.count;
        text = TEXT("%s%s%s", text, *text ? ", " : "",
                    is_ambiguous ? pl_statement_via(state->contexts, statements[i])
                                 : statement_text(state, statements[i]));
    }
    return text;
}

/* What the insertion point lies beside, for a reader who is looking at its line. */
static const char *insertion_words(pl_insertion_point insertion) {
    const pl_node *statement = insertion.statement;
    bool is_silent = statement->lines && !statement->children.count;
    bool is_loop = is_silent && statement->lines->has_loop;
    bool is_block = is_silent && statement->lines->has_blocks;
    PL_EACH (inner, &statement->children) {
        is_loop |= (*inner)->kind == PL_LOOP;
        is_block |= (*inner)->kind == PL_BRANCH || (*inner)->kind == PL_PLAIN;
    }
    if (!pl_place_or_blank(statement)->file)
        return "this call";
    if (insertion.after)
        return is_loop    ? "the loop that ends here"
               : is_block ? "the block that ends here"
                          : "this line";
    return is_loop ? "this loop" : is_block ? "this block" : "this line";
}

static const char *queue_words(const writer *state) {
    const pl_heap *heap = state->contexts->heap;
    const pl_indexes *queues = &state->edit->effects.queues;
    if (heap->queues.count <= 2)
        return "the queue";
    const char *text = queues->count > 1 ? "the queues of " : "the queue of ";
    PL_EACH (queue, queues)
        text = TEXT("%s%s%s", text, queue == queues->items ? "" : ", ",
                    pl_place_text(state->arena, pl_user_line(heap->queues.items[*queue].stack)));
    return text;
}

/* Returns "" if there is no release to take away. */
static const char *old_releases(const writer *state) {
    pl_statements releases = {0};
    pl_old_releases(state->contexts, &state->edit->objects, &releases);
    const char *text = list_of(state, releases.items, releases.count);
    pl_array_free(&releases);
    return text;
}

static const char *advise_release(const writer *state) {
    const pl_edit *edit = state->edit;
    const char *old = old_releases(state);
    bool held_twice = false, by_destructor = false;
    PL_EACH (index, &edit->objects) {
        const pl_heap *heap = state->contexts->heap;
        const pl_object *object = &heap->objects.items[*index];
        held_twice |= object->held_twice;
        by_destructor |= object->released != PL_NONE && !pl_stack_of(heap, object->made)->python &&
                         pl_stack_of(heap, object->released)->in_destructor;
    }
    if (held_twice)
        CAUTION("There are further references or sub-buffers then: release those too.");
    if (by_destructor)
        CAUTION(
            "A destructor releases it, so reset its owner, as in `owner = {};`, or end its scope.");
    state->finding->by_owner = by_destructor;
    return TEXT("%s %s %s after %s: %srelease %s here%s%s", state->subject, state->is,
                state->finding->pattern == PL_MEMORY_LEAK ? "never released, and not used"
                                                          : "not used",
                insertion_words(edit->change.insertion),
                state->finding->fix.waits ? TEXT("wait for %s, then ", queue_words(state)) : "",
                state->it, *old ? ", not at " : "", old);
}

static const pl_node *block_of(const pl_node *statement) {
    return statement->parent->kind == PL_REST ? statement->parent->parent : statement->parent;
}

static const char *advise_make(const writer *state) {
    const pl_edit *edit = state->edit;
    if (edit->change.must_wait)
        CAUTION("Wait for %s after initialising %s: other commands rely on that order.",
                queue_words(state), state->it);
    const pl_node *named = edit->group->named, *insertion = edit->change.insertion.statement;
    if (pl_enclosing(named, PL_BODY) != pl_enclosing(insertion, PL_BODY))
        CAUTION("It moves to another function: pass on the arguments that it needs.");
    else if (named->lines && named->lines->first->kind == PL_AST_DECLARATION &&
             pl_statement_beside(insertion, named) && block_of(insertion) != block_of(named))
        CAUTION("It moves into a block: leave the declaration where it is.");
    return TEXT("%s %s not needed before %s: make %s here%s%s", state->subject, state->is,
                insertion_words(edit->change.insertion), state->it,
                edit->change.moves.count ? ", with " : "",
                list_of(state, edit->change.moves.items, edit->change.moves.count));
}

static const char *advise_remove(const writer *state) {
    const pl_edit *edit = state->edit;
    const char *moves = list_of(state, edit->change.moves.items, edit->change.moves.count);
    const char *old = old_releases(state);
    return TEXT("%s %s never used: remove %s%s%s%s%s", state->subject, state->is, state->it,
                *moves ? ", with " : "", moves, *old ? ", and the release at " : "", old);
}

uint64_t pl_transfer_ns(const pl_heap *heap, const pl_edit *edit) {
    double bytes = 0, nanoseconds = 0;
    PL_EACH (site, &heap->sites) {
        if ((site->kind == PL_UPLOAD || site->kind == PL_DOWNLOAD) && site->device_ns &&
            site->timed_count == site->count &&
            site->bytes / site->count >= SMALLEST_TIMED_TRANSFER) {
            bytes += (double)site->bytes;
            nanoseconds += (double)site->device_ns;
        }
    }
    return bytes > 0 ? (uint64_t)PL_MIN(
                           (double)edit->change.offload.transfer_bytes * nanoseconds / bytes, 1e18)
                     : 0;
}

static const char *advise_offload(const writer *state) {
    const pl_edit *edit = state->edit;
    uint64_t time = pl_transfer_ns(state->contexts->heap, edit);
    CAUTION(
        "That transfers %s in all, %s. It returns as a new object: set kernel arguments after that.",
        pl_size(edit->change.offload.transfer_bytes).text,
        time ? TEXT("about %s at this run's speed", pl_duration(time).text)
             : "at a speed that this run does not show");
    return TEXT("%s %s idle after %s: keep %s on the host until just before %s", state->subject,
                state->is, insertion_words(edit->change.insertion), state->it,
                statement_text(state, edit->change.offload.resume.statement));
}

static const char *advise_write(const writer *state) {
    const pl_edit *edit = state->edit;
    if (edit->change.action == PL_TRIM_WRITE)
        return TEXT("%s of what this writes to %s is overwritten unread: write only the rest",
                    pl_size(state->finding->bytes).text, state->subject);
    return TEXT("what this writes to %s is overwritten unread: %s", state->subject,
                pl_node_holds(edit->change.insertion.statement, edit->group->made)
                    ? "allocate without initialising"
                    : "drop the write");
}

static const char *summarise(const writer *state) {
    const pl_edit *edit = state->edit;
    switch (edit->change.action) {
    case PL_RELEASE:
        return advise_release(state);
    case PL_MAKE:
        return advise_make(state);
    case PL_REMOVE:
        return advise_remove(state);
    case PL_WAIT:
        return TEXT("%s %s released with commands pending: wait for %s after %s", state->subject,
                    state->is, queue_words(state), insertion_words(edit->change.insertion));
    case PL_REUSE:
        CAUTION("Upload or fill it as before, and release it once, after the last use of either.");
        return TEXT("%s could reuse %s, which is finished with", state->subject,
                    name_of(state, edit->change.donor, 1));
    case PL_OFFLOAD:
        return advise_offload(state);
    case PL_DROP_WRITE:
    case PL_TRIM_WRITE:
        return advise_write(state);
    default:
        break;
    }
    if (state->finding->pattern == PL_GROWTH)
        return TEXT("%s keeps growing, by %s a second: find what keeps the old ones",
                    state->subject, pl_size(state->finding->bytes_per_second).text);
    return TEXT("%s %s never released: release %s after %s last use", state->subject, state->is,
                state->it, state->its);
}

/* An object that is fixed to a device is made, and waited for, on whichever one is current. */
static bool needs_its_device(const pl_heap *heap, const pl_edit *edit) {
    if (!edit->objects.count || (edit->change.action != PL_MAKE &&
                                 edit->change.action != PL_OFFLOAD && !edit->effects.queues.count))
        return false;
    const pl_object *object = &heap->objects.items[edit->objects.items[0]];
    bool has_others = false;
    PL_EACH (queue, &heap->queues)
        has_others |= queue->commands.count && queue->space != object->space;
    return has_others && (object->flags & PL_ALLOCATION_FIXED);
}

static void add_common_cautions(const writer *state) {
    const pl_edit *edit = state->edit;
    if (edit->change.keep_wait)
        CAUTION("Leave a wait for the queue where the write was: other commands rely on it.");
    if (pl_changes_shared_line(edit))
        CAUTION("Line %u makes other objects too: leave those as they are.",
                edit->group->named->first_line);
    if (needs_its_device(state->contexts->heap, edit))
        CAUTION("The program uses several devices: the object's own must be current there.");
    bool is_passed_idle = false,
         is_write = edit->change.action == PL_DROP_WRITE || edit->change.action == PL_TRIM_WRITE;
    PL_EACH (index, &edit->objects)
        is_passed_idle |= pl_inside_of(state->contexts->heap, *index).is_passed_idle;
    if (is_passed_idle && edit->change.action != PL_ADVISE && !is_write)
        CAUTION("Some kernels are given it and do not touch it: give them NULL instead.");
    if (pl_rests_on_scans(state->contexts->heap, edit))
        CAUTION("This rests on scanned arguments: no kernel may get the address in another way.");
}

/* Whether one run of the edited line acts on several objects. */
static bool acts_on_several(const pl_edit *edit) {
    bool per_execution = edit->change.action == PL_RELEASE || edit->change.action == PL_MAKE;
    return (per_execution && edit->objects.count > edit->effects.executions.count &&
            edit->group->name) ||
           (edit->group->name && strchr(edit->group->name, ','));
}

/* Lines with the same reason share a sentence: "Check main.c:20, :31, which also uses b." */
static void add_doubts(pl_arena *arena, pl_finding *finding) {
    const pl_edit *edit = finding->fix.edit;
    pl_notes reasons = {0};
    PL_EACH (doubt, &edit->doubts)
        pl_notes_add(&reasons, doubt->reason);
    PL_EACH (reason, &reasons) {
        pl_text lines = {0};
        const char *file = NULL;
        PL_EACH (doubt, &edit->doubts) {
            if (doubt->reason != *reason || !doubt->file)
                continue;
            pl_text_add(&lines, "%s:%u, ", doubt->file == file ? "" : pl_base_name(doubt->file),
                        doubt->line);
            file = doubt->file;
        }
        pl_notes_add(&finding->cautions,
                     file ? pl_intern_format(arena, "Check %s%s.", pl_text_string(&lines), *reason)
                          : *reason);
        pl_array_free(&lines);
    }
    pl_array_free(&reasons);
}

void pl_write_advice(const pl_analysis *analysis, pl_finding *finding) {
    const pl_edit *edit = finding->fix.edit;
    pl_arena *arena = analysis->contexts.arena;
    add_doubts(arena, finding);
    if (pl_acts_on_holders(edit)) {
        finding->caution = pl_holder_caution(arena, &edit->change);
        if (!finding->summary)
            finding->summary = pl_holder_summary(arena, &edit->change);
    }
    if (finding->caution)
        pl_notes_add(&finding->cautions, finding->caution);
    if (edit->why_estimated)
        pl_notes_add(&finding->cautions, edit->why_estimated);
    if (finding->summary)
        return;
    bool several = acts_on_several(edit);
    writer state = {&analysis->contexts, arena, finding, edit, .it = several ? "them all" : "it"};
    state.is = several ? "are" : "is";
    state.its = several ? "their" : "its";
    state.subject = edit->group->made->kind == PL_STATEMENT
                        ? name_of(&state, edit->group, PL_MAX(edit->bindings.count, 1))
                        : "a library's object";
    /* A name that may mean another object by now must not be the one that is to be released. */
    if (edit->change.is_renamed && edit->change.action != PL_REUSE)
        state.subject = pl_intern_format(state.arena, "the object made at %s",
                                         statement_text(&state, edit->group->named));
    finding->summary = summarise(&state);
    add_common_cautions(&state);
}

const char *pl_full_advice(pl_arena *arena, const pl_finding *finding) {
    const char *text = pl_intern_format(arena, "%s.", finding->summary);
    PL_EACH (caution, &finding->cautions)
        text = pl_intern_format(arena, "%s %s", text, *caution);
    return text;
}
