/* The heap, and OpenMP's allocators, all of which draw on it. */

/* Stands just before each block that the program gets. */
struct block_header {
    void *start;
    size_t bytes;
};

/* A handle above the predefined ones is twice an alignment, plus this. */
enum { FIRST_CUSTOM_ALLOCATOR = 4096, TRAIT_ALIGNMENT = 2 };

void *aligned_alloc(size_t alignment, size_t bytes)
{
    size_t slack = alignment > HEAP_ALIGNMENT ? alignment : 0;
    size_t total = bytes + sizeof(struct block_header) + slack;
    char *start = total < bytes ? NULL : __omp2ptx_malloc(total);
    if (!start)
        return NULL;
    struct block_header *block = align_up(start + sizeof *block, slack ? slack : HEAP_ALIGNMENT);
    block[-1].start = start;
    block[-1].bytes = bytes;
    return block;
}

void *malloc(size_t bytes) { return aligned_alloc(HEAP_ALIGNMENT, bytes); }

void free(void *block)
{
    if (block)
        __omp2ptx_free(((struct block_header *)block)[-1].start);
}

static void *cleared(size_t alignment, size_t count, size_t size)
{
    void *block = size && count > (size_t)-1 / size ? NULL : aligned_alloc(alignment, count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

static void *resized(size_t alignment, void *block, size_t bytes)
{
    void *fresh = bytes ? aligned_alloc(alignment, bytes) : NULL;
    if (block && fresh) {
        size_t old = ((struct block_header *)block)[-1].bytes;
        memcpy(fresh, block, old < bytes ? old : bytes);
    }
    if (fresh || !bytes)
        free(block);
    return fresh;
}

void *calloc(size_t count, size_t size) { return cleared(HEAP_ALIGNMENT, count, size); }
void *realloc(void *block, size_t bytes) { return resized(HEAP_ALIGNMENT, block, bytes); }

struct trait {
    unsigned key;
    size_t value;
};

size_t omp_init_allocator(size_t space, int count, const struct trait *traits)
{
    size_t alignment = 1;
    for (int i = 0; i < count; i++)
        if (traits[i].key == TRAIT_ALIGNMENT && traits[i].value != (size_t)-1)
            alignment = traits[i].value;
    return FIRST_CUSTOM_ALLOCATOR + 2 * alignment;
}

void omp_destroy_allocator(size_t allocator) {}
size_t omp_get_default_allocator(void) { return 1; /* omp_default_mem_alloc */ }

static size_t alignment_of(size_t allocator, size_t least)
{
    size_t own = allocator > FIRST_CUSTOM_ALLOCATOR ? (allocator - FIRST_CUSTOM_ALLOCATOR) / 2 : 1;
    return own > least ? own : least;
}

void *omp_aligned_alloc(size_t alignment, size_t bytes, size_t allocator)
{
    return bytes ? aligned_alloc(alignment_of(allocator, alignment), bytes) : NULL;
}

void *omp_aligned_calloc(size_t alignment, size_t count, size_t size, size_t allocator)
{
    return count && size ? cleared(alignment_of(allocator, alignment), count, size) : NULL;
}

void *omp_alloc(size_t bytes, size_t allocator) { return omp_aligned_alloc(1, bytes, allocator); }

void *omp_calloc(size_t count, size_t size, size_t allocator)
{
    return omp_aligned_calloc(1, count, size, allocator);
}

void *omp_realloc(void *block, size_t bytes, size_t allocator, size_t old_allocator)
{
    return resized(alignment_of(allocator ? allocator : old_allocator, 1), block, bytes);
}

void omp_free(void *block, size_t allocator) { free(block); }
