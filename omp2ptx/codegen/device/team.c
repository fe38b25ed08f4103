/* Teams: fork and join, barriers, and the steps of a reduction.
 *
 * In a team region thread 0 runs the sequential code while the block's other threads wait for a
 * parallel region to run. A region's team can have any size: the threads that it leaves idle go
 * straight to its end.
 */

typedef void __omp2ptx_body(void *captures);

TEAM_SHARED struct {
    __omp2ptx_body *body; /* null when the team is done */
    void *captures;
    unsigned context;
    unsigned requested_threads; /* by omp_set_num_threads */
    unsigned is_running;
} __omp2ptx_work;

TEAM_SHARED struct {
    unsigned arrived; /* threads in the low half, and the sum of their values in the high */
    unsigned round;   /* a count in the low half, and the last round's sum in the high */
} __omp2ptx_meeting;

TEAM_SHARED void *__omp2ptx_mailbox;

INLINE int omp_get_num_threads(void)
{
    return __omp2ptx_context & CONTEXT_IN_TEAM ? __omp2ptx_context & CONTEXT_THREADS : 1;
}

INLINE int omp_get_thread_num(void)
{
    return __omp2ptx_context & CONTEXT_IN_TEAM ? __omp2ptx_thread() : 0;
}

/* ---- Contexts ---- */

static INLINE unsigned team_context(unsigned outer, unsigned threads)
{
    unsigned level = outer / CONTEXT_LEVEL % 256 + 1;
    return threads | CONTEXT_IN_TEAM | level * CONTEXT_LEVEL | level * CONTEXT_TEAM_LEVEL;
}

/* That of a parallel region that this thread runs alone. */
INLINE unsigned __omp2ptx_serial_context(void)
{
    unsigned cleared = CONTEXT_IN_TEAM | CONTEXT_CAN_FORK | CONTEXT_IN_TASK | CONTEXT_IN_FINAL;
    return (__omp2ptx_context & ~cleared) + CONTEXT_LEVEL;
}

/* That of a parallel region made of the whole block. */
INLINE unsigned __omp2ptx_block_context(void)
{
    return team_context(0, __omp2ptx_threads()) | CONTEXT_WHOLE_BLOCK;
}

INLINE unsigned __omp2ptx_task_context(int final)
{
    return __omp2ptx_context | CONTEXT_IN_TASK | (final ? CONTEXT_IN_FINAL : 0);
}

/* ---- Fork and join ---- */

/* Sets the team up, and returns its main thread's context. */
INLINE unsigned __omp2ptx_start_team(void)
{
    __omp2ptx_work.requested_threads = __omp2ptx_threads();
    __omp2ptx_pool_used = __omp2ptx_meeting.arrived = __omp2ptx_meeting.round = 0;
    return CONTEXT_CAN_FORK;
}

INLINE void __omp2ptx_end_team(void)
{
    __omp2ptx_work.body = NULL;
    __omp2ptx_count_at_barrier(0);
}

/* Starts the other threads on `body`, and returns the context in which to run it here too.
 * `threads` is 0 where no clause says. */
INLINE unsigned __omp2ptx_fork(__omp2ptx_body *body, void *captures, long threads)
{
    if (!(__omp2ptx_context & CONTEXT_CAN_FORK))
        return __omp2ptx_serial_context();
    if (threads < 1)
        threads = __omp2ptx_work.requested_threads;
    if (threads > __omp2ptx_threads())
        threads = __omp2ptx_threads();
    if (threads == 1)
        return __omp2ptx_serial_context();
    __omp2ptx_work.body = body;
    __omp2ptx_work.captures = captures;
    __omp2ptx_work.is_running = 1;
    __omp2ptx_open_marks(&__omp2ptx_marks, threads);
    unsigned context = __omp2ptx_work.context = team_context(__omp2ptx_context, threads);
    __omp2ptx_count_at_barrier(0);
    return context;
}

/* Waits for the main thread. Null means that the team is done. */
INLINE __omp2ptx_body *__omp2ptx_await_work(void)
{
    __omp2ptx_count_at_barrier(0);
    return __omp2ptx_work.body;
}

