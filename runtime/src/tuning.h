/* Chooses among the variants of a tile kernel: by their costs, or by timing them. */
#ifndef OMP2PTX_TUNING_H
#define OMP2PTX_TUNING_H

#include "plan.h"

/* The kernel's arguments must be ready, since trials use them. */
struct omp2ptx_variant *tuning_choose(struct stream *, const struct request *);

#endif
