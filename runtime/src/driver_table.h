/* The driver in use, NVIDIA's or the simulator, as a table of its entry points. */
#ifndef OMP2PTX_DRIVER_TABLE_H
#define OMP2PTX_DRIVER_TABLE_H

#include <stdbool.h>

#include "driver.h"
#include "omp2ptx_sim.h"

struct driver {
    const char *kind; /* "cuda" or "sim" */
    bool simulated;
#define DECLARE_ENTRY_POINT(name, parameters) CUresult(*name) parameters;
    DRIVER_ENTRY_POINTS(DECLARE_ENTRY_POINT)
    OPTIONAL_DRIVER_ENTRY_POINTS(DECLARE_ENTRY_POINT) /* null where the driver lacks one */
#undef DECLARE_ENTRY_POINT
    /* Null unless simulated. */
    omp2ptx_sim_describe_memory *describe_memory;
    omp2ptx_sim_describe_launch *describe_launch;
    omp2ptx_sim_report *report;
};

extern struct driver driver;

/* Each opens and initialises a driver, and returns its number of devices; if 0, `why` says why. */
int driver_open_cuda(char *why, size_t why_size);
int driver_open_simulator(const struct omp2ptx_image *, char *why, size_t why_size);

/* An error in words, with its name. Returns `text`. */
const char *driver_explain(CUresult, char *text, size_t size);

/* Fails, naming what went wrong, with the simulator's report if there is one, else `detail`. */
_Noreturn void driver_fail(CUresult, const char *what, const char *detail);

static inline void driver_check(CUresult result, const char *what)
{
    if (result != CUDA_SUCCESS)
        driver_fail(result, what, "");
}

/* Calls an entry point that has to succeed. */
#define DRIVER(name, ...) driver_check(driver.name(__VA_ARGS__), #name)

#endif
