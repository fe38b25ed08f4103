#include "transfer.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "couriers.h"
#include "driver_table.h"
#include "list.h"

enum { STAGING_SIZE = 1 << 20, STAGING_ALIGNMENT = 64, MAX_PITCH = 0x7fffffff };

/* Bytes on their way into the pinned buffer, to be passed on once they are there. */
struct delivery {
    uintptr_t host;
    const char *staged;
    size_t size;
    const struct tree *attachments;
};

/* The first attached pointer with a byte in a range, or null. */
static struct attachment *attachment_in(const struct tree *attachments, uintptr_t begin,
                                        uintptr_t end)
{
    if (!attachments || begin >= end)
        return NULL;
    struct node *node = tree_at_least(attachments, begin - (sizeof(void *) - 1));
    return node && node->key < end ? OWNER(node, struct attachment, node) : NULL;
}

/* Unchanged bytes are not stored: they may be constants, mapped `tofrom` through a pointer. */
static void store_if_changed(uintptr_t host, const char *staged, size_t size)
{
    if (memcmp((void *)host, staged, size) != 0)
        memcpy((void *)host, staged, size);
}

static void deliver(const struct delivery *delivery)
{
    uintptr_t next = delivery->host, end = next + delivery->size;
    while (next < end) {
        const struct attachment *pointer = attachment_in(delivery->attachments, next, end);
        uintptr_t stop = pointer ? pointer->node.key : end;
        if (stop > next)
            store_if_changed(next, delivery->staged + (next - delivery->host), stop - next);
        next = stop + sizeof(void *);
    }
}

void transfer_deliver(struct stream *stream, uintptr_t host, const void *pinned, size_t size)
{
    *LIST_ADD(&stream->deliveries, struct delivery) = (struct delivery){host, pinned, size, NULL};
}

void transfer_wait(struct stream *stream)
{
    stream_synchronize(stream);
    LIST_EACH(struct delivery, delivery, &stream->deliveries)
        deliver(delivery);
    stream->deliveries.count = 0;
    stream->staged_bytes = 0;
}

void *transfer_stage(struct stream *stream, size_t size)
{
    if (!stream->staging) {
        void *staging;
        if (driver.cuMemHostAlloc(&staging, STAGING_SIZE, CU_MEMHOSTALLOC_PORTABLE))
            staging = allocate_host(STAGING_SIZE); /* copies then block, and are as right */
        stream->staging = staging;
    }
    if (stream->staged_bytes + size > STAGING_SIZE)
        transfer_wait(stream);
    char *staged = stream->staging + stream->staged_bytes;
    stream->staged_bytes += (size + STAGING_ALIGNMENT - 1) & -(size_t)STAGING_ALIGNMENT;
    return staged;
}

static void patch_pointers(char *staged, uintptr_t begin, uintptr_t end,
                           const struct tree *attachments)
{
    const struct attachment *pointer;
    for (uintptr_t next = begin; (pointer = attachment_in(attachments, next, end));) {
        uintptr_t at = pointer->node.key, from = at > begin ? at : begin;
        next = at + sizeof(void *) < end ? at + sizeof(void *) : end;
        memcpy(staged + (from - begin), (const char *)&pointer->value + (from - at), next - from);
    }
}

static void queue_through_staging(struct stream *stream, enum direction direction, uintptr_t host,
                                  CUdeviceptr device, size_t size, const struct tree *attachments)
{
    for (size_t done = 0; done < size; done += SMALL_TRANSFER) {
        size_t part = size - done < SMALL_TRANSFER ? size - done : SMALL_TRANSFER;
        char *staged = transfer_stage(stream, part);
        if (direction == TO_DEVICE) {
            memcpy(staged, (void *)(host + done), part);
            patch_pointers(staged, host + done, host + done + part, attachments);
            ON_STREAM(stream, cuMemcpyHtoDAsync_v2, device + done, staged, part);
        } else {
            ON_STREAM(stream, cuMemcpyDtoHAsync_v2, staged, device + done, part);
            *LIST_ADD(&stream->deliveries, struct delivery) =
                (struct delivery){host + done, staged, part, attachments};
        }
    }
}

