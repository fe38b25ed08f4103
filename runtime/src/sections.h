/* Holds the sections that a construct maps against the arrays that Python passed. */
#ifndef OMP2PTX_SECTIONS_H
#define OMP2PTX_SECTIONS_H

#include "omp2ptx_abi.h"

/* Fails if one leaves its array. One that lies in a device array loses its copies. */
void sections_check(struct omp2ptx_construct *);

#endif
