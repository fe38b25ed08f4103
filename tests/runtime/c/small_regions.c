/* What a repeated region costs: calls of the driver, and of malloc, which this program replaces. */
#include "shim.h"

#include <pthread.h>

enum { RESULT = TOFROM | OMP2PTX_MAP_RESULT };

static _Atomic long host_allocations;
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

void *malloc(size_t size)
{
    host_allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    host_allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
    host_allocations++;
    return __libc_realloc(old, size);
}

/* After its first run, the statement makes just so many copies and calls, and allocates nothing. */
#define COSTS(expected_copies, expected_calls, statement)                               \
    for (int run = 0; run < 5; run++) {                                                 \
        long copies = fake_counters.copies, calls = fake_counters.calls;                \
        long allocations = host_allocations;                                            \
        statement;                                                                      \
        CHECK(run > 0 ? host_allocations == allocations : host_allocations > 0);        \
        CHECK(run == 0 || fake_counters.copies == copies + (expected_copies));          \
        CHECK(run == 0 || fake_counters.calls == calls + PLAIN_CALLS + (expected_calls)); \
    }

enum { PLAIN_CALLS = 3 }; /* which context is current; the launch; the wait */

KERNEL(add)
{
    *PARAMETER(int *, 0) += *PARAMETER(int *, 1);
    *PARAMETER(int *, 2) += 1;
    return 0;
}

SCENARIO(resident_data_costs_a_launch_and_a_wait)
{
    int a = 0, b = 2, c = 0;
    ENTER(WHOLE(TO, a), WHOLE(TO, b), WHOLE(TO, c));
    COSTS(0, 0, TARGET(add, MAPS(WHOLE(TOFROM, a)),
                       ARGUMENTS(MAPPED(&a, 0), POINTER(&b), POINTER(&c))));
    CHECK(ON_DEVICE(a) == 10);
}

SCENARIO(small_maps_share_one_copy_each_way)
{
    int a = 0, b[1000] = {2}, c[3] = {0, 7, 8}, spare[50];
    COSTS(2, 2, TARGET(add, MAPS(WHOLE(TOFROM, a), WHOLE(TO, b), WHOLE(TOFROM, c),
                                 WHOLE(ALLOC, spare)),
                       ARGUMENTS(MAPPED(&a, 0), MAPPED(b, 1), MAPPED(c, 2))));
    CHECK(a == 10 && c[0] == 5 && c[1] == 7 && c[2] == 8);
}

SCENARIO(maps_that_outgrow_the_batch_go_alone)
{
    static int rows[6][4096] = {[5] = {2}};
    COSTS(6, 6, TARGET(add, MAPS(WHOLE(TOFROM, rows[0]), WHOLE(TOFROM, rows[1]),
                                 WHOLE(TO, rows[2]), WHOLE(TO, rows[3]),
                                 WHOLE(TOFROM, rows[4]), WHOLE(TOFROM, rows[5])),
                       ARGUMENTS(MAPPED(rows[0], 0), MAPPED(rows[5], 5), MAPPED(rows[4], 4))));
    CHECK(rows[0][0] == 10 && rows[4][0] == 5);
}

static struct holder {
    int before[4], *pointer, column[8], after[4];
} holder;

KERNEL(follow)
{
    *PARAMETER(int *, 0) += **PARAMETER(int **, 1) + PARAMETER(int *, 2)[6] + *PARAMETER(int *, 3);
    return 0;
}

SCENARIO(batch_leaves_attached_and_strided_neighbours_right)
{
    int pointee = 100;
    holder = (struct holder){.pointer = &pointee, .column = {[6] = 10}, .after = {1}};
    struct omp2ptx_map column = {"column", holder.column, 4, holder.column, .count = 4, .stride = 8,
                                 .flags = TO};
    COSTS(4, 4, TARGET(follow, MAPS(WHOLE(TOFROM, holder.before), WHOLE(TO, holder.pointer), column,
                                    WHOLE(TO, holder.after), POINTEE(TO, holder.pointer, 0, 1)),
                       ARGUMENTS(MAPPED(holder.before, 0), MAPPED(&holder.pointer, 1),
                                 MAPPED(holder.column, 2), MAPPED(holder.after, 3))));
    CHECK(holder.before[0] == 555 && holder.pointer == &pointee);
}

SCENARIO(results_need_no_copy)
{
    int sum = 1, count = 0, b = 2;
    ENTER(WHOLE(TO, b));
    COSTS(0, 0, TARGET(add, MAPS(WHOLE(RESULT, sum), WHOLE(RESULT, count)),
                       ARGUMENTS(MAPPED(&sum, 0), POINTER(&b), MAPPED(&count, 1))));
    CHECK(sum == 11 && count == 5 && !IS_PRESENT(sum));
}

SCENARIO(result_that_is_already_mapped_stays_on_the_device)
{
    int sum = 1, b = 2;
    ENTER(WHOLE(TO, sum), WHOLE(TO, b));
    TARGET(add, MAPS(WHOLE(RESULT, sum)), ARGUMENTS(MAPPED(&sum, 0), POINTER(&b), POINTER(&b)));
    CHECK(sum == 1 && ON_DEVICE(sum) == 3);
}

SCENARIO(results_may_outnumber_their_places)
{
    int sums[100] = {[1] = 2, [99] = 5};
    struct omp2ptx_list maps = NOTHING;
    for (int i = 0; i < 100; i++)
        *(struct omp2ptx_map *)__omp2ptx_append(&maps, sizeof(struct omp2ptx_map)) =
            (struct omp2ptx_map)WHOLE(RESULT, sums[i]);
    TARGET(add, maps, ARGUMENTS(MAPPED(&sums[99], 99), MAPPED(&sums[1], 1), MAPPED(sums, 0)));
    CHECK(sums[99] == 7 && sums[0] == 1);
}

static int kept = 4, result = 5;

static void *enter_both(void *unused)
{
    ENTER(WHOLE(TO, kept), WHOLE(TO, result));
    return unused;
}

KERNEL(let_another_thread_in)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, enter_both, NULL) == 0);
    return pthread_join(thread, NULL);
}

static void *touch_device(void *unused)
{
    CHECK(!IS_PRESENT(kept));
    return unused;
}

SCENARIO(data_that_another_thread_takes_outlives_its_region)
{
    int others[3] = {0};
    pthread_t thread;
    touch_device(NULL);
    CHECK(pthread_create(&thread, NULL, touch_device, NULL) == 0 && !pthread_join(thread, NULL));
    NOWAIT(let_another_thread_in, MAPS(WHOLE(TO, kept), WHOLE(RESULT, result), WHOLE(TO, others)),
           NOTHING, NOTHING);
    __omp2ptx_wait(NULL);
    kept = result = 0;
    TARGET(add, MAPS(WHOLE(TOFROM, others[0]), WHOLE(RESULT, others[1]), WHOLE(TOFROM, others[2])),
           ARGUMENTS(MAPPED(others, 0), POINTER(&kept), POINTER(&result)));
    EXIT(WHOLE(FROM, kept), WHOLE(FROM, result));
    CHECK(others[0] == 4 && kept == 4 && result == 6);
}

PROGRAM(nothing_can_be_pinned)
{
    int sum = 1, count = 0, b = 2;
    TARGET(add, MAPS(WHOLE(RESULT, sum), WHOLE(TO, b), WHOLE(TOFROM, count)),
           ARGUMENTS(MAPPED(&sum, 0), MAPPED(&b, 1), MAPPED(&count, 2)));
    CHECK(sum == 3 && count == 1);
}
