/* Arrays, counted as their elements tightly packed, and the descriptors through which a kernel
 * reaches memory that is not among its arguments. */
#include "probes/cuda/blocks.h"
#include "probes/cuda/hooks.h"

enum {
    MOST_LEVELS = 64,
    BITS = 8,
};

static bool is_within(CUarray_format format, CUarray_format first, CUarray_format last) {
    return format >= first && format <= last;
}

/* Returns 0 for a format that is not known. */
static uint64_t element_bits(CUarray_format format, uint64_t channels) {
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
    case CU_AD_FORMAT_UNORM_INT8X1 ... CU_AD_FORMAT_UNORM_INT8X4:
    case CU_AD_FORMAT_SNORM_INT8X1 ... CU_AD_FORMAT_SNORM_INT8X4:
        return 8 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1 ... CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1 ... CU_AD_FORMAT_SNORM_INT16X4:
        return 16 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 32 * channels;
    case CU_AD_FORMAT_UNORM_INT_101010_2:
        return 32;
    case CU_AD_FORMAT_NV12:
        return 12;
    case CU_AD_FORMAT_BC1_UNORM ... CU_AD_FORMAT_BC1_UNORM_SRGB:
    case CU_AD_FORMAT_BC4_UNORM ... CU_AD_FORMAT_BC4_SNORM:
        return 4;
    default:
        return is_within(format, CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB) ? 8 : 0;
    }
}

static uint64_t bytes_of(const CUDA_ARRAY3D_DESCRIPTOR *shape, uint64_t bits, unsigned levels) {
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    bool has_layers = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    uint64_t elements = 0, now = 0;
    for (unsigned level = 0; level < PL_MIN(PL_MAX(levels, 1), MOST_LEVELS); level++) {
        uint64_t before = now;
        now = PL_MAX(shape->Width >> level, 1) * PL_MAX(shape->Height >> level, 1) *
              PL_MAX(shape->Depth >> (has_layers ? 0 : level), 1);
        elements += now == before ? 0 : now;
    }
    return elements * bits / BITS;
}

static pl_cu_block *array_of(const pl_cu_call *call, const void *handle) {
    return pl_map_get_pointer(&call->state->arrays, (uintptr_t)handle);
}

/* `handle` is where the driver has put the new one. The levels of a mipmap have their own. */
static void add_array(pl_cu_call *call, const void *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                      unsigned levels, pl_escape escape) {
    if (!call->context)
        return;
    uint64_t bits = element_bits(shape->Format, shape->NumChannels), key = 0;
    if (!bits)
        pl_cu_note_once(call, PL_CU_NOTE_FORMAT,
                        "Some CUDA arrays have a format whose size is not known, and are left out");
    pl_cu_request request = {call->context->space, bytes_of(shape, bits, levels), .escape = escape};
    uint32_t object = request.bytes ? pl_cu_record_object(call, &request) : 0;
    if (!object)
        return;
    memcpy(&key, handle, sizeof key);
    pl_cu_block *array = pl_cu_new_entry(&call->state->arrays, key, sizeof *array);
    bool is_plain =
        shape->Format <= CU_AD_FORMAT_FLOAT || shape->Format >= CU_AD_FORMAT_UNORM_INT8X1;
    if (array)
        *array = (pl_cu_block){.size = request.bytes,
                               .element = is_plain ? bits / BITS : 0,
                               .pitch = is_plain ? shape->Width * bits / BITS : 0,
                               .rows = PL_MAX(shape->Height, 1),
                               .context = call->context,
                               .object = object,
                               .escaped = escape};
}

static bool has_shape(const pl_cu_call *call) {
    return call->result == CUDA_SUCCESS || call->result == CUDA_ERROR_OUT_OF_MEMORY;
}

static void after_array(pl_cu_call *call, const void *parameters) {
    const cuArrayCreate_v2_params *is = parameters;
    const CUDA_ARRAY_DESCRIPTOR *flat = is->pAllocateArray;
    if (has_shape(call))
        add_array(call, is->pHandle,
                  &(CUDA_ARRAY3D_DESCRIPTOR){flat->Width, flat->Height, 0, flat->Format,
                                             flat->NumChannels, 0},
                  1, 0);
}

static void after_array_3d(pl_cu_call *call, const void *parameters) {
    const cuArray3DCreate_v2_params *is = parameters;
    if (has_shape(call))
        add_array(call, is->pHandle, is->pAllocateArray, 1, 0);
}

