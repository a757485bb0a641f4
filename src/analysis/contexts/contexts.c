#include "analysis/contexts/contexts.h"

#include "source/semantics/cfg.h"

enum {
    MOST_HOST_FRAMES = 1 << 15 /* In all its sites together. Each can take a kilobyte of nodes. */
};

static pl_line_code owner_of(const pl_context_tree *contexts, const pl_place *place) {
    const pl_tree *tree = pl_project_tree(contexts->project, place->file, place->python);
    return pl_code_on_line(contexts->project, tree, place->line);
}

pl_node *pl_contexts_child(const pl_context_tree *contexts, const pl_node *parent, uint64_t key) {
    return pl_map_get_pointer(&contexts->children, pl_hash((uintptr_t)parent, key));
}

static pl_node *child(pl_context_tree *contexts, pl_node *parent, pl_node wanted) {
    /* A compacted stretch of the run has lost most of its events, so its nodes get keys of their
     * own. Otherwise they would count as further calling contexts of the same lines. */
    wanted.is_old |= parent && parent->is_old;
    wanted.key = wanted.is_old ? pl_hash(wanted.key, 1) : wanted.key;
    pl_node *node = pl_contexts_child(contexts, parent, wanted.key);
    if (node) {
        node->erratic |= wanted.erratic;
        return node;
    }
    node = pl_arena_new(contexts->arena, pl_node, 1);
    *node = wanted;
    node->parent = parent;
    node->serial = (uint32_t)contexts->nodes.count;
    node->first_event = PL_NONE;
    node->other_context = pl_map_get_pointer(&contexts->first_other_context, node->key);
    pl_map_put_pointer(&contexts->first_other_context, node->key, node);
    pl_map_put_pointer(&contexts->children, pl_hash((uintptr_t)parent, node->key), node);
    pl_push(&contexts->nodes, node);
    if (parent)
        pl_push(&parent->children, node);
    return node;
}

/* Where a stack has got to: a statement, and whether its calls on this line are erratic. */
typedef struct {
    pl_node *node;
    bool erratic;
} position;

static pl_node *enter_lines(pl_context_tree *contexts, position from, const pl_line_group *lines,
                            const pl_place *place);

/* These two make the nodes from the function's call down to a block or a statement. */
static pl_node *enter_block(pl_context_tree *contexts, position from, const pl_ast *block,
                            const pl_place *place) {
    static const pl_node_kind kinds[] = {[PL_BLOCK_OF_FUNCTION] = PL_BODY,
                                         [PL_BLOCK_PLAIN] = PL_PLAIN,
                                         [PL_BLOCK_OF_LOOP] = PL_LOOP,
                                         [PL_BLOCK_OF_BRANCH] = PL_BRANCH};
    pl_node_kind kind = kinds[pl_kind_of_block(block)];
    pl_node *parent =
        kind == PL_BODY
            ? from.node
            : enter_lines(contexts, from, pl_group_with_block(contexts->project, block), place);
    return child(contexts, parent,
                 (pl_node){.kind = kind,
                           .key = (uintptr_t)block,
                           .place = place,
                           .block = block,
                           .first_line = block->line,
                           .last_line = block->last_line,
                           .erratic = kind == PL_BODY && from.erratic});
}

static pl_node *enter_lines(pl_context_tree *contexts, position from, const pl_line_group *lines,
                            const pl_place *place) {
    pl_node *parent = enter_block(contexts, from, pl_block_around(lines), place);
    if (lines->rest)
        parent = child(contexts, parent,
                       (pl_node){.kind = PL_REST,
                                 .key = pl_key_of_rest(lines->rest),
                                 .place = place,
                                 .block = lines->rest,
                                 .first_line = lines->rest->line,
                                 .last_line = parent->last_line});
    pl_node statement = pl_statement_node(lines, place);
    pl_split_statement(contexts, &statement);
    return child(contexts, parent, statement);
}

