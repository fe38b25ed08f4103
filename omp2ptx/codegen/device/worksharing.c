/* How a loop's iterations are dealt out. Every schedule is a fixed function of the trip count and
 * the number of takers, so a reduction gives the same bits on every run. */

/* The size of the chunks that give each taker at most one. */
INLINE size_t __omp2ptx_even_chunk(size_t iterations, unsigned takers)
{
    size_t chunk = iterations / takers + (iterations % takers != 0);
    return chunk ? chunk : 1;
}

INLINE size_t __omp2ptx_guided_chunk(size_t remaining, unsigned takers, size_t least)
{
    size_t chunk = __omp2ptx_even_chunk(remaining, takers);
    return chunk > least ? chunk : least;
}

/* The end of the chunk that starts at `first`. */
INLINE size_t __omp2ptx_chunk_end(size_t first, size_t chunk, size_t end)
{
    return end - first < chunk ? end : first + chunk;
}

/* A chunk size that the program gave, kept where sums of it cannot overflow. */
INLINE size_t __omp2ptx_bounded_chunk(size_t iterations, long chunk)
{
    return chunk < 1 || !iterations ? 1 : chunk < iterations ? chunk : iterations;
}

/* The logarithm of how many copies of `count` elements fit in `room`: one for each lane at most. */
INLINE unsigned __omp2ptx_tally_shift(unsigned count, unsigned room)
{
    return count * WARP <= room ? 5 : 31 - __builtin_clz(room / count);
}

/* Shared memory has no 64-bit atomic addition. The sum is whole once all who add are done. */
INLINE void __omp2ptx_add_by_halves(void *sum, unsigned long amount)
{
    unsigned *halves = sum, low = amount, old = __atomic_fetch_add(halves, low, __ATOMIC_RELAXED);
    unsigned high = (amount >> 32) + (old + low < old);
    if (high)
        __atomic_fetch_add(halves + 1, high, __ATOMIC_RELAXED);
}
