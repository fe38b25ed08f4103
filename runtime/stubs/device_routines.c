/* OpenMP's routines for choosing and querying devices. Being hidden, they win over libgomp's. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <limits.h>

#include "stubs.h"

int omp_get_num_devices(void)
{
    return __omp2ptx_library()->device_count(&__omp2ptx_binary);
}

int omp_get_initial_device(void)
{
    return omp_get_num_devices();
}

int omp_get_device_num(void)
{
    return omp_get_initial_device();
}

int omp_is_initial_device(void)
{
    return 1;
}

int omp_get_default_device(void)
{
    return __omp2ptx_library()->default_device(&__omp2ptx_binary, __omp2ptx_default_device());
}

/* The value belongs to a host task, so the host runtime keeps it. gcc 12's would turn a negative
 * number into device 0; it gets a positive one of the same meaning. */
void omp_set_default_device(int device)
{
    if (device < 0)
        device = device == OMP2PTX_HOST ? omp_get_initial_device() : INT_MAX;
    else if (device == 0 && __omp2ptx_library()->default_device(&__omp2ptx_binary, 0) > 0)
        device = OMP2PTX_CHOSEN_ZERO;
    omp_set_default_device_(&device);
}

static int pause_host(int kind)
{
    int (*pause)(int) = (int (*)(int))dlsym(RTLD_NEXT, "omp_pause_resource_all");
    return pause ? pause(kind) : -1;
}

int omp_pause_resource(int kind, int device)
{
    if (device == OMP2PTX_HOST || device == omp_get_initial_device())
        return pause_host(kind);
    return __omp2ptx_library()->pause(&__omp2ptx_binary, device);
}

int omp_pause_resource_all(int kind)
{
    int result = 0;
    for (int device = 0; device <= omp_get_num_devices() && result == 0; device++)
        result = omp_pause_resource(kind, device);
    return result;
}
