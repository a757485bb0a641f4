#include "analysis/tensors/recompute.h"

#include "analysis/tensors/study.h"
#include "base/keyed.h"

enum {
    MOST_TRIED = 12
};

typedef struct {
    const pl_nn_module *first;
    uint32_t count;
    uint64_t bytes; /* Of all that was saved under them. */
} siblings;

/* One call of a layer: its events, and the positions around its part of the backward pass. */
typedef struct {
    const pl_nn_module *nn_module;
    uint32_t first, last;
    uint32_t began, ended;
    uint32_t last_dropped; /* The event that makes the last object that it can drop, or 0. */
    uint32_t fullest;      /* The event, up to that, after which its own objects take most. */
} call;

typedef PL_ARRAY(call) calls;

static uint64_t sibling_key(const pl_nn_module *nn_module) {
    return pl_hash((uintptr_t)nn_module->outer, (uintptr_t)nn_module->type);
}

static const pl_nn_module *member_of(const siblings *group, const pl_nn_module *nn_module) {
    while (nn_module && sibling_key(nn_module) != sibling_key(group->first))
        nn_module = nn_module->outer;
    return nn_module;
}

static call *call_at(const calls *all, uint32_t event) {
    size_t low = PL_FIRST_WHERE(i, all->count, all->items[i].last >= event);
    return low < all->count && all->items[low].first <= event ? &all->items[low] : NULL;
}

static void find_calls(const pl_heap *heap, const siblings *group, calls *all) {
    bool is_open = false;
    for (uint32_t event = 0; event < heap->events.count; event++) {
        const pl_operator *one = pl_operator_at(heap, event);
        if (!one)
            continue;
        const pl_nn_module *nn_module = one->in_backward ? NULL : member_of(group, one->nn_module);
        if (is_open && pl_last(all)->nn_module == nn_module) {
            pl_last(all)->last = event;
            continue;
        }
        if ((is_open = nn_module != NULL))
            pl_push(all, (call){nn_module, one->first_event, event, .began = PL_NONE});
    }
    PL_EACH (node, &heap->tensors->nodes) {
        call *in = node->ended == PL_NONE ? NULL : call_at(all, node->made_by);
        if (in) {
            in->began = PL_MIN(in->began, node->began);
            in->ended = PL_MAX(in->ended, node->ended);
        }
    }
}

/* The call that can do without an object between its two passes, or NULL. */
static call *call_that_drops(const pl_heap *heap, const calls *all, uint32_t object) {
    const pl_tensor *tensor = &heap->tensors->all.items[object];
    call *in = tensor->saves ? call_at(all, heap->objects.items[object].made) : NULL;
    if (!in || !in->ended || tensor->autograd_only == PL_NONE)
        return NULL;
    PL_EACH_SAVE (save, heap->tensors, object)
        if (call_at(all, heap->tensors->nodes.items[save->node].made_by) != in)
            return NULL;
    return in;
}

/* Each call has these three executions. The first two come where its part of the backward pass
 * begins, and the third where that ends. */
enum {
    IS_FULLEST, /* It is being run again, and has reached its `fullest` event. */
    IS_RECOMPUTED,
    IS_DONE,
    EXECUTIONS_OF_A_CALL,
};

static uint32_t execution_of(const calls *all, const call *in, uint32_t which) {
    return (uint32_t)(in - all->items) * EXECUTIONS_OF_A_CALL + which;
}

/* A call is run again from its inputs, so those are held until its backward pass is done. */
static void hold_input(const pl_heap *heap, const calls *all, uint32_t index, pl_effects *effects) {
    const pl_object *object = &heap->objects.items[index];
    const call *latest = NULL;
    PL_EACH_USE (use, heap, object) {
        const call *in = call_at(all, use->event);
        if (in && object->made < in->first && in->ended > (latest ? latest->ended : 0))
            latest = in;
    }
    if (latest)
        pl_push(&effects->on_objects, (pl_object_effect){PL_EFFECT_IS_HELD, index,
                                                         .at = execution_of(all, latest, IS_DONE)});
}

/* A call is run again only as far as the last object that it dropped. On the way it makes its
 * temporaries again too, such as the scores before a softmax. */
