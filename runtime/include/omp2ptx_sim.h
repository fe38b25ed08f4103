/* What the simulator offers beyond the CUDA driver's entry points, which it also exports. */
#ifndef OMP2PTX_SIM_H
#define OMP2PTX_SIM_H

#include <stddef.h>
#include <stdint.h>

#include "omp2ptx_abi.h"
#include "omp2ptx_image.h"

/* Finds or builds the simulator's driver and returns its dlopen handle; or null, with the reason
 * in `why`. `image` may be null. This one function is part of libomp2ptx. */
void *omp2ptx_open_simulator(const struct omp2ptx_image *image, char *why, size_t why_size);

/* omp2ptxSimDescribeMemory: the bytes at `device` stand for the list item `name` at `host`
 * (null for omp_target_alloc or scratch), mapped at `site` (or null) with OMP2PTX_MAP_* `flags`.
 * Once any part of an allocation is described, the rest of it is out of bounds. */
typedef void omp2ptx_sim_describe_memory(uint64_t device, size_t size, const void *host,
                                         const char *name, unsigned flags,
                                         const struct omp2ptx_site *site);

/* omp2ptxSimDescribeLaunch: names this thread's next launch and its parameters. */
typedef void omp2ptx_sim_describe_launch(const struct omp2ptx_site *site, unsigned count,
                                         const struct omp2ptx_argument *arguments);

/* omp2ptxSimReport: the text that explains the last failure on this thread's device, or null. */
typedef const char *omp2ptx_sim_report(void);

#endif
