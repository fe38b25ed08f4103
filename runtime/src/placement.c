#include "placement.h"

#include "driver_table.h"
#include "list.h"
#include "transfer.h"

enum { LARGEST_BATCHED = 16 << 10, RESULT_SIZE = 2 * BLOCK_ALIGNMENT, RESULT_COUNT = 64 };

/* With unified addressing, pinned memory has the same address on the device. */
static void pin_results(struct device *device)
{
    void *memory;
    device->results_pinned = true;
    if (driver.cuMemHostAlloc(&memory, RESULT_COUNT * RESULT_SIZE, CU_MEMHOSTALLOC_PORTABLE))
        return;
    struct block *blocks = allocate_host(RESULT_COUNT * sizeof *blocks);
    for (size_t i = 0; i < RESULT_COUNT; i++) {
        blocks[i] = (struct block){
            .address = (uintptr_t)memory + i * RESULT_SIZE, .size = RESULT_SIZE, .on_host = true};
        *LIST_ADD(&device->idle_results, struct block *) = &blocks[i];
    }
}

static struct block *take_result(struct device *device)
{
    if (!device->results_pinned)
        pin_results(device);
    struct block **idle = device->idle_results.items;
    return device->idle_results.count > 0 ? idle[--device->idle_results.count] : NULL;
}

static struct block *join_batch(struct stream *stream, size_t size, size_t *offset)
{
    if (!stream->batch) {
        stream->batch = pool_try_allocate(&stream->device->pool, SMALL_TRANSFER);
        stream->batch_bytes = 0;
    }
    if (!stream->batch || stream->batch_bytes + size > SMALL_TRANSFER)
        return NULL;
    *offset = stream->batch_bytes;
    stream->batch_bytes += (size + BLOCK_ALIGNMENT - 1) & -(size_t)BLOCK_ALIGNMENT;
    return stream->batch;
}

/* Other constructs' data may live long, and hold on to a whole block for a few bytes. */
struct block *placement_allocate(struct stream *stream, size_t size, const char *name,
                                 bool is_result, CUdeviceptr *address)
{
    struct block *block = NULL;
    size_t offset = 0;
    if (stream->construct->kind == OMP2PTX_TARGET && !stream->device->pool.exact) {
        if (is_result && size <= RESULT_SIZE)
            block = take_result(stream->device);
        if (!block && size <= LARGEST_BATCHED)
            block = join_batch(stream, size, &offset);
    }
    if (!block)
        block = device_allocate(stream->device, size, name, true);
    block->entries++;
    *address = block->address + offset;
    return block;
}

void placement_release(struct device *device, struct block *block)
{
    if (--block->entries > 0)
        return;
    if (block->on_host)
        *LIST_ADD(&device->idle_results, struct block *) = block;
    else
        pool_free(&device->pool, block);
}
