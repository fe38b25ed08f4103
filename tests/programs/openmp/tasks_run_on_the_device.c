/* Tasks keep their data-sharing rules, their dependences and their reductions. */
#include "expect.h"

static int fibonacci(int n)
{
    int a, b;
    if (n < 2)
        return n;
#pragma omp task shared(a)
    a = fibonacci(n - 1);
#pragma omp task shared(b)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

/* On the host the threads' timing matters, so it has many rounds. */
static void teams_after_a_task_reduction(void)
{
    for (int round = 0; round < (omp_get_num_devices() ? 1 : 100); round++) {
        int sum = 0;
#pragma omp target map(sum)
        {
#pragma omp taskloop reduction(+: sum)
            for (int i = 0; i < 9; i++)
                sum++;
            for (int k = 0; k < 20; k++) {
#pragma omp parallel for reduction(+: sum) num_threads(4)
                for (int i = 0; i < 9; i++)
                    sum++;
            }
        }
        EXPECT(sum, 189);
    }
}

int main(void)
{
    teams_after_a_task_reduction();
    int result = 0, chain = 1, kept = 0, total = 0, looped = 0, last = 0;
#pragma omp target parallel num_threads(5) defaultmap(tofrom: scalar)
#pragma omp single
    {
        int own = 7;
        result = fibonacci(9);
#pragma omp task
        own++;
#pragma omp task depend(out: chain)
        chain += 2;
#pragma omp task depend(inout: chain)
        chain *= 5;
#pragma omp taskgroup task_reduction(+: total)
        for (int i = 0; i < 10; i++) {
#pragma omp task in_reduction(+: total)
            total += i;
        }
#pragma omp taskloop reduction(+: looped) lastprivate(last) grainsize(3)
        for (int i = 0; i < 20; i++)
            looped += last = i;
#pragma omp taskwait
        kept = own;
    }
    EXPECT(result, 34);
    EXPECT(chain, 15);
    EXPECT(kept, 7);
    EXPECT(total, 45);
    EXPECT(looped, 190);
    EXPECT(last, 19);

    /* With no 'parallel' around them, tasks share what is mapped and copy what is private. */
    int counts[4] = {0}, flag = 0, copied = 5, i;
#pragma omp target map(flag, i) firstprivate(copied)
    {
#pragma omp taskloop
        for (i = 0; i < 4; i++)
            counts[i] += i;
#pragma omp task depend(out: flag)
        {
            flag = 1, copied = 6;
#pragma omp task
            counts[0] = 9;
#pragma omp taskwait
        }
#pragma omp task private(flag)
#pragma omp task
        flag = 2;
#pragma omp taskwait
        counts[1] = copied;
    }
    EXPECT(counts[0] + counts[3], 12);
    EXPECT(counts[1], 5);
    EXPECT(flag, 1);
    return finish();
}
