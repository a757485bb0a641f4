/* Decides which of the tensors that get a gradient are parameters.
 *
 * An input can get one too: `x = torch.randn(..., requires_grad=True)` for a gradient penalty or a
 * saliency map. And a parameter need not be declared: `w = torch.randn(..., requires_grad=True)`
 * with `w -= rate * w.grad`. So a tensor that the probe did not call a parameter is judged by what
 * the program does with it. */
#include "load/records/loader.h"

static bool is_updated(const pl_heap *heap, uint32_t index) {
    const unsigned writes = PL_USE_DECLARED | PL_USE_WRITE;
    uint32_t first_gradient = heap->tensors->all.items[index].first_gradient;
    PL_EACH_USE (use, heap, &heap->objects.items[index])
        if (use->event >= first_gradient && (use->mode & writes) == writes)
            return true;
    return false;
}

/* Finds the allocation sites that allocate again after one of their tensors got a gradient, as the
 * site of a batch does. A model's layers may share a site too, but all come before any backward
 * pass. */
static void find_remade(const pl_heap *heap, pl_map *remade) {
    pl_map earliest = {0};
    for (size_t i = 0; i < heap->objects.count; i++) {
        const pl_tensor *tensor = &heap->tensors->all.items[i];
        uint64_t known = pl_map_get(&earliest, tensor->allocation_site);
        if (known && known - 1 <= heap->objects.items[i].made)
            pl_map_put(remade, tensor->allocation_site, 1);
        if (tensor->first_gradient != PL_NONE && (!known || tensor->first_gradient < known))
            pl_map_put(&earliest, tensor->allocation_site, tensor->first_gradient + 1ULL);
    }
    pl_map_free(&earliest);
}

static bool acts_as_parameter(const pl_heap *heap, uint32_t index, const pl_map *remade) {
    const pl_tensor *tensor = &heap->tensors->all.items[index];
    /* A checkpoint's input gets a gradient too, but an operator within the network made it. */
    const pl_operator *maker = pl_operator_at(heap, tensor->made_by);
    if (tensor->nn_module || (maker && maker->makes_nodes))
        return false;
    return is_updated(heap, index) ||
           !(tensor->enters_nn_module || pl_map_get(remade, tensor->allocation_site));
}

/* Searches see only some iterations, so if one tensor is a leaf, mark all from its allocation
 * site. */
static void find_leaves(const pl_heap *heap) {
    pl_map allocation_sites = {0};
    pl_tensor *all = heap->tensors->all.items;
    for (uint32_t i = 0; i < heap->objects.count; i++)
        PL_EACH_SIGHTING (sighting, heap->holders, i)
            PL_EACH_HOLDER (holder, heap->holders, sighting)
                if (holder->route & PL_ROUTE_LEAF)
                    pl_map_put(&allocation_sites, all[i].allocation_site, 1);
    for (size_t i = 0; allocation_sites.count && i < heap->objects.count; i++)
        all[i].is_leaf = pl_map_get(&allocation_sites, all[i].allocation_site);
    pl_map_free(&allocation_sites);
}

void pl_settle_roles(pl_heap *heap) {
    pl_map remade = {0};
    pl_tensor *all = heap->tensors->all.items;
    find_remade(heap, &remade);
    for (uint32_t i = 0; i < heap->objects.count; i++)
        if (all[i].first_gradient != PL_NONE && acts_as_parameter(heap, i, &remade))
            all[i].role = PL_ROLE_PARAMETER;
    PL_EACH (tensor, &heap->tensors->all) {
        if (tensor->owner == PL_NONE || all[tensor->owner].role == PL_ROLE_PARAMETER)
            continue;
        tensor->owner = PL_NONE;
        if (tensor->role == PL_ROLE_GRADIENT)
            tensor->role = PL_ROLE_TEMPORARY;
    }
    find_leaves(heap);
    pl_map_free(&remade);
}
