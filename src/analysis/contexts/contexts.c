#include "analysis/contexts/contexts.h"

#include "analysis/contexts/outlines.h"

enum {
    MOST_HOST_FRAMES = 1 << 15 /* In all its sites together. Each can take a kilobyte of nodes. */
};

static const pl_outline *outline_of(pl_outlines *outlines, const pl_place *place) {
    return pl_outline_of_file(outlines, place->file, place->python);
}

pl_node *pl_flow_child(const pl_flow *flow, const pl_node *parent, uint64_t key) {
    return pl_map_get_pointer(&flow->children, pl_hash((uintptr_t)parent, key));
}

static pl_node *child(pl_flow *flow, pl_node *parent, pl_node wanted) {
    /* Most of a thinned stretch's events are missing, so it is no context of the same code. */
    wanted.is_old |= parent && parent->is_old;
    wanted.key = wanted.is_old ? pl_hash(wanted.key, 1) : wanted.key;
    pl_node *node = pl_flow_child(flow, parent, wanted.key);
    if (node) {
        node->erratic |= wanted.erratic;
        return node;
    }
    node = pl_arena_new(flow->arena, pl_node, 1);
    *node = wanted;
    node->parent = parent;
    node->serial = (uint32_t)flow->nodes.count;
    node->first_event = PL_NONE;
    node->twin = pl_map_get_pointer(&flow->first_twin, node->key);
    pl_map_put_pointer(&flow->first_twin, node->key, node);
    pl_map_put_pointer(&flow->children, pl_hash((uintptr_t)parent, node->key), node);
    pl_push(&flow->nodes, node);
    if (parent)
        pl_push(&parent->children, node);
    return node;
}

/* Where a stack has got to: a statement, and whether its calls on this line are erratic. */
typedef struct {
    pl_node *node;
    bool erratic;
} position;

static pl_node *enter_syntax(pl_flow *flow, position from, const pl_outline *outline,
                             const pl_syntax *syntax, const pl_place *place) {
    bool is_call = syntax->kind == PL_BODY;
    pl_node *parent =
        is_call ? from.node : enter_syntax(flow, from, outline, syntax->parent, place);
    bool in_parts = pl_is_in_parts(flow, outline, syntax);
    const char *part = in_parts ? pl_part_name(flow, outline, syntax, place) : NULL;
    return child(
        flow, parent,
        (pl_node){.kind = syntax->kind,
                  .key = part ? pl_hash((uintptr_t)syntax, (uintptr_t)part) : (uintptr_t)syntax,
                  .in_parts = in_parts,
                  .part = part,
                  .place = place,
                  .outline = outline,
                  .syntax = syntax,
                  .first_line = syntax->first_line,
                  .last_line = syntax->last_line,
                  .erratic = is_call && from.erratic});
}

static position enter_frame(pl_flow *flow, position from, const pl_place *place) {
    const pl_outline *outline = outline_of(flow->outlines, place);
    pl_outline_line line = outline ? pl_outline_at(outline, place->line) : (pl_outline_line){0};
    bool outlined = line.owner && !pl_outline_body(line.owner)->tangled &&
                    (place->python || !line.owner->defines);
    pl_node *node;
    if (outlined) {
        node = enter_syntax(flow, from, outline, line.owner, place);
        if (node->kind == PL_STATEMENT)
            return (position){node, line.mixed || line.owner->erratic || line.owner->defines};
    } else {
        uint64_t key = pl_hash((uintptr_t)place->function,
                               (uintptr_t)(place->python ? place->file : place->module));
        node =
            child(flow, from.node,
                  (pl_node){.kind = PL_BODY, .key = key, .place = place, .erratic = from.erratic});
    }
    /* In an outline, this is a line between statements, such as a closing brace. */
    node = child(flow, node,
                 (pl_node){.kind = PL_STATEMENT,
                           .key = pl_hash(node->key, pl_place_key(place)),
                           .place = place,
                           .first_line = place->line,
                           .last_line = place->line});
    return (position){node, outlined};
}

