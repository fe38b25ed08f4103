/* Forms that other compilers take: C89 habits, and nestings that gcc's host OpenMP lacks. */
#include "expect.h"

#include <math.h>

static double squares(int n, register double *x)
{
    register int i;
    register double sum = 0;
#pragma omp target teams distribute parallel for map(to: x[0:n]) reduction(+: sum)
    for (i = 0; i < n; i++)
        sum += x[i] * x[i];
    return sum;
}

static double weights[2][2] = {{1, 2}, {3, 4}}, scale = 10;

static double weight(int i) { return scale * (weights[i / 2][i % 2]); }

static void tables_without_const(void)
{
    double found;
#pragma omp target map(from: found)
    found = weight(2);
    EXPECT(found, 30);
}

static void unlisted_scalars(void)
{
    int i, j, part, next = 0, total = 0, seen[64] = {0};
    int has_device = omp_get_num_devices(); /* host threads would race for `j` and `part` */
#pragma omp target teams distribute parallel for map(total) if(parallel: has_device)
    for (i = 0; i < 64; i++) {
        part = 0;
        for (j = 0; j < 4; j++)
            part += j;
#pragma omp atomic
        total += part;
    }
    EXPECT(total, 64 * 6);
#pragma omp target teams distribute parallel for
    for (i = 0; i < 64; i++) {
        int slot;
#pragma omp atomic capture
        slot = next++;
        seen[slot] = 1;
    }
    EXPECT(seen[63], 1);
}

static void atomics_without_parallel(void)
{
    int teams = 0, counts[8] = {0};
#pragma omp target teams num_teams(4) map(teams)
    {
#pragma omp atomic
        teams++;
    }
    EXPECT(teams, 4);
#pragma omp target teams loop
    for (int i = 0; i < 8; i++) {
#pragma omp loop
        for (int j = 0; j < 8; j++) {
#pragma omp atomic
            counts[j]++;
        }
    }
    EXPECT(counts[2], 8);
}

static void clauses_of_combined_directives(int n)
{
    int threads = 0, x = 1;
#pragma omp target parallel num_threads((int)fmin(n, 4)) map(threads)
#pragma omp masked
    threads = omp_get_num_threads();
    EXPECT(threads, 4);
#pragma omp target parallel for firstprivate(x) lastprivate(x)
    for (int i = 0; i < 4; i++)
        x += i == 3 ? 5 : 0;
    EXPECT(x, 6);
}

static void memory_of_a_team(void)
{
    int out[32];
#pragma omp target teams num_teams(2) thread_limit(16) map(from: out)
    {
        static int shared[16];
#pragma omp allocate(shared) allocator(omp_pteam_mem_alloc)
#pragma omp parallel num_threads(16)
        {
            int t = omp_get_thread_num();
            shared[t] = t + omp_get_team_num();
#pragma omp barrier
            out[omp_get_team_num() * 16 + t] = shared[15 - t];
        }
    }
    EXPECT(out[0], 15);
    EXPECT(out[16], 16);
}

static void one_thread_for_each_index(void)
{
    struct {
        int x;
    } block = {256};
    int a[512] = {0}, b[256] = {0};
#pragma omp target teams num_teams(2)
#pragma omp parallel num_threads(block.x)
    a[omp_get_team_num() * block.x + omp_get_thread_num()] = 1;
    EXPECT(a[511], 1);
#pragma omp target teams num_teams(4) thread_limit(64)
#pragma omp parallel
    b[omp_get_team_num() * 64 + omp_get_thread_num()] = 1;
    EXPECT(b[255], 1);
}

static void waits_at_the_end(void)
{
    int parts[2] = {0}, whole = 0;
#pragma omp taskloop num_tasks(2) shared(parts)
    for (int k = 0; k < 2; k++) {
#pragma omp target nowait map(parts[k:1])
        parts[k] = 9;
    }
    EXPECT(parts[1], 9);
#pragma omp scope
    {
#pragma omp target nowait map(whole)
        whole = 3;
    }
    EXPECT(whole, 3);
}

int main(void)
{
    EXPECT(squares(3, (double[]){1, 2, 3}), 14);
    tables_without_const();
    unlisted_scalars();
    atomics_without_parallel();
    clauses_of_combined_directives(8);
    memory_of_a_team();
    one_thread_for_each_index();
    waits_at_the_end();
    return finish();
}
