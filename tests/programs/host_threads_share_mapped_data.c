/* Many host threads map the same table at once; none sees it before it has arrived. */
#include <assert.h>
#include <stdio.h>

enum { THREADS = 8, ROUNDS = 10, COUNT = 20000 };

static int table[COUNT];

int main(void)
{
    long totals[THREADS] = {0};
    for (int i = 0; i < COUNT; i++)
        table[i] = i;

#pragma omp parallel for num_threads(THREADS)
    for (int thread = 0; thread < THREADS; thread++) {
        for (int round = 0; round < ROUNDS; round++) {
            long sum = 0;
#pragma omp target teams distribute parallel for map(to : table) reduction(+ : sum)
            for (int i = COUNT - 100; i < COUNT; i++)
                sum += table[i] + thread;
            totals[thread] += sum;
        }
    }

    for (int thread = 0; thread < THREADS; thread++)
        assert(totals[thread] == ROUNDS * (100L * (COUNT + thread) - 5050));
    puts("ok");
}