static position enter_frame(pl_context_tree *contexts, position from, const pl_place *place) {
    pl_line_code owner = owner_of(contexts, place);
    if (owner.group)
        return (position){enter_lines(contexts, from, owner.group, place),
                          owner.is_mixed || owner.group->is_erratic};
    uint64_t function = pl_hash((uintptr_t)place->function,
                                (uintptr_t)(place->python ? place->file : place->module));
    pl_node *block =
        owner.block
            ? enter_block(contexts, from, owner.block, place)
            : child(contexts, from.node,
                    (pl_node){
                        .kind = PL_BODY, .key = function, .place = place, .erratic = from.erratic});
    /* With the source, this is a line between statements, such as a closing brace. */
    pl_node *line = child(contexts, block,
                          (pl_node){.kind = PL_STATEMENT,
                                    .key = pl_hash(block->key, pl_place_key(place)),
                                    .place = place,
                                    .first_line = place->line,
                                    .last_line = place->line});
    return (position){line, owner.block != NULL};
}

/* Lambdas and comprehensions have frames, but no room for statements. */
static bool is_expression(const pl_place *place) {
    return place->python && place->function && place->function[0] == '<' &&
           strcmp(place->function, "<module>") != 0;
}

static void note_allocating_calls(pl_context_tree *contexts, const pl_stack *stack) {
    for (size_t i = 0; i < stack->count; i++) {
        const pl_place *place = pl_frame_at(stack, i);
        const pl_line_group *lines = owner_of(contexts, place).group;
        if (lines && !is_expression(place))
            pl_note_allocating_call(contexts, lines, place);
    }
}

/* A loop's own header is not in the loop here, since it has no PL_LOOP around it. */
static bool lies_in_loop(pl_context_tree *contexts, const pl_place *place) {
    pl_line_code owner = owner_of(contexts, place);
    return pl_loop_around(owner.group ? pl_block_around(owner.group) : owner.block);
}

/* The frames that an abridged calling-context tree keeps of a stack: the innermost that has
 * statements, and the innermost that lies in a loop. Either may be PL_NONE. */
typedef struct {
    size_t statement, loop;
} key_frames;

static key_frames find_key_frames(pl_context_tree *contexts, const pl_stack *stack) {
    key_frames found = {PL_NONE, PL_NONE};
    for (size_t i = stack->count; i-- > 0 && found.loop == PL_NONE;) {
        if (is_expression(pl_frame_at(stack, i)))
            continue;
        found.statement = found.statement == PL_NONE ? i : found.statement;
        found.loop = lies_in_loop(contexts, pl_frame_at(stack, i)) ? i : PL_NONE;
    }
    return found;
}

static pl_node *leaf_for(pl_context_tree *contexts, const pl_site *site) {
    const pl_stack *stack = site->stack;
    position at = {child(contexts, NULL,
                         (pl_node){.kind = PL_THREAD, .key = site->thread, .is_old = site->is_old}),
                   true};
    key_frames kept = contexts->is_abridged ? find_key_frames(contexts, stack) : (key_frames){0};
    for (size_t i = 0; i < stack->count && !stack->cut; i++) {
        if (contexts->is_abridged && i != kept.statement && i != kept.loop)
            continue;
        at.erratic &= at.node->kind != PL_THREAD;
        if (is_expression(pl_frame_at(stack, i)))
            at.erratic = true;
        else
            at = enter_frame(contexts, at, pl_frame_at(stack, i));
    }
    return child(contexts, at.node,
                 (pl_node){.kind = PL_LEAF,
                           .key = pl_hash(pl_hash(at.node->key, stack->inner), site->kind),
                           .place = pl_user_line(stack),
                           .erratic = at.erratic,
                           .event_kind = site->kind});
}

static int by_line(const void *left, const void *right) {
    const pl_node *a = *(const pl_node *const *)left, *b = *(const pl_node *const *)right;
    return a->first_line != b->first_line ? PL_ORDER(a->first_line, b->first_line)
                                          : PL_ORDER(a->serial, b->serial);
}

