/* Says what holds each object. Searches see only some iterations, so what they saw of one object
 * is taken to be the typical holder of its allocation site: the objects that the same call makes
 * each time. That a holder has let go is remembered as "by the k-th visit to this statement". */
#include "analysis/tensors/study.h"

enum {
    MOST_RELEASE_POINTS = 8
};

/* A holder as the searches saw it on one object. */
typedef struct {
    pl_hold hold;
    uint32_t last_seen; /* A search. */
    uint32_t gone;      /* The visit from which it no longer held, or PL_NONE. */
} sighted;

typedef PL_ARRAY(sighted) sighteds;

typedef struct {
    const pl_path *path;
    uint32_t ordinal, age; /* Visits since the object was made: to the path, and in all. */
} release_point;

typedef struct typical_holder {
    pl_hold hold;
    uint32_t objects; /* On how many it was seen. */
    uint32_t release_point_count;
    release_point release_points[MOST_RELEASE_POINTS]; /* The youngest first. */
    struct typical_holder *next;
} typical_holder;

typedef struct {
    uint32_t objects; /* How many of them a search saw. */
    typical_holder *typical_holders;
} allocation_site;

typedef struct pl_typical_holders {
    pl_map allocation_sites;
    /* By typical holder and place of release: 1 more than the greatest age at which it held. */
    pl_map oldest;
    sighteds own;
} typical_holders;

static bool is_same(const pl_hold *left, const pl_hold *right) {
    return left->through_graph == right->through_graph && left->is_heir == right->is_heir &&
           left->is_proxy == right->is_proxy &&
           (left->holder ? left->holder->variable : NULL) ==
               (right->holder ? right->holder->variable : NULL);
}

static sighted *find_sighted(const sighteds *list, const pl_hold *hold) {
    PL_EACH (one, list)
        if (is_same(&one->hold, hold))
            return one;
    return NULL;
}

static const typical_holder *find_typical(const allocation_site *site, const pl_hold *hold) {
    const typical_holder *found = site->typical_holders;
    while (found && !is_same(&found->hold, hold))
        found = found->next;
    return found;
}

/* The reading of one object's sightings. */
typedef struct {
    const allocation_site *site;
    sighteds *list;
    uint32_t from, to;              /* The first and last searches of the present sighting. */
    bool had_container, had_others; /* At the previous one: containers, and any other holder. */
} reading;

/* A holder that appears when only containers had the object took it from them, as `loss` does in
 * `for loss in losses:`. That is another hold than the one it had before `losses.append(loss)`. The
 * newest object still has its first holders, so there the older ones show who is an heir. */
static void see(const reading *state, pl_hold hold) {
    const pl_holder *holder = hold.holder;
    hold.is_sole = holder && holder->route & PL_ROUTE_SOLE;
    pl_hold heir = hold;
    heir.is_heir = true;
    sighted *known = find_sighted(state->list, &hold),
            *known_heir = find_sighted(state->list, &heir);
    bool is_new = !known || known->last_seen + 1 < state->from;
    if (hold.through_graph &&
        (known_heir || (is_new && state->had_container &&
                        (!state->had_others || (holder && find_typical(state->site, &heir)))))) {
        hold = heir;
        known = known_heir;
    }
    hold.is_sole = hold.is_sole &&
                   (!known || (known->hold.is_sole && known->hold.holder->path == holder->path));
    if (known)
        *known = (sighted){hold, state->to, PL_NONE};
    else
        pl_push(state->list, (sighted){hold, state->to, PL_NONE});
}

static void see_all(const reading *state, const pl_holders *holders, const pl_sighting *sighting) {
    bool has_proxy = false;
    PL_EACH_HOLDER (holder, holders, sighting) {
        see(state, (pl_hold){pl_is_users(holder) ? holder : NULL,
                             .through_graph = holder->route & PL_ROUTE_GRAPH});
        if (sighting->others & PL_OTHERS_BY_FIELD && pl_is_users(holder) &&
            !(holder->route & PL_ROUTE_GRAPH) && holder->path != holder->variable->name) {
            see(state, (pl_hold){holder, .is_proxy = true});
            has_proxy = true;
        }
    }
    if (sighting->others & PL_OTHERS_DIRECT && !has_proxy)
        see(state, (pl_hold){0});
    if (sighting->others & PL_OTHERS_GRAPH)
        see(state, (pl_hold){.through_graph = true});
}

