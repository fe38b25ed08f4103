#include "rectangle.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "driver_table.h"
#include "events.h"
#include "graph.h"
#include "list.h"
#include "device_memory.h"
#include "profile.h"
#include "registry.h"
#include "transfer.h"

enum { DEPOBJ_SIZE = 2 * sizeof(void *) };

/* The two innermost dimensions of a copy: `count` rows of `size` bytes. */
struct rows {
    uintptr_t to, from;
    size_t size, count;
    size_t to_stride, from_stride;
};

static struct stream *begin_copy(int device, enum event_kind kind, struct rows rows)
{
    struct stream *stream = registry_open_device(device);
    if (stream->profiled)
        profile_begin(stream, "omp_target_memcpy");
    event_record(&(struct event){
        .kind = kind, .device = device, .name = "device memory", .bytes = rows.size * rows.count});
    return stream;
}

static void end_copy(struct stream *stream)
{
    transfer_wait(stream);
    if (stream->profiled)
        profile_end(true);
    stream_close(stream);
}

static void transfer_rows(int device, enum direction direction, struct rows rows)
{
    struct stream *stream =
        begin_copy(device, direction == TO_DEVICE ? EVENT_COPY_TO : EVENT_COPY_FROM, rows);
    struct transfer transfer = {.size = rows.size, .count = rows.count};
    transfer.host = direction == TO_DEVICE ? rows.from : rows.to;
    transfer.host_stride = direction == TO_DEVICE ? rows.from_stride : rows.to_stride;
    transfer.device = direction == TO_DEVICE ? rows.to : rows.from;
    transfer.device_stride = direction == TO_DEVICE ? rows.to_stride : rows.from_stride;
    transfer_queue(stream, direction, &transfer);
    end_copy(stream);
}

/* Row by row: the driver may refuse a two-dimensional copy within a device for some strides. */
static void copy_within_device(int device, struct rows rows)
{
    struct stream *stream = begin_copy(device, EVENT_COPY_WITHIN, rows);
    for (size_t i = 0; i < rows.count; i++)
        ON_STREAM(stream, cuMemcpyDtoDAsync_v2, rows.to + i * rows.to_stride,
                  rows.from + i * rows.from_stride, rows.size);
    end_copy(stream);
}

/* The driver goes through the host's memory, unless the program has enabled peer access. */
static void copy_between_devices(int to_device, int from_device, struct rows rows)
{
    stream_close(registry_open_device(from_device)); /* it may have no context yet */
    CUcontext source = device_numbered(from_device)->context;
    struct stream *stream = begin_copy(to_device, EVENT_COPY_BETWEEN, rows);
    for (size_t i = 0; i < rows.count; i++)
        ON_STREAM(stream, cuMemcpyPeerAsync, rows.to + i * rows.to_stride, stream->device->context,
                  rows.from + i * rows.from_stride, source, rows.size);
    end_copy(stream);
}

static void copy_rows(int to_device, int from_device, struct rows rows)
{
    if (rows.to_stride == rows.size && rows.from_stride == rows.size) {
        rows.size *= rows.count;
        rows.count = 1;
    }
    if (to_device == OMP2PTX_HOST && from_device == OMP2PTX_HOST) {
        for (size_t i = 0; i < rows.count; i++)
            memmove((void *)(rows.to + i * rows.to_stride),
                    (void *)(rows.from + i * rows.from_stride), rows.size);
    } else if (from_device == OMP2PTX_HOST) {
        transfer_rows(to_device, TO_DEVICE, rows);
    } else if (to_device == OMP2PTX_HOST) {
        transfer_rows(from_device, TO_HOST, rows);
    } else if (to_device == from_device) {
        copy_within_device(to_device, rows);
    } else {
        copy_between_devices(to_device, from_device, rows);
    }
}

/* The bytes between neighbours along a dimension. */
static size_t stride(const struct omp2ptx_copy *copy, const struct omp2ptx_region *region,
                     int dimension)
{
    size_t bytes = copy->element_size;
    for (int inner = dimension + 1; inner < copy->rank; inner++)
        bytes *= region->dimensions[inner];
    return bytes;
}

