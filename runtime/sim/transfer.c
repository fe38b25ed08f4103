/* Copies and fills. */
#include <stdlib.h>
#include <string.h>

#include "checks.h"

struct endpoint {
    word address, pitch;
    struct allocation *allocation; /* null on the host */
};

struct transfer {
    struct operation operation;
    struct endpoint to, from;
    word width, height;
    int fill; /* a byte, or -1 for a copy */
};

static struct storage row_of(const struct endpoint *end, word row)
{
    word address = end->address + row * end->pitch;
    if (!end->allocation)
        return (struct storage){.bytes = (unsigned char *)address};
    return storage_at(&end->allocation->storage, address - end->allocation->begin);
}

static void transfer_row(const struct transfer *transfer, word row, CUcontext context)
{
    struct storage to = row_of(&transfer->to, row), from = row_of(&transfer->from, row);
    word width = transfer->width;
    if (transfer->fill >= 0)
        memset(to.bytes, transfer->fill, width);
    else
        memmove(to.bytes, from.bytes, width);
    if (to.defined && from.defined) {
        memmove(to.defined, from.defined, width);
        memmove(to.origins, from.origins, width * sizeof *to.origins);
    } else if (to.defined) {
        memset(to.defined, 0xff, width);
    } else if (from.defined) {
        check_copy_back(context, transfer->from.address + row * transfer->from.pitch, width);
    }
}

static void run_transfer(struct operation *operation, CUcontext context)
{
    const struct transfer *transfer = (const struct transfer *)operation;
    struct allocation *to = transfer->to.allocation, *from = transfer->from.allocation;
    if ((to && !to->live) || (from && !from->live)) {
        struct text report = {0};
        text_add(&report, "device memory was freed while a copy of it was still queued");
        context_fault(context, CUDA_ERROR_ILLEGAL_ADDRESS, &report);
    }
    for (word row = 0; row < transfer->height && !context_status(context); row++)
        transfer_row(transfer, row, context);
    if (to && (!from || from->written))
        to->written = true;
}

static CUresult find_device_end(struct endpoint *end, const struct transfer *transfer)
{
    word span = (transfer->height - 1) * end->pitch + transfer->width;
    struct allocation *allocation = end->allocation = find_allocation(end->address);
    if (!allocation && current_context()->options.pageable && is_host_address(end->address))
        return CUDA_SUCCESS;
    if (!allocation || !allocation->live)
        return refuse(CUDA_ERROR_INVALID_VALUE, "a copy names %#lx, which is not device memory%s",
                      end->address, allocation ? " any longer" : "");
    word offset = end->address - allocation->begin;
    if (offset > allocation->size || span > allocation->size - offset)
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "a copy of %lu bytes at byte %ld overruns a device allocation of %lu bytes",
                      span, (long)offset, allocation->size);
    return CUDA_SUCCESS;
}

static bool is_pageable(const struct endpoint *end, word width)
{
    return !end->allocation && !is_pinned(end->address, width);
}

static CUresult submit(struct transfer transfer, bool to_device, bool from_device, CUstream stream)
{
    CUcontext context = current_context();
    CUresult status = context_status(context);
    if (status || !transfer.width || !transfer.height)
        return status;
    if (to_device && (status = find_device_end(&transfer.to, &transfer)))
        return status;
    if (from_device && (status = find_device_end(&transfer.from, &transfer)))
        return status;
    if ((!to_device && !is_host_address(transfer.to.address)) ||
        (!from_device && !is_host_address(transfer.from.address)))
        return refuse(CUDA_ERROR_INVALID_VALUE, "a copy names device memory as host memory");

    /* As in CUDA, only a copy that touches no pageable memory outlasts the call. */
    if (is_pageable(&transfer.to, transfer.width) ||
        (transfer.fill < 0 && is_pageable(&transfer.from, transfer.width))) {
        if (!cuStreamSynchronize(stream))
            run_transfer(&transfer.operation, context);
        note_activity();
        return context_status(context);
    }
    struct transfer *queued = allocate_zeroed(sizeof *queued);
    *queued = transfer;
    queued->operation.run = run_transfer;
    enqueue(context, stream, &queued->operation);
    return CUDA_SUCCESS;
}

static struct transfer linear(word to, word from, word size, int fill)
{
    return (struct transfer){
        .to.address = to, .from.address = from, .width = size, .height = 1, .fill = fill};
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    return submit(linear(to, (word)from, size, -1), true, false, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    return submit(linear((word)to, from, size, -1), false, true, stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    return submit(linear(to, from, size, -1), true, true, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size, CUstream stream)
{
    const struct allocation *target = find_allocation(to), *source = find_allocation(from);
    if ((target && target->context != to_context) || (source && source->context != from_context))
        return refuse(CUDA_ERROR_INVALID_VALUE, "a copy names the wrong device for its memory");
    return cuMemcpyDtoDAsync_v2(to, from, size, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream)
{
    return submit(linear(to, 0, size, value), true, false, stream);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    bool to_device = copy->dstMemoryType == CU_MEMORYTYPE_DEVICE;
    bool from_device = copy->srcMemoryType == CU_MEMORYTYPE_DEVICE;
    if (copy->WidthInBytes > copy->srcPitch || copy->WidthInBytes > copy->dstPitch)
        return refuse(CUDA_ERROR_INVALID_VALUE, "a copy's rows are wider than their pitch");
    word to = to_device ? copy->dstDevice : (word)copy->dstHost;
    word from = from_device ? copy->srcDevice : (word)copy->srcHost;
    struct transfer transfer =
        linear(to + copy->dstY * copy->dstPitch + copy->dstXInBytes,
               from + copy->srcY * copy->srcPitch + copy->srcXInBytes, copy->WidthInBytes, -1);
    transfer.to.pitch = copy->dstPitch;
    transfer.from.pitch = copy->srcPitch;
    transfer.height = copy->Height;
    return submit(transfer, to_device, from_device, stream);
}
