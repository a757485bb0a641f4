/* Images. A driver lays them out as it likes, so sizes and ranges are those of the pixels packed
 * row after row. */
#include "probes/opencl/command.h"

typedef struct {
    uint64_t pixel, row, slice, total; /* In bytes. */
} layout;

static size_t ask(cl_mem image, cl_image_info name) {
    size_t value = 0;
    pl_cl_next.clGetImageInfo(image, name, sizeof value, &value, NULL);
    return PL_MAX(value, 1);
}

/* In an array of one-dimensional images, the second coordinate picks the image. */
static layout layout_of(cl_mem image) {
    cl_mem_object_type type = 0;
    pl_cl_next.clGetMemObjectInfo(image, CL_MEM_TYPE, sizeof type, &type, NULL);
    bool is_array = type == CL_MEM_OBJECT_IMAGE1D_ARRAY || type == CL_MEM_OBJECT_IMAGE2D_ARRAY;
    layout is = {.pixel = ask(image, CL_IMAGE_ELEMENT_SIZE)};
    is.row = is.pixel * ask(image, CL_IMAGE_WIDTH);
    is.slice = is.row * (type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? 1 : ask(image, CL_IMAGE_HEIGHT));
    is.total = is.slice * ask(image, is_array ? CL_IMAGE_ARRAY_SIZE : CL_IMAGE_DEPTH);
    return is;
}

/* For a failed creation, where there is no image to query. Returns 0 for an extension's format. */
static uint64_t pixel_size(const cl_image_format *format) {
    static const struct {
        cl_uint name, bytes;
    } packed[] = {{CL_UNORM_SHORT_565, 2}, {CL_UNORM_SHORT_555, 2}, {CL_UNORM_INT_101010, 4}},
      types[] = {{CL_SNORM_INT8, 1},    {CL_UNORM_INT8, 1},     {CL_SIGNED_INT8, 1},
                 {CL_UNSIGNED_INT8, 1}, {CL_SNORM_INT16, 2},    {CL_UNORM_INT16, 2},
                 {CL_SIGNED_INT16, 2},  {CL_UNSIGNED_INT16, 2}, {CL_HALF_FLOAT, 2},
                 {CL_SIGNED_INT32, 4},  {CL_UNSIGNED_INT32, 4}, {CL_FLOAT, 4}},
      orders[] = {{CL_R, 1},    {CL_A, 1},     {CL_INTENSITY, 1}, {CL_LUMINANCE, 1}, {CL_DEPTH, 1},
                  {CL_RG, 2},   {CL_RA, 2},    {CL_RGBA, 4},      {CL_BGRA, 4},      {CL_ARGB, 4},
                  {CL_ABGR, 4}, {CL_sRGBA, 4}, {CL_sBGRA, 4}};
    for (size_t i = 0; i < PL_COUNT(packed); i++)
        if (packed[i].name == format->image_channel_data_type)
            return packed[i].bytes;
    for (size_t i = 0; i < PL_COUNT(types); i++)
        for (size_t j = 0; j < PL_COUNT(orders); j++)
            if (types[i].name == format->image_channel_data_type &&
                orders[j].name == format->image_channel_order)
                return (uint64_t)types[i].bytes * orders[j].bytes;
    return 0;
}

static uint64_t pixel_count(const cl_image_desc *shape) {
    switch (shape->image_type) {
    case CL_MEM_OBJECT_IMAGE1D_ARRAY:
        return shape->image_width * shape->image_array_size;
    case CL_MEM_OBJECT_IMAGE2D:
        return shape->image_width * shape->image_height;
    case CL_MEM_OBJECT_IMAGE2D_ARRAY:
        return shape->image_width * shape->image_height * shape->image_array_size;
    case CL_MEM_OBJECT_IMAGE3D:
        return shape->image_width * shape->image_height * shape->image_depth;
    default:
        return shape->image_width;
    }
}

static cl_mem made(pl_cl_request request, const cl_image_format *format, const cl_image_desc *shape,
                   cl_mem image, const cl_int *status) {
    if (!format || !shape)
        return image;
    request.parent = shape->buffer;
    request.size = image ? layout_of(image).total : pixel_size(format) * pixel_count(shape);
    pl_cl_made(&request, image, *status);
    return image;
}

cl_mem pl_clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                        const cl_image_desc *shape, void *host, cl_int *status) {
    status = status ? status : &(cl_int){0};
    return made((pl_cl_request){PL_ANCHOR, context, flags, .host = host}, format, shape,
                pl_cl_next.clCreateImage(context, flags, format, shape, host, status), status);
}

cl_mem pl_clCreateImageWithProperties(cl_context context, const cl_mem_properties *list,
                                      cl_mem_flags flags, const cl_image_format *format,
                                      const cl_image_desc *shape, void *host, cl_int *status) {
    status = status ? status : &(cl_int){0};
    return made(
        (pl_cl_request){PL_ANCHOR, context, pl_cl_flags_with(list, flags), .host = host}, format,
        shape,
        pl_cl_next.clCreateImageWithProperties(context, list, flags, format, shape, host, status),
        status);
}

cl_mem pl_clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                          size_t width, size_t height, size_t row_pitch, void *host,
                          cl_int *status) {
    status = status ? status : &(cl_int){0};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, width, height, .image_depth = 1};
    return made(
        (pl_cl_request){PL_ANCHOR, context, flags, .host = host}, format, &shape,
        pl_cl_next.clCreateImage2D(context, flags, format, width, height, row_pitch, host, status),
        status);
}

