/* Packages that Python programs often use beside their framework. */
#include "frameworks/framework.h"

const pl_framework pl_python_packages = {
    .name = "Python packages",
    .names[PL_NAMES_PLAIN_RESULT] = "numpy.*",
    .names[PL_NAMES_TRANSPARENT_CONTEXT] = "tqdm",
    .names[PL_NAMES_DEBUGGER] = "embed",
    .names[PL_NAMES_FAMILIAR_MODULE] =
        "einops numpy scipy pandas sklearn matplotlib PIL cv2 tqdm wandb mlflow",
};
