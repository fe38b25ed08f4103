/* The device library, as one translation unit. omp2ptx compiles it; no host compiler does. */
#include "primitives.h"

#include "memory.c"
#include "team.c"
#include "worksharing.c"
#include "locks.c"
#include "omp_api.c"
#include "allocators.c"
#include "libc.c"
#include "ctype.c"
#include "stdio.c"
#include "math.c"
#include "complex.c"
