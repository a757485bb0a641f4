/* CUPTI serves one subscriber, so the probe gives it up when the program starts a profiler of its
 * own. From CUDA 13.3 it can serve several, but only if all use its second interface, and
 * torch.profiler uses the first. */
#ifndef PL_PROBES_CUDA_HANDOVER_H
#define PL_PROBES_CUDA_HANDOVER_H

#include "probes/cuda/api.h"

bool pl_cu_program_has_cupti(void);

/* Call it once the probe has subscribed, and has found all of its functions in `library`. */
void pl_cu_prepare_handover(void *library, CUpti_SubscriberHandle subscriber);

#endif
