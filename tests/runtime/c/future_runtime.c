#include "omp2ptx_library.h"

const struct omp2ptx_library omp2ptx_library = {.abi_version = 999, .size = sizeof omp2ptx_library};
