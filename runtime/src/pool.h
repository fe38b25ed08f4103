/* Device memory. Freed blocks are kept for reuse, since the driver's allocator is slow and waits
 * for the device. The device's context must be current. */
#ifndef OMP2PTX_POOL_H
#define OMP2PTX_POOL_H

#include <pthread.h>
#include <stdbool.h>

#include "driver.h"
#include "tree.h"

enum { BLOCK_ALIGNMENT = 256 };

struct block {
    struct node node; /* in `idle` by size, or in `lent` by address */
    CUdeviceptr address;
    size_t size;
    unsigned entries; /* of the mapping table that lie in it */
    bool on_host;     /* it is pinned memory, and not the pool's */
};

struct pool {
    pthread_mutex_t lock;
    struct tree idle;
    struct tree lent; /* what omp_target_alloc gave the program */
    size_t idle_bytes;
    size_t idle_limit; /* other libraries in the process need memory too */
    bool exact; /* nothing is rounded, shared or reused, so that a checker sees stray accesses */
};

/* Null if the device is full even after the pool is emptied. */
struct block *pool_try_allocate(struct pool *, size_t size);
/* Nothing queued on any stream may still use the block. */
void pool_free(struct pool *, struct block *);
/* Returns idle blocks to the driver. */
void pool_trim(struct pool *);

/* Remembers a block that the program knows only by its address. */
void pool_lend(struct pool *, struct block *);
/* Forgets and returns the lent block that starts at `address`; or null. */
struct block *pool_take_back(struct pool *, CUdeviceptr address);
/* The extent of the lent block that holds `address`; false if there is none. */
bool pool_find_lent(struct pool *, CUdeviceptr address, CUdeviceptr *begin, CUdeviceptr *end);

#endif