static uint32_t visit_at(const pl_study *study, uint32_t search) {
    uint32_t position = study->heap->holders->searches.items[search].position;
    return pl_visit_of(&study->visits, position ? position - 1 : 0);
}

/* A variable lets go between statements, so one that is missing during a visit was gone at its
 * start. That does not follow if the previous search fell within the visit too. */
static uint32_t visit_gone_by(const pl_study *study, uint32_t search) {
    const pl_search *searches = study->heap->holders->searches.items;
    uint32_t visit = visit_at(study, search);
    const pl_visit *within = &study->visits.all.items[visit];
    bool is_first = search && searches[search - 1].position <= within->start;
    bool is_within = pl_map_get_pointer(&study->visits.path_by_stack,
                                        (uintptr_t)searches[search].stack) == within->path;
    return is_first && is_within ? visit : visit + 1;
}

static uint32_t last_search_before(const pl_holders *holders, uint32_t from, uint32_t position) {
    size_t later =
        PL_FIRST_WHERE(i, holders->searches.count, holders->searches.items[i].position > position);
    return (uint32_t)PL_MAX(later, from + 1ULL) - 1;
}

/* Whether a holder is a container, or a running total, which collects graphs as a list does. */
static bool collects(const pl_study *study, const pl_holder *holder) {
    return pl_is_container(holder) ||
           (holder && study->storing_edits.count && pl_storing_edit_of(study, holder));
}

static void read_sightings(const pl_study *study, const allocation_site *site, uint32_t object,
                           sighteds *list) {
    reading state = {.site = site, .list = list};
    const pl_holders *holders = study->heap->holders;
    /* Until it has a name, what holds a new object is the statement that is making it. */
    bool is_named = false;
    list->count = 0;
    PL_EACH_SIGHTING (sighting, holders, object) {
        const pl_sighting *next = pl_sighting_at(holders, sighting->next);
        state.from = sighting->search;
        state.to = next ? PL_MAX(next->search, sighting->search + 1) - 1
                        : last_search_before(holders, sighting->search,
                                             study->heap->objects.items[object].released);
        see_all(&state, holders, sighting);
        PL_EACH (one, list)
            if (one->last_seen < sighting->search && one->gone == PL_NONE)
                one->gone = is_named || one->hold.through_graph
                                ? visit_gone_by(study, sighting->search)
                                : visit_at(study, one->last_seen) + 1;
        state.had_container = state.had_others = false;
        PL_EACH (one, list) {
            bool is_container = one->hold.is_heir || collects(study, one->hold.holder);
            is_named |= one->hold.holder != NULL;
            state.had_container |= one->last_seen >= state.from && is_container;
            state.had_others |= one->last_seen >= state.from && !is_container;
        }
    }
}

static uint32_t visits_to(const pl_path *path, uint32_t up_to) {
    return (uint32_t)pl_count_below(path->visits.items, path->visits.count, up_to + 1);
}

static void add_release_point(typical_holder *of, release_point new) {
    size_t at = 0;
    for (size_t i = 0; i < of->release_point_count; i++) {
        /* A first iteration has fewer visits, since it has nothing old to release. */
        if (of->release_points[i].path == new.path &&
            of->release_points[i].ordinal == new.ordinal) {
            of->release_points[i].age = PL_MAX(of->release_points[i].age, new.age);
            return;
        }
        at += of->release_points[i].age <= new.age;
    }
    if (at == MOST_RELEASE_POINTS)
        return;
    of->release_point_count = PL_MIN(of->release_point_count + 1, MOST_RELEASE_POINTS);
    memmove(of->release_points + at + 1, of->release_points + at,
            (of->release_point_count - 1 - at) * sizeof new);
    of->release_points[at] = new;
}

static uint64_t fate_key(const pl_study *study, const typical_holder *of, const pl_object *object) {
    const pl_heap *heap = study->heap;
    return pl_hash((uintptr_t)of,
                   object->released == PL_NONE ? 0 : pl_stack_of(heap, object->released)->key);
}

