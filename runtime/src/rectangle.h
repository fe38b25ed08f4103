/* omp_target_memcpy, omp_target_memset and their relatives. Each returns 0, or EINVAL. */
#ifndef OMP2PTX_RECTANGLE_H
#define OMP2PTX_RECTANGLE_H

#include "omp2ptx_library.h"

int rectangle_copy(struct omp2ptx_binary *, const struct omp2ptx_copy *);

/* The same as a task of the graph, with an array of omp_depend_t. */
int rectangle_copy_later(struct omp2ptx_binary *, const struct omp2ptx_copy *, int depobj_count,
                         const void *depobjs);

#endif
