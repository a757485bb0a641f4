/* Passes what is put into an object on to its other names. */
#include "analysis/tensors/taint/taint.h"

typedef PL_ARRAY(pl_location) locations;

/* The objects that an expression gives without computing: `a` and `b.c` in `[a, b.c, d + 1]`. */
static void find_aliased(const pl_line_walk *walk, const pl_token *first, const pl_token *limit,
                         locations *found) {
    for (const pl_token *token = first; token < limit;) {
        const pl_token *root = token;
        if (!root->is_word || pl_token_is(root, "if else or zip enumerate dict list tuple")) {
            token++;
            continue;
        }
        pl_location at = pl_location_of(walk, &token, limit);
        if (at.name && (root == first || pl_token_is(root - 1, ", ( [ { : = else or")) &&
            (token == limit || pl_token_is(token, ", ) ] } if or")))
            pl_push(found, at);
    }
}

static pl_taint mutations_of(const pl_line_walk *walk, const locations *all) {
    pl_taint taint = {0};
    PL_EACH (at, all)
        taint = pl_taint_union(taint, pl_taint_at(walk->tracer, PL_FACT_MUTATED, *at));
    return taint;
}

static void share(const pl_line_walk *walk, const locations *all, pl_taint taint) {
    PL_EACH (at, all) {
        pl_add_taint(walk->tracer, PL_FACT_ALWAYS, *at, taint);
        pl_add_taint(walk->tracer, PL_FACT_MUTATED, *at, taint);
    }
}

/* After `b = a`, what is appended to either is in both, whichever line comes first. An item that is
 * taken out, as in `for loss in losses`, gains nothing from what is appended to its container. */
void pl_link_aliases(const pl_line_walk *walk, const pl_token *targets, const pl_token *value,
                     const pl_token *limit) {
    locations left = {0}, right = {0};
    unsigned signs = 0;
    for (const pl_token *token = targets; token < value;) {
        signs += pl_token_is(token, "=");
        if (token->is_word && !pl_token_is(token, "in")) {
            pl_location at = pl_location_of(walk, &token, value - 1);
            if (at.name)
                pl_push(&left, at);
        } else {
            token++;
        }
    }
    find_aliased(walk, value, limit, &right);
    pl_taint into_left = mutations_of(walk, &left);
    share(walk, &right, into_left);
    if (signs > 1)
        share(walk, &left, into_left);
    bool takes_item =
        !signs || (pl_token_is(limit - 1, "]") && value->is_word && !pl_is_string(limit - 2));
    if (!takes_item)
        share(walk, &left, mutations_of(walk, &right));
    const pl_token *open = walk->tokens + limit[-1].partner;
    if (pl_token_is(open, "(") && open > value && open[-1].is_word)
        pl_add_taint(walk->tracer, PL_FACT_FILLED,
                     (pl_location){pl_word_at(walk, open - 1), NULL, false}, into_left);
    pl_array_free(&left);
    pl_array_free(&right);
}

/* After `kept = get_buffer()` and `kept.append(x)`, x is in whatever that function returns. */
void pl_link_returned(const pl_line_walk *walk, const pl_token *first, const pl_token *limit) {
    const pl_code *function = walk->code->scope;
    locations returned = {0};
    find_aliased(walk, first, limit, &returned);
    for (size_t i = returned.count; i-- > 0;)
        if (returned.items[i].owner == function)
            pl_remove(&returned, i);
    share(walk, &returned,
          pl_taint_at(walk->tracer, PL_FACT_FILLED,
                      (pl_location){pl_word_at(walk, pl_defined_name(function)), NULL, false}));
    pl_array_free(&returned);
}
