/* A job is cut into parcels, which couriers take in turn. Each courier has two buffers and a stream
 * of its own, so that it fills or empties one buffer while the device works on the other. */
#include "couriers.h"

#include <stdlib.h>
#include <string.h>

#include "driver_table.h"
#include "settings.h"
#include "threads.h"

enum {
    USUAL_COURIERS = 8,
    BUFFER_SIZE = LONGEST_ROW,
    LEAST_PARCEL = 256 << 10,
    PARCELS_EACH = 4, /* at least: the first and the last overlap nothing, and should be short */
    LEAST_JOB = 4 << 20,
    /* Pinning the buffers is slow, and a program that copies less would not win the time back. */
    BYTES_BEFORE_HIRING = 64 << 20
};

struct job {
    struct job *next;
    struct device *device;
    enum direction direction;
    const struct transfer *whole;
    size_t units, parcel_units; /* bytes if it is one piece, else pieces */
    _Atomic size_t next_unit;
    int couriers; /* at work on it */
    CUresult result;
};

struct courier {
    char *buffers[2];
    CUstream streams[MAX_DEVICES];
};

static pthread_mutex_t jobs_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t job_posted = PTHREAD_COND_INITIALIZER, job_left = PTHREAD_COND_INITIALIZER;
static struct job *jobs; /* oldest first */

/* A forked child never comes here, since it cannot use a device that its parent has. */
static pthread_mutex_t hiring_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t bytes_seen;
static bool hired;
static int courier_count;

/* ---- A courier's work ---- */

static bool take_parcel(struct job *job, struct transfer *parcel)
{
    size_t first = (job->next_unit += job->parcel_units) - job->parcel_units;
    if (first >= job->units)
        return false;
    size_t units = job->units - first < job->parcel_units ? job->units - first : job->parcel_units;
    *parcel = *job->whole;
    bool in_pieces = parcel->count > 1;
    parcel->host += first * (in_pieces ? parcel->host_stride : 1);
    parcel->device += first * (in_pieces ? parcel->device_stride : 1);
    *(in_pieces ? &parcel->count : &parcel->size) = units;
    return true;
}

/* Between the device and a buffer, in which the pieces lie side by side. */
static CUresult ship(CUstream stream, enum direction direction, struct transfer parcel,
                     char *buffer)
{
    parcel.host = (uintptr_t)buffer;
    parcel.host_stride = parcel.size;
    return transfer_by_driver(stream, direction, &parcel);
}

static CUresult carry_to_device(struct courier *courier, CUstream stream, struct job *job)
{
    CUresult result = CUDA_SUCCESS;
    struct transfer parcel;
    for (int side = 0; !result && take_parcel(job, &parcel); side = !side) {
        char *buffer = courier->buffers[side];
        for (size_t i = 0; i < parcel.count; i++)
            memcpy(buffer + i * parcel.size, (void *)(parcel.host + i * parcel.host_stride),
                   parcel.size);
        result = driver.cuStreamSynchronize(stream); /* frees the other buffer */
        if (!result)
            result = ship(stream, TO_DEVICE, parcel, buffer);
    }
    return result;
}

static CUresult carry_to_host(struct courier *courier, CUstream stream, struct job *job)
{
    struct transfer parcels[2];
    bool more = take_parcel(job, &parcels[0]);
    CUresult result = more ? ship(stream, TO_HOST, parcels[0], courier->buffers[0]) : CUDA_SUCCESS;
    for (int side = 0; more && !result; side = !side) {
        if ((result = driver.cuStreamSynchronize(stream)))
            break;
        if ((more = take_parcel(job, &parcels[!side])))
            result = ship(stream, TO_HOST, parcels[!side], courier->buffers[!side]);
        const struct transfer *parcel = &parcels[side];
        for (size_t i = 0; i < parcel->count; i++)
            memcpy((void *)(parcel->host + i * parcel->host_stride),
                   courier->buffers[side] + i * parcel->size, parcel->size);
    }
    return result;
}

/* Nothing is left on the stream afterwards, even after a failure. */
static CUresult work_on(struct courier *courier, struct job *job)
{
    CUstream *stream = &courier->streams[job->device->number];
    CUresult result = driver.cuCtxSetCurrent(job->device->context);
    if (!result && !*stream && (result = driver.cuStreamCreate(stream, CU_STREAM_NON_BLOCKING)))
        *stream = NULL;
    if (result)
        return result;
    result = (job->direction == TO_DEVICE ? carry_to_device : carry_to_host)(courier, *stream, job);
    CUresult last = driver.cuStreamSynchronize(*stream);
    return result ? result : last;
}

