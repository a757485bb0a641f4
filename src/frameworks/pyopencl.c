/* PyOpenCL, with its arrays and pools. */
#include "frameworks/framework.h"

const pl_framework pl_pyopencl = {
    .name = "PyOpenCL",
    .space_prefix = "pyopencl:",
    .parent_prefix = "opencl:",
    .buffer_attribute = ".base_data",
    .names[PL_NAMES_SETS_KERNEL_ARGUMENT] = "set_arg set_args",
    .names[PL_NAMES_LAUNCHES_KERNEL] = "enqueue_nd_range_kernel",
    .names[PL_NAMES_PURE_MODULE] = "pyopencl",
    .names[PL_NAMES_PURE_METHOD] = "set",
    .names[PL_NAMES_VIEWING] = "Array get_sub_region with_queue",
    .names[PL_NAMES_PLAIN_METHOD] = "finish flush get release",
    .names[PL_NAMES_PLAIN_ATTRIBUTE] = "allocator context offset queue",
    .names[PL_NAMES_WRITTEN_ARGUMENT] = "enqueue_copy:1 get:1",
};
