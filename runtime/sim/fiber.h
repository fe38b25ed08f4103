/* Fibers: native stacks on which simulated threads can stop and go on. */
#ifndef SIM_FIBER_H
#define SIM_FIBER_H

#include "memory.h"

/* swapcontext makes two system calls, so x86-64 has a switch of its own. */
#if defined(__x86_64__) && !defined(SIM_PORTABLE_FIBERS)
#define SIM_NATIVE_FIBERS
struct machine_state {
    void *stack_pointer;
};
#else
#include <ucontext.h>
struct machine_state {
    ucontext_t context;
    void *stack_pointer;
};
#endif

struct fiber {
    struct machine_state state;
    struct fiber *next;
    struct thread *thread;
    struct storage local;
    unsigned char *stack_top, *stack_limit;
    void *mapping;
};

/* A fiber that calls `body`, which never returns, when first switched to; null without memory.
 * Fibers that are handed back must be idle in the same `body`. */
struct fiber *obtain_fiber(void (*body)(struct fiber *));
void return_fibers(struct fiber *list);
void destroy_fiber(struct fiber *);

void switch_fiber(struct machine_state *from, struct machine_state *to);

/* A hash of all that a suspended fiber would go on from. */
uint64_t hash_fiber(const struct fiber *);

#endif
