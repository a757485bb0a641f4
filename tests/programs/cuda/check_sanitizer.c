/* Compiles only if what the probe declares of the Sanitizer API is what NVIDIA's headers do. */
#include "capture/deep/runtime/tally.h"
#include "probes/cuda/sanitizer_api.h"

#include <sanitizer_callbacks.h>
#include <sanitizer_patching.h>

#include <stddef.h>

#define SAME(ours, theirs) _Static_assert((int)PL_##ours == (int)SANITIZER_##theirs, #ours)
#define PLACED(ours, member, theirs, own)                                                          \
    _Static_assert(offsetof(pl_san_##ours, member) == offsetof(Sanitizer_##theirs, own), #member)

SAME(SAN_DRIVER_API, CB_DOMAIN_DRIVER_API);
SAME(SAN_RESOURCE, CB_DOMAIN_RESOURCE);
SAME(SAN_LAUNCH, CB_DOMAIN_LAUNCH);
SAME(SAN_API_EXIT, API_EXIT);
SAME(SAN_CONTEXT_GOES, CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
SAME(SAN_MODULE_LOADED, CBID_RESOURCE_MODULE_LOADED);
SAME(SAN_MODULE_GOES, CBID_RESOURCE_MODULE_UNLOAD_STARTING);
SAME(SAN_LAUNCH_BEGIN, CBID_LAUNCH_BEGIN);
SAME(SAN_LAUNCH_END, CBID_LAUNCH_END);
SAME(SAN_GLOBAL_ACCESS, INSTRUCTION_GLOBAL_MEMORY_ACCESS);
SAME(SAN_COPY_IN, INSTRUCTION_MEMCPY_ASYNC);
#if LAST_INSTRUCTION >= 30
SAME(SAN_BULK_IN, INSTRUCTION_BULK_COPY_GLOBAL_TO_SHARED);
#endif
#if LAST_INSTRUCTION >= 35
SAME(SAN_BULK_OUT, INSTRUCTION_BULK_COPY_SHARED_TO_GLOBAL);
SAME(SAN_BULK_REDUCE, INSTRUCTION_BULK_REDUCTION_SHARED_TO_GLOBAL);
#endif
#if LAST_INSTRUCTION >= 43
SAME(SAN_TMA_LOAD, INSTRUCTION_TMA_LOAD);
SAME(SAN_TMA_STORE, INSTRUCTION_TMA_STORE);
#endif
_Static_assert(SANITIZER_MEMORY_DEVICE_FLAG_PREFETCH == 8, "patch.cu has this number");
SAME(TALLY_READS, MEMORY_DEVICE_FLAG_READ);
SAME(TALLY_WRITES, MEMORY_DEVICE_FLAG_WRITE);
PLACED(call, function, CallbackData, functionName);
PLACED(call, parameters, CallbackData, functionParams);
PLACED(call, result, CallbackData, functionReturnValue);
PLACED(call, symbol, CallbackData, symbolName);
PLACED(call, context, CallbackData, context);
PLACED(call, site, CallbackData, callbackSite);
PLACED(context, context, ResourceContextData, context);
PLACED(module, context, ResourceModuleData, context);
PLACED(launch, context, LaunchData, context);
PLACED(module, module, ResourceModuleData, module);
PLACED(launch, stream, LaunchData, hStream);
PLACED(launch, module, LaunchData, module);
PLACED(launch, function, LaunchData, function);
PLACED(launch, name, LaunchData, functionName);
PLACED(launch, launch, LaunchData, hLaunch);
