/* What omp_target_alloc gives for the initial device. */
#ifndef OMP2PTX_HOST_MEMORY_H
#define OMP2PTX_HOST_MEMORY_H

#include <stddef.h>

#include "device.h"

/* Under `requires unified_address` the memory is page-locked, so that devices can use it too. */
void *host_memory_allocate(struct omp2ptx_binary *binary, size_t size);
void host_memory_release(void *address);

#endif
