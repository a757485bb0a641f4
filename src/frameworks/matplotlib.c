/* Matplotlib. */
#include "frameworks/framework.h"

const pl_framework pl_matplotlib = {
    .name = "matplotlib",
    .paths[PL_PATHS_REGISTRY] = "*/matplotlib/*",
    .hints[PL_HINT_REGISTRY] = "pyplot holds all open figures, so end each with plt.close(figure)",
};
