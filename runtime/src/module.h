/* Chooses, from an image, the code that suits a device, and has the driver load it. */
#ifndef OMP2PTX_MODULE_H
#define OMP2PTX_MODULE_H

#include "stream.h"

struct module {
    CUmodule handle;
    const char *code; /* in the image */
    size_t code_size;
    unsigned family; /* an OMP2PTX_FAMILY_* */
    bool prints;
};

struct module module_load(struct stream *, const struct omp2ptx_image *);
/* It has no one to tell of a failure, and makes its own context current. */
void module_unload(struct device *, CUmodule);

/* The address and size of a device variable; false if the module has none of that name. */
bool module_find_global(const struct module *, const char *symbol, CUdeviceptr *address,
                        size_t *size);

#endif
