/* Says what holds each object. Searches see only some iterations, so what they saw of one object
 * is taken to be the habit of its family: the objects that the same call makes each time. That a
 * holder has let go is remembered as "by the k-th visit to this statement". */
#include "analysis/tensors/study.h"

enum {
    MOST_PARTINGS = 8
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
} parting;

typedef struct habit {
    pl_hold hold;
    uint32_t objects; /* On how many it was seen. */
    uint32_t parting_count;
    parting partings[MOST_PARTINGS]; /* The youngest first. */
    struct habit *next;
} habit;

typedef struct {
    uint32_t objects; /* How many of them a search saw. */
    habit *habits;
} family;

typedef struct pl_habits {
    pl_map families;
    pl_map
        oldest; /* By habit and place of release: 1 more than the greatest age at which it held. */
    sighteds own;
} habits;

static bool is_same(const pl_hold *left, const pl_hold *right) {
    return left->through_graph == right->through_graph &&
           (left->holder ? left->holder->variable : NULL) ==
               (right->holder ? right->holder->variable : NULL);
}

static sighted *find_sighted(const sighteds *list, const pl_hold *hold) {
    PL_EACH (one, list)
        if (is_same(&one->hold, hold))
            return one;
    return NULL;
}

static void see(sighteds *list, const pl_holder *holder, bool through_graph, uint32_t search) {
    sighted now = {{holder, through_graph, 0}, search, PL_NONE};
    sighted *known = find_sighted(list, &now.hold);
    if (known)
        *known = now;
    else
        pl_push(list, now);
}

static uint32_t visit_at(const pl_study *study, uint32_t search) {
    uint32_t gap = study->process->holders->searches.items[search].gap;
    return pl_visit_of(&study->visits, gap ? gap - 1 : 0);
}

/* A variable lets go between statements, so one that is missing during a visit was gone at its
 * start. That does not follow if the previous search fell within the visit too. */
static uint32_t visit_gone_by(const pl_study *study, uint32_t search) {
    const pl_search *searches = study->process->holders->searches.items;
    uint32_t visit = visit_at(study, search);
    const pl_visit *within = &study->visits.all.items[visit];
    bool is_first = search && searches[search - 1].gap <= within->start;
    bool is_within = pl_map_get_pointer(&study->visits.path_by_stack,
                                        (uintptr_t)searches[search].stack) == within->path;
    return is_first && is_within ? visit : visit + 1;
}

static uint32_t last_search_before(const pl_holders *holders, uint32_t from, uint32_t gap) {
    size_t low = from;
    for (size_t high = holders->searches.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (holders->searches.items[middle].gap <= gap)
            low = middle;
        else
            high = middle;
    }
    return (uint32_t)low;
}

static void read_sightings(const pl_study *study, uint32_t object, sighteds *list) {
    const pl_holders *holders = study->process->holders;
    /* Until it has a name, what holds a new object is the statement that is making it. */
    bool is_named = false;
    list->count = 0;
    PL_EACH_SIGHTING (sighting, holders, object) {
        const pl_sighting *next = pl_sighting_at(holders, sighting->next);
        uint32_t last = next ? PL_MAX(next->search, sighting->search + 1) - 1
                             : last_search_before(holders, sighting->search,
                                                  study->process->objects.items[object].released);
        PL_EACH_HOLDER (holder, holders, sighting)
            see(list, pl_is_users(holder) ? holder : NULL, holder->route & PL_ROUTE_GRAPH, last);
        if (sighting->others & PL_OTHERS_DIRECT)
            see(list, NULL, false, last);
        if (sighting->others & PL_OTHERS_GRAPH)
            see(list, NULL, true, last);
        PL_EACH (one, list)
            if (one->last_seen < sighting->search && one->gone == PL_NONE)
                one->gone = is_named || one->hold.through_graph
                                ? visit_gone_by(study, sighting->search)
                                : visit_at(study, one->last_seen) + 1;
        PL_EACH (one, list)
            is_named |= one->hold.holder != NULL;
    }
}

static uint32_t visits_to(const pl_path *path, uint32_t up_to) {
    return (uint32_t)pl_count_below(path->visits.items, path->visits.count, up_to + 1);
}

static void add_parting(habit *of, parting new) {
    size_t at = 0;
    for (size_t i = 0; i < of->parting_count; i++) {
        /* A first iteration has fewer visits, since it has nothing old to release. */
        if (of->partings[i].path == new.path && of->partings[i].ordinal == new.ordinal) {
            of->partings[i].age = PL_MAX(of->partings[i].age, new.age);
            return;
        }
        at += of->partings[i].age <= new.age;
    }
    if (at == MOST_PARTINGS)
        return;
    of->parting_count = PL_MIN(of->parting_count + 1, MOST_PARTINGS);
    memmove(of->partings + at + 1, of->partings + at, (of->parting_count - 1 - at) * sizeof new);
    of->partings[at] = new;
}

