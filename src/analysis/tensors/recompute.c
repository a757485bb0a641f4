/* Works out what the planned peak would be if some layers kept only their inputs, and made their
 * activations again in the backward pass. Layers of one type under one parent are taken together.
 */
#include "analysis/tensors/recompute.h"

#include "analysis/tensors/study.h"

enum {
    MOST_TRIED = 12,
    LEAST_SHARE = 50, /* Of the planned peak. */
};

typedef struct {
    const pl_layer *first;
    uint32_t count;
    uint64_t bytes; /* Of all that was saved under them. */
} kindred;

/* One call of a layer: its events, and the gaps around its part of the backward pass. */
typedef struct {
    const pl_layer *layer;
    uint32_t first, last;
    uint32_t began, ended;
} call;

typedef PL_ARRAY(call) calls;

static uint64_t kindred_key(const pl_layer *layer) {
    return pl_hash((uintptr_t)layer->outer, (uintptr_t)layer->type);
}

static const pl_layer *member_of(const kindred *group, const pl_layer *layer) {
    while (layer && kindred_key(layer) != kindred_key(group->first))
        layer = layer->outer;
    return layer;
}

static call *call_at(const calls *all, uint32_t event) {
    size_t low = 0;
    for (size_t high = all->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all->items[middle].last < event)
            low = middle + 1;
        else
            high = middle;
    }
    return low < all->count && all->items[low].first <= event ? &all->items[low] : NULL;
}

static void find_calls(const pl_process *process, const kindred *group, calls *all) {
    bool is_open = false;
    for (uint32_t event = 0; event < process->events.count; event++) {
        const pl_operator *one = pl_operator_at(process, event);
        if (!one)
            continue;
        const pl_layer *layer = one->in_backward ? NULL : member_of(group, one->layer);
        if (is_open && pl_last(all)->layer == layer) {
            pl_last(all)->last = event;
            continue;
        }
        if ((is_open = layer != NULL))
            pl_push(all, (call){layer, one->first_event, event, PL_NONE, 0});
    }
    PL_EACH (node, &process->tensors->nodes) {
        call *in = node->ended == PL_NONE ? NULL : call_at(all, node->made_by);
        if (in) {
            in->began = PL_MIN(in->began, node->began);
            in->ended = PL_MAX(in->ended, node->ended);
        }
    }
}

/* The call that can do without an object between its two passes, or NULL. */
static const call *call_that_drops(const pl_process *process, const calls *all, uint32_t object) {
    const pl_tensor *tensor = &process->tensors->all.items[object];
    const call *in = tensor->saves ? call_at(all, process->objects.items[object].made) : NULL;
    if (!in || !in->ended || tensor->loose == PL_NONE)
        return NULL;
    PL_EACH_SAVE (save, process->tensors, object)
        if (call_at(all, process->tensors->nodes.items[save->node].made_by) != in)
            return NULL;
    return in;
}

static void add_span(uint64_t *curve, size_t count, uint32_t from, uint32_t to, uint64_t bytes) {
    if (from < PL_MIN(to, count)) {
        curve[from] += bytes;
        curve[PL_MIN(to, count)] -= bytes;
    }
}

static uint64_t peak_with(const pl_process *process, uint32_t space, const uint32_t *ends,
                          const kindred *group) {
    size_t count = process->events.count;
    uint64_t *curve = pl_allocate((count + 1) * sizeof *curve), level = 0, peak = 0;
    calls all = {0};
    find_calls(process, group, &all);
    for (uint32_t i = 0; i < process->objects.count; i++) {
        const pl_object *object = &process->objects.items[i];
        if (object->space != space)
            continue;
        uint32_t end = ends[i];
        PL_EACH_USE (use, process, object) {
            const call *in = end == PL_NONE ? NULL : call_at(&all, use->event);
            if (in && object->made < in->first)
                end = PL_MAX(end, in->ended);
        }
        add_span(curve, count, object->made, end, object->bytes);
        const call *in = call_that_drops(process, &all, i);
        if (in)
            add_span(curve, count, process->tensors->all.items[i].loose, PL_MIN(in->began, end),
                     -object->bytes);
    }
    for (size_t i = 0; i < count; i++) {
        level += curve[i];
        peak = PL_MAX(peak, level);
    }
    pl_free(curve, 0);
    pl_array_free(&all);
    return peak;
}

/* The schemas of these operators do not say that they update their running statistics. They do so
 * in training, which is when they also save the batch's own. */
static void find_training_norms(const pl_process *process, pl_map *norms, pl_map *learned) {
    PL_EACH (tensor, &process->tensors->all) {
        const pl_operator *maker = pl_operator_at(process, tensor->made_by);
        if (maker && maker->name && tensor->saves && tensor->form && tensor->form->rank == 1 &&
            (strstr(maker->name, "batch_norm") || strstr(maker->name, "instance_norm")))
            pl_map_put(norms, tensor->made_by, 1);
        if (tensor->owner != PL_NONE)
            pl_map_put(learned, tensor->owner, 1);
    }
}

/* An operator within a call that changes a tensor from before the call, or that replaces a buffer
 * in call after call. NULL if there is none. */
