/* Picks a region's variant, and queues its kernel. */
#ifndef OMP2PTX_LAUNCH_H
#define OMP2PTX_LAUNCH_H

#include "plan.h"

/* The arguments must have been translated. */
void launch_queue(struct stream *, const struct omp2ptx_caller *, const struct omp2ptx_launch *);

/* Queues the request's kernel. A trial is not recorded. */
void launch_kernel(struct stream *, const struct request *, const struct plan *, void **parameters,
                   bool is_trial);

/* At least so much memory, whose header is zero. */
CUdeviceptr launch_scratch(struct stream *, size_t size);

#endif
