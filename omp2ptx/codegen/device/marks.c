/* Marks that show compute-sanitizer's racecheck how locks and our own barrier order a team.
 *
 * It follows mbarriers, and not atomics. Turing has none, so each mark is a comment in the PTX,
 * which `codegen/marks.py` brings to life for later GPUs. The team is in order without them.
 */

#define MARK(code) __asm__("ptx:// from sm_80: { .reg .pred p, q; .reg .b32 t; .reg .b64 s; " code " }")

TEAM_SHARED struct {
    unsigned long barrier;   /* which each thread of the team arrives at */
    unsigned long turnstile; /* which one thread passes at a time */
    unsigned is_passed;
} __omp2ptx_marks;

void __omp2ptx_open_marks(void *marks, unsigned threads)
    MARK("mbarrier.init.b64 [$0], $1; mbarrier.init.b64 [$0+8], 1; st.b32 [$0+16], 0;");

void __omp2ptx_close_marks(void *marks) MARK("mbarrier.inval.b64 [$0]; mbarrier.inval.b64 [$0+8];");

void __omp2ptx_meet_at_mark(void *marks)
    MARK("mbarrier.arrive.b64 s, [$0];"
         "again: mbarrier.test_wait.b64 p, [$0], s; @!p nanosleep.u32 20; @!p bra again;");

/* Waits for the phase that the last thread to pass has ended, of either parity, and ends one. */
void __omp2ptx_pass_mark(void *marks)
    MARK("again: atom.acquire.cta.exch.b32 t, [$0+16], 1; setp.ne.u32 p, t, 0; @p bra later;"
         "look: mbarrier.test_wait.parity.b64 q, [$0+8], t; xor.b32 t, t, 1; @!q bra look;"
         "mbarrier.arrive.b64 s, [$0+8]; atom.release.cta.exch.b32 t, [$0+16], 0;"
         "later: @p nanosleep.u32 20; @p bra again;");

/* For a thread that has just taken a lock, or is about to free one. */
static INLINE void mark_lock(void)
{
    if (__omp2ptx_context & CONTEXT_THREADS && !(__omp2ptx_context & CONTEXT_WHOLE_BLOCK))
        __omp2ptx_pass_mark(&__omp2ptx_marks);
}

/* Read and write a word that others use meanwhile. racecheck takes `ld` and `st` for plain. */
static INLINE unsigned peek(unsigned *word)
{
    unsigned seen = ~0u;
    __atomic_compare_exchange_n(word, &seen, ~0u, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return seen;
}