static const pl_operator *find_update(const pl_process *process, const calls *all) {
    const unsigned writes = PL_USE_DECLARED | PL_USE_WRITE;
    const pl_operator *found = NULL;
    pl_map norms = {0}, learned = {0}, buffers = {0};
    find_training_norms(process, &norms, &learned);
    for (uint32_t i = 0; !found && i < process->objects.count; i++) {
        const pl_object *object = &process->objects.items[i];
        const pl_tensor *tensor = &process->tensors->all.items[i];
        bool may_be_statistics =
            tensor->form && tensor->form->rank == 1 && !pl_map_get(&learned, i);
        PL_EACH_USE (use, process, object) {
            const call *in = call_at(all, use->event);
            if (in && object->made < in->first &&
                ((use->mode & writes) == writes ||
                 (may_be_statistics && pl_map_get(&norms, use->event))))
                found = pl_operator_at(process, use->event);
        }
        if (!found && tensor->role == PL_ROLE_PARAMETER && call_at(all, object->made)) {
            found = pl_map_get(&buffers, tensor->family) ? pl_operator_at(process, tensor->made_by)
                                                         : NULL;
            pl_map_put(&buffers, tensor->family, 1);
        }
    }
    pl_map_free(&norms);
    pl_map_free(&learned);
    pl_map_free(&buffers);
    return found;
}

const char *pl_recompute_effect(const pl_analysis *analysis, const pl_recompute *one) {
    const kindred *group = &(kindred){.first = one->first};
    const pl_process *process = analysis->process;
    calls all = {0};
    find_calls(process, group, &all);
    const pl_operator *update = find_update(process, &all);
    pl_array_free(&all);
    if (update)
        return pl_intern_format(analysis->flow.arena,
                                "%s would update its state or its input twice in each step",
                                (update->layer ? update->layer : group->first)->type);
    pl_map types = {0};
    const char *effect = NULL;
    PL_EACH (layer, &process->tensors->layers) {
        const char *type = (*layer)->type;
        if (effect || !member_of(group, *layer) || pl_map_get(&types, (uintptr_t)type))
            continue;
        pl_map_put(&types, (uintptr_t)type, 1);
        const pl_code *line = pl_stateful_line(analysis->scripts, type);
        if (line)
            effect = pl_intern_format(analysis->flow.arena, "%s would run %s:%u twice in each step",
                                      type, pl_base_name(line->script->path), line->first_line);
    }
    pl_map_free(&types);
    const pl_code *hook = effect ? NULL : pl_stateful_hook(analysis->scripts);
    if (hook)
        effect =
            pl_intern_format(analysis->flow.arena,
                             "a hook on one of these layers would run %s:%u twice in each step",
                             pl_base_name(hook->script->path), hook->first_line);
    return effect;
}

static uint32_t *planned_ends(const pl_analysis *analysis) {
    const pl_process *process = analysis->process;
    uint32_t *ends = pl_allocate((process->objects.count + 1) * sizeof *ends);
    bool *made = pl_allocate(analysis->edits.count + 1);
    for (size_t i = 0; i < process->objects.count; i++)
        ends[i] = process->objects.items[i].released;
    PL_EACH (finding, &analysis->findings)
        made[finding->fix.edit->index] |= finding->planned;
    for (size_t at = 0; at < analysis->grips.all.count;) {
        uint32_t object = analysis->grips.all.items[at].object;
        ends[object] = pl_grips_end(&analysis->grips, process, made, &at);
    }
    pl_free(made, 0);
    return ends;
}

static int largest_first(const void *left, const void *right) {
    const kindred *a = left, *b = right;
    return a->bytes != b->bytes ? PL_ORDER(b->bytes, a->bytes)
                                : PL_ORDER(a->first->index, b->first->index);
}

static int lowest_first(const void *left, const void *right) {
    const pl_recompute *a = left, *b = right;
    if (a->space != b->space)
        return PL_ORDER(a->space, b->space);
    return a->peak_bytes_after != b->peak_bytes_after
               ? PL_ORDER(a->peak_bytes_after, b->peak_bytes_after)
               : PL_ORDER(b->count, a->count);
}

const char *pl_recomputed_layers(pl_arena *arena, const pl_recompute *one) {
    const pl_layer *first = one->first;
    if (one->count == 1)
        return first->name ? pl_intern_format(arena, "%s (%s)", first->name, first->type)
                           : first->type;
    return pl_intern_format(arena, "each of the %u %s%s", one->count, first->type,
                            first->name ? pl_intern_format(arena, " from %s on", first->name) : "");
}

void pl_find_recomputes(pl_analysis *analysis, uint32_t space) {
    const pl_process *process = analysis->process;
    if (process->lost_events)
        return;
    PL_ARRAY(kindred) groups = {0};
    pl_map numbers = {0};
    PL_EACH (layer, &process->tensors->layers) {
        if (!pl_map_get(&numbers, kindred_key(*layer))) {
            pl_push(&groups, (kindred){*layer, 0, 0});
            pl_map_put(&numbers, kindred_key(*layer), groups.count);
        }
        groups.items[pl_map_get(&numbers, kindred_key(*layer)) - 1].count++;
    }
    for (size_t i = 0; groups.items && i < process->objects.count; i++) {
        const pl_tensor *tensor = &process->tensors->all.items[i];
        const pl_object *object = &process->objects.items[i];
        for (const pl_layer *layer = tensor->layer;
             layer && tensor->loose != PL_NONE && object->space == space; layer = layer->outer)
            groups.items[pl_map_get(&numbers, kindred_key(layer)) - 1].bytes += object->bytes;
    }
    pl_sort(&groups, largest_first);
    uint32_t *ends = planned_ends(analysis);
    uint64_t planned = analysis->outlooks.items[space].planned_peak_bytes;
    for (size_t i = 0; i < PL_MIN(groups.count, MOST_TRIED) && groups.items[i].bytes; i++) {
        uint64_t peak = peak_with(process, space, ends, &groups.items[i]);
        if (peak < planned - planned / LEAST_SHARE)
            pl_push(&analysis->recomputes,
                    (pl_recompute){space, groups.items[i].first, groups.items[i].count, peak});
    }
    pl_sort(&analysis->recomputes, lowest_first);
    pl_free(ends, 0);
    pl_array_free(&groups);
    pl_map_free(&numbers);
}
