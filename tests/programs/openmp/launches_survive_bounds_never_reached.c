/* The host sizes a launch from inner bounds, which may be valid only where the device meets them. */
#include "expect.h"

#include <limits.h>

static int marked(int n, int parts, int step)
{
    int a[4][64] = {0}, count = 0;
#pragma omp target teams distribute
    for (int i = 0; i < 4; i++)
        if (parts > 0) {
#pragma omp parallel for
            for (int j = 0; j < n / parts; j += step)
                a[i][j]++;
        }
#pragma omp target teams distribute parallel for
    for (int i = 0; i < parts; i++) {
        int sum = 0;
        for (int j = 0; j < n % parts + n / parts; j++)
            sum += a[i][j];
        a[i][63] = sum;
    }
#pragma omp target
    if (step) {
#pragma omp parallel for num_threads(64 / step)
        for (int j = 0; j < 4; j++)
            a[j][62] = 1;
    }
    for (int j = 0; j < 64; j++)
        count += a[0][j];
    return count;
}

static int negated(int n, int sign)
{
    int a[9] = {0};
#pragma omp target teams distribute parallel for
    for (int i = 0; i < n / sign; i++)
        a[i] = 1;
    return a[7] + a[8];
}

static void types_of_the_region(int n)
{
    int a[4][8] = {0};
#pragma omp target teams distribute
    for (int i = 0; i < 4; i++) {
        typedef unsigned short index;
        enum side { LEFT, RIGHT };
#pragma omp parallel for
        for (index j = 0; j < (index)n + (enum side)(n / 8); j++)
            a[i][j % 8] = 1;
#pragma omp parallel for
        for (enum side s = LEFT; s < (enum side)(n / 4); s++)
            a[i][7] = 1;
    }
    EXPECT(a[3][6], 1);
}

static void sizes_on_the_device(void)
{
    struct {
        int n, v[8];
    } s = {8};
#pragma omp target data map(s)
#pragma omp target data use_device_addr(s)
#pragma omp target teams distribute parallel for has_device_addr(s)
    for (int i = 0; i < s.n; i++)
        s.v[i] = i;
    EXPECT(s.v[7], 7);
}

int main(void)
{
    EXPECT(marked(64, 0, 0), 0);
    EXPECT(marked(INT_MIN, -1, 0), 0);
    EXPECT(marked(64, 2, 2), 16 + 16 + 1);
    EXPECT(negated(-8, -1), 1);
    types_of_the_region(7);
    sizes_on_the_device();
    return finish();
}