/* The kernel adds zero to a word near `host`, atomically, and reports a fault as an error. */
static bool is_writable(uintptr_t host)
{
    uint32_t unused = 0;
    uintptr_t word = (host + sizeof unused - 1) & -sizeof unused;
    return syscall(SYS_futex, &unused, FUTEX_WAKE_OP | FUTEX_PRIVATE_FLAG, 0, 0, word,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

static bool is_contiguous(const struct transfer *rows)
{
    return rows->count <= 1 ||
           (rows->host_stride == rows->size && rows->device_stride == rows->size);
}

CUresult transfer_by_driver(CUstream stream, enum direction direction, const struct transfer *rows)
{
    if (is_contiguous(rows)) {
        size_t bytes = rows->size * rows->count;
        return direction == TO_DEVICE
                   ? driver.cuMemcpyHtoDAsync_v2(rows->device, (void *)rows->host, bytes, stream)
                   : driver.cuMemcpyDtoHAsync_v2((void *)rows->host, rows->device, bytes, stream);
    }
    CUDA_MEMCPY2D copy = {.WidthInBytes = rows->size, .Height = rows->count};
    if (direction == TO_DEVICE) {
        copy.srcMemoryType = CU_MEMORYTYPE_HOST;
        copy.srcHost = (void *)rows->host;
        copy.srcPitch = rows->host_stride;
        copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
        copy.dstDevice = rows->device;
        copy.dstPitch = rows->device_stride;
    } else {
        copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
        copy.srcDevice = rows->device;
        copy.srcPitch = rows->device_stride;
        copy.dstMemoryType = CU_MEMORYTYPE_HOST;
        copy.dstHost = (void *)rows->host;
        copy.dstPitch = rows->host_stride;
    }
    return driver.cuMemcpy2DAsync_v2(&copy, stream);
}

static void queue_rows(struct stream *stream, enum direction direction, const struct transfer *rows)
{
    if (!couriers_carry(stream, direction, rows))
        stream_check(stream, transfer_by_driver(stream->handle, direction, rows),
                     transfer_title(direction));
}

static void queue_large(struct stream *stream, enum direction direction, uintptr_t host,
                        CUdeviceptr device, size_t size)
{
    if (direction == TO_DEVICE || is_writable(host))
        queue_rows(stream, direction, &(struct transfer){host, device, size, 1, 0, 0, NULL});
    else
        queue_through_staging(stream, direction, host, device, size, NULL);
}

static void queue_piece(struct stream *stream, enum direction direction, uintptr_t host,
                        CUdeviceptr device, size_t size, const struct tree *attachments)
{
    if (size <= SMALL_TRANSFER || attachment_in(attachments, host, host + size))
        queue_through_staging(stream, direction, host, device, size, attachments);
    else
        queue_large(stream, direction, host, device, size);
}

static bool is_pitch(size_t stride, size_t size)
{
    return size <= stride && stride <= MAX_PITCH;
}

void transfer_staged(struct stream *stream, CUdeviceptr to, size_t stride, const void *staged,
                     size_t size, size_t count)
{
    if (count == 1 || is_pitch(stride, size))
        queue_rows(stream, TO_DEVICE,
                   &(struct transfer){(uintptr_t)staged, to, size, count, size, stride, NULL});
    else
        for (size_t i = 0; i < count; i++)
            ON_STREAM(stream, cuMemcpyHtoDAsync_v2, to + i * stride,
                      (const char *)staged + i * size, size);
}

void transfer_queue(struct stream *stream, enum direction direction,
                    const struct transfer *transfer)
{
    size_t size = transfer->size, count = transfer->count ? transfer->count : 1;
    if (is_contiguous(transfer)) {
        queue_piece(stream, direction, transfer->host, transfer->device, size * count,
                    transfer->attachments);
    } else if (!transfer->attachments && size <= LONGEST_ROW &&
               is_pitch(transfer->host_stride, size) &&
               is_pitch(transfer->device_stride, size)) {
        queue_rows(stream, direction, transfer);
    } else {
        for (size_t i = 0; i < count; i++)
            queue_piece(stream, direction, transfer->host + i * transfer->host_stride,
                        transfer->device + i * transfer->device_stride, size,
                        transfer->attachments);
    }
}
