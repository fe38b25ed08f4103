#include "device_memory.h"

#include <errno.h>
#include <stdlib.h>

#include "copies.h"
#include "driver_table.h"
#include "host_memory.h"
#include "registry.h"
#include "settings.h"

int memory_resolve_device(struct omp2ptx_binary *binary, int number)
{
    int device = device_resolve(binary, number);
    if (device != OMP2PTX_INVALID_DEVICE)
        return device;
    if (number == OMP2PTX_INVALID_DEVICE || settings()->offload == OFFLOAD_MANDATORY)
        device_fail_missing(binary, "a memory routine's device", number);
    warn_once("a device memory routine was given device %d, which does not exist", number);
    return device;
}

void *memory_allocate(struct omp2ptx_binary *binary, size_t size, int number)
{
    int device = memory_resolve_device(binary, number);
    if (device == OMP2PTX_INVALID_DEVICE || size == 0 || size > PTRDIFF_MAX)
        return NULL;
    if (device == OMP2PTX_HOST)
        return host_memory_allocate(binary, size);
    struct stream *stream = registry_open_device(device);
    /* One byte more keeps a pointer just past the end from being taken for the next block's. */
    struct block *block = pool_try_allocate(&stream->device->pool, size + 1);
    if (block) {
        pool_lend(&stream->device->pool, block);
        if (driver.describe_memory)
            driver.describe_memory(block->address, size, NULL, "memory from omp_target_alloc", 0,
                                   NULL);
    }
    stream_close(stream);
    return block ? (void *)block->address : NULL;
}

void memory_release(struct omp2ptx_binary *binary, void *address, int number)
{
    if (!address)
        return;
    int device = memory_resolve_device(binary, number);
    if (device == OMP2PTX_HOST)
        host_memory_release(address);
    if (device < 0)
        return;
    struct stream *stream = registry_open_device(device);
    struct block *block = pool_take_back(&stream->device->pool, (uintptr_t)address);
    if (!block)
        fail("omp_target_free: %p is not from omp_target_alloc on device %d, or was freed already",
             address, device);
    pool_free(&stream->device->pool, block);
    stream_close(stream);
}

void *memory_mapped_pointer(struct omp2ptx_binary *binary, const void *host, int number)
{
    int device = memory_resolve_device(binary, number);
    if (device < 0 || !host)
        return device == OMP2PTX_HOST ? (void *)host : NULL;
    struct stream *stream = registry_open_device(device);
    struct table *table = &stream->device->table;
    void *address = binary->requirements & OMP2PTX_REQUIRES_UNIFIED_MEMORY ? (void *)host : NULL;
    lock(&table->lock);
    const struct entry *entry = table_overlapping(table, (uintptr_t)host, (uintptr_t)host + 1);
    if (entry)
        address = (void *)entry_translate(entry, (uintptr_t)host);
    unlock(&table->lock);
    stream_close(stream);
    return address;
}

void *memory_translate(int device, const void *host)
{
    if (device == OMP2PTX_HOST || !host)
        return (void *)host;
    struct stream *stream = registry_open_device(device);
    struct table *table = &stream->device->table;
    lock(&table->lock);
    const struct entry *entry = table_pointee(table, (uintptr_t)host);
    void *address = entry ? (void *)entry_translate(entry, (uintptr_t)host) : (void *)host;
    unlock(&table->lock);
    stream_close(stream);
    return address;
}

int memory_is_accessible(struct omp2ptx_binary *binary, int number)
{
    int device = memory_resolve_device(binary, number);
    return device < 0 ? device == OMP2PTX_HOST : device_numbered(device)->reads_host_memory;
}

static void finish_table_change(struct stream *stream)
{
    unlock(&stream->device->table.lock);
    if (copies_are_planned(stream)) {
        copies_queue(stream);
        transfer_wait(stream);
    }
    stream_close(stream);
}

int memory_associate(struct omp2ptx_binary *binary, const void *host, const void *address,
                     size_t size, int number)
{
    int device = memory_resolve_device(binary, number);
    uintptr_t begin = (uintptr_t)host, end = begin + size;
    if (device == OMP2PTX_INVALID_DEVICE || !host || end <= begin)
        return EINVAL;
    if (device == OMP2PTX_HOST)
        return host == address ? 0 : EINVAL;
    struct stream *stream = registry_open_device(device);
    struct table *table = &stream->device->table;
    lock(&table->lock);
    struct entry *entry = table_overlapping(table, begin, end);
    if (!entry) {
        entry = table_insert(table, &(struct entry){.begin = begin,
                                                    .end = end,
                                                    .device = (uintptr_t)address,
                                                    .kind = ENTRY_ASSOCIATED,
                                                    .name = "associated memory"});
        copies_plan_links(stream, entry, true);
    }
    bool agrees = entry_contains(entry, begin, end) &&
                  entry_translate(entry, begin) == (uintptr_t)address;
    finish_table_change(stream);
    return agrees ? 0 : EINVAL;
}

int memory_disassociate(struct omp2ptx_binary *binary, const void *host, int number)
{
    int device = memory_resolve_device(binary, number);
    if (device < 0)
        return EINVAL;
    struct stream *stream = registry_open_device(device);
    struct table *table = &stream->device->table;
    uintptr_t begin = (uintptr_t)host;
    lock(&table->lock);
    struct entry *entry;
    while ((entry = table_overlapping(table, begin, begin + 1)) && entry->claimed)
        pthread_cond_wait(&table->claims_released, &table->lock);
    bool found = entry && entry->kind == ENTRY_ASSOCIATED && entry->begin == begin;
    if (found) {
        copies_plan_links(stream, entry, false);
        table_remove(table, entry);
    }
    finish_table_change(stream);
    return found ? 0 : EINVAL;
}

size_t omp2ptx_free_memory(int number)
{
    size_t free_bytes = 0, total_bytes;
    struct stream *stream = registry_open_device(number);
    pool_trim(&stream->device->pool);
    DRIVER(cuMemGetInfo_v2, &free_bytes, &total_bytes);
    stream_close(stream);
    return free_bytes;
}

int memory_pause(struct omp2ptx_binary *binary, int number)
{
    int device = memory_resolve_device(binary, number);
    if (device >= 0 && device_numbered(device)->context) {
        struct stream *stream = registry_open_device(device);
        pool_trim(&stream->device->pool);
        stream_close(stream);
    }
    return device == OMP2PTX_INVALID_DEVICE ? EINVAL : 0;
}
