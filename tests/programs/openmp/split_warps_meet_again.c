/* Locks and recursion split a warp into groups of lanes, which reach a barrier or a reduction at
 * different times. Each lane must pass it once, and with the right result. */
#include <omp.h>

#include "expect.h"

static int bits_of(int n) { return n < 2 ? n : 1 + bits_of(n / 2) % 1000 + bits_of(n / 3) % 1; }

static void add_in_turn(int *total, int times)
{
    for (int i = 0; i < times; i++) {
#pragma omp critical
        *total += bits_of(64 + i % 2);
    }
}

static void forked(int size, int chosen)
{
    int alone = 0, together = 0, nested = 0, team = 0;
#pragma omp target map(alone, together, nested, team)
    {
        omp_nest_lock_t lock;
        omp_init_nest_lock(&lock);
#pragma omp parallel num_threads(size) reduction(+: team)
        {
            int own = omp_get_thread_num(), is_chosen = own == chosen % omp_get_num_threads();
            add_in_turn(&alone, 20 * is_chosen);
#pragma omp barrier
            if (own % 2) {
                add_in_turn(&together, 1);
            } else {
                omp_set_nest_lock(&lock);
                nested += bits_of(8);
                omp_unset_nest_lock(&lock);
            }
            add_in_turn(&alone, 20 * is_chosen);
            team++;
        }
        omp_destroy_nest_lock(&lock);
    }
    EXPECT(team, size);
    EXPECT(alone, 40 * 7);
    EXPECT(together, size / 2 * 7);
    EXPECT(nested, (size + 1) / 2 * 4);
}

static void combined(int size)
{
    int total = 0, sum = 0, again = 0;
#pragma omp target teams distribute parallel for num_threads(size) map(total) reduction(+: sum)
    for (int i = 0; i < 90; i++) {
        add_in_turn(&total, i % 3);
        sum += i;
    }
#pragma omp target parallel num_threads(size) map(total, again)
    for (int round = 0; round < 3; round++) {
#pragma omp single nowait
        add_in_turn(&total, 10);
#pragma omp for reduction(+: again)
        for (int i = 0; i < 90; i++)
            add_in_turn(&total, i % 30 == round), again += i;
    }
    EXPECT(total, (90 + 3 * 13) * 7);
    EXPECT(sum, 45 * 89);
    EXPECT(again, 3 * 45 * 89);
}

int main(void)
{
    static const int sizes[] = {2, 3, 5, 17, 31, 32, 33, 37, 64};
    for (const int *size = sizes; size < sizes + 9; size++)
        forked(*size, 0), forked(*size, *size - 1), combined(*size);
    return finish();
}
