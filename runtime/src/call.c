#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "call.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "device.h"
#include "driver_table.h"
#include "graph.h"
#include "loans.h"

enum { DEEPEST_JUMP = 256 }; /* in frames */

_Thread_local struct call *current_call;

static pthread_mutex_t calls_lock = PTHREAD_MUTEX_INITIALIZER;
static struct call *calls;
static char *_Atomic faults[MAX_DEVICES]; /* the failure that ended each device */
static _Thread_local bool refused;        /* the failure in flight is recorded already */
static _Thread_local struct omp2ptx_outcome outcome;
static char no_memory[] = "out of host memory";

bool calls_visit(bool (*visit)(struct call *, void *), void *context)
{
    if (current_call)
        return visit(current_call, context);
    lock(&calls_lock);
    struct call *call = calls;
    while (call && !visit(call, context))
        call = call->next;
    unlock(&calls_lock);
    return call != NULL;
}

/* ---- Failures ---- */

static void discard(const char *message)
{
    if (message != no_memory)
        free((char *)message);
}

/* False if the call had failed before. */
static bool record(struct call *call, long culprit, const char *message, const char *note)
{
    char *text, *none = NULL;
    if (asprintf(&text, "%s%s", message, note) < 0)
        text = no_memory;
    bool is_first = atomic_compare_exchange_strong(&call->message, &none, text);
    if (is_first)
        call->culprit = culprit;
    else
        discard(text);
    return is_first;
}

void call_refuse(struct call *call, long culprit, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    record(call, culprit, text, "");
    refused = true;
    fail("%s", text);
}

/* A context that has faulted answers every question with that fault. */
static bool has_faulted(struct device *device)
{
    CUcontext previous = NULL;
    driver.cuCtxGetCurrent(&previous);
    driver.cuCtxSetCurrent(device->context);
    CUresult result = driver.cuStreamQuery(NULL);
    driver.cuCtxSetCurrent(previous);
    return result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
}

/* Whether this failure has ended a device. */
static bool note_faults(const char *message)
{
    bool found = false;
    for (int number = 0; number < devices_found() && !devices_lost_to_fork(); number++) {
        struct device *device = device_numbered(number);
        if (!faults[number] && device->context && has_faulted(device)) {
            faults[number] = strdup(message);
            found = true;
        }
    }
    return found;
}

void call_require_usable(int device)
{
    if (device >= 0 && faults[device])
        fail("%s %d is unusable until this process restarts, because an earlier kernel fault "
             "poisoned its context:\n%s",
             driver.kind, device, faults[device]);
}

struct failure {
    const char *message, *note;
    bool is_news;
};

static bool blame(struct call *call, void *context)
{
    struct failure *failure = context;
    failure->is_news |= record(call, OMP2PTX_DEVICE_FAILED, failure->message, failure->note);
    return false;
}

static void note_failure(const char *message)
{
    if (!message || refused) {
        refused = false;
        return;
    }
    static const char poisoned[] =
        "\nthe fault has poisoned the device's context; restart the process to use it again";
    struct failure failure = {message, note_faults(message) ? poisoned : "", false};
    calls_visit(blame, &failure);
    if (failure.is_news && !current_call) /* the thread may belong to none of the calls */
        fprintf(stderr, "%s\n", message);
}

static void *object_holding(const void *address)
{
    Dl_info found;
    return address && dladdr(address, &found) ? found.dli_fbase : NULL;
}

/* Whether the frames down to the call are all the library's own, ours or libc's. */
static bool may_jump(const struct call *call)
{
    void *frames[DEEPEST_JUMP];
    void *library = object_holding((void *)call->signature->function);
    void *runtime = object_holding(&calls_lock), *libc = object_holding((void *)qsort);
    int depth = backtrace(frames, DEEPEST_JUMP);
    for (int i = 0; i < depth; i++) {
        if (frames[i] == call->return_address)
            return true;
        void *object = object_holding(frames[i]);
        if (object && object != library && object != runtime && object != libc)
            return false;
    }
    return false;
}

static void wait_for_tasks(void *unused)
{
    (void)unused;
    graph_wait(NULL);
}

void call_leave_if_failed(void)
{
    struct call *call = current_call;
    if (!call || !call->message || !may_jump(call))
        return;
    note_failure(failure_catch(wait_for_tasks, NULL));
    holdings_close_regions(&call->holdings); /* their constructs live in the frames that go */
    longjmp(call->exit, 1);
}

void call_fail(const char *message)
{
    note_failure(message);
    call_leave_if_failed();
}

/* ---- A call ---- */

static void begin(struct call *call)
{
    call->outer = current_call;
    current_call = call;
    lock(&calls_lock);
    call->next = calls;
    calls = call;
    unlock(&calls_lock);
    failure_count_embedders(1);
}

static void end(struct call *call)
{
    failure_count_embedders(-1);
    lock(&calls_lock);
    struct call **place = &calls;
    while (*place != call)
        place = &(*place)->next;
    *place = call->next;
    unlock(&calls_lock);
    current_call = call->outer;
}

static void run(struct call *call, void *result)
{
    if (!setjmp(call->exit))
        call->signature->thunk(call->signature->function, call->frame, result);
}

const struct omp2ptx_outcome *omp2ptx_call(const struct omp2ptx_signature *signature,
                                           const char *frame, void *result)
{
    struct call call = {.signature = signature,
                        .frame = frame,
                        .return_address = __builtin_return_address(0),
                        .device = OMP2PTX_HOST};
    begin(&call);
    note_failure(failure_catch(loans_take, &call));
    if (!call.message)
        run(&call, result);
    note_failure(failure_catch(wait_for_tasks, NULL));
    holdings_end(&call.holdings, call.message != NULL);
    loans_return(&call);
    end(&call);
    if (!call.message)
        return NULL;
    discard(outcome.message);
    outcome = (struct omp2ptx_outcome){call.culprit, call.message};
    return &outcome;
}

void calls_after_fork(void)
{
    pthread_mutex_init(&calls_lock, NULL);
    calls = current_call;
    for (struct call *call = calls; call; call = call->outer)
        call->next = call->outer;
}
