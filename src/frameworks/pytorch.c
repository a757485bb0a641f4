/* PyTorch, with its distributed packages and the usual launchers of its jobs. */
#include "frameworks/framework.h"

const pl_framework pl_pytorch = {
    .name = "PyTorch",
    .space_prefix = "torch:",
    .parent_prefix = "",
    .paths[PL_PATHS_INSTALLED_BINARY] = "*/torchinductor_*",
    .paths[PL_PATHS_GENERATED] = "*/torchinductor_*",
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
};
