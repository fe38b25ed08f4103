/* What OpenMP's device memory routines do, other than copying. A device number that names nothing
 * gives the routine's own failure value, and a warning. */
#ifndef OMP2PTX_DEVICE_MEMORY_H
#define OMP2PTX_DEVICE_MEMORY_H

#include "omp2ptx_library.h"

/* device_resolve, with that warning. OpenMP makes it an error for omp_invalid_device, and where
 * offloading is mandatory. */
int memory_resolve_device(struct omp2ptx_binary *, int number);

void *memory_allocate(struct omp2ptx_binary *, size_t size, int device);
void memory_release(struct omp2ptx_binary *, void *address, int device);
void *memory_mapped_pointer(struct omp2ptx_binary *, const void *host, int device);
void *memory_translate(int device, const void *host);
int memory_is_accessible(struct omp2ptx_binary *, int device);
int memory_associate(struct omp2ptx_binary *, const void *host, const void *address, size_t size,
                     int device);
int memory_disassociate(struct omp2ptx_binary *, const void *host, int device);
/* Gives the pool's idle memory back to the driver. */
int memory_pause(struct omp2ptx_binary *, int device);

/* For omp2ptx.dask: the bytes that a device could still allocate. It must have been used. */
OMP2PTX_EXPORT size_t omp2ptx_free_memory(int device);

#endif
