/* Shared by the stubs. Each executable or library has its own hidden copy of all of this. */
#ifndef OMP2PTX_STUBS_H
#define OMP2PTX_STUBS_H

#include "omp2ptx_library.h"

#pragma GCC visibility push(hidden)

extern struct omp2ptx_binary __omp2ptx_binary;

/* The process's one runtime library, loaded on first use. */
const struct omp2ptx_library *__omp2ptx_library(void);

/* The same, or null if this binary has not used it. */
const struct omp2ptx_library *__omp2ptx_library_if_used(void);

/* The host runtime's default-device-var, as OpenMP would have it with our devices. */
int __omp2ptx_default_device(void);

/* What a value of that ICV stands for, where libomp.c is linked and may have changed it. */
int __omp2ptx_unmarked_device(int) __attribute__((weak));

/* libomp's omp_depend_t, which points to a description; or libgomp's, which the runtime reads. */
#ifdef __clang__
typedef const struct {
    const void *address;
    size_t size;
    unsigned char flags; /* 1 for `in` */
} *host_depobj;
#else
typedef struct {
    void *words[2];
} host_depobj;
#endif

#pragma GCC visibility pop

/* From the host's OpenMP runtime. Those that an older one lacks are weak. */
int omp_get_level(void);
int omp_get_max_teams(void) __attribute__((weak));
int omp_get_teams_thread_limit(void) __attribute__((weak));
void GOMP_taskwait_depend(void **dependences);

/* Its Fortran names reach the routines whose C names the stubs hide. */
int omp_get_default_device_(void);
void omp_set_default_device_(const int *device);

#endif