static bool is_direct(const pl_node *call) {
    const pl_node *caller = call->parent;
    const char *function = call->place->function;
    if (!function || call->erratic)
        return false;
    if (strcmp(function, "<module>") == 0)
        return true;
    if (caller->kind == PL_THREAD)
        return strcmp(function, "main") == 0 && !call->place->python;
    return caller->lines && pl_count_calls(caller->lines, function) == 1;
}

/* Gives each node the `open` and `close` numbers of a depth-first walk. Parents are listed first,
 * so a backward sweep sums the subtrees' sizes, and a forward one hands out the numbers. */
static void number_nodes(pl_context_tree *contexts) {
    for (size_t i = contexts->nodes.count; i-- > 0;) {
        pl_node *node = contexts->nodes.items[i];
        node->close += 2; /* For now, the size of its subtree. */
        node->sure |= node->kind == PL_LEAF;
        if (node->parent) {
            node->parent->close += node->close;
            node->parent->sure |= node->sure && !node->erratic && node->kind != PL_BRANCH;
        }
    }
    uint32_t next_thread = 0;
    PL_EACH (entry, &contexts->nodes) {
        pl_node *node = *entry;
        if (node->kind == PL_THREAD) {
            node->open = next_thread;
            next_thread += node->close;
        }
        if (node->block)
            pl_sort(&node->children, by_line);
        uint32_t next = node->open + 1;
        PL_EACH (inner, &node->children) {
            (*inner)->open = next;
            next += (*inner)->close;
        }
        node->close = next;
        node->direct = node->kind == PL_BODY && is_direct(node);
    }
}

/* Marks the nodes that cannot have run twice. It runs again after the events have been followed, to
 * pass on to their children the repetitions that check_order found. */
static void find_what_runs_once(pl_context_tree *contexts, bool first_time) {
    PL_EACH (entry, &contexts->nodes) {
        pl_node *node = *entry;
        bool may_repeat = node->kind == PL_LOOP || (node->kind == PL_BODY && !node->direct) ||
                          (node->kind == PL_STATEMENT && !node->lines);
        node->once =
            (first_time || node->once) && !may_repeat && (!node->parent || node->parent->once);
    }
}

/* The run went back from one leaf to an earlier one. If the source has no loop around both, a macro
 * hides one, or the source is stale. Any enclosing call may hold it, so none ran only once. */
static void check_order(pl_node *previous, const pl_node *leaf) {
    pl_node *common = previous;
    bool same_line = false;
    for (; !pl_node_holds(common, leaf); common = common->parent)
        same_line = common->in_parts;
    if (same_line && pl_statement_beside(leaf, common)->in_parts)
        return;
    if (common->once && common->kind != PL_STATEMENT && common->kind != PL_THREAD)
        for (; common->kind != PL_THREAD; common = common->parent)
            common->once = false;
}

/* Whether a site's events count how often its line ran. Releases do not: only dropping the last
 * reference makes one. Nor do Python's waits, since merely dropping an event object also waits. */
static bool can_count(const pl_site *site) {
    return site->kind <= PL_BARRIER || site->kind == PL_EVENT_ALLOCATE ||
           (site->kind == PL_EVENT_WAIT && !site->stack->python);
}

static void follow_events(pl_context_tree *contexts) {
    const pl_heap *heap = contexts->heap;
    PL_ARRAY(pl_node *) latest = {0}; /* By thread. */
    for (uint32_t event = 0; event < heap->events.count; event++) {
        const pl_site *site = pl_site_of(heap, event);
        pl_node *leaf = pl_leaf_of(contexts, event);
        leaf->first_event = PL_MIN(leaf->first_event, event);
        leaf->last_event = event;
        if (!can_count(site))
            continue;
        pl_push(&leaf->events, event);
        while (latest.count <= site->thread)
            pl_push(&latest, NULL);
        pl_node *previous = latest.items[site->thread];
        latest.items[site->thread] = leaf;
        if (previous && previous->is_old != leaf->is_old)
            previous = NULL; /* They have no root in common. */
        if (!previous || !pl_node_holds(leaf->parent, previous)) {
            leaf->opens = true;
            leaf->parent->visits++;
        }
        if (previous && leaf->open < previous->open)
            check_order(previous, leaf);
    }
    pl_array_free(&latest);
    for (size_t i = contexts->nodes.count; i-- > 0;) {
        const pl_node *node = contexts->nodes.items[i];
        if (node->parent) {
            node->parent->first_event = PL_MIN(node->parent->first_event, node->first_event);
            node->parent->last_event = PL_MAX(node->parent->last_event, node->last_event);
        }
    }
}

