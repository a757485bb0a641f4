/* Launches of kernels. */
#include "probes/cuda/deep.h"
#include "probes/cuda/hooks.h"

static void launch(pl_cu_call *call, CUstream stream, pl_cu_arguments arguments) {
    arguments.name = call->data->symbolName;
    if (call->data->callbackSite == CUPTI_API_ENTER) {
        pl_cu_note_arguments(call, &arguments);
        return;
    }
    pl_cu_learn_layout(call, &arguments, call->state->captures > 0);
    pl_cu_command command = pl_cu_start_command(call, PL_LAUNCH, stream, 0);
    command.name = arguments.name ? pl_text_id(call->thread, arguments.name) : 0;
    pl_cu_use_arguments(&command, &arguments);
    pl_cu_finish_command(&command);
}

static void on_launch(pl_cu_call *call, const void *parameters) {
    const cuLaunchKernel_params *is = parameters;
    launch(call, is->hStream,
           (pl_cu_arguments){is->f, NULL, is->kernelParams, is->extra, is->sharedMemBytes});
}

static void on_configured(pl_cu_call *call, const void *parameters) {
    const cuLaunchKernelEx_params *is = parameters;
    if (is->config)
        launch(call, is->config->hStream,
               (pl_cu_arguments){is->f, NULL, is->kernelParams, is->extra,
                                 is->config->sharedMemBytes});
}

static void on_cooperative(pl_cu_call *call, const void *parameters) {
    const cuLaunchCooperativeKernel_params *is = parameters;
    launch(call, is->hStream,
           (pl_cu_arguments){is->f, NULL, is->kernelParams, NULL, is->sharedMemBytes});
}

static void launch_unread(pl_cu_call *call, CUstream stream) {
    pl_cu_command command = pl_cu_start_command(call, PL_LAUNCH, stream, 0);
    pl_cu_use_arguments(&command, &(pl_cu_arguments){0});
    pl_cu_finish_command(&command);
}

static void after_on_devices(pl_cu_call *call, const void *parameters) {
    const cuLaunchCooperativeKernelMultiDevice_params *is = parameters;
    for (unsigned i = 0; i < is->numDevices; i++)
        launch_unread(call, is->launchParamsList[i].hStream);
}

/* The arguments of these were set by earlier calls. */
static void after_old_launch(pl_cu_call *call, const void *parameters) {
    (void)parameters;
    launch_unread(call, NULL);
}

static void after_old_async(pl_cu_call *call, const void *parameters) {
    launch_unread(call, ((const cuLaunchGridAsync_params *)parameters)->hStream);
}

static void after_decompress(pl_cu_call *call, const void *parameters) {
    const cuMemBatchDecompressAsync_params *is = parameters;
    pl_cu_command command = pl_cu_start_command(call, PL_LAUNCH, is->stream, 0);
    pl_cu_use_pointers(&command, is->paramsArray, is->count * sizeof *is->paramsArray);
    pl_cu_finish_command(&command);
}

static bool before_unload(pl_cu_call *call, const void *parameters) {
    (void)parameters;
    pl_cu_forget_layouts(call->state);
    return false;
}

const pl_cu_hook pl_cu_launch_hooks[] = {
    PL_CU_TWINS(cuLaunchKernel, _ptsz, PL_CU_WORKS | PL_CU_LAUNCHES, on_launch),
    PL_CU_TWINS(cuLaunchKernelEx, _ptsz, PL_CU_WORKS | PL_CU_LAUNCHES, on_configured),
    PL_CU_TWINS(cuLaunchCooperativeKernel, _ptsz, PL_CU_WORKS | PL_CU_LAUNCHES, on_cooperative),
    PL_CU_HOOK(cuLaunchCooperativeKernelMultiDevice, PL_CU_WORKS, after_on_devices),
    PL_CU_HOOK(cuLaunch, PL_CU_WORKS, after_old_launch),
    PL_CU_HOOK(cuLaunchGrid, PL_CU_WORKS, after_old_launch),
    PL_CU_HOOK(cuLaunchGridAsync, PL_CU_WORKS, after_old_async),
    PL_CU_TWINS(cuMemBatchDecompressAsync, _ptsz, PL_CU_WORKS, after_decompress),
    PL_CU_HOOK(cuModuleUnload, PL_CU_QUIET, NULL, before_unload),
    PL_CU_HOOK(cuLibraryUnload, PL_CU_QUIET, NULL, before_unload),
    {0},
};
