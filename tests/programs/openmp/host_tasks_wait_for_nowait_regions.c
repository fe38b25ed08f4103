/* Every host construct that waits for tasks also waits for deferred regions, in serial code and in
 * a parallel region. */
#include "expect.h"

static void add_later(long *cell)
{
#pragma omp target nowait map(tofrom: cell[0:1]) depend(inout: cell[0])
    for (volatile int i = 0; i < 20000; i++)
        *cell += 1;
}

static void waits(void)
{
    long cell = 0, seen = 0;
#pragma omp taskgroup
    add_later(&cell);
    EXPECT(cell, 20000);
    add_later(&cell);
#pragma omp task depend(in: cell) shared(cell, seen)
    seen = cell;
    add_later(&cell);
#pragma omp taskwait depend(in: cell)
    EXPECT(seen, 40000);
    EXPECT(cell, 60000);
#pragma omp task depend(inout: cell) shared(cell)
    cell *= 2;
#pragma omp target depend(in: cell) map(to: cell) map(from: seen)
    seen = cell;
    EXPECT(seen, 120000);
    add_later(&cell);
#pragma omp task depend(inout: omp_all_memory) shared(cell)
    cell += 1;
#pragma omp taskwait
    EXPECT(cell, 140001);
#pragma omp target data map(tofrom: cell)
    {
#pragma omp target nowait map(tofrom: cell)
        cell++;
    }
    EXPECT(cell, 140002);
}

int main(void)
{
    long cells[3] = {0};
    waits();
#pragma omp parallel num_threads(3)
    {
#pragma omp single
        waits();
        add_later(&cells[omp_get_thread_num()]);
    }
    EXPECT(cells[0] + cells[1] + cells[2], 60000);
    add_later(cells);
#pragma omp barrier
    EXPECT(cells[0], 40000);
    return finish();
}