static void find_fullest(const pl_heap *heap, uint32_t space, call *in) {
    uint64_t alive = 0, most = 0;
    for (uint32_t index = in->first; in->last_dropped && index <= in->last_dropped; index++) {
        const pl_event *event = &heap->events.items[index];
        if (event->kind != PL_EVENT_ALLOCATE && event->kind != PL_EVENT_RELEASE)
            continue;
        const pl_object *object = &heap->objects.items[event->subject];
        if (object->space != space || object->made < in->first)
            continue;
        alive += object->made == index       ? object->bytes
                 : object->released == index ? -object->bytes
                                             : 0;
        if (alive > most) {
            most = alive;
            in->fullest = index;
        }
    }
}

static void add_calls(const pl_heap *heap, const pl_recompute *one, calls *all,
                      pl_effects *effects) {
    uint32_t end = (uint32_t)heap->events.count;
    find_calls(heap, &(siblings){.first = one->first}, all);
    for (uint32_t i = 0; i < heap->objects.count; i++) {
        call *in =
            heap->objects.items[i].space == one->space ? call_that_drops(heap, all, i) : NULL;
        if (in)
            in->last_dropped = heap->objects.items[i].made;
    }
    PL_EACH (in, all) {
        find_fullest(heap, one->space, in);
        /* At one position, the previous call is done before the next is run again. */
        pl_push(&effects->executions, (pl_execution){PL_MIN(in->began, end), 1});
        pl_push(&effects->executions, (pl_execution){PL_MIN(in->began, end), 2});
        pl_push(&effects->executions, (pl_execution){PL_MIN(in->ended, end), 0});
    }
}

/* What a call saved for the backward pass is away from when nothing else holds it, until the call
 * is run again. Whatever else the call made exists a second time, for a moment. */
static void recompute_object(const pl_heap *heap, const calls *all, uint32_t index,
                             pl_effects *effects) {
    const pl_object *object = &heap->objects.items[index];
    const call *in = call_at(all, object->made);
    if (!in || !in->last_dropped)
        return;
    uint32_t fullest = execution_of(all, in, IS_FULLEST),
             recomputed = execution_of(all, in, IS_RECOMPUTED);
    if (call_that_drops(heap, all, index)) {
        uint32_t dropped =
            PL_MIN(heap->tensors->all.items[index].autograd_only, (uint32_t)heap->events.count);
        uint32_t at = pl_effects_add_execution(effects, (pl_execution){.position = dropped});
        pl_push(&effects->on_objects,
                (pl_object_effect){PL_EFFECT_LEAVES, index, .at = at,
                                   .until = object->made <= in->fullest ? fullest : recomputed});
    } else if (object->made <= in->fullest && in->fullest < object->released) {
        pl_push(&effects->on_objects,
                (pl_object_effect){PL_EFFECT_TRANSIENT, index, .at = fullest, .until = recomputed});
    }
}

void pl_add_recompute_effects(const pl_heap *heap, const pl_recompute *one, pl_effects *effects) {
    calls all = {0};
    add_calls(heap, one, &all, effects);
    for (uint32_t i = 0; i < heap->objects.count; i++) {
        if (heap->objects.items[i].space != one->space)
            continue;
        hold_input(heap, &all, i, effects);
        recompute_object(heap, &all, i, effects);
    }
    pl_array_free(&all);
}

/* The schemas of these operators do not say that they update their running statistics. They do so
 * in training, which is when they also save the batch's own. */
static void find_training_norms(const pl_heap *heap, pl_map *norms, pl_map *learned) {
    PL_EACH (tensor, &heap->tensors->all) {
        const pl_operator *maker = pl_operator_at(heap, tensor->made_by);
        if (maker && maker->name && tensor->saves && tensor->spec && tensor->spec->rank == 1 &&
            (strstr(maker->name, "batch_norm") || strstr(maker->name, "instance_norm")))
            pl_map_put(norms, tensor->made_by, 1);
        if (tensor->owner != PL_NONE)
            pl_map_put(learned, tensor->owner, 1);
    }
}

/* An operator within a call that changes a tensor from before the call, or that replaces a buffer
 * in call after call. NULL if there is none. */
