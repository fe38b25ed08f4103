/* Chooses, from an image, the code that suits a device, and has the driver load it. */
#ifndef OMP2PTX_MODULE_H
#define OMP2PTX_MODULE_H

#include "stream.h"

/* `family` gets the OMP2PTX_FAMILY_* of the code that was chosen. */
CUmodule module_load(struct stream *, const struct omp2ptx_image *, unsigned *family);

/* The address and size of a device variable; false if the module has none of that name. */
bool module_find_global(CUmodule, const char *symbol, CUdeviceptr *address, size_t *size);

bool image_calls_printf(const struct omp2ptx_image *);

#endif
