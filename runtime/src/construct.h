/* Runs a construct from start to end, on the calling thread. */
#ifndef OMP2PTX_CONSTRUCT_H
#define OMP2PTX_CONSTRUCT_H

#include "omp2ptx_library.h"

/* As __omp2ptx_run and __omp2ptx_end_data. */
void construct_run(const struct omp2ptx_caller *, struct omp2ptx_construct *);
void construct_end_data(const struct omp2ptx_caller *, struct omp2ptx_construct *);

/* As construct_run, for one that is meant to overlap others and whose dependences are met. */
void construct_run_deferred(const struct omp2ptx_caller *, struct omp2ptx_construct *);

#endif
