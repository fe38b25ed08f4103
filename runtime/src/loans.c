#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "loans.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "device_memory.h"
#include "driver_table.h"
#include "list.h"
#include "registry.h"

enum { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2 };

/* Entries of the mapping table cannot overlap, so overlapping arrays share a loan. */
struct loan {
    uintptr_t begin, end;
    int device;
    int borrowers; /* in a call's own list, 1 once it is taken */
};

static pthread_mutex_t loans_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t loan_ended = PTHREAD_COND_INITIALIZER;
static struct omp2ptx_list loans;
static struct omp2ptx_binary borrower;
static struct sigaction earlier_action;

static struct loan *overlapping(const struct omp2ptx_list *list, uintptr_t begin, uintptr_t end)
{
    LIST_EACH(struct loan, loan, list)
        if (loan->begin < end && begin < loan->end)
            return loan;
    return NULL;
}

static void take_out(struct omp2ptx_list *list, struct loan *loan)
{
    *loan = ((struct loan *)list->items)[--list->count];
}

int loans_device(const struct call *call, uintptr_t address)
{
    const struct loan *loan = overlapping(&call->loans, address, address + 1);
    return loan ? loan->device : OMP2PTX_INVALID_DEVICE;
}

/* ---- Host code that touches a device array ---- */

static const char touched[] = "is in device memory, and host code read or wrote it; only code that "
                              "runs on the device can";

static void refuse_touch(void *culprit)
{
    call_refuse(current_call, *(long *)culprit, "%s", touched);
}

static bool was_touched(const struct call *call, const siginfo_t *fault, long *culprit)
{
    for (size_t i = 0; i < call->signature->array_count; i++) {
        struct omp2ptx_passed_array array = call_array(call, i);
        *culprit = (long)i;
        if (array.home >= OMP2PTX_HOME_DEVICE &&
            (uintptr_t)fault->si_addr - array.address < array.size)
            return true;
    }
    /* The simulator's addresses are not canonical, and x86 then does not say which one it was. */
    *culprit = OMP2PTX_SOME_ARRAY;
    return driver.simulated && call->loans.count > 0 && fault->si_code == SI_KERNEL;
}

static void on_fault(int number, siginfo_t *fault, void *context)
{
    long culprit;
    if (current_call && was_touched(current_call, fault, &culprit)) {
        call_fail(failure_catch(refuse_touch, &culprit));
        fprintf(stderr, "omp2ptx: error: an array %s\n", touched);
    }
    if (earlier_action.sa_handler == SIG_DFL || earlier_action.sa_handler == SIG_IGN) {
        sigaction(number, &earlier_action, NULL);
        raise(number);
    } else if (earlier_action.sa_flags & SA_SIGINFO) {
        earlier_action.sa_sigaction(number, fault, context);
    } else {
        earlier_action.sa_handler(number);
    }
}

static void watch_for_faults(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGSEGV, &action, &earlier_action);
}

/* ---- Taking ---- */

static int device_holding(struct call *call, size_t index, uintptr_t address)
{
    if (strcmp(omp2ptx_device_kind(), "host") == 0)
        call_refuse(call, (long)index, "is in GPU memory, but regions run on the host");
    if (devices_found() == 1 && !driver.simulated)
        return 0;
    int ordinal;
    if (!driver.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address))
        for (int number = 0; number < devices_found(); number++)
            if (device_numbered(number)->handle == ordinal)
                return number;
    call_refuse(call, (long)index, "is not in the memory of any %s device", driver.kind);
}

/* The call returns only when its work is done, so the host may as well wait here too. That orders
 * every stream that the call goes on to use. */
static void wait_for_producer(int device, uintptr_t handle)
{
    bool is_default = handle == LEGACY_STREAM || (handle == PER_THREAD_STREAM && driver.simulated);
    struct stream *stream = registry_open_device(device);
    CUstream producer = is_default ? NULL : (CUstream)handle;
    if (driver.cuStreamQuery(producer) != CUDA_SUCCESS)
        driver_check(driver.cuStreamSynchronize(producer), "waiting for the stream of an array");
    stream_close(stream);
}

static void list_loans(struct call *call)
{
    struct omp2ptx_passed_array awaited = {0};
    for (size_t i = 0; i < call->signature->array_count; i++) {
        struct omp2ptx_passed_array array = call_array(call, i);
        if (array.home < OMP2PTX_HOME_DEVICE || array.size == 0)
            continue;
        int device = device_holding(call, i, array.address);
        call_require_usable(device);
        if (call->device == OMP2PTX_HOST)
            call->device = device;
        if (array.home == OMP2PTX_HOME_STREAM &&
            (awaited.home != array.home || awaited.stream != array.stream ||
             loans_device(call, awaited.address) != device)) {
            wait_for_producer(device, array.stream);
            awaited = array;
        }
        struct loan loan = {array.address, array.address + array.size, device, 0}, *other;
        while ((other = overlapping(&call->loans, loan.begin, loan.end))) {
            loan.begin = other->begin < loan.begin ? other->begin : loan.begin;
            loan.end = other->end > loan.end ? other->end : loan.end;
            take_out(&call->loans, other);
        }
        *LIST_ADD(&call->loans, struct loan) = loan;
    }
}

/* Whether another thread's call holds a part of one of these, and not the whole. */
static bool must_wait(const struct call *call)
{
    LIST_EACH(struct loan, wanted, &call->loans) {
        const struct loan *held = overlapping(&loans, wanted->begin, wanted->end);
        if (held && (held->begin > wanted->begin || held->end < wanted->end))
            return true;
    }
    return false;
}

void loans_take(void *argument)
{
    static pthread_once_t watching = PTHREAD_ONCE_INIT;
    struct call *call = argument;
    list_loans(call);
    if (call->loans.count == 0)
        return;
    pthread_once(&watching, watch_for_faults);
    lock(&loans_lock);
    while (must_wait(call))
        pthread_cond_wait(&loan_ended, &loans_lock);
    LIST_EACH(struct loan, wanted, &call->loans) {
        struct loan *held = overlapping(&loans, wanted->begin, wanted->end);
        if (!held) {
            void *address = (void *)wanted->begin;
            if (memory_associate(&borrower, address, address, wanted->end - wanted->begin,
                                 wanted->device))
                fail("the device array at %p overlaps host memory that is mapped", address);
            held = LIST_ADD(&loans, struct loan);
            *held = *wanted;
        }
        held->borrowers++;
        wanted->borrowers = 1;
    }
    unlock(&loans_lock);
}

/* ---- Returning ---- */

static void give_back(void *argument)
{
    const struct loan *own = argument;
    lock(&loans_lock);
    struct loan *held = overlapping(&loans, own->begin, own->end);
    if (--held->borrowers == 0) {
        void *address = (void *)held->begin;
        take_out(&loans, held);
        pthread_cond_broadcast(&loan_ended);
        memory_disassociate(&borrower, address, own->device);
    }
    unlock(&loans_lock);
}

void loans_return(struct call *call)
{
    LIST_EACH(struct loan, own, &call->loans)
        if (own->borrowers)
            failure_catch(give_back, own); /* only a device that has failed can refuse */
    list_free(&call->loans);
}

void loans_after_fork(void)
{
    pthread_mutex_init(&loans_lock, NULL);
    pthread_cond_init(&loan_ended, NULL);
}
