/* One address can belong to several objects: a pool's first object starts where its segment does.
 * Label the innermost. A host block at the address is labelled too, since it is in another
 * space. */
#include "capture/probes/table.h"
#include "probes/marks/marks.h"

bool pl_label(const void *address, const char *name) {
    pl_thread *thread = name && pl_memory_wanted() ? pl_enter() : NULL;
    if (!thread)
        return false;
    uint32_t object = pl_pool_object_at(address);
    uint32_t block = object ? 0 : PL_ASK_PROBES(block_at, (address));
    if (!object && address)
        object = PL_ASK_PROBES(object_at, (address));
    pl_restamp(thread);
    if (object || block)
        pl_record_label(thread, object, block, name);
    pl_leave(thread);
    return object || block;
}
