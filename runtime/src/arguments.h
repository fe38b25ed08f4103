/* Turns a launch's arguments into kernel parameters, in stream->parameter_addresses. */
#ifndef OMP2PTX_ARGUMENTS_H
#define OMP2PTX_ARGUMENTS_H

#include "stream.h"

/* Translates the pointers. Needs the table's lock, still held from map_enter. */
void arguments_translate(struct stream *, const struct omp2ptx_launch *);

/* Queues the private copies. */
void arguments_copy(struct stream *, const struct omp2ptx_launch *);

void arguments_add_scratch(struct stream *, const struct omp2ptx_launch *, CUdeviceptr scratch);

/* Whether OMP2PTX_GUARD_NO_ALIAS holds. */
bool arguments_are_disjoint(struct stream *, const struct omp2ptx_launch *);
/* Whether OMP2PTX_GUARD_SMALL_EXTENTS holds. */
bool arguments_are_small(const struct stream *, const struct omp2ptx_launch *);
/* Whether OMP2PTX_GUARD_ALIGNED holds. */
bool arguments_are_aligned(const struct stream *, const struct omp2ptx_launch *);

#endif
