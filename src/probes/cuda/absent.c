/* Takes the probe's place in a build without NVIDIA's headers. */
#include "base/features.h"
#include "capture/probes/table.h"
#include "probes/cuda/unseen.h"

int InitializeInjection(void) {
    pl_thread *thread = pl_cu_first_injection() ? pl_enter() : NULL;
    if (thread) {
        pl_record_unseen(thread, PL_UNSEEN_ANY, "The program uses CUDA, but " PL_WITHOUT_CUDA);
        pl_leave(thread);
    }
    return 1;
}

const pl_probe pl_cuda_probe = {0};
