#include "stream.h"

#include <stdio.h>

#include "driver_table.h"
#include "list.h"
#include "settings.h"

enum { FIRST_KERNEL_FAULT = 700, LAST_KERNEL_FAULT = 799 }; /* among CUresults */

static _Thread_local struct stream *streams[MAX_DEVICES];
static pthread_key_t thread_end;
static pthread_once_t thread_end_once = PTHREAD_ONCE_INIT;

/* Streams and pinned memory are slow to make and to destroy, so the next thread inherits them. */
static void bequeath_streams(void *thread_streams)
{
    if (devices_lost_to_fork())
        return;
    for (struct stream **slot = thread_streams, **end = slot + MAX_DEVICES; slot < end; slot++) {
        struct stream *stream = *slot;
        if (!stream)
            continue;
        *slot = NULL;
        struct device *device = stream->device;
        lock(&device->table.lock);
        stream->next_idle = device->idle_streams;
        device->idle_streams = stream;
        unlock(&device->table.lock);
    }
}

static void create_thread_end_key(void)
{
    pthread_key_create(&thread_end, bequeath_streams);
}

static struct stream *obtain_stream(struct device *device, CUcontext previous)
{
    pthread_once(&thread_end_once, create_thread_end_key);
    pthread_setspecific(thread_end, streams);

    lock(&device->table.lock);
    struct stream *stream = device->idle_streams;
    if (stream)
        device->idle_streams = stream->next_idle;
    unlock(&device->table.lock);
    if (stream)
        return stream;

    CUstream handle;
    CUresult result = driver.cuStreamCreate(&handle, CU_STREAM_NON_BLOCKING);
    if (result != CUDA_SUCCESS) {
        device_leave(previous);
        driver_fail(result, "cuStreamCreate", "");
    }
    stream = allocate_host(sizeof *stream);
    stream->device = device;
    stream->handle = handle;
    stream->profiled = settings()->profile;
    device->stream_count++;
    return stream;
}

static void free_temporaries(struct stream *stream)
{
    struct block **blocks = stream->temporaries.items;
    while (stream->temporaries.count > 0)
        pool_free(&stream->device->pool, blocks[--stream->temporaries.count]);
}

void stream_abandon_work(struct stream *stream)
{
    driver.cuStreamSynchronize(stream->handle); /* may well fail again */
    stream->ran_kernel = false;
    stream->staged_bytes = 0;
    stream->deliveries.count = 0;
}

static void abandon(void *argument)
{
    struct stream *stream = argument;
    stream_abandon_work(stream);
    free_temporaries(stream);
    if (stream->scratch) /* its header may not be zero */
        pool_free(&stream->device->pool, stream->scratch);
    stream->scratch = NULL;
    device_leave(stream->previous_context);
}

struct stream *stream_open(struct device *device)
{
    CUcontext previous = device_enter(device);
    struct stream **slot = &streams[device->number];
    if (!*slot)
        *slot = obtain_stream(device, previous);
    struct stream *stream = *slot;
    stream->previous_context = previous;
    cleanup_push(&stream->cleanup, abandon, stream);
    return stream;
}

void stream_close(struct stream *stream)
{
    free_temporaries(stream);
    cleanup_pop(&stream->cleanup);
    device_leave(stream->previous_context);
}

static _Noreturn void fail_in_kernel(struct stream *stream, CUresult result)
{
    char table[TABLE_TEXT_SIZE], detail[TABLE_TEXT_SIZE + 128];
    lock(&stream->device->table.lock);
    snprintf(detail, sizeof detail, "%s%s",
             table_describe(&stream->device->table, table, sizeof table),
             driver.simulated || result == CUDA_ERROR_ASSERT
                 ? ""
                 : "\nrun with OMP2PTX_DEVICE=sim to find the line and the variable");
    driver_fail(result, "the target region", detail);
}

void stream_check(struct stream *stream, CUresult result, const char *what)
{
    if (stream->ran_kernel && result >= FIRST_KERNEL_FAULT && result <= LAST_KERNEL_FAULT)
        fail_in_kernel(stream, result);
    driver_check(result, what);
}

void stream_synchronize(struct stream *stream)
{
    stream_check(stream, driver.cuStreamSynchronize(stream->handle), "cuStreamSynchronize");
    stream->ran_kernel = false;
}

CUdeviceptr stream_temporary(struct stream *stream, size_t size, const char *name)
{
    struct block *block = device_allocate(stream->device, size, name, false);
    *LIST_ADD(&stream->temporaries, struct block *) = block;
    return block->address;
}