INLINE void *__omp2ptx_work_captures(void) { return __omp2ptx_work.captures; }
INLINE unsigned __omp2ptx_work_context(void) { return __omp2ptx_work.context; }
INLINE int __omp2ptx_has_work(void) { return omp_get_thread_num() < omp_get_num_threads(); }

/* A barrier in software, for a team that is part of its block. The GPU's would need the idle lanes
 * of the team's last warp to take part, and ptxas makes those wait for the others to return. */
__attribute__((noinline)) static unsigned count_in_part_of_block(unsigned value, unsigned threads)
{
    unsigned round = peek(&__omp2ptx_meeting.round);
    unsigned sum = __atomic_add_fetch(&__omp2ptx_meeting.arrived, value << 16 | 1, __ATOMIC_ACQ_REL);
    if ((sum & 0xffff) == threads) {
        __atomic_fetch_sub(&__omp2ptx_meeting.arrived, sum, __ATOMIC_RELAXED);
        unsigned next = (sum & ~0xffff) | (round + 1) % 0x10000;
        __atomic_fetch_xor(&__omp2ptx_meeting.round, round ^ next, __ATOMIC_RELEASE);
    }
    __omp2ptx_meet_at_mark(&__omp2ptx_marks);
    while ((sum = peek(&__omp2ptx_meeting.round)) == round)
        __omp2ptx_sleep(20);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return sum >> 16;
}

/* A barrier for a forked team, which counts the threads that pass 1. */
static INLINE unsigned count_in_team(unsigned value)
{
    if (__omp2ptx_context & CONTEXT_WHOLE_BLOCK || omp_get_num_threads() == __omp2ptx_threads())
        return __omp2ptx_count_at_barrier(value);
    return count_in_part_of_block(value, omp_get_num_threads());
}

/* The idle lanes of a team's last warp stay away from the GPU's barrier until the team is done.
 * There they would wait for their whole warp, and take a shuffle among the others for its arrival. */
static INLINE void await_rest_of_warp(void)
{
    unsigned thread = __omp2ptx_thread(), threads = omp_get_num_threads();
    if (thread == 0)
        __atomic_fetch_sub(&__omp2ptx_work.is_running, 1, __ATOMIC_RELAXED);
    if (thread >= threads && thread / WARP * WARP < threads)
        while (peek(&__omp2ptx_work.is_running))
            __omp2ptx_sleep(200);
}

/* Ends the parallel region whose context this is. Threads that have finished count at the
 * barrier; where only some have, the others are at a barrier that will stop the kernel. */
INLINE void __omp2ptx_join(void)
{
    if (!(__omp2ptx_context & CONTEXT_IN_TEAM))
        return;
    while (__omp2ptx_has_work() && count_in_team(1) != omp_get_num_threads())
        ;
    if (omp_get_num_threads() != __omp2ptx_threads()) {
        await_rest_of_warp();
        __omp2ptx_count_at_barrier(0);
    }
    if (__omp2ptx_thread() == 0)
        __omp2ptx_close_marks(&__omp2ptx_marks);
}

INLINE void __omp2ptx_barrier(const char *file, unsigned line)
{
    if (__omp2ptx_context & CONTEXT_IN_TEAM && count_in_team(0))
        __omp2ptx_stop("every thread of the team reaches this barrier", file, line);
}

/* A barrier that the compiler knows every thread to reach. */
INLINE void __omp2ptx_synchronize(void)
{
    if (__omp2ptx_context & CONTEXT_IN_TEAM)
        count_in_team(0);
}

/* Gives every thread of the team the pointer that thread 0 passes. */
INLINE void *__omp2ptx_broadcast(void *pointer)
{
    if (!(__omp2ptx_context & CONTEXT_IN_TEAM))
        return pointer;
    if (omp_get_thread_num() == 0)
        __omp2ptx_mailbox = pointer;
    __omp2ptx_synchronize();
    pointer = __omp2ptx_mailbox;
    __omp2ptx_synchronize();
    return pointer;
}

