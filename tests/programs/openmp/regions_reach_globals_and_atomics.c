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

static void atomics_in_clauses(void)
{
    atomic_int count = 0, step = 2, last = 0;
#pragma omp target teams distribute parallel for map(count) shared(count) firstprivate(step) \
    lastprivate(last) num_threads(step)
    for (int i = 0; i < 100; i++)
        count += step, last = i;
#pragma omp target map(count) firstprivate(step)
    {
        step++;
#pragma omp task depend(inout: count)
        count += step;
#pragma omp taskwait
    }
    EXPECT(count, 203);
    EXPECT(last, 99);
    EXPECT(step, 2);
}

static void bounds_declared_inside(int n)
{
    int data[8], trips = 0;
    struct { char unused; } listed_later;
    (void)listed_later;
#pragma omp target map(trips)
    {
        typedef struct { int a, b; } *pairs;
#pragma omp parallel for reduction(+: trips)
        for (int i = 0; i < (int *)((pairs)data + n) - data; i++)
            trips++;
    }
#pragma omp target teams distribute parallel for reduction(+: trips)
    for (int j = 0; j < n; j++) {
        extern int listed_later, mapped_later[];
        for (int i = 0; i < listed_later; i++)
            trips += mapped_later[1];
    }
    EXPECT(trips, 2 * n + n * 5 * 10);
}

int listed_later = 5, mapped_later[] = {1, 10};
#pragma omp declare target(listed_later)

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
    int last, step = 2;
#pragma omp target parallel map(v, last)
#pragma omp single
#pragma omp taskloop lastprivate(v, last) firstprivate(step)
    for (int i = 0; i < 8; i++)
        for (int k = 0; k < n; k++)
            v[k] = last = i * step;
    EXPECT(v[3] + last, 28);
}

static void scopes_of_variable_length(int n)
{
    int own[n], sums[n], part[n], threads = 0, copied = 0;
    own[1] = 5;
    for (int k = 0; k < n; k++)
        sums[k] = part[k] = 1;
#pragma omp target parallel num_threads(3) reduction(+: threads, copied)
    {
        threads++;
#pragma omp scope private(own) reduction(+: sums, part[1:n - 1])
        {
            own[1] = sizeof sums / sizeof *sums;
            sums[0] += own[1], part[n - 1]++;
        }
        short partly_written[n + 1];
#pragma omp single copyprivate(partly_written)
        partly_written[1] = 8;
        copied += partly_written[1];
    }
    EXPECT(own[1], 5);
    EXPECT(sums[0], 1 + threads * n);
    EXPECT(part[0] + part[n - 1], 2 + threads);
    EXPECT(copied, 8 * threads);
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
    atomics_in_clauses();
    bounds_declared_inside(3);
    declared_inside();
    scopes_of_variable_length(4);
    last_of_variable_length(4);
#pragma omp target map(from: sum)
    sum = weighted();
    EXPECT(sum, 6 + 14 + 24);
    return finish();
}
