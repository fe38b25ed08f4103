/* Enters a unit's `declare target` variables and functions in a device's mapping table. */
#ifndef OMP2PTX_GLOBALS_H
#define OMP2PTX_GLOBALS_H

#include "module.h"

void globals_declare(struct stream *, const struct module *, const struct omp2ptx_binary *,
                     const struct omp2ptx_unit *);

#endif