cl_mem pl_clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                          size_t width, size_t height, size_t depth, size_t row_pitch,
                          size_t slice_pitch, void *host, cl_int *status) {
    status = status ? status : &(cl_int){0};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE3D, width, height, .image_depth = depth};
    return made((pl_cl_request){PL_ANCHOR, context, flags, .host = host}, format, &shape,
                pl_cl_next.clCreateImage3D(context, flags, format, width, height, depth, row_pitch,
                                           slice_pitch, host, status),
                status);
}

static pl_cl_use pixels(cl_int status, cl_mem image, pl_cl_sizes origin, pl_cl_sizes region) {
    if (status != CL_SUCCESS)
        return (pl_cl_use){.handle = image};
    layout is = layout_of(image);
    uint64_t offset = origin[0] * is.pixel + origin[1] * is.row + origin[2] * is.slice;
    return (pl_cl_use){
        .handle = image,
        .range = {offset, region[0] * is.pixel, region[1], is.row, region[2], is.slice}};
}

cl_int pl_clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                             pl_cl_sizes origin, pl_cl_sizes region, size_t row_pitch,
                             size_t slice_pitch, void *host, cl_uint count, const cl_event *after,
                             cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_DOWNLOAD, queue, blocking, count, after, event);
    cl_int status = pl_cl_next.clEnqueueReadImage(queue, image, blocking, origin, region, row_pitch,
                                                  slice_pitch, host, count, after, &command.event);
    pl_cl_use from = pixels(status, image, origin, region);
    return pl_cl_transferred(&command, status, pl_range_bytes(&from.range), from,
                             (pl_cl_use){.address = host, .mode = PL_CL_MAY_USE});
}

cl_int pl_clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                              pl_cl_sizes origin, pl_cl_sizes region, size_t row_pitch,
                              size_t slice_pitch, const void *host, cl_uint count,
                              const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_UPLOAD, queue, blocking, count, after, event);
    cl_int status =
        pl_cl_next.clEnqueueWriteImage(queue, image, blocking, origin, region, row_pitch,
                                       slice_pitch, host, count, after, &command.event);
    pl_cl_use to = pixels(status, image, origin, region);
    return pl_cl_transferred(&command, status, pl_range_bytes(&to.range),
                             (pl_cl_use){.address = host}, to);
}

cl_int pl_clEnqueueCopyImage(cl_command_queue queue, cl_mem from, cl_mem to,
                             pl_cl_sizes from_origin, pl_cl_sizes to_origin, pl_cl_sizes region,
                             cl_uint count, const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_COPY, queue, false, count, after, event);
    cl_int status = pl_cl_next.clEnqueueCopyImage(queue, from, to, from_origin, to_origin, region,
                                                  count, after, &command.event);
    pl_cl_use source = pixels(status, from, from_origin, region);
    return pl_cl_transferred(&command, status, pl_range_bytes(&source.range), source,
                             pixels(status, to, to_origin, region));
}

cl_int pl_clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer,
                                     pl_cl_sizes origin, pl_cl_sizes region, size_t offset,
                                     cl_uint count, const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_COPY, queue, false, count, after, event);
    cl_int status = pl_cl_next.clEnqueueCopyImageToBuffer(queue, image, buffer, origin, region,
                                                          offset, count, after, &command.event);
    pl_cl_use from = pixels(status, image, origin, region);
    uint64_t bytes = pl_range_bytes(&from.range);
    return pl_cl_transferred(&command, status, bytes, from, pl_cl_part(buffer, offset, bytes));
}

cl_int pl_clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image,
                                     size_t offset, pl_cl_sizes origin, pl_cl_sizes region,
                                     cl_uint count, const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_COPY, queue, false, count, after, event);
    cl_int status = pl_cl_next.clEnqueueCopyBufferToImage(queue, buffer, image, offset, origin,
                                                          region, count, after, &command.event);
    pl_cl_use to = pixels(status, image, origin, region);
    uint64_t bytes = pl_range_bytes(&to.range);
    return pl_cl_transferred(&command, status, bytes, pl_cl_part(buffer, offset, bytes), to);
}

cl_int pl_clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void *colour,
                             pl_cl_sizes origin, pl_cl_sizes region, cl_uint count,
                             const cl_event *after, cl_event *event) {
    pl_cl_command command = PL_CL_COMMAND(PL_FILL, queue, false, count, after, event);
    cl_int status = pl_cl_next.clEnqueueFillImage(queue, image, colour, origin, region, count,
                                                  after, &command.event);
    pl_cl_use to = pixels(status, image, origin, region);
    return pl_cl_transferred(&command, status, pl_range_bytes(&to.range), (pl_cl_use){0}, to);
}

void *pl_clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking,
                           cl_map_flags flags, pl_cl_sizes origin, pl_cl_sizes region,
                           size_t *row_pitch, size_t *slice_pitch, cl_uint count,
                           const cl_event *after, cl_event *event, cl_int *status) {
    status = status ? status : &(cl_int){0};
    pl_cl_command command = PL_CL_COMMAND(PL_MAP, queue, blocking, count, after, event);
    void *host =
        pl_cl_next.clEnqueueMapImage(queue, image, blocking, flags, origin, region, row_pitch,
                                     slice_pitch, count, after, &command.event, status);
    pl_cl_use use = pixels(*status, image, origin, region);
    use.mode = pl_cl_map_mode(flags);
    pl_cl_transferred(&command, *status, pl_range_bytes(&use.range), use, (pl_cl_use){0});
    return host;
}