static const pl_operator *find_update(const pl_heap *heap, const calls *all) {
    const unsigned writes = PL_USE_DECLARED | PL_USE_WRITE;
    const pl_operator *found = NULL;
    pl_map norms = {0}, learned = {0}, buffers = {0};
    find_training_norms(heap, &norms, &learned);
    for (uint32_t i = 0; !found && i < heap->objects.count; i++) {
        const pl_object *object = &heap->objects.items[i];
        const pl_tensor *tensor = &heap->tensors->all.items[i];
        bool may_be_statistics =
            tensor->spec && tensor->spec->rank == 1 && !pl_map_get(&learned, i);
        PL_EACH_USE (use, heap, object) {
            const call *in = call_at(all, use->event);
            if (in && object->made < in->first &&
                ((use->mode & writes) == writes ||
                 (may_be_statistics && pl_map_get(&norms, use->event))))
                found = pl_operator_at(heap, use->event);
        }
        if (!found && tensor->role == PL_ROLE_PARAMETER && call_at(all, object->made)) {
            found = pl_map_get(&buffers, tensor->allocation_site)
                        ? pl_operator_at(heap, tensor->made_by)
                        : NULL;
            pl_map_put(&buffers, tensor->allocation_site, 1);
        }
    }
    pl_map_free(&norms);
    pl_map_free(&learned);
    pl_map_free(&buffers);
    return found;
}

const char *pl_recompute_effect(const pl_analysis *analysis, const pl_recompute *one) {
    const siblings *group = &(siblings){.first = one->first};
    const pl_heap *heap = analysis->heap;
    calls all = {0};
    find_calls(heap, group, &all);
    const pl_operator *update = find_update(heap, &all);
    pl_array_free(&all);
    if (update)
        return pl_intern_format(analysis->contexts.arena,
                                "%s would update its state or its input twice in each step",
                                (update->nn_module ? update->nn_module : group->first)->type);
    pl_map types = {0};
    const char *effect = NULL;
    PL_EACH (nn_module, &heap->tensors->nn_modules) {
        const char *type = (*nn_module)->type;
        if (effect || !member_of(group, *nn_module) || pl_map_get(&types, (uintptr_t)type))
            continue;
        pl_map_put(&types, (uintptr_t)type, 1);
        const pl_ast *line = pl_stateful_line(analysis->project, type);
        if (line)
            effect =
                pl_intern_format(analysis->contexts.arena, "%s would run %s:%u twice in each step",
                                 type, pl_base_name(line->tree->path), line->line);
    }
    pl_map_free(&types);
    const pl_ast *hook = effect ? NULL : pl_stateful_hook(analysis->project);
    if (hook)
        effect =
            pl_intern_format(analysis->contexts.arena,
                             "a hook on one of these layers would run %s:%u twice in each step",
                             pl_base_name(hook->tree->path), hook->line);
    return effect;
}

static int largest_first(const void *left, const void *right) {
    const siblings *a = left, *b = right;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes)
                                : PL_ORDER(a->first->index, b->first->index);
}

const char *pl_recomputed_nn_modules(pl_arena *arena, const pl_recompute *one) {
    const pl_nn_module *first = one->first;
    if (one->count == 1)
        return first->name ? pl_intern_format(arena, "%s (%s)", first->name, first->type)
                           : first->type;
    return pl_intern_format(arena, "each of the %u %s%s", one->count, first->type,
                            first->name ? pl_intern_format(arena, " from %s on", first->name) : "");
}

void pl_list_recomputes(const pl_heap *heap, uint32_t space, pl_recomputes *ways) {
    if (heap->process->lost_events)
        return;
    PL_ARRAY(siblings) groups = {0};
    pl_map numbers = {0};
    PL_EACH (nn_module, &heap->tensors->nn_modules)
        pl_item_for(&groups, &numbers, sibling_key(*nn_module), (siblings){*nn_module, 0, 0})
            ->count++;
    for (size_t i = 0; groups.items && i < heap->objects.count; i++) {
        const pl_tensor *tensor = &heap->tensors->all.items[i];
        const pl_object *object = &heap->objects.items[i];
        for (const pl_nn_module *nn_module = tensor->nn_module;
             nn_module && tensor->autograd_only != PL_NONE && object->space == space;
             nn_module = nn_module->outer)
            groups.items[pl_map_get(&numbers, sibling_key(nn_module)) - 1].bytes += object->bytes;
    }
    pl_sort(&groups, largest_first);
    for (size_t i = 0; i < PL_MIN(groups.count, MOST_TRIED) && groups.items[i].bytes; i++)
        pl_push(ways, (pl_recompute){space, groups.items[i].first, .count = groups.items[i].count});
    pl_array_free(&groups);
    pl_map_free(&numbers);
}