/* ---- Reductions ---- */

enum { EXCHANGE_WORDS = 4 };

TEAM_SHARED unsigned __omp2ptx_exchange[EXCHANGE_WORDS][WARP];

/* How many of the team's threads are in this thread's warp. */
INLINE unsigned __omp2ptx_lanes(void)
{
    unsigned from_here = omp_get_num_threads() - omp_get_thread_num() / WARP * WARP;
    return from_here < WARP ? from_here : WARP;
}

/* The main thread enters a parallel region by another way than the rest of its warp. This joins
 * them, so that the warp runs the region once, not twice. */
INLINE void __omp2ptx_converge(void)
{
    if (__omp2ptx_context & CONTEXT_IN_TEAM)
        __omp2ptx_warp_barrier(~0u >> (WARP - __omp2ptx_lanes()));
}

/* Copies the words at `source` of the thread `distance` above this one to `target`. Returns
 * whether that thread is one of the first `holders` of this warp, whose values count. */
INLINE int __omp2ptx_shuffle_down(unsigned *target, const unsigned *source, unsigned words,
                                  unsigned distance, unsigned holders)
{
    if (!(__omp2ptx_context & CONTEXT_IN_TEAM))
        return 0;
    unsigned mask = ~0u >> (WARP - __omp2ptx_lanes());
    for (unsigned i = 0; i < words; i++)
        target[i] = __omp2ptx_shuffle_down_word(mask, source[i], distance, WARP - 1);
    return omp_get_thread_num() % WARP + distance < holders;
}

/* Moves the words at `object` from the first thread of each warp to the first threads of the
 * team. Returns how many threads of this warp then hold one. */
INLINE unsigned __omp2ptx_gather_warps(unsigned *object, unsigned words)
{
    unsigned thread = omp_get_thread_num(), warps = (omp_get_num_threads() + WARP - 1) / WARP;
    for (unsigned first = 0; warps > 1 && first < words; first += EXCHANGE_WORDS) {
        unsigned count = words - first < EXCHANGE_WORDS ? words - first : EXCHANGE_WORDS;
        for (unsigned i = 0; thread % WARP == 0 && i < count; i++)
            __omp2ptx_exchange[i][thread / WARP] = object[first + i];
        __omp2ptx_synchronize();
        for (unsigned i = 0; thread < warps && i < count; i++)
            object[first + i] = __omp2ptx_exchange[i][thread];
        __omp2ptx_synchronize();
    }
    return thread < WARP ? warps : 0;
}

/* Gives thread 0's value of `bytes` bytes at `object` to the whole team, a word at a time. */
INLINE void __omp2ptx_broadcast_bytes(void *object, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += sizeof(void *)) {
        size_t count = bytes - offset < sizeof(void *) ? bytes - offset : sizeof(void *), word = 0;
        for (size_t i = 0; omp_get_thread_num() == 0 && i < count; i++)
            word |= (size_t)((unsigned char *)object)[offset + i] << 8 * i;
        word = (size_t)__omp2ptx_broadcast((void *)word);
        for (size_t i = 0; omp_get_thread_num() != 0 && i < count; i++)
            ((unsigned char *)object)[offset + i] = word >> 8 * i;
    }
}

TEAM_SHARED int __omp2ptx_is_last;

/* Called by the whole block once its partial results are stored. In the last block to get here
 * it returns true, and every block's results can be read. `arrived` starts and ends at zero. */
INLINE int __omp2ptx_is_last_block(unsigned *arrived)
{
    __omp2ptx_aligned_barrier(0);
    if (__omp2ptx_thread() == 0) {
        __omp2ptx_is_last = __atomic_fetch_add(arrived, 1, __ATOMIC_ACQ_REL) == __omp2ptx_blocks() - 1;
        if (__omp2ptx_is_last)
            __atomic_store_n(arrived, 0, __ATOMIC_RELAXED);
    }
    __omp2ptx_aligned_barrier(0);
    return __omp2ptx_is_last;
}
