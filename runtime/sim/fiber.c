#include "fiber.h"

#include <pthread.h>

#include "launch.h"

enum {
    STACK_BYTES = 6 << 20,
    STACK_MARGIN = 2 << 20, /* a frame is checked only once it is in use */
    LOCAL_ROOM = LOCAL_BYTES + 4096,
    MAPPING_BYTES = STACK_BYTES + LOCAL_ROOM * (2 + sizeof(uint32_t)),
    COLOURS = 64,
    CACHE_LINE = 64
};

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static struct fiber *pool;
static unsigned fiber_count;

#ifdef SIM_NATIVE_FIBERS

void enter_fiber(void);

__asm__(".pushsection .text\n"
        ".globl switch_fiber, enter_fiber\n"
        ".hidden switch_fiber, enter_fiber\n"
        "switch_fiber:\n"
        "    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "    mov %rsp, (%rdi)\n"
        "    mov (%rsi), %rsp\n"
        "    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "    ret\n"
        "enter_fiber:\n"
        "    mov %r15, %rdi\n"
        "    call *%r14\n"
        ".popsection");

static void prepare_entry(struct fiber *fiber, void (*body)(struct fiber *))
{
    word *frame = (word *)fiber->stack_top - 7; /* six registers and a return address */
    frame[0] = (word)fiber;
    frame[1] = (word)body;
    frame[6] = (word)enter_fiber;
    fiber->state.stack_pointer = frame;
}

#else

void switch_fiber(struct machine_state *from, struct machine_state *to)
{
    from->stack_pointer = __builtin_frame_address(0);
    swapcontext(&from->context, &to->context);
}

/* glibc passes pointers to the function whole on every 64-bit machine. */
static void prepare_entry(struct fiber *fiber, void (*body)(struct fiber *))
{
    ucontext_t *context = &fiber->state.context;
    getcontext(context);
    context->uc_stack.ss_sp = fiber->mapping;
    context->uc_stack.ss_size = fiber->stack_top - (unsigned char *)fiber->mapping;
    makecontext(context, (void (*)(void))body, 1, fiber);
}

#endif

static struct fiber *create_fiber(void (*body)(struct fiber *))
{
    unsigned char *mapping = reserve_pages(MAPPING_BYTES);
    if (!mapping)
        return NULL;
    /* The fiber, the top of its stack and the start of its local memory share a page or two.
     * Staggering them keeps the stacks of a block from all falling in one set of the cache. */
    unsigned colour = __atomic_fetch_add(&fiber_count, 1, __ATOMIC_RELAXED) % COLOURS;
    unsigned char *middle = mapping + STACK_BYTES - colour * CACHE_LINE;
    struct fiber *fiber = (struct fiber *)(middle - round_up(sizeof *fiber, CACHE_LINE));
    fiber->mapping = mapping;
    fiber->stack_top = (unsigned char *)fiber;
    fiber->stack_limit = mapping + STACK_MARGIN;
    fiber->local =
        (struct storage){middle, middle + LOCAL_ROOM, (uint32_t *)(middle + 2 * LOCAL_ROOM)};
    prepare_entry(fiber, body);
    return fiber;
}

struct fiber *obtain_fiber(void (*body)(struct fiber *))
{
    pthread_mutex_lock(&pool_lock);
    struct fiber *fiber = pool;
    if (fiber)
        pool = fiber->next;
    pthread_mutex_unlock(&pool_lock);
    return fiber ? fiber : create_fiber(body);
}

void return_fibers(struct fiber *list)
{
    pthread_mutex_lock(&pool_lock);
    for (struct fiber *next; list; list = next) {
        next = list->next;
        list->next = pool;
        pool = list;
    }
    pthread_mutex_unlock(&pool_lock);
}

void destroy_fiber(struct fiber *fiber)
{
    release_pages(fiber->mapping, MAPPING_BYTES);
}

uint64_t hash_fiber(const struct fiber *fiber)
{
    const unsigned char *in_use = fiber->state.stack_pointer;
    uint64_t hash = hash_bytes(0, &fiber->state, sizeof fiber->state);
    return hash_bytes(hash, in_use, fiber->stack_top - in_use);
}
