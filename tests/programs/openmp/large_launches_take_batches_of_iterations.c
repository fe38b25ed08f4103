/* Launches large enough for the batched variant cover ragged edges exactly once, labels and
 * `continue` included, and overlapping arrays get the variant that allows for them. */
#include "expect.h"

static void bump(int n, const int *in, int *out)
{
#pragma omp target teams distribute parallel for
    for (int i = 1; i < n; i += 2) {
        if (i % 5 == 0)
            goto skipped;
        out[i] += in[i];
        if (i % 3 == 0)
            continue;
    skipped:
        out[i] += in[i];
    }
}

int main(void)
{
    /* The simulator's device is small, so far less fills it. */
    int large = getenv("OMP2PTX_DEVICE")[0] == 'c', n = large ? 5000011 : 100003;
    int *a = malloc(n * sizeof *a), *b = calloc(n, sizeof *b);
    for (int i = 0; i < n; i++)
        a[i] = i % 100;
#pragma omp target data map(tofrom: a[0:n], b[0:n])
    {
        bump(n, a, b);
        bump(n, a, a);
    }
    for (int i = 0; i < n; i++) {
        int times = i % 2 == 0 ? 0 : i % 5 == 0 || i % 3 == 0 ? 1 : 2;
        EXPECT(b[i], times * (i % 100));
        EXPECT(a[i], (i % 100) << times);
    }

    int columns = 263, rows = n / columns;
    long total = 0;
#pragma omp target teams loop collapse(2) map(from: b[0:rows * columns]) reduction(+: total)
    for (int r = rows - 1; r >= 0; r--)
        for (int c = 0; c < columns; c++)
            total += b[r * columns + c] = r - c;
    for (int i = 0; i < rows * columns; i++) {
        EXPECT(b[i], i / columns - i % columns);
        total -= b[i];
    }
    EXPECT(total, 0);
    return finish();
}
