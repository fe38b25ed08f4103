/* One host thread's way to one device: a driver stream, and buffers that are reused so that a
 * repeated construct allocates nothing. */
#ifndef OMP2PTX_STREAM_H
#define OMP2PTX_STREAM_H

#include "device.h"
#include "failure.h"

struct stream {
    struct device *device;
    CUstream handle;
    struct stream *next_idle;
    CUcontext previous_context;
    struct cleanup cleanup;
    bool ran_kernel; /* since the last wait */

    /* profile.c */
    bool profiled;
    CUevent kernel_clock[2]; /* before and after */

    /* transfer.c */
    char *staging; /* pinned, if memory could be */
    size_t staged_bytes;
    struct omp2ptx_list deliveries;

    /* map.c and the files that serve it */
    const struct omp2ptx_construct *construct;
    const struct omp2ptx_binary *binary;
    struct omp2ptx_list items, sorted_items, claims, copies, pointer_writes;
    struct block *batch; /* shared by new entries, for as long as all of them are claimed */
    size_t batch_bytes;

    /* arguments.c and launch.c */
    struct omp2ptx_list parameters, parameter_addresses, extents, temporaries;
    struct block *scratch;

    /* survey.c */
    struct omp2ptx_list survey;
};

/* This thread's stream, with the device's context current until stream_close. */
struct stream *stream_open(struct device *);
void stream_close(struct stream *);

/* As driver_check. A kernel's fault can come back from any later call, and is reported as such. */
void stream_check(struct stream *, CUresult, const char *what);

/* Calls an entry point whose last parameter is the stream. */
#define ON_STREAM(stream, name, ...) \
    stream_check(stream, driver.name(__VA_ARGS__, (stream)->handle), #name)

/* Waits for all that is queued. */
void stream_synchronize(struct stream *);

/* After a failure: lets what is queued end, and drops its results. */
void stream_abandon_work(struct stream *);

/* Device memory that lasts until stream_close. */
CUdeviceptr stream_temporary(struct stream *, size_t size, const char *name);

#endif