/* Lambdas and comprehensions have frames, but no room for statements. */
static bool is_expression(const pl_place *place) {
    return place->python && place->function && place->function[0] == '<' &&
           strcmp(place->function, "<module>") != 0;
}

static void note_allocating_calls(pl_flow *flow, const pl_stack *stack) {
    for (size_t i = 0; i < stack->count; i++) {
        const pl_place *place = pl_frame_at(stack, i);
        const pl_outline *outline = outline_of(flow->outlines, place);
        const pl_syntax *owner = outline ? pl_outline_at(outline, place->line).owner : NULL;
        if (owner && owner->kind == PL_STATEMENT && !is_expression(place))
            pl_note_allocating_call(flow, owner, place);
    }
}

static bool lies_in_loop(pl_flow *flow, const pl_place *place) {
    const pl_outline *outline = outline_of(flow->outlines, place);
    const pl_syntax *syntax = outline ? pl_outline_at(outline, place->line).owner : NULL;
    while (syntax && syntax->kind != PL_LOOP && syntax->kind != PL_BODY)
        syntax = syntax->parent;
    return syntax && syntax->kind == PL_LOOP;
}

/* The frames that an abridged flow keeps of a stack: the innermost that has statements, and the
 * innermost that lies in a loop. Either may be PL_NONE. */
typedef struct {
    size_t statement, loop;
} key_frames;

static key_frames find_key_frames(pl_flow *flow, const pl_stack *stack) {
    key_frames found = {PL_NONE, PL_NONE};
    for (size_t i = stack->count; i-- > 0 && found.loop == PL_NONE;) {
        if (is_expression(pl_frame_at(stack, i)))
            continue;
        found.statement = found.statement == PL_NONE ? i : found.statement;
        found.loop = lies_in_loop(flow, pl_frame_at(stack, i)) ? i : PL_NONE;
    }
    return found;
}

