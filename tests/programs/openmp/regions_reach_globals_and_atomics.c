/* Variables that gcc's own OpenMP would copy or refuse, and tables that no directive lists. */
#include "expect.h"

#include <stdatomic.h>

#pragma omp declare target
static double first[1] = {1}, second[1] = {2}, *current, *next;
static atomic_int visits;
#pragma omp end declare target

static double weights[] = {1, 2, 4};
static struct {
    int count, offsets[2];
} stencils[] = {{1, {5}}, {2, {6, 7}}};

static void point_to_both(void) { current = first, next = second; }

static void global_pointers(void)
{
    double found;
#pragma omp target
    {
        point_to_both();
        double *old = current;
        current = next, next = old;
    }
#pragma omp target map(from: found)
    found = *current * 10 + *next;
    EXPECT(found, 21);
}

static void atomic_variables(void)
{
    atomic_int count = 0, bins[4] = {0}, start = 5;
    int found;
#pragma omp target teams distribute parallel for map(count)
    for (int i = 0; i < 1000; i++) {
        atomic_fetch_add(&count, 1);
        bins[i % 4] += 2;
        visits++;
    }
#pragma omp target map(from: found)
    found = visits + ++start;
    EXPECT(count, 1000);
    EXPECT(bins[3], 500);
    EXPECT(found, 1006);
    EXPECT(start, 5);
}

static double weighted(void)
{
    double sum = 0;
    for (unsigned k = 0; k < sizeof weights / sizeof(*weights); k++)
        sum += weights[k] * stencils[1].offsets[k % stencils[1].count];
    return sum;
}

int main(void)
{
    double sum;
    global_pointers();
    atomic_variables();
#pragma omp target map(from: sum)
    sum = weighted();
    EXPECT(sum, 6 + 14 + 24);
    return finish();
}
