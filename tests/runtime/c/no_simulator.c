/* Stands in for sim_loader.c, so that these tests need nothing but the runtime. */
#include <stdio.h>

#include "omp2ptx_sim.h"

void *omp2ptx_open_simulator(const struct omp2ptx_image *image, char *why, size_t why_size)
{
    (void)image;
    snprintf(why, why_size, "this build has no simulator");
    return NULL;
}
