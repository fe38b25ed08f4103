/* Events: places in a stream that the host or another stream can wait for. */
#include <pthread.h>
#include <stdlib.h>

#include "device.h"

/* One recording. It outlives its event, and later recordings, while anything waits for it. */
struct moment {
    unsigned references;
    bool passed;
    double time;
};

struct CUevent_st {
    CUcontext context;
    unsigned flags;
    struct moment *latest;
};

struct moment_operation {
    struct operation operation;
    struct moment *moment;
};

static pthread_mutex_t event_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t moment_passed = PTHREAD_COND_INITIALIZER;

static struct moment *hold_latest(CUevent event)
{
    pthread_mutex_lock(&event_lock);
    struct moment *moment = event->latest;
    if (moment)
        moment->references++;
    pthread_mutex_unlock(&event_lock);
    return moment;
}

static void drop_moment(struct moment *moment, bool once_passed)
{
    pthread_mutex_lock(&event_lock);
    while (moment && once_passed && !moment->passed)
        pthread_cond_wait(&moment_passed, &event_lock);
    if (moment && !--moment->references)
        free(moment);
    pthread_mutex_unlock(&event_lock);
}

static void pass_moment(struct operation *operation, CUcontext context)
{
    (void)context;
    struct moment *moment = ((struct moment_operation *)operation)->moment;
    pthread_mutex_lock(&event_lock);
    moment->time = seconds_now();
    moment->passed = true;
    pthread_cond_broadcast(&moment_passed);
    pthread_mutex_unlock(&event_lock);
    drop_moment(moment, false);
}

static void await_moment(struct operation *operation, CUcontext context)
{
    (void)context;
    drop_moment(((struct moment_operation *)operation)->moment, true);
}

static void enqueue_moment(CUstream stream, struct moment *moment,
                           void (*run)(struct operation *, CUcontext))
{
    struct moment_operation *queued = allocate_zeroed(sizeof *queued);
    *queued = (struct moment_operation){{.run = run}, moment};
    enqueue(stream_context(stream), stream, &queued->operation);
}

/* A copy of the event's last recording; one with no references if there is none. */
static struct moment latest_moment(CUevent event)
{
    pthread_mutex_lock(&event_lock);
    struct moment moment = event->latest ? *event->latest : (struct moment){.passed = true};
    pthread_mutex_unlock(&event_lock);
    return moment;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    CUresult status = context_status(current_context());
    if (status)
        return status;
    if (flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING))
        return refuse(CUDA_ERROR_INVALID_VALUE, "the simulator has no event flags %#x", flags);
    *event = allocate_zeroed(sizeof **event);
    **event = (struct CUevent_st){.context = current_context(), .flags = flags};
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    CUresult status = context_status(stream_context(stream));
    if (status)
        return status;
    if (event->context != stream_context(stream))
        return refuse(CUDA_ERROR_INVALID_HANDLE, "an event is recorded on another device's stream");
    struct moment *moment = allocate_zeroed(sizeof *moment);
    moment->references = 2;
    pthread_mutex_lock(&event_lock);
    struct moment *earlier = event->latest;
    event->latest = moment;
    pthread_mutex_unlock(&event_lock);
    drop_moment(earlier, false);
    enqueue_moment(stream, moment, pass_moment);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    bool passed = latest_moment(event).passed;
    CUresult status = context_status(event->context);
    return status || passed ? status : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event)
{
    drop_moment(hold_latest(event), true);
    return context_status(event->context);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    CUresult status = context_status(stream_context(stream));
    if (status || flags)
        return status ? status : CUDA_ERROR_INVALID_VALUE;
    enqueue_moment(stream, hold_latest(event), await_moment);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    struct moment first = latest_moment(start), last = latest_moment(end);
    CUresult status = context_status(start->context);
    if (status)
        return status;
    if (!first.references || !last.references || start->context != end->context ||
        (start->flags | end->flags) & CU_EVENT_DISABLE_TIMING)
        return refuse(CUDA_ERROR_INVALID_HANDLE,
                      "timing needs two recorded events of one device that keep time");
    if (!first.passed || !last.passed)
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (last.time - first.time) * 1e3;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    drop_moment(event->latest, false);
    free(event);
    return CUDA_SUCCESS;
}
