/* The shape of a launch: a function of the kernel, the clauses, the trip counts and the device,
 * and of nothing else, so that a reduction adds in the same order on every run. */
#ifndef OMP2PTX_PLAN_H
#define OMP2PTX_PLAN_H

#include "registry.h"

struct request {
    const struct omp2ptx_launch *launch;
    const struct omp2ptx_variant *variant;
    const struct omp2ptx_caller *caller;
    const struct device *device;
    struct kernel *kernel;
};

struct plan {
    unsigned grid[3];
    unsigned block[3];
    size_t scratch_bytes; /* 0 if the kernel takes no scratch parameter */
    bool full_blocks;     /* OMP2PTX_GUARD_FULL_BLOCKS holds */
};

struct plan plan_launch(const struct request *);

/* How long the busiest multiprocessor should take over a variant of OMP2PTX_SHAPE_TILES. */
size_t plan_tiles_cost(const struct request *, const struct omp2ptx_variant *);

#endif
