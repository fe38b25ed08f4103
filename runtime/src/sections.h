/* Holds the sections that a construct maps against the arrays that Python passed. */
#ifndef OMP2PTX_SECTIONS_H
#define OMP2PTX_SECTIONS_H

#include "omp2ptx_abi.h"

/* Fails if one leaves its array. One that lies in a device array loses its copies. */
void sections_check(struct omp2ptx_construct *);

/* In place of the survey of a tile nest that runs on the host: lists what it is sure to touch. */
void sections_of_nest(struct omp2ptx_construct *, const struct omp2ptx_nest *);

#endif
