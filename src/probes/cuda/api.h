/* The functions of CUPTI and of the driver that the probe calls. Both are found at run time. */
#ifndef PL_PROBES_CUDA_API_H
#define PL_PROBES_CUDA_API_H

#include <cupti.h>

#include <stdbool.h>

#define PL_CUPTI_FUNCTIONS(X)                                                                      \
    X(cuptiSubscribe)                                                                              \
    X(cuptiUnsubscribe)                                                                            \
    X(cuptiEnableCallback)                                                                         \
    X(cuptiGetCallbackName)                                                                        \
    X(cuptiGetDeviceId)                                                                            \
    X(cuptiGetTimestamp)                                                                           \
    X(cuptiFinalize)                                                                               \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityDisable)                                                                        \
    X(cuptiActivityFlushAll)                                                                       \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)

/* NVIDIA promises no query within a callback, so they are few, and any may be NULL. */
#define PL_CU_QUERIES(X)                                                                           \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuFuncGetAttribute)                                                                          \
    X(cuKernelGetAttribute)                                                                        \
    X(cuDeviceGetName)                                                                             \
    X(cuDeviceGetUuid_v2)                                                                          \
    X(cuFuncGetParamInfo)                                                                          \
    X(cuKernelGetParamInfo)

typedef struct {
#define PL_CU_MEMBER(name) __typeof__(&name) name;
    PL_CUPTI_FUNCTIONS(PL_CU_MEMBER)
    PL_CU_QUERIES(PL_CU_MEMBER)
    PL_CU_MEMBER(cuCtxGetDevice) /* For deep mode, which has no CUPTI to ask. */
#undef PL_CU_MEMBER
} pl_cu_functions;

/* Filled in before the first callback. */
extern pl_cu_functions pl_cu;

/* Whether the user has listed a word in PEAKLINE_CUDA. */
bool pl_cu_switch_is_on(const char *word);

#endif
