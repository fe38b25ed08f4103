#include "pool.h"

#include <stdlib.h>

#include "driver_table.h"
#include "failure.h"

enum { LARGE_GRANULE = 2 << 20 };

/* Up to a multiple of about an eighth of the size, so that near sizes share blocks. */
static size_t round_size(size_t size)
{
    size_t granule = BLOCK_ALIGNMENT;
    while (granule < LARGE_GRANULE && granule * 16 <= size)
        granule *= 2;
    return (size + granule - 1) / granule * granule;
}

static void return_to_driver(struct block *block)
{
    CUresult result = driver.cuMemFree_v2(block->address);
    free(block);
    if (!failure_in_progress())
        driver_check(result, "cuMemFree");
}

static struct block *take_idle(struct pool *pool, size_t least, size_t most)
{
    lock(&pool->lock);
    struct block *block = OWNER(tree_at_least(&pool->idle, least), struct block, node);
    if (block && block->size <= most) {
        tree_remove(&pool->idle, &block->node);
        pool->idle_bytes -= block->size;
    } else {
        block = NULL;
    }
    unlock(&pool->lock);
    return block;
}

void pool_trim(struct pool *pool)
{
    struct block *block;
    while ((block = take_idle(pool, 0, SIZE_MAX)))
        return_to_driver(block);
}

struct block *pool_try_allocate(struct pool *pool, size_t size)
{
    if (size > SIZE_MAX / 2)
        return NULL;
    if (!pool->exact) {
        size = round_size(size);
        struct block *block = take_idle(pool, size, size + size / 4);
        if (block)
            return block;
    }
    CUdeviceptr address;
    CUresult result = driver.cuMemAlloc_v2(&address, size);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        pool_trim(pool);
        result = driver.cuMemAlloc_v2(&address, size);
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return NULL;
    driver_check(result, "cuMemAlloc");
    struct block *block = allocate_host(sizeof *block);
    block->address = address;
    block->size = size;
    return block;
}

static bool keep_idle(struct pool *pool, struct block *block)
{
    lock(&pool->lock);
    bool fits = pool->idle_bytes + block->size <= pool->idle_limit;
    if (fits) {
        tree_insert(&pool->idle, &block->node, block->size);
        pool->idle_bytes += block->size;
    }
    unlock(&pool->lock);
    return fits;
}

void pool_free(struct pool *pool, struct block *block)
{
    if (!pool->exact && block->size <= pool->idle_limit) {
        if (keep_idle(pool, block))
            return;
        /* The sizes that fill the pool may never be asked for again; this one just was. */
        pool_trim(pool);
        if (keep_idle(pool, block))
            return;
    }
    return_to_driver(block);
}

void pool_lend(struct pool *pool, struct block *block)
{
    lock(&pool->lock);
    tree_insert(&pool->lent, &block->node, block->address);
    unlock(&pool->lock);
}

struct block *pool_take_back(struct pool *pool, CUdeviceptr address)
{
    lock(&pool->lock);
    struct block *block = OWNER(tree_at_most(&pool->lent, address), struct block, node);
    if (block && block->address == address)
        tree_remove(&pool->lent, &block->node);
    else
        block = NULL;
    unlock(&pool->lock);
    return block;
}

bool pool_find_lent(struct pool *pool, CUdeviceptr address, CUdeviceptr *begin, CUdeviceptr *end)
{
    lock(&pool->lock);
    struct block *block = OWNER(tree_at_most(&pool->lent, address), struct block, node);
    bool found = block && address < block->address + block->size;
    if (found) {
        *begin = block->address;
        *end = block->address + block->size;
    }
    unlock(&pool->lock);
    return found;
}
