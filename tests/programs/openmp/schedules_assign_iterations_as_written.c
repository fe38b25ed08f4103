/* Static schedules decide who runs what; ordered, scan, linear and lastprivate follow loop order. */
#include "expect.h"

enum { N = 103 };

int main(void)
{
    int team[N], thread[N], teams = 0, threads = 0;
#pragma omp target teams distribute parallel for num_teams(3) num_threads(4) \
    dist_schedule(static, 20) schedule(static, 3) map(from: team, thread, teams, threads)
    for (int i = 0; i < N; i++) {
        team[i] = omp_get_team_num(), thread[i] = omp_get_thread_num();
        if (i == 0)
            teams = omp_get_num_teams(), threads = omp_get_num_threads();
    }
    EXPECT(teams, 3);
    for (int i = 0; i < N; i++) {
        EXPECT(team[i], i / 20 % 3);
        EXPECT(thread[i], i % 20 / 3 % threads);
    }

    int order[N], next = 0, hits[N] = {0}, chain[N] = {1};
#pragma omp target parallel num_threads(7) map(from: order, thread) map(tofrom: next)
    {
#pragma omp for schedule(static)
        for (int i = 0; i < N; i++)
            thread[i] = omp_get_thread_num();
#pragma omp for ordered schedule(dynamic, 2)
        for (int i = 0; i < N; i++) {
#pragma omp ordered
            order[next++] = i;
        }
#pragma omp for ordered(1)
        for (int i = 1; i < N; i++) {
#pragma omp ordered depend(sink: i - 1)
            chain[i] = chain[i - 1] + 2;
#pragma omp ordered depend(source)
        }
#pragma omp for schedule(guided, 2)
        for (int i = 0; i < N; i++)
            hits[i]++;
#pragma omp for schedule(runtime)
        for (int i = 0; i < N; i++)
            hits[i]++;
    }
    for (int i = 0; i < N; i++) {
        EXPECT(order[i], i);
        EXPECT(hits[i], 2);
        EXPECT(chain[i], 2 * i + 1);
        EXPECT(i == 0 || thread[i] >= thread[i - 1], 1);
    }

    int running = 10, before[N], after[N], stride = 3, cursor = 5, found = -1, k = -1;
#pragma omp target parallel map(from: before, after, order) map(tofrom: running, cursor, found, k)
    {
#pragma omp for reduction(inscan, +: running)
        for (int i = 0; i < N; i++) {
            running += i;
#pragma omp scan inclusive(running)
            after[i] = running;
        }
#pragma omp for reduction(inscan, +: running)
        for (int i = 0; i < N; i++) {
            before[i] = running;
#pragma omp scan exclusive(running)
            running += 1;
        }
#pragma omp for linear(cursor: stride)
        for (int i = 0; i < N; i++) {
            order[i] = cursor;
            cursor += stride;
        }
#pragma omp for lastprivate(conditional: found)
        for (int i = 0; i < N; i++)
            if (i % 17 == 3)
                found = i;
#pragma omp for simd
        for (k = 0; k < N; k += 10)
            hits[k] = 0;
    }
    for (int i = 0; i < N; i++) {
        EXPECT(after[i], 10 + i * (i + 1) / 2);
        EXPECT(before[i], after[N - 1] + i);
        EXPECT(order[i], 5 + 3 * i);
    }
    EXPECT(cursor, 5 + 3 * N);
    EXPECT(found, 88);
    EXPECT(k, 110);
    return finish();
}
