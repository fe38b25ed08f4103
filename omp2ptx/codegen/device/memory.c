/* Storage for locals that cannot live on a thread's stack: variable-length arrays, and variables
 * that the team's other threads may reach. A function gives it back when it returns. */

enum { POOL_BYTES = 2048, HEAP_ALIGNMENT = 16 };

/* A stack in shared memory, for the team's main thread alone. */
TEAM_SHARED _Alignas(16) char __omp2ptx_pool[POOL_BYTES];
TEAM_SHARED unsigned __omp2ptx_pool_used;

struct heap_block {
    struct heap_block *next;
};

static void *align_up(void *address, size_t alignment)
{
    return (char *)address + (-(size_t)address & (alignment - 1));
}

/* Adds a block to the list at `slot`. */
__attribute__((noinline)) static void *take_from_heap(void **slot, size_t bytes, size_t alignment)
{
    struct heap_block *block = __omp2ptx_malloc(bytes + HEAP_ALIGNMENT + alignment);
    if (!block)
        __omp2ptx_stop("the device's heap has room for a local array (see OMP2PTX_HEAP_SIZE)", "", 0);
    block->next = *slot;
    *slot = block;
    return align_up((char *)block + HEAP_ALIGNMENT, alignment);
}

/* A slot holds null, a list of heap blocks, or twice a mark in the pool plus one. */
INLINE void __omp2ptx_release(void **slot)
{
    size_t held = (size_t)*slot;
    if (held & 1) {
        if (held / 2 < __omp2ptx_pool_used)
            __omp2ptx_pool_used = held / 2;
        return;
    }
    for (struct heap_block *block = *slot, *next; block; block = next) {
        next = block->next;
        __omp2ptx_free(block);
    }
}

/* `local` is room on the stack, which serves if it is large enough and no other thread could
 * come to use it. */
INLINE void *__omp2ptx_acquire(void **slot, size_t bytes, size_t alignment, void *local,
                               size_t local_bytes, int exposed, int fixed_size)
{
    int shared = exposed && __omp2ptx_context & CONTEXT_CAN_FORK;
    __omp2ptx_release(slot);
    *slot = NULL;
    if (!shared && bytes <= local_bytes)
        return local;
    if (shared && fixed_size && alignment <= 16 && bytes <= POOL_BYTES - __omp2ptx_pool_used) {
        size_t mark = __omp2ptx_pool_used;
        __omp2ptx_pool_used += (bytes + 15) & -16;
        *slot = (void *)(2 * mark + 1);
        return __omp2ptx_pool + mark;
    }
    void *taken = NULL, *address = take_from_heap(&taken, bytes, alignment);
    *slot = taken;
    return address;
}

void *__omp2ptx_alloca(void **slot, size_t bytes)
{
    return take_from_heap(slot, bytes, HEAP_ALIGNMENT);
}