static uintptr_t first_byte(const struct omp2ptx_copy *copy, const struct omp2ptx_region *region)
{
    uintptr_t address = (uintptr_t)region->address;
    for (int dimension = 0; dimension < copy->rank; dimension++)
        address += region->offsets[dimension] * stride(copy, region, dimension);
    return address;
}

static void copy_from_dimension(const struct omp2ptx_copy *copy, int dimension, uintptr_t to,
                                uintptr_t from)
{
    size_t to_stride = stride(copy, &copy->to, dimension);
    size_t from_stride = stride(copy, &copy->from, dimension);
    if (dimension + 2 < copy->rank) {
        for (size_t i = 0; i < copy->volume[dimension]; i++)
            copy_from_dimension(copy, dimension + 1, to + i * to_stride, from + i * from_stride);
        return;
    }
    size_t size = copy->volume[copy->rank - 1] * copy->element_size;
    size_t count = copy->rank > 1 ? copy->volume[dimension] : 1;
    copy_rows(copy->to.device, copy->from.device,
              (struct rows){to, from, size, count, to_stride, from_stride});
}

static void fill(const struct omp2ptx_copy *copy)
{
    if (copy->to.device == OMP2PTX_HOST) {
        memset(copy->to.address, copy->value, copy->volume[0]);
        return;
    }
    struct stream *stream = registry_open_device(copy->to.device);
    ON_STREAM(stream, cuMemsetD8Async, (uintptr_t)copy->to.address, (unsigned char)copy->value,
              copy->volume[0]);
    transfer_wait(stream);
    stream_close(stream);
}

static bool is_empty(const struct omp2ptx_copy *copy)
{
    for (int dimension = 0; dimension < copy->rank; dimension++)
        if (copy->volume[dimension] == 0)
            return true;
    return copy->element_size == 0;
}

static void perform(void *argument)
{
    const struct omp2ptx_copy *copy = argument;
    if (is_empty(copy))
        return;
    if (copy->from.address)
        copy_from_dimension(copy, 0, first_byte(copy, &copy->to), first_byte(copy, &copy->from));
    else
        fill(copy);
}

/* Also turns the region's device into one of ours, or OMP2PTX_HOST. */
static bool is_valid(struct omp2ptx_binary *binary, const struct omp2ptx_copy *copy,
                     struct omp2ptx_region *region)
{
    /* The outermost extent takes no part in addressing, and programs are loose about it. */
    for (int d = 1; d < copy->rank; d++)
        if (copy->volume[d] > region->dimensions[d] ||
            region->offsets[d] > region->dimensions[d] - copy->volume[d])
            return false;
    region->device = memory_resolve_device(binary, region->device);
    return region->device != OMP2PTX_INVALID_DEVICE;
}

static bool prepare(struct omp2ptx_binary *binary, struct omp2ptx_copy *copy)
{
    return (copy->to.address || is_empty(copy)) && is_valid(binary, copy, &copy->to) &&
           is_valid(binary, copy, &copy->from);
}

int rectangle_copy(struct omp2ptx_binary *binary, const struct omp2ptx_copy *request)
{
    struct omp2ptx_copy copy = *request;
    if (!prepare(binary, &copy))
        return EINVAL;
    perform(&copy);
    return 0;
}

int rectangle_copy_later(struct omp2ptx_binary *binary, const struct omp2ptx_copy *request,
                         int depobj_count, const void *depobjs)
{
    struct omp2ptx_copy copy = *request;
    if (!prepare(binary, &copy))
        return EINVAL;
    struct omp2ptx_list dependences = {0};
    for (int i = 0; i < depobj_count; i++)
        *LIST_ADD(&dependences, struct omp2ptx_dependence) = (struct omp2ptx_dependence){
            (const char *)depobjs + (size_t)i * DEPOBJ_SIZE, OMP2PTX_DEPEND_OBJECT};
    graph_submit(perform, memcpy(allocate_host(sizeof copy), &copy, sizeof copy), &dependences);
    return 0;
}
