/* NumPy, whose names the arrays of CuPy and PyOpenCL share. */
#include "frameworks/framework.h"

const pl_framework pl_numpy = {
    .name = "NumPy",
    .names[PL_NAMES_PURE_MODULE] = "numpy",
    .names[PL_NAMES_IMPURE_IN_MODULE] =
        "fromfile fromiter genfromtxt load loadtxt memmap save savetxt savez seterr set_printoptions",
    .names[PL_NAMES_PURE_METHOD] = "astype copy fill flatten tobytes",
    .names[PL_NAMES_VIEWING] =
        "array_split as_strided asanyarray asarray ascontiguousarray asfortranarray atleast_* "
        "broadcast_to conj diagonal dsplit expand_dims flip fliplr flipud frombuffer hsplit imag "
        "moveaxis nditer ravel real require reshape rollaxis rot90 sliding_window_view split "
        "squeeze swapaxes transpose view vsplit",
    .names[PL_NAMES_PLAIN_METHOD] =
        "all any astype copy flatten max mean min std sum tobytes tolist",
    .names[PL_NAMES_PLAIN_ATTRIBUTE] = "device dtype flags itemsize nbytes ndim shape size strides",
    /* Most are `out`, given by its position. */
    .names[PL_NAMES_WRITTEN_ARGUMENT] =
        "at:0 copyto:0 fill_diagonal:0 place:0 put:0 put_along_axis:0 putmask:0 abs:1 absolute:1 "
        "ceil:1 cos:1 exp:1 floor:1 log:1 negative:1 rint:1 sin:1 sqrt:1 square:1 tanh:1 add:2 "
        "divide:2 dot:2 matmul:2 maximum:2 minimum:2 mod:2 multiply:2 power:2 subtract:2 clip:3",
};
