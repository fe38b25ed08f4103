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
#pragma omp target map(start)
    {
#pragma omp parallel for private(start)
        for (int i = 0; i < 8; i++)
            start = i;
    }
    EXPECT(start, 5);
}

static void declared_inside(void)
{
    int is_null = 0;
#pragma omp target map(is_null)
    {
        extern int *late;
        is_null = !late;
    }
    EXPECT(is_null, 1);
}

int *late;
#pragma omp declare target(late)

static void last_of_variable_length(int n)
{
    int v[n];
#pragma omp target map(from: v)
    {
#pragma omp for lastprivate(v)
        for (int i = 0; i < 8; i++)
            for (int k = 0; k < n; k++)
                v[k] = i;
    }
    EXPECT(v[3], 7);
}

static double weighted(void)
{
    double sum = 0;
    for (unsigned k = 0; k < sizeof weights / sizeof(*weights); k++)
        sum += weights[k] * stencils[1].offsets[(k & 3 & stencils[0].count) % stencils[1].count];
    return sum;
}

int main(void)
{
    double sum;
    global_pointers();
    atomic_variables();
    declared_inside();
    last_of_variable_length(4);
#pragma omp target map(from: sum)
    sum = weighted();
    EXPECT(sum, 6 + 14 + 24);
    return finish();
}
