#include "shim.h"

#include <errno.h>

/* Replaces the C library's, as on a system that forbids it. */
int memfd_create(const char *name, unsigned flags)
{
    errno = ENOSYS;
    return -1;
}

PROGRAM(count_devices)
{
    CHECK(omp_get_num_devices() == 1);
}