static bool needs_couriers(const struct job *job)
{
    return job->next_unit < job->units && !job->result;
}

static void *serve(void *courier)
{
    pthread_mutex_lock(&jobs_lock);
    for (;;) {
        struct job *job = jobs;
        while (job && !needs_couriers(job))
            job = job->next;
        if (!job) {
            pthread_cond_wait(&job_posted, &jobs_lock);
            continue;
        }
        job->couriers++;
        pthread_mutex_unlock(&jobs_lock);
        CUresult result = work_on(courier, job);
        pthread_mutex_lock(&jobs_lock);
        if (!job->result)
            job->result = result;
        if (--job->couriers == 0)
            pthread_cond_broadcast(&job_left);
    }
    return NULL;
}

/* ---- Hiring ---- */

static bool hire_one(void)
{
    void *buffers;
    if (driver.cuMemHostAlloc(&buffers, 2 * BUFFER_SIZE, CU_MEMHOSTALLOC_PORTABLE))
        return false;
    struct courier *courier = calloc(1, sizeof *courier);
    if (courier) {
        *courier = (struct courier){.buffers = {buffers, (char *)buffers + BUFFER_SIZE}};
        if (thread_start(serve, courier) == 0)
            return true;
    }
    free(courier);
    driver.cuMemFreeHost(buffers);
    return false;
}

/* One courier would be no quicker than the driver, nor would any number where the device shares the
 * host's page tables. */
static int couriers_that_pay(const struct device *device)
{
    int shares_tables = 0, processors = thread_processors();
    if (driver.simulated || processors < 2)
        return 0;
    driver.cuDeviceGetAttribute(&shares_tables,
                                CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
                                device->handle);
    return shares_tables ? 0 : processors < USUAL_COURIERS ? processors : USUAL_COURIERS;
}

/* As many as can be had are hired, once. */
static int couriers_for(const struct device *device, size_t bytes)
{
    int asked = settings()->copy_threads;
    pthread_mutex_lock(&hiring_lock);
    if (!hired && (asked >= 0 || (bytes_seen += bytes) >= BYTES_BEFORE_HIRING)) {
        int wanted = asked >= 0 ? asked : couriers_that_pay(device);
        while (courier_count < wanted && hire_one())
            courier_count++;
        hired = true;
    }
    int count = courier_count;
    pthread_mutex_unlock(&hiring_lock);
    return count;
}

/* ---- Jobs ---- */

/* The driver knows nothing of ordinary memory; what it does know, it reaches directly. Asked
 * for one attribute alone it would call that an error, which compute-sanitizer reports. */
static bool is_pageable(uintptr_t host)
{
    unsigned type = 0;
    int attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    driver.cuPointerGetAttributes(1, &attribute, (void *[]){&type}, host);
    return type == 0;
}

static void see_through(struct job *job)
{
    pthread_mutex_lock(&jobs_lock);
    struct job **place = &jobs;
    while (*place)
        place = &(*place)->next;
    *place = job;
    pthread_cond_broadcast(&job_posted);
    while (needs_couriers(job) || job->couriers > 0)
        pthread_cond_wait(&job_left, &jobs_lock);
    for (place = &jobs; *place != job;)
        place = &(*place)->next;
    *place = job->next;
    pthread_mutex_unlock(&jobs_lock);
}

bool couriers_carry(struct stream *stream, enum direction direction, const struct transfer *whole)
{
    size_t bytes = whole->size * whole->count, unit = whole->count > 1 ? whole->size : 1;
    if (bytes < LEAST_JOB || !is_pageable(whole->host))
        return false;
    int couriers = couriers_for(stream->device, bytes);
    if (couriers == 0)
        return false;

    size_t parcel = bytes / (size_t)(couriers * PARCELS_EACH) / LEAST_PARCEL * LEAST_PARCEL;
    parcel = parcel < LEAST_PARCEL ? LEAST_PARCEL : parcel > BUFFER_SIZE ? BUFFER_SIZE : parcel;
    struct job job = {.device = stream->device,
                      .direction = direction,
                      .whole = whole,
                      .units = bytes / unit,
                      .parcel_units = parcel > unit ? parcel / unit : 1};
    transfer_wait(stream);
    see_through(&job);
    driver_check(job.result, transfer_title(direction));
    return true;
}
