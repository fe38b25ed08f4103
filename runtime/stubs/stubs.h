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

/* Its nteams-var and teams-thread-limit-var; 0 if it is too old to have them. */
int __omp2ptx_max_teams(void), __omp2ptx_teams_thread_limit(void);

/* What a value of default-device-var stands for, where libomp.c is linked and may have changed it. */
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

/* From the host's OpenMP runtime. */
int omp_get_level(void);
void GOMP_taskwait_depend(void **dependences);

/* Its Fortran names reach the routines whose C names the stubs hide. */
int omp_get_default_device_(void);
void omp_set_default_device_(const int *device);

#endif
