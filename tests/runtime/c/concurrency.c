#include "shim.h"

#include <pthread.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 16, ROUNDS = 300, IN = OMP2PTX_DEPEND_IN, OUT = OMP2PTX_DEPEND_OUT };

static _Atomic int arrived;

/* Returns only when `count` parties are inside it at once. */
static void meet(int count)
{
    time_t deadline = time(NULL) + 30;
    for (arrived++; arrived < count; sched_yield())
        CHECK(time(NULL) < deadline);
}

KERNEL(meet)
{
    meet(3);
    *PARAMETER(int *, 0) = PARAMETER(int *, 1)[0];
    return 0;
}

SCENARIO(nowait_regions_overlap_each_other_and_the_host)
{
    int shared[4] = {7}, a = 0, b = 0;
    CHECK(!NOWAIT(meet, MAPS(WHOLE(FROM, a), WHOLE(TO, shared)),
                  ARGUMENTS(MAPPED(&a, 0), MAPPED(shared, 1)),
                  DEPENDENCES({shared, IN}, {&a, OUT})));
    CHECK(!NOWAIT(meet, MAPS(WHOLE(FROM, b), WHOLE(TO, shared)),
                  ARGUMENTS(MAPPED(&b, 0), MAPPED(shared, 1)),
                  DEPENDENCES({shared, IN}, {&b, OUT})));
    meet(3);
    __omp2ptx_wait(NULL);
    CHECK(a == 7 && b == 7 && !IS_PRESENT(shared));
}

KERNEL(mix)
{
    unsigned *value = PARAMETER(unsigned *, 0);
    *value = *value * 31 + PARAMETER(unsigned, 1) + *PARAMETER(unsigned *, 2);
    return 0;
}

SCENARIO(dependences_order_regions_and_values_are_captured)
{
    unsigned chains[3] = {0}, expected[3] = {0};
    for (unsigned step = 0; step < 2000; step++) {
        unsigned *value = &chains[step % 3];
        int kind = step % 100 == 0 ? OMP2PTX_DEPEND_ALL_MEMORY : OUT;
        NOWAIT(mix, MAPS(SECTION(TOFROM, value, 0, 1)),
               ARGUMENTS(MAPPED(value, 0), VALUE(step), PRIVATE_COPY(step)),
               DEPENDENCES({kind == OUT ? value : NULL, kind}));
        expected[step % 3] = expected[step % 3] * 31 + 2 * step;
    }
    struct omp2ptx_construct after = construct(HERE, OMP2PTX_UPDATE, NOTHING);
    after.dependences = DEPENDENCES({&chains[0], IN});
    __omp2ptx_run(&after);
    CHECK(chains[0] == expected[0]);
    __omp2ptx_wait(NULL);
    CHECK(memcmp(chains, expected, sizeof chains) == 0);
}

KERNEL(late)
{
    usleep(100000);
    puts("late");
    return 0;
}

PROGRAM(left_running)
{
    NOWAIT(late, NOTHING, NOTHING, NOTHING);
}

SCENARIO(in_parallel_the_host_runtime_gets_the_task)
{
    unsigned value = 0, step = 1;
#pragma omp parallel num_threads(1)
    {
        void *task = NOWAIT(mix, MAPS(WHOLE(TOFROM, value)),
                            ARGUMENTS(MAPPED(&value, 0), VALUE(step), PRIVATE_COPY(step)), NOTHING);
        step = 100;
        CHECK(task && value == 0);
        __omp2ptx_finish(task);
    }
    CHECK(value == 2);
}

static struct input {
    int *small, *large;
} input;
static int small[64], large[40000], slots[THREADS];

KERNEL(gather)
{
    const struct input *input = PARAMETER(struct input *, 1);
    *PARAMETER(int *, 0) += input->small[63] + input->large[39999];
    return 0;
}

KERNEL(bump)
{
    ++*PARAMETER(int *, 0);
    return 0;
}

static void *hammer(void *argument)
{
    int sum = 0, *slot = argument;
    for (int round = 0; round < ROUNDS; round++) {
        struct omp2ptx_list maps = MAPS(WHOLE(TOFROM, sum), WHOLE(TO, input),
                                        POINTEE(TO, input.small, 0, 64),
                                        POINTEE(TO, input.large, 0, 40000));
        struct omp2ptx_list arguments = ARGUMENTS(MAPPED(&sum, 0), MAPPED(&input, 1));
        if (round % 4 == 0)
            NOWAIT(gather, maps, arguments, NOTHING);
        else
            TARGET(gather, maps, arguments);
        __omp2ptx_wait(NULL);
        TARGET(bump, MAPS(WHOLE(ALLOC, slots), SECTION(ALWAYS | TOFROM, slot, 0, 1)),
               ARGUMENTS(MAPPED(slot, 1)));
        omp_target_free(omp_target_alloc(100 + round, 0), 0);
    }
    CHECK(sum == 3 * ROUNDS && *slot == ROUNDS);
    return NULL;
}

SCENARIO(many_threads_map_the_same_data)
{
    pthread_t threads[THREADS];
    input = (struct input){small, large};
    small[63] = 1;
    large[39999] = 2;
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, hammer, &slots[i]) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    CHECK(!IS_PRESENT(input) && !IS_PRESENT(small) && !IS_PRESENT(large) && !IS_PRESENT(slots));
}

static void *bump_once(void *count)
{
    TARGET(bump, MAPS(SECTION(TOFROM, (int *)count, 0, 1)), ARGUMENTS(MAPPED(count, 0)));
    return NULL;
}

SCENARIO(threads_inherit_streams)
{
    int count = 0;
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, bump_once, &count) == 0);
        pthread_join(thread, NULL);
    }
    CHECK(count == 20 && fake_counters.streams == 1);
}
