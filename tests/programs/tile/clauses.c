/* The clauses that `#pragma tile` shares with `target`, and counters declared outside the nest. */
#include <omp.h>

#include "compare.h"

static const float table[4] = {3, 1, 4, 1};

static void counters(int m, int n)
{
    int i = -1, j = -2, k = -3;
    #pragma tile
    for (i = 0; i < m; i++)
        for (j = 0; j < n - i; j += 2)
            if (j < 3)
                for (k = i + j; k > 0; k--)
                    c[i * 16 + j] += k;
    int got[] = {i, j, k};
    i = -1, j = -2, k = -3;
    for (i = 0; i < m; i++)
        for (j = 0; j < n - i; j += 2)
            if (j < 3)
                for (k = i + j; k > 0; k--)
                    continue;
    CHECK(got[0] == i && got[1] == j && got[2] == k);
}

/* Only the data says where `k` ends, and that the last rows do not set it. */
static void sparse_counters(void)
{
    int starts[] = {0, 2, 2, 7, 8, 9}, i, k = -1;
    #pragma tile map(to: a[0:9])
    for (i = 0; i < 5; i++)
        if (starts[i] < 7)
            for (k = starts[i]; k < starts[i + 1]; k++)
                c[i] += a[k];
    CHECK(i == 5 && k == 7);
}

int main(void)
{
    int n = 100, order[100], *index = order;
    for (int i = 0; i < n; i++)
        order[i] = i * 37 % n;
    counters(0, 5);
    counters(3, 0);
    counters(7, 5);
    counters(4, 9);
    sparse_counters();

    COMPARE(collapse(1) map(tofrom: c[0:n]), for (int i = 0; i < n; i++) c[index[i]] = a[i];);
    COMPARE(map(to: a[0:n], n), for (int i = 0; i < n; i++) c[i] = a[order[i]] * table[order[i] % 4];);
    COMPARE(if(n < 0) device(0), for (int i = 0; i < n; i++) c[i] = a[i];);

    float swap = 7;
    #pragma tile private(swap)
    for (int i = 0; i < n; i++) {
        swap = a[i];
        a[i] = b[i];
        b[i] = swap;
    }
    CHECK(swap == 7);

    long total = 5;
    int largest = 0, counts[4] = {0};
    #pragma tile reduction(+: total, counts) reduction(max: largest)
    for (int i = 0; i < 10; i++)
        for (int j = 0; j < 10; j++) {
            int value = index[i * 10 + j];
            total += value;
            counts[value % 4]++;
            largest = value > largest ? value : largest;
        }
    CHECK(total == 4955 && largest == 99 && counts[3] == 25);

    int device = omp_get_default_device();
    float *scratch = omp_target_alloc(n * sizeof *scratch, device);
    #pragma tile is_device_ptr(scratch) nowait depend(out: scratch)
    for (int i = 0; i < n; i++)
        scratch[i] = i;
    #pragma tile is_device_ptr(scratch) nowait depend(in: scratch)
    for (int i = 0; i < n; i++)
        c[i] = scratch[n - 1 - i];
    #pragma omp taskwait
    CHECK(c[0] == 99 && c[99] == 0);
    omp_target_free(scratch, device);
    return finish();
}
