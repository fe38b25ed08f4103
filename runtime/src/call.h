/* The calls from Python that are in progress, and how a failure gets back to one. */
#ifndef OMP2PTX_SRC_CALL_H
#define OMP2PTX_SRC_CALL_H

#include <setjmp.h>
#include <string.h>

#include "failure.h"
#include "holdings.h"
#include "omp2ptx_call.h"

struct call {
    struct call *next;  /* of any thread */
    struct call *outer; /* of this thread */
    const struct omp2ptx_signature *signature;
    const char *frame;
    void *return_address;
    jmp_buf exit;
    char *_Atomic message; /* of its first failure */
    long culprit;
    int device; /* of its first array that is on one; else OMP2PTX_HOST */
    struct omp2ptx_list loans;
    struct holdings holdings;
};

/* Null on a thread that C code started, such as a worker of a parallel region. */
extern _Thread_local struct call *current_call;

static inline struct omp2ptx_passed_array call_array(const struct call *call, size_t index)
{
    struct omp2ptx_passed_array array;
    memcpy(&array, call->frame + call->signature->arrays[index].offset, sizeof array);
    return array;
}

/* Visits this thread's call or, if it has none, every call, until `visit` returns true. */
bool calls_visit(bool (*visit)(struct call *, void *), void *context);

/* Fails, blaming an argument of a call. */
_Noreturn void call_refuse(struct call *, long culprit, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Records a failure that was caught. Then as call_leave_if_failed. */
void call_fail(const char *message);

/* Leaves this thread's call if it has failed. Where a jump would wreck the state of other code,
 * as inside a parallel region, it returns. */
void call_leave_if_failed(void);

/* Fails if a kernel's fault has ended that device's context. */
void call_require_usable(int device);

void calls_after_fork(void);

#endif