static pl_node *leaf_for(pl_flow *flow, const pl_site *site) {
    const pl_stack *stack = site->stack;
    position at = {child(flow, NULL,
                         (pl_node){.kind = PL_THREAD, .key = site->thread, .is_old = site->is_old}),
                   true};
    key_frames kept = flow->is_abridged ? find_key_frames(flow, stack) : (key_frames){0};
    for (size_t i = 0; i < stack->count && !stack->cut; i++) {
        if (flow->is_abridged && i != kept.statement && i != kept.loop)
            continue;
        at.erratic &= at.node->kind != PL_THREAD;
        if (is_expression(pl_frame_at(stack, i)))
            at.erratic = true;
        else
            at = enter_frame(flow, at, pl_frame_at(stack, i));
    }
    return child(flow, at.node,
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
    return caller->syntax && pl_outline_calls(caller->outline, caller->syntax, function) == 1;
}

/* Nodes are listed parents first, so two sweeps stand in for a recursive walk. */
static void number_nodes(pl_flow *flow) {
    for (size_t i = flow->nodes.count; i-- > 0;) {
        pl_node *node = flow->nodes.items[i];
        node->close += 2; /* For now, the size of its subtree. */
        node->sure |= node->kind == PL_LEAF;
        if (node->parent) {
            node->parent->close += node->close;
            node->parent->sure |= node->sure && !node->erratic && node->kind != PL_BRANCH;
        }
    }
    uint32_t next_thread = 0;
    PL_EACH (entry, &flow->nodes) {
        pl_node *node = *entry;
        if (node->kind == PL_THREAD) {
            node->open = next_thread;
            next_thread += node->close;
        }
        if (node->syntax && node->kind != PL_STATEMENT)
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

/* The second time, this spreads what check_order found. */
static void find_what_runs_once(pl_flow *flow, bool first_time) {
    PL_EACH (entry, &flow->nodes) {
        pl_node *node = *entry;
        bool may_repeat = node->kind == PL_LOOP || (node->kind == PL_BODY && !node->direct) ||
                          (node->kind == PL_STATEMENT && !node->syntax);
        node->once =
            (first_time || node->once) && !may_repeat && (!node->parent || node->parent->once);
    }
}

/* Statements ran out of order where the outline has no loop: a macro, perhaps, or stale source.
 * Which of the enclosing functions holds the loop is unknown. */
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

/* Releases come with reference counts, mentions are recorded only at first, and Python also waits
 * when it drops an event. None of them says how often its line ran. */
static bool can_count(const pl_site *site) {
    return site->kind <= PL_BARRIER || site->kind == PL_EVENT_ALLOCATE ||
           (site->kind == PL_EVENT_WAIT && !site->stack->python);
}

static void follow_events(pl_flow *flow) {
    const pl_process *process = flow->process;
    PL_ARRAY(pl_node *) latest = {0}; /* By thread. */
    for (uint32_t event = 0; event < process->events.count; event++) {
        const pl_site *site = pl_site_of(process, event);
        pl_node *leaf = pl_leaf_of(flow, event);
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
    for (size_t i = flow->nodes.count; i-- > 0;) {
        const pl_node *node = flow->nodes.items[i];
        if (node->parent) {
            node->parent->first_event = PL_MIN(node->parent->first_event, node->first_event);
            node->parent->last_event = PL_MAX(node->parent->last_event, node->last_event);
        }
    }
}

void pl_flow_build(pl_flow *flow, const pl_process *process, pl_outlines *outlines) {
    *flow = (pl_flow){.process = process, .outlines = outlines, .arena = outlines->symbols->arena};
    size_t frames = 0;
    PL_EACH (site, &process->sites) {
        frames += site->stack->count;
        if (site->kind == PL_EVENT_ALLOCATE)
            note_allocating_calls(flow, site->stack);
    }
    flow->is_abridged = process->is_host && frames > MOST_HOST_FRAMES;
    for (uint32_t i = 0; i < process->sites.count; i++) {
        pl_node *leaf = leaf_for(flow, &process->sites.items[i]);
        pl_push(&leaf->sites, i);
        pl_push(&flow->leaf_of_site, leaf);
    }
    number_nodes(flow);
    find_what_runs_once(flow, true);
    follow_events(flow);
    find_what_runs_once(flow, false);
    pl_flow_find_groups(flow);
}

void pl_flow_free(pl_flow *flow) {
    PL_EACH (node, &flow->nodes) {
        pl_array_free(&(*node)->children);
        pl_array_free(&(*node)->sites);
        pl_array_free(&(*node)->events);
    }
    PL_EACH (group, &flow->groups)
        pl_array_free(&(*group)->objects);
    pl_array_free(&flow->nodes);
    pl_array_free(&flow->leaf_of_site);
    pl_array_free(&flow->groups);
    pl_array_free(&flow->group_of_object);
    pl_map_free(&flow->allocating_calls);
    pl_map_free(&flow->children);
    pl_map_free(&flow->first_twin);
}

const pl_node *pl_enclosing(const pl_node *node, unsigned kind) {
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

const pl_node *pl_flow_twins(const pl_flow *flow, uint64_t key) {
    return pl_map_get_pointer(&flow->first_twin, key);
}

size_t pl_count_twins(const pl_flow *flow, const pl_node *node) {
    size_t count = 0;
    for (node = pl_flow_twins(flow, node->key); node; node = node->twin)
        count++;
    return count;
}

const pl_node *pl_flow_mirror(const pl_flow *flow, const pl_node *node, const pl_node *ancestor,
                              const pl_node *twin) {
    if (ancestor == twin)
        return node;
    if (node == ancestor)
        return twin;
    const pl_node *parent = pl_flow_mirror(flow, node->parent, ancestor, twin);
    return parent ? pl_flow_child(flow, parent, node->key) : NULL;
}

bool pl_all_leaves(const pl_node *node, pl_leaf_test *test, const void *argument) {
    PL_EACH (inner, &node->children)
        if (!pl_all_leaves(*inner, test, argument))
            return false;
    return node->kind != PL_LEAF || test(node, argument);
}
