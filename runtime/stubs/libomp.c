/* For clang as the host compiler, whose links send these calls here with --wrap.
 *
 * Inside a parallel region, libomp 14 shares a `distribute` loop among the enclosing team's threads
 * in place of the league's teams, and so skips most of it. A league of one team needs no sharing. */
#include "stubs.h"

#ifdef __clang__
#include <stdint.h>

enum { DISTRIBUTE_CHUNKED = 91, DISTRIBUTE_STATIC = 92 };

int omp_get_num_teams(void);

#define WRAP(suffix, index, step)                                                                 \
    void __real___kmpc_for_static_init_##suffix(void *, int32_t, int32_t, int32_t *, index *,     \
                                                index *, step *, step, step);                     \
    void __wrap___kmpc_for_static_init_##suffix(void *place, int32_t thread, int32_t schedule,    \
                                                int32_t *is_last, index *lower, index *upper,     \
                                                step *stride, step increment, step chunk)         \
    {                                                                                             \
        if ((schedule == DISTRIBUTE_CHUNKED || schedule == DISTRIBUTE_STATIC) && increment == 1 && \
            omp_get_num_teams() == 1) {                                                           \
            *is_last = 1;                                                                         \
            *stride = (step)(*upper - *lower + 1);                                                \
        } else {                                                                                  \
            __real___kmpc_for_static_init_##suffix(place, thread, schedule, is_last, lower,       \
                                                   upper, stride, increment, chunk);              \
        }                                                                                         \
    }

WRAP(4, int32_t, int32_t)
WRAP(4u, uint32_t, int32_t)
WRAP(8, int64_t, int64_t)
WRAP(8u, uint64_t, int64_t)
#endif
