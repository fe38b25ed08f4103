/* The devices of this process, and which of them a construct uses. */
#ifndef OMP2PTX_DEVICE_H
#define OMP2PTX_DEVICE_H

#include "pool.h"
#include "table.h"

enum { MAX_DEVICES = 64 };

struct device {
    int number;
    CUdevice handle;
    char name[128];
    int capability; /* 90 for sm_90 */
    int multiprocessors;
    bool reads_host_memory;

    CUcontext _Atomic context; /* null until the first use */
    struct pool pool;
    struct table table;
    struct stream *idle_streams; /* left by threads that ended; under the table's lock */
    _Atomic int stream_count;

    /* These belong to placement.c. */
    bool results_pinned;
    struct omp2ptx_list idle_results; /* of blocks */

    /* These belong to registry.c and module.c. */
    _Atomic unsigned long units_declared;
    unsigned raised_limits;
};

/* Looks for devices, at the first call. A binary that needs what they lack sees none. */
int device_count(struct omp2ptx_binary *);
/* The devices found so far, whoever can use them. */
int devices_found(void);
struct device *device_numbered(int number);

/* The device for a construct, or OMP2PTX_HOST. */
int device_select(struct omp2ptx_binary *, const struct omp2ptx_site *, int has_clause,
                  long number);
/* The same for a routine's argument; OMP2PTX_INVALID_DEVICE if it names nothing. */
int device_resolve(struct omp2ptx_binary *, long number);
_Noreturn void device_fail_missing(struct omp2ptx_binary *, const char *title, long number);
int device_default(struct omp2ptx_binary *, int host_icv);

/* Makes the device's context current, creating it at first use. Returns what to restore. */
CUcontext device_enter(struct device *);
void device_leave(CUcontext previous);

/* A block for `name`; fails with the sizes if the device is full. */
struct block *device_allocate(struct device *, size_t size, const char *name, bool table_locked);

/* True in a child forked after the driver started, where the driver cannot be used. */
bool devices_lost_to_fork(void);
void devices_after_fork(void);

#endif
