/* Whether two accesses of a tile nest touch the same byte. */
#ifndef OMP2PTX_CONFLICT_H
#define OMP2PTX_CONFLICT_H

#include "domain.h"

/* False only if they cannot, in iterations that the check compares. `distance` is from the first
 * one's array to the second's, in bytes. */
bool may_conflict(const struct domain *, const struct domain *, long distance,
                  const struct omp2ptx_check *);

#endif
