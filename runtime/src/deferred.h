/* `nowait`: constructs that are copied now and run later. */
#ifndef OMP2PTX_DEFERRED_H
#define OMP2PTX_DEFERRED_H

#include "omp2ptx_library.h"

/* As __omp2ptx_defer and __omp2ptx_finish. */
void *deferred_create(const struct omp2ptx_caller *, struct omp2ptx_construct *, int in_parallel);
void deferred_finish(void *deferred);

#endif
