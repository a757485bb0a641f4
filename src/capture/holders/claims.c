/* Works out which variables lead to each piece of memory, and records that. */
#include "capture/holders/search.h"

enum {
    MOST_CLAIMS = 6
};

#define EACH_EDGE(to, search, vertex)                                                              \
    for (const uint32_t *to = (search)->edges.items + (vertex)->first_edge,                        \
                        *end_##to = to + (vertex)->edge_count;                                     \
         to < end_##to; to++)

static unsigned route_into(const pl_vertex *from, const pl_vertex *to, unsigned route) {
    if (to->kind == PL_VERTEX_NODE)
        return route | PL_ROUTE_GRAPH | (from->scalar ? PL_ROUTE_SCALAR : 0);
    if (from->kind == PL_VERTEX_NODE && to->kind != PL_VERTEX_MEMORY)
        return route | PL_ROUTE_LEAF;
    if (from->kind == PL_VERTEX_FUNCTION && to->kind == PL_VERTEX_TUPLE)
        return route | PL_ROUTE_CLOSURE;
    if (to->kind == PL_VERTEX_MEMORY && from->scalar && !(route & PL_ROUTE_GRAPH))
        return route | PL_ROUTE_SCALAR;
    return route | (to->kind == PL_VERTEX_TRACEBACK ? PL_ROUTE_TRACEBACK : 0);
}

static void add_others(pl_holder_search *search, uint32_t index, unsigned others, bool are_own) {
    pl_vertex *vertex = &search->vertices.items[index];
    others = vertex->kind == PL_VERTEX_NODE ? PL_OTHERS_GRAPH : others;
    are_own &= others & PL_OTHERS_DIRECT;
    if (others & ~vertex->others || are_own > vertex->has_own_others) {
        vertex->others |= others;
        vertex->has_own_others |= are_own;
        pl_push(&search->queue, index);
    }
}

/* Every frame of pandas has the names of its columns in a tiny array of Arrow's. */
static bool passes_labels(const pl_holder_search *search, uint32_t claim) {
    for (; claim; claim = search->claims.items[claim - 1].parent)
        if (search->vertices.items[search->claims.items[claim - 1].vertex].is_labels)
            return true;
    return false;
}

/* A dictionary such as Hugging Face's ModelOutput has each entry as an attribute too, and changes
 * both together. `other` is the claim from which the attribute leads on. */
static bool mirrors_entries(const pl_holder_search *search, uint32_t dict, uint32_t other) {
    const pl_vertex *vertex = &search->vertices.items[search->claims.items[dict - 1].vertex];
    return vertex->kind == PL_VERTEX_DICT && !pl_py_is((pl_py_object *)vertex->key, "dict") &&
           (other == dict || search->claims.items[other - 1].parent == dict);
}

/* After `self.old = self.new`, self has two ways to one tensor, and clearing either frees nothing.
 * The ways within one tensor or graph do not count. */
static void note_second_way(pl_holder_search *search, const pl_vertex *vertex, pl_claim second) {
    for (uint32_t at = vertex->claims; at; at = search->claims.items[at - 1].next) {
        pl_claim *first = &search->claims.items[at - 1];
        if (first->variable != second.variable)
            return;
        if (first->parent && !((first->route ^ second.route) & PL_ROUTE_GRAPH))
            first->has_rival |= vertex->kind < PL_VERTEX_MEMORY
                                    ? !mirrors_entries(search, first->parent, second.parent)
                                    : first->last_python != second.last_python;
    }
}

/* Notes that a variable reaches a vertex. A library's variable may claim only unclaimed
 * vertices. */
static void claim(pl_holder_search *search, pl_claim wanted, bool is_users) {
    pl_vertex *vertex = &search->vertices.items[wanted.vertex];
    bool through_graph = wanted.route & PL_ROUTE_GRAPH;
    if (!through_graph && (vertex->delicate || (!wanted.parent && vertex->role >= PL_ROLE_STATE)))
        search->variables.items[wanted.variable].flags |= PL_VARIABLE_DELICATE;
    if (vertex->has_columns && !passes_labels(search, wanted.parent))
        search->variables.items[wanted.variable].flags |= PL_VARIABLE_COLUMNS;
    wanted.last_python = vertex->kind < PL_VERTEX_MEMORY || !wanted.parent
                             ? wanted.vertex
                             : search->claims.items[wanted.parent - 1].last_python;
    if (is_users && vertex->stamps[through_graph] == wanted.variable + 1) {
        search->variables.items[wanted.variable].has_second_way |=
            !through_graph && vertex->edge_count;
        note_second_way(search, vertex, wanted);
    }
    if (vertex->stamps[through_graph] == wanted.variable + 1 ||
        (!vertex->edge_count && vertex->kind != PL_VERTEX_MEMORY) || (!is_users && vertex->claims))
        return;
    vertex->stamps[through_graph] = wanted.variable + 1;
    wanted.next = vertex->claims;
    if (vertex->claim_count == MOST_CLAIMS || !pl_try_push(&search->claims, wanted)) {
        add_others(search, wanted.vertex, through_graph ? PL_OTHERS_GRAPH : PL_OTHERS_DIRECT, true);
        return;
    }
    vertex->claims = (uint32_t)search->claims.count;
    vertex->claim_count++;
}

/* The vertex of a claim, if it is a Python object that is reached without a graph. Otherwise NULL.
 */
static pl_vertex *python_vertex_of(const pl_holder_search *search, const pl_claim *one) {
    pl_vertex *vertex = &search->vertices.items[one->vertex];
    return vertex->kind < PL_VERTEX_MEMORY && !(one->route & PL_ROUTE_GRAPH) ? vertex : NULL;
}

/* Plays out `del` for the variable whose claims start at `first`, by counting references as Python
 * does. After `self.on_end = self.save` the object refers to itself, so its count never gets to 0,
 * and all that it holds waits for the garbage collector. */
static void mark_outlasting(pl_holder_search *search, size_t first) {
    pl_vertex *vertices = search->vertices.items;
    pl_claim *start = search->claims.items + first,
             *end = search->claims.items + search->claims.count;
    for (pl_claim *one = start; one < end; one++)
        if (python_vertex_of(search, one))
            EACH_EDGE (to, search, &vertices[one->vertex])
                vertices[*to].referrers++;
    /* The queue may have entries that are waiting for spread_others. */
    size_t waiting = search->queue.count;
    for (pl_claim *one = start; one < end; one++)
        if (python_vertex_of(search, one) && !vertices[one->vertex].referrers)
            pl_push(&search->queue, one->vertex);
    while (search->queue.count > waiting) {
        const pl_vertex *freed = &vertices[search->queue.items[--search->queue.count]];
        EACH_EDGE (to, search, freed)
            if (vertices[*to].referrers && !--vertices[*to].referrers &&
                vertices[*to].kind < PL_VERTEX_MEMORY)
                pl_push(&search->queue, *to);
    }
    for (pl_claim *one = start; one < end; one++)
        if (vertices[one->vertex].referrers ||
            (one->parent && search->claims.items[one->parent - 1].route & PL_ROUTE_OUTLASTS))
            one->route |= PL_ROUTE_OUTLASTS;
    for (pl_claim *one = start; one < end; one++)
        if (python_vertex_of(search, one))
            EACH_EDGE (to, search, &vertices[one->vertex])
                vertices[*to].referrers = 0;
}

static void claim_for(pl_holder_search *search, uint32_t number) {
    pl_root *variable = &search->variables.items[number];
    bool is_users = !(variable->flags & PL_VARIABLE_INSTALLED);
    size_t first = search->claims.count;
    claim(search,
          (pl_claim){variable->vertex, number, .route = variable->is_cycle ? PL_ROUTE_CYCLE : 0},
          is_users);
    if (!is_users)
        add_others(search, variable->vertex, PL_OTHERS_DIRECT, true);
    for (size_t next = first; next < search->claims.count; next++) {
        pl_claim from = search->claims.items[next];
        const pl_vertex *vertex = &search->vertices.items[from.vertex];
        EACH_EDGE (to, search, vertex)
            claim(search,
                  (pl_claim){*to, number, (uint32_t)next + 1,
                             .route = route_into(vertex, &search->vertices.items[*to], from.route)},
                  is_users);
    }
    for (size_t i = first; is_users && i < search->claims.count; i++) {
        pl_claim *one = &search->claims.items[i];
        if (!one->has_rival &&
            (!one->parent || search->claims.items[one->parent - 1].route & PL_ROUTE_SOLE))
            one->route |= PL_ROUTE_SOLE;
    }
    if (variable->has_second_way)
        mark_outlasting(search, first);
}

/* Whether an edge is the last step of some user's variable's sole way to a vertex. */
static bool is_claimed_field(const pl_holder_search *search, const pl_vertex *from, uint32_t to) {
    const pl_claim *claims = search->claims.items;
    for (uint32_t at = search->vertices.items[to].claims; at; at = claims[at - 1].next)
        if (claims[at - 1].route & PL_ROUTE_SOLE && claims[at - 1].parent &&
            from->kind < PL_VERTEX_MEMORY &&
            &search->vertices.items[claims[claims[at - 1].parent - 1].vertex] == from)
            return true;
    return false;
}

static void spread_others(pl_holder_search *search) {
    for (uint32_t i = 0; i < search->vertices.count; i++)
        if (search->vertices.items[i].expected > search->vertices.items[i].found)
            add_others(search, i, PL_OTHERS_DIRECT, true);
    while (search->queue.count) {
        const pl_vertex *vertex =
            &search->vertices.items[search->queue.items[--search->queue.count]];
        EACH_EDGE (to, search, vertex)
            add_others(search, *to, vertex->others,
                       search->vertices.items[*to].kind < PL_VERTEX_MEMORY
                           ? vertex->others && !is_claimed_field(search, vertex, *to)
                           : vertex->has_own_others);
    }
}

/* Whatever a container holds inherits the container's role, unless it has a role of its own. */
static void spread_role(pl_holder_search *search, pl_role role) {
    for (uint32_t i = 0; i < search->vertices.count; i++)
        if (search->vertices.items[i].role == role)
            pl_push(&search->queue, i);
    while (search->queue.count) {
        const pl_vertex *vertex =
            &search->vertices.items[search->queue.items[--search->queue.count]];
        EACH_EDGE (to, search, vertex) {
            pl_vertex *held = &search->vertices.items[*to];
            if (!held->role && held->kind != PL_VERTEX_NODE) {
                held->role = role;
                pl_push(&search->queue, *to);
            }
        }
    }
}

void pl_stake_claims(pl_holder_search *search) {
    for (pl_role role = PL_ROLE_PARAMETER; role >= PL_ROLE_STATE; role--)
        spread_role(search, role);
    for (size_t i = search->claimed; i < search->variables.count; i++)
        if (!(search->variables.items[i].flags & PL_VARIABLE_INSTALLED))
            claim_for(search, (uint32_t)i);
    for (size_t i = search->claimed; i < search->variables.count; i++)
        if (search->variables.items[i].flags & PL_VARIABLE_INSTALLED)
            claim_for(search, (uint32_t)i);
    search->claimed = search->variables.count;
    spread_others(search);
}

static uint32_t variable_id(pl_holder_search *search, pl_root *variable) {
    if (variable->id)
        return variable->id;
    pl_thread *thread = search->thread;
    uint64_t fields[PL_VARIABLE_FIELDS] = {0,
                                           variable->flags,
                                           pl_text_id(thread, variable->name),
                                           pl_text_id(thread, variable->file),
                                           pl_text_id(thread, variable->function),
                                           variable->first_line};
    uint64_t key = pl_hash_bytes(0, fields, sizeof fields);
    variable->id = (uint32_t)pl_map_get(&search->variable_ids, key);
    if (!variable->id) {
        fields[PL_VARIABLE_ID] = variable->id = ++search->variable_count;
        pl_map_put(&search->variable_ids, key, variable->id);
        pl_record_fields(thread, PL_RECORD_VARIABLE, fields, PL_COUNT(fields));
    }
    return variable->id;
}

void pl_record_column_variables(pl_holder_search *search) {
    PL_EACH (variable, &search->variables)
        if ((variable->flags & (PL_VARIABLE_COLUMNS | PL_VARIABLE_INSTALLED)) ==
            PL_VARIABLE_COLUMNS)
            variable_id(search, variable);
}

/* A path stops where an autograd graph begins, so all claims beyond that point share one path. */
static uint32_t path_id(pl_holder_search *search, uint32_t number) {
    pl_claim *claims = search->claims.items;
    uint32_t end = number;
    while ((claims[end - 1].route & PL_ROUTE_GRAPH) && !claims[end - 1].path)
        end = claims[end - 1].parent;
    if (!claims[end - 1].path) {
        char path[PL_LONGEST_PATH];
        pl_write_path(search, end, path);
        claims[end - 1].path = pl_text_id(search->thread, path);
    }
    for (uint32_t at = number; at != end; at = claims[at - 1].parent)
        claims[at - 1].path = claims[end - 1].path;
    return claims[end - 1].path;
}

void pl_record_holders(pl_holder_search *search, pl_held_part part, uint32_t object, uint32_t index,
                       unsigned others, uint64_t *known) {
    const pl_vertex *vertex = index == PL_NONE ? &(pl_vertex){0} : &search->vertices.items[index];
    uint32_t claims[MOST_CLAIMS], count = 0;
    for (uint32_t at = vertex->claims; at; at = search->claims.items[at - 1].next)
        claims[count++] = at;
    uint64_t fields[PL_HELD_FIELDS + PL_HOLDER_FIELDS * MOST_CLAIMS] = {part, object,
                                                                        others | vertex->others};
    if (vertex->others & PL_OTHERS_DIRECT && !vertex->has_own_others && !others)
        fields[PL_HELD_OTHERS] |= PL_OTHERS_BY_FIELD;
    /* No advice frees sampled blocks, parameters, gradients or optimizer state, so one name is
     * enough. */
    bool lasts = vertex->role >= PL_ROLE_STATE || vertex->is_sample;
    if (lasts)
        fields[PL_HELD_OTHERS] = PL_OTHERS_DIRECT;
    size_t size = PL_HELD_FIELDS;
    for (uint32_t i = count; i-- > 0 && !(lasts && size > PL_HELD_FIELDS);
         size += PL_HOLDER_FIELDS) {
        const pl_claim *one = &search->claims.items[claims[i] - 1];
        fields[size + PL_HOLDER_VARIABLE] =
            variable_id(search, &search->variables.items[one->variable]);
        fields[size + PL_HOLDER_ROUTE] = one->route;
    }
    uint64_t hash = pl_hash_bytes(0, fields, size * sizeof *fields) | 1;
    if (hash == *known)
        return;
    *known = hash;
    for (size_t at = PL_HELD_FIELDS; at < size; at += PL_HOLDER_FIELDS)
        fields[at + PL_HOLDER_PATH] = path_id(search, claims[--count]);
    pl_record_fields(search->thread, PL_RECORD_HELD, fields, size);
}
