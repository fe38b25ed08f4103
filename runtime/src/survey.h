/* What only the launch of a tile nest can know: its sections, and which loops are independent. */
#ifndef OMP2PTX_SURVEY_H
#define OMP2PTX_SURVEY_H

#include "omp2ptx_abi.h"

void survey_nest(struct omp2ptx_construct *, struct omp2ptx_nest *);

#endif
