#include "model/operations.h"

#include "model/tensors.h"

const char *pl_operation_kind(unsigned kind) {
    static const char *const names[PL_EVENT_HOST_COPY + 1] = {
        [PL_LAUNCH] = "launch",   [PL_UPLOAD] = "upload",   [PL_DOWNLOAD] = "download",
        [PL_COPY] = "copy",       [PL_FILL] = "fill",       [PL_MAP] = "map",
        [PL_MIGRATE] = "migrate", [PL_EVENT_WAIT] = "wait", [PL_EVENT_OPERATOR] = "operator"};
    return names[kind];
}

pl_detail pl_detail_of(const pl_heap *heap, uint32_t event) {
    pl_detail detail = event < heap->details.count ? heap->details.items[event] : (pl_detail){0};
    const pl_operator *called = pl_operator_at(heap, event);
    if (!detail.name)
        detail.name = called && called->name ? called->name
                                             : pl_operation_kind(heap->events.items[event].kind);
    return detail;
}

pl_span pl_span_of(const pl_heap *heap, uint32_t event) {
    const pl_event *asked = &heap->events.items[event];
    pl_detail detail = pl_detail_of(heap, event);
    if (detail.started)
        return (pl_span){detail.started, detail.device_ns};
    return (pl_span){asked->time - detail.waited_ns, asked->queue ? 0 : detail.waited_ns};
}

const char *pl_queue_name(pl_arena *arena, const pl_heap *heap, uint32_t queue) {
    if (!queue)
        return heap->kind == PL_HEAP_TENSOR ? "operators" : "waits and calls";
    uint32_t space = heap->queues.items[queue].space;
    return pl_intern_format(arena, "%s queue %u",
                            space == PL_NONE ? "device" : heap->spaces.items[space].name, queue);
}
