/* Moves bytes between the host and a device. Each function may only queue work on the stream: host
 * memory must stay as it is, and may not have been written, until transfer_wait. */
#ifndef OMP2PTX_TRANSFER_H
#define OMP2PTX_TRANSFER_H

#include "stream.h"

/* Copies up to this size go through the stream's pinned buffer, and do not block. */
enum { SMALL_TRANSFER = 64 << 10 };
/* The pieces of a strided copy go one by one if they are longer. */
enum { LONGEST_ROW = 4 << 20 };

enum direction { TO_DEVICE, TO_HOST };

static inline const char *transfer_title(enum direction direction)
{
    return direction == TO_DEVICE ? "a copy to the device" : "a copy from the device";
}

/* `count` pieces of `size` bytes. */
struct transfer {
    uintptr_t host;
    CUdeviceptr device;
    size_t size;
    size_t count; /* 0 means 1 */
    size_t host_stride, device_stride;
    /* Pointers that keep their device values on the device and their host values on the host; or
     * null. It must not change before transfer_wait. */
    const struct tree *attachments;
};

void transfer_queue(struct stream *, enum direction, const struct transfer *);

/* Pinned memory for up to SMALL_TRANSFER bytes, to fill and pass to transfer_staged at once. */
void *transfer_stage(struct stream *, size_t size);
/* Scatters `count` pieces that lie side by side in such memory. */
void transfer_staged(struct stream *, CUdeviceptr to, size_t stride, const void *staged,
                     size_t size, size_t count);

/* Has transfer_wait store on the host what will by then be in pinned memory. */
void transfer_deliver(struct stream *, uintptr_t host, const void *pinned, size_t size);

/* One call of the driver. `count` must be 1, or the strides pitches. */
CUresult transfer_by_driver(CUstream, enum direction, const struct transfer *);

/* Waits for the stream, and completes its copies to the host. */
void transfer_wait(struct stream *);

#endif
