/* Puts changes to holders into words. */
#include "analysis/findings/advice.h"

#include "base/assert.h"

enum {
    LONGEST_QUOTED = 24
};

static const char *advise_delete(pl_arena *arena, const pl_source_change *change) {
    const pl_node *statement = change->insertion.statement;
    pl_statement_shape shape = change->deletes_after;
    const char *where = shape == PL_LOOP_STATEMENT    ? "the loop that ends here"
                        : shape == PL_BLOCK_STATEMENT ? "the block that ends here"
                        : statement->first_line == statement->last_line
                            ? "this line"
                            : "the statement that ends here";
    return pl_intern_format(arena, "%s is not used after %s: %s%s%s", change->holder, where,
                            strchr(change->code, '=') ? "set " : "", change->code,
                            shape == PL_SIMPLE_STATEMENT ? "" : " after it");
}

static const char *advise_no_graph(pl_arena *arena, const pl_source_change *change) {
    uint32_t first = change->insertion.statement->first_line;
    uint32_t last = change->insertion.statement->last_line;
    return pl_intern_format(arena, "graphs are built and never used: wrap %s in %s",
                            first == last ? "this line"
                                          : pl_intern_format(arena, "lines %u to %u", first, last),
                            change->no_graph.context);
}

static const char *advise_detach(pl_arena *arena, const pl_source_change *change) {
    bool is_quoted = change->replaces && change->detach.needs_no_brackets &&
                     strlen(change->replaces) <= LONGEST_QUOTED;
    const char *remedy =
        is_quoted ? pl_intern_format(arena, "store %s here, not %s", change->code, change->replaces)
                  : pl_intern_format(arena, "call %s on %s", change->detach.method,
                                     change->detach.may_be_number
                                         ? "what is stored here, if it is a tensor"
                                         : "the tensor that is stored here");
    return pl_intern_format(arena, "%s keeps %s: %s", change->detach.container,
                            change->detach.keeps_graph ? "every iteration's graph"
                                                       : "a tensor from every iteration",
                            remedy);
}

static const char *advise_drop_store(pl_arena *arena, const pl_source_change *change) {
    const char *remedy = "stop storing them here";
    if (change->drop_store.reader_line)
        remedy = pl_intern_format(arena, "store here only what line %u needs",
                                  change->drop_store.reader_line);
    else if (!change->code)
        remedy = "store here only what is needed later";
    else if (change->drop_store.is_counted)
        remedy = pl_intern_format(arena, "store %s here, not %s", change->code, change->replaces);
    return pl_intern_format(arena, "%s keeps arrays that are never used again: %s", change->holder,
                            remedy);
}

static const char *advise_donate(pl_arena *arena, const pl_source_change *change) {
    uint32_t added = change->donate.added;
    bool several = added & (added - 1);
    return pl_intern_format(
        arena, "%s %s of %s %s dropped after each call, and an output could take %s place: %s %s",
        several ? "arguments" : "argument", pl_argument_numbers(arena, added),
        change->donate.function ? change->donate.function : "this function", several ? "are" : "is",
        several ? "their" : "its", change->donate.all != added ? "donate with" : "add",
        change->code);
}

const char *pl_holder_summary(pl_arena *arena, const pl_source_change *change) {
    switch (change->action) {
    case PL_DELETE:
        return advise_delete(arena, change);
    case PL_NO_GRAPH:
        return advise_no_graph(arena, change);
    case PL_DETACH:
        return advise_detach(arena, change);
    case PL_MOVE_CALL:
        return pl_intern_format(arena,
                                "the old gradients are kept through the forward pass: move %s from "
                                "line %u to before this line",
                                change->code, change->moves.items[0]->first_line);
    case PL_REPEAT_CALL:
        return pl_intern_format(
            arena, "the gradients are not used after this line: call %s here too", change->code);
    case PL_DROP_STORE:
        return advise_drop_store(arena, change);
    default:
        PL_ASSERT(change->action == PL_DONATE);
        return advise_donate(arena, change);
    }
}

const char *pl_holder_caution(pl_arena *arena, const pl_source_change *change) {
    const char *usual = change->action == PL_NO_GRAPH ? change->no_graph.usual : NULL;
    return usual
               ? pl_intern_format(arena, "Nothing here is called %.*s. Or import it, and write %s.",
                                  (int)strcspn(usual, "."), usual, usual)
               : NULL;
}
