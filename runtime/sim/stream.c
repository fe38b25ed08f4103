/* Streams: each is a queue with a host thread of its own, so that kernels really overlap. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "device.h"

struct CUstream_st {
    CUcontext context;
    pthread_mutex_t lock;
    pthread_cond_t work_arrived, work_finished;
    struct operation *first, *last;
    uint64_t submitted, finished;
    bool busy, has_worker, closing;
    pthread_t worker;
};

/* Called with the lock held, which it drops meanwhile. */
static void run_first(CUstream stream)
{
    struct operation *operation = stream->first;
    stream->first = operation->next;
    stream->busy = true;
    pthread_mutex_unlock(&stream->lock);
    operation->run(operation, stream->context);
    free(operation);
    note_activity();
    pthread_mutex_lock(&stream->lock);
    stream->busy = false;
    stream->finished++;
    pthread_cond_broadcast(&stream->work_finished);
}

static void *serve_stream(void *argument)
{
    CUstream stream = argument;
    pthread_mutex_lock(&stream->lock);
    while (!stream->closing) {
        if (stream->first && !stream->busy)
            run_first(stream);
        else
            pthread_cond_wait(&stream->work_arrived, &stream->lock);
    }
    pthread_mutex_unlock(&stream->lock);
    return NULL;
}

/* The program's signals must not land on a thread that it does not know. */
static void start_worker(CUstream stream)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    stream->has_worker = !pthread_create(&stream->worker, NULL, serve_stream, stream);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

CUstream create_stream(CUcontext context)
{
    CUstream stream = allocate_zeroed(sizeof *stream);
    stream->context = context;
    pthread_mutex_init(&stream->lock, NULL);
    pthread_cond_init(&stream->work_arrived, NULL);
    pthread_cond_init(&stream->work_finished, NULL);
    return stream;
}

void enqueue(CUcontext context, CUstream stream, struct operation *operation)
{
    if (!stream)
        stream = context->default_stream;
    pthread_mutex_lock(&stream->lock);
    if (!stream->has_worker)
        start_worker(stream);
    *(stream->first ? &stream->last->next : &stream->first) = operation;
    stream->last = operation;
    stream->submitted++;
    pthread_mutex_unlock(&stream->lock);
    pthread_cond_signal(&stream->work_arrived);
}

/* A waiting thread does the work itself if it can, which is faster than waking the worker. */
static void drain(CUstream stream)
{
    pthread_mutex_lock(&stream->lock);
    for (uint64_t goal = stream->submitted; stream->finished < goal;) {
        if (stream->busy)
            pthread_cond_wait(&stream->work_finished, &stream->lock);
        else
            run_first(stream);
    }
    if (stream->first)
        pthread_cond_signal(&stream->work_arrived);
    pthread_mutex_unlock(&stream->lock);
}

void destroy_stream(CUstream stream)
{
    drain(stream);
    pthread_mutex_lock(&stream->lock);
    stream->closing = true;
    pthread_cond_signal(&stream->work_arrived);
    pthread_mutex_unlock(&stream->lock);
    if (stream->has_worker)
        pthread_join(stream->worker, NULL);
    free(stream);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    CUresult status = context_status(current_context());
    if (status)
        return status;
    if (flags != CU_STREAM_NON_BLOCKING)
        return refuse(CUDA_ERROR_INVALID_VALUE, "the simulator has only non-blocking streams");
    *stream = create_stream(current_context());
    return CUDA_SUCCESS;
}

CUcontext stream_context(CUstream stream)
{
    return stream ? stream->context : current_context();
}

CUresult cuStreamQuery(CUstream stream)
{
    CUresult status = context_status(stream_context(stream));
    if (status)
        return status;
    if (!stream)
        stream = current_context()->default_stream;
    pthread_mutex_lock(&stream->lock);
    bool idle = stream->finished == stream->submitted;
    pthread_mutex_unlock(&stream->lock);
    return idle ? context_status(stream->context) : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    if (!stream && !current_context())
        return SIM_ERROR_INVALID_CONTEXT;
    if (!stream)
        stream = current_context()->default_stream;
    drain(stream);
    return context_status(stream->context);
}
