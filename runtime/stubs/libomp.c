/* `teams` on the host, for clang as the host compiler, whose links send these calls here by --wrap.
 *
 * libomp's own `teams` cannot stand inside a parallel region, as the fallback of a target region
 * may: it skips iterations, loses reductions or aborts. So a league runs here as in libgomp,
 * one team after another. Each team is a parallel region of one thread. */
#include "stubs.h"

#ifdef __clang__
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>

enum { DISTRIBUTE_CHUNKED = 91, DISTRIBUTE_STATIC = 92, MAX_LEADERS = 4096, MAX_ARGUMENTS = 256 };

/* A team's threads find their league by a mark in the default-device ICV, which they inherit. */
enum { FIRST_MARK = INT_MIN + 1 };

typedef void microtask(int32_t *thread, int32_t *number, ...);

struct league {
    int size, team, thread_limit, default_device;
    microtask *body;
    void *arguments[MAX_ARGUMENTS];
};

static struct league *leagues[MAX_LEADERS]; /* by the thread that leads each */
static _Thread_local int asked_teams, asked_threads;

int32_t __kmpc_global_thread_num(void *place);
void __kmpc_fork_call(void *place, int32_t count, microtask *, ...);
void __real___kmpc_push_num_threads(void *place, int32_t thread, int32_t count);
int __real_omp_get_team_num(void), __real_omp_get_num_teams(void);
int __real_omp_get_thread_limit(void), omp_get_max_threads(void);
void omp_set_num_threads(int);

static const struct league *marked(int device)
{
    return device >= FIRST_MARK && device < FIRST_MARK + MAX_LEADERS ? leagues[device - FIRST_MARK]
                                                                     : NULL;
}

static const struct league *current(void)
{
    return marked(omp_get_default_device_());
}

int __omp2ptx_unmarked_device(int device)
{
    return marked(device) ? marked(device)->default_device : device;
}

/* The caller removes arguments, so a function may be given more than it takes. */
#define FOUR(a) (a)[0], (a)[1], (a)[2], (a)[3]
#define SIXTEEN(a) FOUR(a), FOUR(a + 4), FOUR(a + 8), FOUR(a + 12)
#define SIXTY_FOUR(a) SIXTEEN(a), SIXTEEN(a + 16), SIXTEEN(a + 32), SIXTEEN(a + 48)
#define ALL(a) SIXTY_FOUR(a), SIXTY_FOUR(a + 64), SIXTY_FOUR(a + 128), SIXTY_FOUR(a + 192)

static void run_team(int32_t *thread, int32_t *number, const struct league *league)
{
    omp_set_default_device_(&(int){FIRST_MARK + *thread});
    if (league->thread_limit < omp_get_max_threads())
        omp_set_num_threads(league->thread_limit);
    league->body(thread, number, ALL(league->arguments));
}

static int first_positive(int clause, int icv, int otherwise)
{
    return clause > 0 ? clause : icv > 0 ? icv : otherwise;
}

void __wrap___kmpc_fork_teams(void *place, int32_t count, microtask *body, ...)
{
    int32_t leader = __kmpc_global_thread_num(place);
    if (count > MAX_ARGUMENTS || leader >= MAX_LEADERS)
        __omp2ptx_library()->fail(NULL, "under clang, 'teams' on the host can use at most 256 "
                                        "outer variables, among at most 4096 threads");
    struct league league = {
        .size = first_positive(asked_teams, __omp2ptx_max_teams(), 1),
        .thread_limit = first_positive(asked_threads, __omp2ptx_teams_thread_limit(),
                                       __real_omp_get_thread_limit()),
        .default_device = __omp2ptx_default_device(),
        .body = body,
    };
    asked_teams = asked_threads = 0;
    va_list arguments;
    va_start(arguments, body);
    for (int i = 0; i < count; i++)
        league.arguments[i] = va_arg(arguments, void *);
    va_end(arguments);

    struct league *outer = leagues[leader];
    int device = omp_get_default_device_();
    leagues[leader] = &league;
    for (; league.team < league.size; league.team++) {
        __real___kmpc_push_num_threads(place, leader, 1);
        __kmpc_fork_call(place, 1, (microtask *)run_team, &league);
    }
    omp_set_default_device_(&device); /* libomp may share it with a region of one thread */
    leagues[leader] = outer;
}

void __wrap___kmpc_push_num_teams(void *place, int32_t thread, int32_t teams, int32_t threads)
{
    (void)place, (void)thread;
    asked_teams = teams;
    asked_threads = threads;
}

void __wrap___kmpc_push_num_teams_51(void *place, int32_t thread, int32_t least, int32_t most,
                                     int32_t threads)
{
    __wrap___kmpc_push_num_teams(place, thread, least > 0 ? least : most, threads);
}

void __wrap___kmpc_push_num_threads(void *place, int32_t thread, int32_t count)
{
    const struct league *league = current();
    int limit = league ? league->thread_limit : count;
    __real___kmpc_push_num_threads(place, thread, count < limit ? count : limit);
}

int __wrap_omp_get_team_num(void)
{
    return current() ? current()->team : __real_omp_get_team_num();
}

int __wrap_omp_get_num_teams(void)
{
    return current() ? current()->size : __real_omp_get_num_teams();
}

int __wrap_omp_get_thread_limit(void)
{
    return current() ? current()->thread_limit : __real_omp_get_thread_limit();
}

/* clang numbers a loop's iterations from 0 to `*upper`, and clamps what it gets to that. */
#define WRAP_STATIC_INIT(suffix, index, step)                                                     \
    void __real___kmpc_for_static_init_##suffix(void *, int32_t, int32_t, int32_t *, index *,     \
                                                index *, step *, step, step);                     \
    void __wrap___kmpc_for_static_init_##suffix(void *place, int32_t thread, int32_t schedule,    \
                                                int32_t *is_last, index *lower, index *upper,     \
                                                step *stride, step increment, step chunk)         \
    {                                                                                             \
        int is_distribute = schedule == DISTRIBUTE_CHUNKED || schedule == DISTRIBUTE_STATIC;      \
        const struct league *league = is_distribute ? current() : NULL;                           \
        if (!league) {                                                                            \
            __real___kmpc_for_static_init_##suffix(place, thread, schedule, is_last, lower,       \
                                                   upper, stride, increment, chunk);              \
            return;                                                                               \
        }                                                                                         \
        uint64_t trips = (uint64_t)*upper + 1, teams = (uint64_t)league->size;                    \
        uint64_t size = schedule == DISTRIBUTE_STATIC ? (trips + teams - 1) / teams               \
                        : chunk > 0                   ? (uint64_t)chunk                           \
                                                      : 1;                                        \
        uint64_t first = size * (uint64_t)league->team;                                           \
        *is_last = trips && (trips - 1) / size % teams == (uint64_t)league->team;                 \
        *lower = (index)(first < trips ? first : trips);                                          \
        *upper = (index)((first + size < trips ? first + size : trips) - 1);                      \
        *stride = (step)(size * teams < trips ? size * teams : trips);                            \
    }

WRAP_STATIC_INIT(4, int32_t, int32_t)
WRAP_STATIC_INIT(4u, uint32_t, int32_t)
WRAP_STATIC_INIT(8, int64_t, int64_t)
WRAP_STATIC_INIT(8u, uint64_t, int64_t)
#endif
