/* Proposes `del` for the dead variables that hold the host's arrays and data frames.
 *
 *     raw = pd.read_parquet(path)            raw = pd.read_parquet(path)
 *     clean = raw.dropna()             ->    clean = raw.dropna()
 *     merged = clean.merge(other)            del raw
 *                                            merged = clean.merge(other)
 *
 * The host's uses are not recorded, so the source alone says where a variable is dead. For all
 * else, each large block is studied as if it were a tensor that has no role and no graph. */
#include "analysis/tensors/study.h"

enum {
    /* Smaller blocks are recorded only with --exact, and then there are millions. */
    LEAST_BYTES = 128 << 10,
    /* What an edit must free. Beside a device, the host is seldom the memory that runs out. */
    LEAST_FREED = 4 << 20,
    LEAST_FREED_BESIDE_DEVICE = 64 << 20,
};

static bool is_whole_block(const pl_object *object) {
    return !object->sampled && !(object->flags & PL_BLOCK_PAGES) && !pl_is_aggregate(object);
}

/* Whether any search found all the holders of a block, or a variable with columns. */
static bool has_known_holders(const pl_heap *heap) {
    if (!heap->holders)
        return false;
    PL_EACH (sighting, &heap->holders->sightings)
        if (sighting->holder_count && !sighting->others)
            return true;
    return heap->holders->with_columns.count > 0;
}

/* All other objects keep the allocation site 0, which gets no reference intervals. */
static void describe_blocks(pl_study *study, pl_tensor *tensors) {
    const pl_heap *heap = study->heap;
    for (size_t i = 0; i < heap->objects.count; i++) {
        const pl_object *object = &heap->objects.items[i];
        if (!is_whole_block(object) || object->bytes < LEAST_BYTES)
            continue;
        tensors[i].allocation_site =
            pl_hash(pl_stack_of(heap, object->made)->key, object->bytes) | 1;
        tensors[i].autograd_only = PL_NONE;
        tensors[i].seen_until = object->needed_until;
        pl_map_put(&study->completed, tensors[i].allocation_site, 1);
    }
}

/* Whether a search saw an object at or after a position. Otherwise a view may have been made of it
 * since the last one, which allocates nothing. */
static bool was_seen_from(const pl_heap *heap, uint32_t object, uint32_t position) {
    const pl_holders *holders = heap->holders;
    size_t search = pl_search_after(holders, position - 1);
    return pl_first_sighting(holders, object) && search < holders->searches.count &&
           holders->searches.items[search].position <= heap->objects.items[object].released;
}

static const char *why_estimated(const pl_heap *heap, const pl_edit *edit) {
    bool has_blocks = false, is_confirmed = false;
    PL_EACH (effect, &edit->effects.on_objects) {
        if (heap->objects.items[effect->object].flags & PL_BLOCK_PAGES)
            return "An estimate of the best case: Arrow and polars share columns between frames, "
                   "and may keep freed memory for seconds.";
        has_blocks = true;
        is_confirmed = is_confirmed || was_seen_from(heap, effect->object, effect->at);
    }
    return has_blocks && !is_confirmed
               ? "An estimate: a view that was made just before may keep the memory."
               : NULL;
}

/* Neither an address nor a weak reference keeps an array alive, and the run does not show whose is
 * taken. It does show a weak reference to `self`. Returns NULL for a node that takes neither. */
static const char *why_unowned(const pl_project *project, const pl_ast *node) {
    if (!(node->flags & PL_LOADED))
        return NULL;
    bool is_imported = pl_import_origin(project, node) == PL_ORIGIN_LIBRARY;
    if (pl_names_one_of(node, PL_NAMES_RAW_ADDRESS) &&
        (node->kind == PL_AST_MEMBER || (is_imported && node->role == PL_ITS_CALLEE)))
        return "which may take an address that must stay valid";
    if (is_imported && node->role == PL_ITS_CALLEE && !pl_is_self(node->next) &&
        pl_name_has_role(pl_qualified_name(project, node), PL_NAMES_WEAK_REFERENCE))
        return "whose weak references would die sooner";
    return NULL;
}

static void doubt_unowned_references(pl_study *study) {
    PL_EACH_PYTHON_NODE (node, study->project) {
        const char *reason = why_unowned(study->project, node);
        for (size_t i = 0; reason && i < study->proposals.count; i++)
            pl_doubt_line(study, study->proposals.items[i], node, reason);
    }
}

static uint64_t least_to_free(const pl_process *process) {
    for (pl_heap_kind kind = 0; kind < PL_HEAP_KINDS; kind++)
        if (kind != PL_HEAP_HOST && process->heaps[kind] && process->heaps[kind]->objects.count)
            return LEAST_FREED_BESIDE_DEVICE;
    return LEAST_FREED;
}

void pl_study_host(pl_analysis *analysis) {
    const pl_heap *heap = analysis->heap;
    if (!heap->events.count || heap->process->lost_events || heap->was_paused ||
        !has_known_holders(heap))
        return;
    pl_tensors blocks = {.all.items = pl_allocate(heap->objects.count * sizeof(pl_tensor))};
    pl_study study = {analysis,          heap,         &blocks, analysis->contexts.arena,
                      analysis->project, .visits = {0}};
    study.least_bytes = least_to_free(heap->process);
    analysis->has_host_variables = true;
    describe_blocks(&study, blocks.all.items);
    pl_project_parse_all(study.project, true);
    pl_visits_build(&study.visits, heap, study.project);
    pl_learn_typical_holders(&study);
    pl_find_reference_intervals(&study);
    pl_find_column_intervals(&study);
    doubt_unowned_references(&study);
    PL_EACH (edit, &study.proposals)
        (*edit)->why_estimated = why_estimated(heap, *edit);
    pl_conclude_study(&study);
    pl_study_free(&study);
    pl_free(blocks.all.items, 0);
}