static void after_mipmap(pl_cu_call *call, const void *parameters) {
    const cuMipmappedArrayCreate_params *is = parameters;
    if (has_shape(call))
        add_array(call, is->pHandle, is->pMipmappedArrayDesc, is->numMipmapLevels,
                  PL_ESCAPE_DESCRIPTOR);
}

/* Afterwards another thread may have the handle. */
static bool before_destroy(pl_cu_call *call, const void *parameters) {
    CUarray handle = ((const cuArrayDestroy_params *)parameters)->hArray;
    pl_cu_take_stack(call);
    pl_cu_block *array = array_of(call, handle);
    if (array && array->object)
        pl_record_fields(call->thread, PL_RECORD(RELEASE, array->object, call->stack));
    pl_map_remove(&call->state->arrays, (uintptr_t)handle);
    pl_free(array, sizeof *array);
    return false;
}

/* The array is the second parameter of each of these calls. */
static void after_reference(pl_cu_call *call, const void *parameters) {
    const cuTexRefSetArray_params *is = parameters;
    pl_cu_escape(call, array_of(call, is->hArray), PL_ESCAPE_DESCRIPTOR);
}

/* So is the description, for textures and surfaces alike. */
static void after_texture(pl_cu_call *call, const void *parameters) {
    const CUDA_RESOURCE_DESC *is = ((const cuSurfObjectCreate_params *)parameters)->pResDesc;
    if (is->resType == CU_RESOURCE_TYPE_ARRAY)
        pl_cu_escape(call, array_of(call, is->res.array.hArray), PL_ESCAPE_DESCRIPTOR);
    else if (is->resType != CU_RESOURCE_TYPE_MIPMAPPED_ARRAY)
        pl_cu_escape_address(call, is->res.linear.devPtr, PL_ESCAPE_DESCRIPTOR);
}

/* And the address is the third of the two calls that bind a texture reference. */
static void after_bound_address(pl_cu_call *call, const void *parameters) {
    const cuTexRefSetAddress_v2_params *is = parameters;
    pl_cu_escape_address(call, is->dptr, PL_ESCAPE_DESCRIPTOR);
}

static void after_tensor_map(pl_cu_call *call, const void *parameters) {
    const cuTensorMapEncodeTiled_params *is = parameters;
    pl_cu_escape_address(call, (uintptr_t)is->globalAddress, PL_ESCAPE_DESCRIPTOR);
}

static void after_new_address(pl_cu_call *call, const void *parameters) {
    const cuTensorMapReplaceAddress_params *is = parameters;
    pl_cu_escape_address(call, (uintptr_t)is->globalAddress, PL_ESCAPE_DESCRIPTOR);
}

const pl_cu_hook pl_cu_array_hooks[] = {
    PL_CU_HOOK(cuArrayCreate_v2, PL_CU_ALWAYS, after_array),
    PL_CU_HOOK(cuArray3DCreate_v2, PL_CU_ALWAYS, after_array_3d),
    PL_CU_HOOK(cuMipmappedArrayCreate, PL_CU_ALWAYS, after_mipmap),
    PL_CU_HOOK(cuArrayDestroy, PL_CU_QUIET, NULL, before_destroy),
    PL_CU_HOOK(cuMipmappedArrayDestroy, PL_CU_QUIET, NULL, before_destroy),
    PL_CU_HOOK(cuArrayGetPlane, PL_CU_QUIET, after_reference),
    PL_CU_HOOK(cuTexRefSetArray, PL_CU_QUIET, after_reference),
    PL_CU_HOOK(cuSurfRefSetArray, PL_CU_QUIET, after_reference),
    PL_CU_HOOK(cuTexObjectCreate, PL_CU_QUIET, after_texture),
    PL_CU_HOOK(cuSurfObjectCreate, PL_CU_QUIET, after_texture),
    PL_CU_HOOK(cuTexRefSetAddress_v2, PL_CU_QUIET, after_bound_address),
    PL_CU_HOOK(cuTexRefSetAddress2D_v3, PL_CU_QUIET, after_bound_address),
    PL_CU_HOOK(cuTensorMapEncodeTiled, PL_CU_QUIET, after_tensor_map),
    PL_CU_HOOK(cuTensorMapEncodeIm2col, PL_CU_QUIET, after_tensor_map),
    PL_CU_HOOK(cuTensorMapEncodeIm2colWide, PL_CU_QUIET, after_tensor_map),
    PL_CU_HOOK(cuTensorMapReplaceAddress, PL_CU_QUIET, after_new_address),
    {0},
};
