#include "host_memory.h"

#include <stdlib.h>

#include "driver_table.h"
#include "registry.h"

struct pinned {
    struct pinned *next;
    void *address;
};

static struct pinned *pinned_blocks;
static pthread_mutex_t pinned_lock = PTHREAD_MUTEX_INITIALIZER;

void *host_memory_allocate(struct omp2ptx_binary *binary, size_t size)
{
    if (!(binary->requirements & OMP2PTX_REQUIRES_UNIFIED_ADDRESS) || device_count(binary) == 0)
        return malloc(size);
    struct stream *stream = registry_open_device(0);
    struct pinned *block = malloc(sizeof *block);
    if (block && driver.cuMemHostAlloc(&block->address, size, CU_MEMHOSTALLOC_PORTABLE)) {
        free(block);
        block = NULL;
    }
    stream_close(stream);
    if (!block)
        return NULL;
    lock(&pinned_lock);
    block->next = pinned_blocks;
    pinned_blocks = block;
    unlock(&pinned_lock);
    return block->address;
}

void host_memory_release(void *address)
{
    lock(&pinned_lock);
    struct pinned **link = &pinned_blocks;
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    struct pinned *block = *link;
    if (block)
        *link = block->next;
    unlock(&pinned_lock);
    if (!block) {
        free(address);
        return;
    }
    free(block);
    struct stream *stream = registry_open_device(0);
    DRIVER(cuMemFreeHost, address);
    stream_close(stream);
}
