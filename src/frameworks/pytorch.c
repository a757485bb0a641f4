/* PyTorch, with its distributed packages and the usual launchers of its jobs. */
#include "frameworks/framework.h"

/* In whatever folder Inductor keeps its cache, a file that it generates is named by a hash. */
#define INDUCTOR_FILE "*/?\?/c???????????????????????????????????????????????????"

const pl_framework pl_pytorch = {
    .name = "PyTorch",
    .space_prefix = "torch:",
    .parent_prefix = "",
    .paths[PL_PATHS_INSTALLED_BINARY] =
        "*/torchinductor_* " INDUCTOR_FILE ".so " INDUCTOR_FILE ".main.so",
    .paths[PL_PATHS_GENERATED] = "*/torchinductor_* " INDUCTOR_FILE ".py",
    .paths[PL_PATHS_COMMON_PACKAGE] = "*-packages/torch/*",
    .paths[PL_PATHS_MODULE_CALL] = "*/torch/nn/modules/*",
    .paths[PL_PATHS_COLLECTIVE] = "*/torch/distributed/distributed_c10d.py",
    .paths[PL_PATHS_COLLECTIVE_WRAPPER] = "c10d_logger.py",
    .names[PL_NAMES_LAUNCHER] = "torchrun torch.distributed.run accelerate deepspeed",
    .names[PL_NAMES_JOB_SETUP] = "*init_process_group* *destroy_process_group* *new_group*",
    .names[PL_NAMES_RESHAPING_OPERATOR] = "aten::view aten::reshape",
    .names[PL_NAMES_BACKWARD_THREAD] = "torch::autograd::Engine::thread_*",
    .names[PL_NAMES_GRAPH_DEPENDENT_OPERATOR] = "aten::lstm",
    .hints[PL_HINT_GRAPH_DEPENDENT] =
        "Without graphs, an LSTM takes other kernels, which may change last digits.",
    .own_tensors = {{"*/torch/nn/parallel/distributed.py", "DDP's buffers"},
                    {"*/torch/distributed/fsdp/*", "FSDP's buffers"}},
    .names[PL_NAMES_ADVANCING_METHOD] = "step",
    .names[PL_NAMES_PLAIN_BASE] = "torch.nn.Module",
    .names[PL_NAMES_NEW_CONTAINER] = "zeros tensor",
    .names[PL_NAMES_TRANSPARENT_CONTEXT] =
        "torch no_grad inference_mode enable_grad set_grad_enabled autocast record_function "
        "no_sync accumulate",
    .names[PL_NAMES_FAMILIAR_MODULE] = "torch torchvision torchaudio torchmetrics",
    .names[PL_NAMES_BACKWARD_FUNCTION] = "backward manual_backward grad",
    .names[PL_NAMES_WITHOUT_GRAPH] =
        "item detach detach_ data tolist numpy shape size dim ndim numel dtype device is_cuda "
        "argmax argmin argsort indices multinomial eq ne lt le gt ge equal allclose any all "
        "isnan isinf isfinite long int bool zeros_like ones_like empty_like rand_like "
        "randn_like keys format decode batch_decode",
    .names[PL_NAMES_ABOUT_GRAPH] = "requires_grad requires_grad_ grad_fn is_leaf",
    .names[PL_NAMES_GRAPH_GUARD] = "requires_grad is_grad_enabled",
    .names[PL_NAMES_GRAD_MODE_QUERY] = "is_grad_enabled",
    .names[PL_NAMES_GRAD_MODE_SWITCH] = "set_grad_enabled",
    .names[PL_NAMES_FORWARD_METHOD] = "forward __call__",
    .names[PL_NAMES_HOOK_REGISTRATION] = "*hook*",
    .names[PL_NAMES_FORWARD_HOOK] = "register_forward_hook register_forward_pre_hook",
    .names[PL_NAMES_READS_GRADIENTS] = "*grad_norm* *gradients*",
    .names[PL_NAMES_APPLIES_GRADIENTS] = "step unscale_",
    .names[PL_NAMES_CLEARS_GRADIENTS] = "zero_grad",
    .names[PL_NAMES_ADDS_PARAMETERS] = "add_param_group",
    .names[PL_NAMES_REGISTERS_STATE] = "register_buffer register_parameter",
    .names[PL_NAMES_RAW_ADDRESS] = "data_ptr",
    .names[PL_NAMES_STREAM] = "Stream",
};
