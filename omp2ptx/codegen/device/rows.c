/* Groups of threads that run a row in lockstep.
 *
 * A group is the block's threads along x, a power of two. It is part of a warp, a warp, or the
 * whole block. Every thread of a warp calls these together, whichever row it has.
 */

TEAM_SHARED unsigned __omp2ptx_row_words[WARP];

INLINE unsigned __omp2ptx_row_shift(void) { return 31 - __builtin_clz(__omp2ptx_threads_x()); }

/* How many of the group's threads are in this warp. */
INLINE unsigned __omp2ptx_row_width(void)
{
    return __omp2ptx_threads_x() < WARP ? __omp2ptx_threads_x() : WARP;
}

/* How many warps the group has; 0 if it has only part of one. */
INLINE unsigned __omp2ptx_row_warps(void) { return __omp2ptx_threads_x() / WARP; }

INLINE void __omp2ptx_row_barrier(void)
{
    if (__omp2ptx_row_warps() > 1)
        __omp2ptx_aligned_barrier(0);
    else
        __omp2ptx_warp_barrier(~0u);
}

static INLINE unsigned word_of_first_lane(unsigned word)
{
    return __omp2ptx_shuffle_word(~0u, word, __omp2ptx_thread() % WARP & -__omp2ptx_row_width(), WARP - 1);
}

/* The word of the first thread of a warp of the block, which all threads call for. */
static INLINE unsigned word_of_warp(unsigned word, unsigned warp)
{
    if (__omp2ptx_thread_x() % WARP == 0)
        __omp2ptx_row_words[__omp2ptx_thread_x() / WARP] = word;
    __omp2ptx_aligned_barrier(0);
    word = __omp2ptx_row_words[warp];
    __omp2ptx_aligned_barrier(0);
    return word;
}

/* Gives every thread of the group the first one's value of the object. */
INLINE void __omp2ptx_row_broadcast(void *object, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += 4) {
        size_t count = bytes - offset < 4 ? bytes - offset : 4;
        unsigned word = 0;
        __builtin_memcpy(&word, (char *)object + offset, count);
        word = __omp2ptx_row_warps() > 1 ? word_of_warp(word, 0) : word_of_first_lane(word);
        __builtin_memcpy((char *)object + offset, &word, count);
    }
}

/* ---- The steps of a reduction ---- */

INLINE void __omp2ptx_row_shuffle(unsigned *target, const unsigned *source, unsigned words,
                                  unsigned distance)
{
    for (unsigned i = 0; i < words; i++)
        target[i] = __omp2ptx_shuffle_down_word(~0u, source[i], distance, WARP - 1);
}

/* Moves each warp's result to one of the first lanes of every warp. */
INLINE void __omp2ptx_row_gather(unsigned *object, unsigned words)
{
    for (unsigned i = 0; i < words; i++)
        object[i] = word_of_warp(object[i], __omp2ptx_thread_x() & __omp2ptx_row_warps() - 1);
}

INLINE void __omp2ptx_row_spread(unsigned *object, unsigned words)
{
    for (unsigned i = 0; i < words; i++)
        object[i] = word_of_first_lane(object[i]);
}
