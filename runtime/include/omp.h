/* The host compiler's omp.h, and what OpenMP 5.2 and 6.0 add to it for offloading. */
#ifndef OMP2PTX_OMP_H
#define OMP2PTX_OMP_H

#pragma GCC system_header

/* From 5.0 on, clang's header defines variants of a routine, which omp2ptx supplies itself. */
#if defined __clang__ && _OPENMP == 202111
#undef _OPENMP
#define _OPENMP 201511
#include_next <omp.h>
#undef _OPENMP
#define _OPENMP 202111
#else
#include_next <omp.h>
#endif

/* Macros, because a newer header has these as enumerators, which cannot be tested for. */
#ifndef omp_initial_device
#define omp_initial_device (-1)
#endif
#ifndef omp_invalid_device
#define omp_invalid_device (-4)
#endif

#if !defined __clang__ && __GNUC__ < 15
typedef enum omp_interop_t { omp_interop_none, __omp_interop_t_max__ = __UINTPTR_MAX__ } omp_interop_t;
#endif

/* C allows a function to be declared again; in C++ the exception specifications would differ. */
#ifndef __cplusplus
extern int omp_get_device_num(void);
extern int omp_in_explicit_task(void);
extern int omp_target_is_accessible(const void *, __SIZE_TYPE__, int);
extern void *omp_get_mapped_ptr(const void *, int);
extern int omp_target_memcpy_async(void *, const void *, __SIZE_TYPE__, __SIZE_TYPE__,
                                   __SIZE_TYPE__, int, int, int, omp_depend_t *);
extern int omp_target_memcpy_rect_async(void *, const void *, __SIZE_TYPE__, int,
                                        const __SIZE_TYPE__ *, const __SIZE_TYPE__ *,
                                        const __SIZE_TYPE__ *, const __SIZE_TYPE__ *,
                                        const __SIZE_TYPE__ *, int, int, int, omp_depend_t *);
extern void *omp_target_memset(void *, int, __SIZE_TYPE__, int);
extern void *omp_target_memset_async(void *, int, __SIZE_TYPE__, int, int, omp_depend_t *);
#endif

#endif
