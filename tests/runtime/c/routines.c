#include "shim.h"

PROGRAM(memcpy_works_between_any_two_places)
{
    int host = omp_get_initial_device(), from[6] = {1, 2, 3, 4, 5, 6}, to[6] = {0};
    int *first = omp_target_alloc(sizeof from, 0), *again = omp_target_alloc(sizeof from, 0);
    int *second = omp_target_alloc(sizeof from, 1), *local = omp_target_alloc(sizeof from, host);
    CHECK(omp_target_memcpy(first, from, 20, 0, 4, 0, host) == 0);
    CHECK(omp_target_memcpy(again, first, 20, 0, 0, 0, 0) == 0);
    CHECK(omp_target_memcpy(second, again, 20, 0, 0, 1, 0) == 0);
    CHECK(omp_target_memset(second, 0, 4, 1) == second);
    CHECK(omp_target_memcpy(local, second, 20, 0, 0, omp_initial_device, 1) == 0);
    CHECK(omp_target_memcpy(to, local, 16, 8, 0, host, host) == 0);
    CHECK(memcmp(to, (int[]){0, 0, 0, 3, 4, 5}, sizeof to) == 0);
    omp_target_free(first, 0);
    omp_target_free(second, 1);
    omp_target_free(local, host);
    omp_target_free(NULL, 0);
}

SCENARIO(rectangles_copy_only_their_volume)
{
    static int from[4][5][6], to[4][5][6];
    size_t volume[] = {2, 3, 4}, zero[] = {0, 0, 0}, offsets[] = {1, 2, 1}, whole[] = {4, 5, 6};
    int host = omp_get_initial_device(), *packed = omp_target_alloc(24 * sizeof(int), 0);
    for (int i = 0; i < 120; i++)
        from[i / 30][i / 6 % 5][i % 6] = i;
    CHECK(omp_target_memcpy_rect(NULL, NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, 0, host) >= 3);
    CHECK(!omp_target_memcpy_rect(packed, from, 4, 3, volume, zero, offsets, volume, whole, 0,
                                  host));
    CHECK(!omp_target_memcpy_rect(to, packed, 4, 3, volume, offsets, zero, whole, volume, host, 0));
    for (int i = 0; i < 120; i++) {
        int x = i / 30, y = i / 6 % 5, z = i % 6;
        CHECK(to[x][y][z] == (x >= 1 && x < 3 && y >= 2 && z >= 1 && z < 5 ? i : 0));
    }
    CHECK(omp_target_memcpy_rect(to, packed, 4, 3, whole, zero, zero, whole, volume, host, 0) != 0);
}

static void copy_there_and_back(void)
{
    int host = omp_get_initial_device(), from[1000], to[1000];
    int *device = omp_target_alloc(sizeof from, 0);
    omp_depend_t order;
#pragma omp depobj(order) depend(inout : device)
    for (int round = 0; round < 50; round++) {
#pragma omp task depend(depobj : order) shared(from)
        for (int i = 0; i < 1000; i++)
            from[i] = i + round;
        CHECK(omp_target_memcpy_async(device, from, sizeof from, 0, 0, 0, host, 1, &order) == 0);
        CHECK(omp_target_memset_async(device, 0, sizeof *from, 0, 1, &order) == device);
        CHECK(omp_target_memcpy_async(to, device, sizeof to, 0, 0, host, 0, 1, &order) == 0);
        __omp2ptx_wait(&DEPENDENCES({&device, OMP2PTX_DEPEND_IN}));
        CHECK(to[0] == 0 && to[999] == 999 + round);
    }
    omp_target_free(device, 0);
}

SCENARIO(asynchronous_copies_follow_depend_objects)
{
    copy_there_and_back();
#pragma omp parallel num_threads(2)
#pragma omp single
    copy_there_and_back();
}

SCENARIO(associated_memory_is_present_until_disassociated)
{
    int a[4] = {1, 2, 3, 4}, *device = omp_target_alloc(2 * sizeof a, 0);
    CHECK(omp_target_associate_ptr(a, device, sizeof a, sizeof a, 0) == 0);
    CHECK(omp_target_associate_ptr(a, device, sizeof a, sizeof a, 0) == 0);
    CHECK(omp_target_associate_ptr(a, device, sizeof a, 0, 0) != 0);
    UPDATE(WHOLE(TO, a));
    EXIT(WHOLE(DELETE, a));
    CHECK(omp_get_mapped_ptr(a + 1, 0) == device + 5 && device[5] == 2);
    CHECK(omp_target_disassociate_ptr(a, 0) == 0 && !IS_PRESENT(a));
    ENTER(WHOLE(TO, a));
    CHECK(omp_target_disassociate_ptr(a, 0) != 0 && IS_PRESENT(a));
}

SCENARIO(bad_requests_return_failure_values)
{
    int x = 0, host = omp_get_initial_device();
    CHECK(!omp_target_alloc(0, 0) && !omp_target_alloc(1UL << 50, 0) && !omp_target_alloc(8, 9));
    CHECK(omp_target_memcpy(&x, &x, 4, 0, 0, 9, host) != 0);
    CHECK(omp_target_memcpy(&x, NULL, 4, 0, 0, host, 0) != 0);
    CHECK(!omp_get_mapped_ptr(&x, 0) && omp_get_mapped_ptr(&x, host) == &x);
    CHECK(!omp_target_is_accessible(&x, 4, 0) && omp_target_is_accessible(&x, 4, host));
}

SCENARIO(pausing_releases_the_pool)
{
    omp_target_free(omp_target_alloc(1000, 0), 0);
    CHECK(fake_counters.bytes_in_use > 0);
    CHECK(omp_pause_resource_all(omp_pause_soft) == 0 && fake_counters.bytes_in_use == 0);
}

PROGRAM(allocate_on)
{
    CHECK(omp_target_alloc(8, *arguments ? atoi(*arguments) : omp_get_default_device()));
}
