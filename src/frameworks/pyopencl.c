/* PyOpenCL, with its arrays and pools. */
#include "frameworks/framework.h"

const pl_framework pl_pyopencl = {
    .name = "PyOpenCL",
    .space_prefix = "pyopencl:",
    .parent_prefix = "opencl:",
    .buffer_attribute = ".base_data",
};