void pl_contexts_build(pl_context_tree *contexts, const pl_heap *heap, pl_project *project) {
    *contexts = (pl_context_tree){.heap = heap, .project = project, .arena = project->arena};
    size_t frames = 0;
    PL_EACH (site, &heap->sites) {
        frames += site->stack->count;
        if (site->kind == PL_EVENT_ALLOCATE)
            note_allocating_calls(contexts, site->stack);
    }
    contexts->is_abridged = heap->kind == PL_HEAP_HOST && frames > MOST_HOST_FRAMES;
    for (uint32_t i = 0; i < heap->sites.count; i++) {
        pl_node *leaf = leaf_for(contexts, &heap->sites.items[i]);
        pl_push(&leaf->sites, i);
        pl_push(&contexts->leaf_of_site, leaf);
    }
    number_nodes(contexts);
    find_what_runs_once(contexts, true);
    follow_events(contexts);
    find_what_runs_once(contexts, false);
    pl_contexts_find_groups(contexts);
}

void pl_contexts_free(pl_context_tree *contexts) {
    PL_EACH (node, &contexts->nodes) {
        pl_array_free(&(*node)->children);
        pl_array_free(&(*node)->sites);
        pl_array_free(&(*node)->events);
    }
    PL_EACH (group, &contexts->groups) {
        pl_array_free(&(*group)->objects);
        pl_array_free(&(*group)->targets);
    }
    pl_array_free(&contexts->nodes);
    pl_array_free(&contexts->leaf_of_site);
    pl_array_free(&contexts->groups);
    pl_array_free(&contexts->group_of_object);
    pl_map_free(&contexts->allocating_calls);
    pl_map_free(&contexts->children);
    pl_map_free(&contexts->first_other_context);
}

const pl_node *pl_enclosing(const pl_node *node, pl_node_kind kind) {
    while (node && node->kind != kind)
        node = node->parent;
    return node;
}

const pl_node *pl_statement_beside(const pl_node *node, const pl_node *beside) {
    const pl_node *call = pl_enclosing(beside, PL_BODY);
    while (node && (node->kind != PL_STATEMENT || pl_enclosing(node, PL_BODY) != call))
        node = node->parent;
    return node;
}

const pl_node *pl_contexts_other_contexts(const pl_context_tree *contexts, uint64_t key) {
    return pl_map_get_pointer(&contexts->first_other_context, key);
}

size_t pl_count_other_contexts(const pl_context_tree *contexts, const pl_node *node) {
    size_t count = 0;
    PL_EACH_CONTEXT (other, contexts, node)
        count++;
    return count;
}

const pl_node *pl_contexts_mirror(const pl_context_tree *contexts, const pl_node *node,
                                  const pl_node *ancestor, const pl_node *other_context) {
    if (ancestor == other_context)
        return node;
    if (node == ancestor)
        return other_context;
    const pl_node *parent = pl_contexts_mirror(contexts, node->parent, ancestor, other_context);
    return parent ? pl_contexts_child(contexts, parent, node->key) : NULL;
}

bool pl_all_leaves(const pl_node *node, pl_leaf_test *test, const void *argument) {
    PL_EACH (inner, &node->children)
        if (!pl_all_leaves(*inner, test, argument))
            return false;
    return node->kind != PL_LEAF || test(node, argument);
}
