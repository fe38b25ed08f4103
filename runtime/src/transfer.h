/* Moves bytes between the host and a device. Each function only queues work on the stream: host
 * memory must stay as it is, and has not been written, until transfer_wait. */
#ifndef OMP2PTX_TRANSFER_H
#define OMP2PTX_TRANSFER_H

#include "stream.h"

/* Copies up to this size go through the stream's pinned buffer, and do not block. */
enum { SMALL_TRANSFER = 64 << 10 };

enum direction { TO_DEVICE, TO_HOST };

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

/* Waits for the stream, and completes its copies to the host. */
void transfer_wait(struct stream *);

#endif
