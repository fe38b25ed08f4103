/* What the GPU itself offers. A label names an LLVM intrinsic, a system call or an instruction. */

typedef unsigned long size_t;
#define NULL ((void *)0)
#define WARP 32u

#define INLINE __attribute__((always_inline))
#define TEAM_SHARED __attribute__((section("shared")))

#define SPECIAL_REGISTERS(name, ptx)                                                   \
    unsigned __omp2ptx_##name##_x(void) __asm__("llvm.nvvm.read.ptx.sreg." ptx ".x"); \
    unsigned __omp2ptx_##name##_y(void) __asm__("llvm.nvvm.read.ptx.sreg." ptx ".y"); \
    unsigned __omp2ptx_##name##_z(void) __asm__("llvm.nvvm.read.ptx.sreg." ptx ".z");
SPECIAL_REGISTERS(thread, "tid")
SPECIAL_REGISTERS(threads, "ntid")
SPECIAL_REGISTERS(block, "ctaid")
SPECIAL_REGISTERS(blocks, "nctaid")

/* A barrier for the whole block, whose threads all reach it at one place. */
void __omp2ptx_aligned_barrier(unsigned number) __asm__("llvm.nvvm.barrier.cta.sync.aligned.all");

unsigned __omp2ptx_barrier_popc(unsigned)
    __asm__("ptx:{ .reg .pred p; setp.ne.u32 p, $1, 0; barrier.red.popc.aligned.u32 $0, 0, p; }");

/* A barrier for the whole block, which counts the threads that pass a true value. It may be called
 * from different places, but must stay one instruction, at which ptxas gathers each warp. Without
 * `.aligned` it leaves them apart, and lanes that are slow to leave can be counted again. */
__attribute__((noinline)) unsigned __omp2ptx_count_at_barrier(unsigned value)
{
    return __omp2ptx_barrier_popc(value);
}

void __omp2ptx_warp_barrier(unsigned mask) __asm__("llvm.nvvm.bar.warp.sync");
unsigned __omp2ptx_shuffle_down_word(unsigned mask, unsigned word, unsigned distance, unsigned clamp)
    __asm__("llvm.nvvm.shfl.sync.down.i32");
unsigned __omp2ptx_shuffle_word(unsigned mask, unsigned word, unsigned lane, unsigned clamp)
    __asm__("llvm.nvvm.shfl.sync.idx.i32");
void __omp2ptx_sleep(unsigned nanoseconds) __asm__("ptx:nanosleep.u32 $0;");
unsigned long __omp2ptx_nanoseconds(void) __asm__("ptx:mov.u64 $0, %globaltimer;");

void *__omp2ptx_malloc(size_t) __asm__("malloc");
void __omp2ptx_free(void *) __asm__("free");
void __omp2ptx_assertfail(const char *message, const char *file, unsigned line,
                          const char *function, size_t character_size) __asm__("__assertfail");

/* Stops the kernel, with a message. */
__attribute__((noinline)) void __omp2ptx_stop(const char *message, const char *file, unsigned line)
{
    __omp2ptx_assertfail(message, file, line, "device code", 1);
}

/* The context that every device function receives, `__omp2ptx_context`, is made of these. */
enum {
    CONTEXT_THREADS = 0x7ff, /* the size of the team that really runs in parallel; 0 if none does */
    CONTEXT_IN_TEAM = 1 << 11,  /* that team's is the innermost parallel region */
    CONTEXT_CAN_FORK = 1 << 12, /* the block's other threads wait for work from this one */
    CONTEXT_IN_TASK = 1 << 13,
    CONTEXT_IN_FINAL = 1 << 14,
    CONTEXT_WHOLE_BLOCK = 1 << 15, /* that team is the block, and was not forked */
    CONTEXT_LEVEL = 1 << 16,      /* one unit of the nesting level, which has eight bits */
    CONTEXT_TEAM_LEVEL = 1 << 24  /* one unit of the level of that team's region */
};

INLINE unsigned __omp2ptx_thread(void)
{
    return __omp2ptx_thread_x() +
           __omp2ptx_threads_x() * (__omp2ptx_thread_y() + __omp2ptx_threads_y() * __omp2ptx_thread_z());
}

INLINE unsigned __omp2ptx_threads(void)
{
    return __omp2ptx_threads_x() * __omp2ptx_threads_y() * __omp2ptx_threads_z();
}

INLINE unsigned __omp2ptx_block(void)
{
    return __omp2ptx_block_x() +
           __omp2ptx_blocks_x() * (__omp2ptx_block_y() + __omp2ptx_blocks_y() * __omp2ptx_block_z());
}

INLINE unsigned __omp2ptx_blocks(void)
{
    return __omp2ptx_blocks_x() * __omp2ptx_blocks_y() * __omp2ptx_blocks_z();
}
