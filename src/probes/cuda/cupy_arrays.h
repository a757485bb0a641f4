/* The arrays within CuPy's pool, as the spaces `cupy:N`. The CuPy probe tells of their lifetimes,
 * and the driver's calls give their uses. */
#ifndef PL_PROBES_CUDA_CUPY_ARRAYS_H
#define PL_PROBES_CUDA_CUPY_ARRAYS_H

#include "capture/probes/table.h"
#include "probes/cuda/blocks.h"

/* For the segment that CuPy has just been given, and for one that is about to be forgotten. The
 * first lets go of the lock. */
void pl_cupy_add_segment(pl_cu_call *call, uint64_t start);
void pl_cupy_drop_segment(pl_cu_call *call, const pl_cu_block *segment);

/* Records a command, with the operands that the state has gathered, as an operator. */
void pl_cupy_record_operator(pl_cu_call *call, uint32_t name, bool uses_everything);

extern const pl_cupy_driver pl_cu_cupy_driver;

#endif