static uint64_t fate_key(const pl_study *study, const habit *of, const pl_object *object) {
    const pl_process *process = study->process;
    return pl_hash((uintptr_t)of,
                   object->released == PL_NONE ? 0 : pl_stack_of(process, object->released)->key);
}

static void learn(pl_study *study, family *kin, const pl_object *object, const sighted *one) {
    habit **link = &kin->habits;
    while (*link && !is_same(&(*link)->hold, &one->hold))
        link = &(*link)->next;
    if (!*link) {
        *link = pl_arena_new(study->arena, habit, 1);
        (*link)->hold = one->hold;
    }
    habit *of = *link;
    of->objects++;
    uint32_t born = pl_visit_of(&study->visits, object->made);
    uint64_t key = fate_key(study, of, object);
    /* What a loop makes last is never replaced, which says nothing of the rest. */
    const pl_indexes *makings = &study->visits.all.items[born].path->visits;
    uint32_t last =
        makings->count > 1 && *pl_last(makings) == born ? born : visit_at(study, one->last_seen);
    uint64_t age = PL_MAX(last, born) - born + 1;
    pl_map_put(&study->habits->oldest, key, PL_MAX(age, pl_map_get(&study->habits->oldest, key)));
    if (one->gone > born && one->gone < study->visits.all.count) {
        const pl_path *path = study->visits.all.items[one->gone].path;
        add_parting(of, (parting){path, visits_to(path, one->gone) - visits_to(path, born),
                                  one->gone - born});
    }
}

void pl_learn_habits(pl_study *study) {
    const pl_process *process = study->process;
    habits *all = study->habits = pl_arena_new(study->arena, habits, 1);
    if (!process->holders)
        return;
    PL_EACH (search, &process->holders->searches)
        pl_path_of(&study->visits, search->stack);
    for (uint32_t object = 0; object < process->objects.count; object++) {
        const pl_tensor *tensor = &study->tensors->all.items[object];
        if (!pl_first_sighting(process->holders, object) || tensor->role >= PL_ROLE_STATE ||
            process->objects.items[object].made < process->first_detailed)
            continue;
        family *kin = pl_map_get_pointer(&all->families, tensor->family);
        if (!kin) {
            kin = pl_arena_new(study->arena, family, 1);
            pl_map_put_pointer(&all->families, tensor->family, kin);
        }
        kin->objects++;
        read_sightings(study, object, &all->own);
        PL_EACH (one, &all->own)
            learn(study, kin, &process->objects.items[object], one);
    }
}

/* The first visit, later than one at which it is known to hold, by which a habit has let go. */
static uint32_t expected_parting(const pl_study *study, const habit *of, const pl_object *object,
                                 uint32_t still_holds) {
    uint32_t born = pl_visit_of(&study->visits, object->made);
    uint64_t youngest = pl_map_get(&study->habits->oldest, fate_key(study, of, object));
    uint32_t first = PL_NONE;
    for (const parting *one = of->partings; one < of->partings + of->parting_count; one++) {
        size_t index = visits_to(one->path, born) + one->ordinal - 1;
        if (one->age < youngest || index >= one->path->visits.count)
            continue;
        /* A branch that runs only now and then may come sooner than the usual parting. That counts
         * if the object is by then older than any that was seen to be held. */
        uint32_t visit = one->path->visits.items[index];
        if (visit > still_holds && (first == PL_NONE || visit - born >= youngest))
            first = PL_MIN(first, visit);
    }
    return first;
}

void pl_holds_on(const pl_study *study, uint32_t index, pl_holds *holds) {
    const pl_object *object = &study->process->objects.items[index];
    const family *kin =
        pl_map_get_pointer(&study->habits->families, study->tensors->all.items[index].family);
    holds->count = 0;
    if (!kin)
        return;
    read_sightings(study, index, &study->habits->own);
    for (const habit *of = kin->habits; of; of = of->next) {
        const sighted *own = find_sighted(&study->habits->own, &of->hold);
        /* A variable that held one object among many, as `first = out` does, is no habit. */
        if (!own && of->hold.holder && of->objects == 1 && kin->objects > 2 && !of->parting_count)
            continue;
        uint32_t gone =
            expected_parting(study, of, object, own ? visit_at(study, own->last_seen) : 0);
        gone = own ? PL_MIN(gone, own->gone) : gone;
        pl_hold hold = own ? own->hold : of->hold;
        hold.until = gone >= study->visits.all.count
                         ? object->released
                         : PL_MIN(pl_visit_start(&study->visits, gone), object->released);
        pl_push(holds, hold);
    }
}

void pl_forget_habits(pl_study *study) {
    pl_map_free(&study->habits->families);
    pl_map_free(&study->habits->oldest);
    pl_array_free(&study->habits->own);
}