static void learn(pl_study *study, allocation_site *site, const pl_object *object,
                  const sighted *one) {
    typical_holder **link = &site->typical_holders;
    while (*link && !is_same(&(*link)->hold, &one->hold))
        link = &(*link)->next;
    if (!*link) {
        *link = pl_arena_new(study->arena, typical_holder, 1);
        (*link)->hold = one->hold;
    }
    typical_holder *of = *link;
    of->objects++;
    of->hold.is_sole &= one->hold.is_sole;
    uint32_t born = pl_visit_of(&study->visits, object->made);
    uint64_t key = fate_key(study, of, object);
    /* What a loop makes last is never replaced, which says nothing of the rest. */
    const pl_indexes *makings = &study->visits.all.items[born].path->visits;
    uint32_t last =
        makings->count > 1 && *pl_last(makings) == born ? born : visit_at(study, one->last_seen);
    uint64_t age = PL_MAX(last, born) - born + 1;
    pl_map_put(&study->typical_holders->oldest, key,
               PL_MAX(age, pl_map_get(&study->typical_holders->oldest, key)));
    if (one->gone > born && one->gone < study->visits.all.count) {
        const pl_path *path = study->visits.all.items[one->gone].path;
        add_release_point(of,
                          (release_point){path, visits_to(path, one->gone) - visits_to(path, born),
                                          one->gone - born});
    }
}

void pl_learn_typical_holders(pl_study *study) {
    const pl_heap *heap = study->heap;
    typical_holders *all = study->typical_holders = pl_arena_new(study->arena, typical_holders, 1);
    if (!heap->holders)
        return;
    PL_EACH (search, &heap->holders->searches)
        pl_path_of(&study->visits, search->stack);
    for (uint32_t object = 0; object < heap->objects.count; object++) {
        const pl_tensor *tensor = &study->tensors->all.items[object];
        if (!pl_first_sighting(heap->holders, object) || tensor->role >= PL_ROLE_STATE ||
            heap->objects.items[object].made < heap->first_detailed)
            continue;
        allocation_site *site = pl_map_get_pointer(&all->allocation_sites, tensor->allocation_site);
        if (!site) {
            site = pl_arena_new(study->arena, allocation_site, 1);
            pl_map_put_pointer(&all->allocation_sites, tensor->allocation_site, site);
        }
        site->objects++;
        read_sightings(study, site, object, &all->own);
        PL_EACH (one, &all->own)
            learn(study, site, &heap->objects.items[object], one);
    }
}

/* The first visit, later than one at which it is known to hold, by which a typical holder has let
 * go. */
static uint32_t expected_release_point(const pl_study *study, const typical_holder *of,
                                       const pl_object *object, uint32_t still_holds) {
    uint32_t born = pl_visit_of(&study->visits, object->made);
    uint64_t youngest = pl_map_get(&study->typical_holders->oldest, fate_key(study, of, object));
    uint32_t first = PL_NONE;
    for (const release_point *one = of->release_points;
         one < of->release_points + of->release_point_count; one++) {
        size_t index = visits_to(one->path, born) + one->ordinal - 1;
        if (one->age < youngest || index >= one->path->visits.count)
            continue;
        /* A branch that runs only now and then may come sooner than the usual release point. That
         * counts if the object is by then older than any that was seen to be held. */
        uint32_t visit = one->path->visits.items[index];
        if (visit > still_holds && (first == PL_NONE || visit - born >= youngest))
            first = PL_MIN(first, visit);
    }
    return first;
}

void pl_holds_on(const pl_study *study, uint32_t index, pl_holds *holds) {
    const pl_object *object = &study->heap->objects.items[index];
    const allocation_site *site =
        pl_map_get_pointer(&study->typical_holders->allocation_sites,
                           study->tensors->all.items[index].allocation_site);
    holds->count = 0;
    if (!site)
        return;
    read_sightings(study, site, index, &study->typical_holders->own);
    for (const typical_holder *of = site->typical_holders; of; of = of->next) {
        const sighted *own = find_sighted(&study->typical_holders->own, &of->hold);
        /* A variable that held one object among many, as `first = out` does, is no typical holder.
         */
        if (!own && of->hold.holder && of->objects == 1 && site->objects > 2 &&
            !of->release_point_count)
            continue;
        uint32_t gone =
            expected_release_point(study, of, object, own ? visit_at(study, own->last_seen) : 0);
        gone = own ? PL_MIN(gone, own->gone) : gone;
        pl_hold hold = own ? own->hold : of->hold;
        hold.until = gone >= study->visits.all.count
                         ? object->released
                         : PL_MIN(pl_visit_start(&study->visits, gone), object->released);
        pl_push(holds, hold);
    }
}

void pl_forget_typical_holders(pl_study *study) {
    if (!study->typical_holders)
        return;
    pl_map_free(&study->typical_holders->allocation_sites);
    pl_map_free(&study->typical_holders->oldest);
    pl_array_free(&study->typical_holders->own);
}
