/* Picks a region's variant, and queues its kernel. */
#ifndef OMP2PTX_LAUNCH_H
#define OMP2PTX_LAUNCH_H

#include "stream.h"

/* The arguments must have been translated. */
void launch_queue(struct stream *, const struct omp2ptx_caller *, const struct omp2ptx_launch *);

#endif
