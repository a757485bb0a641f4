/* Takes the probe's place in a build without the OpenCL headers. A loader asks for the layer only
 * in a program that uses OpenCL, so that is when to say what is missing. */
#include "base/features.h"
#include "capture/probes/table.h"
#include "capture/recorder.h"

enum {
    INVALID_VALUE = -30
};

PL_EXPORT int32_t clGetLayerInfo(uint32_t name, size_t size, void *value, const size_t *size_out);
PL_EXPORT int32_t clInitLayer(void);

int32_t clGetLayerInfo(uint32_t name, size_t size, void *value, const size_t *size_out) {
    (void)name, (void)size, (void)value, (void)size_out;
    pl_thread *thread = pl_enter();
    if (thread) {
        pl_record_note(thread, "The program uses OpenCL, but " PL_WITHOUT_OPENCL);
        pl_leave(thread);
    }
    return INVALID_VALUE;
}

int32_t clInitLayer(void) {
    return INVALID_VALUE;
}

const pl_probe pl_opencl_probe = {0};
