/* test: flags="-Wno-offload-serial" */
#include <math.h>
#include <string.h>

#include "expect.h"

#pragma omp declare reduction(largest: double: omp_out = fmax(fabs(omp_in), fabs(omp_out)))

static void known_to_the_device(void)
{
    int bins = 0, ten = 10, *length = &ten;
    double h[16] = {0};
#pragma omp target map(bins, h)
    {
#pragma omp parallel for reduction(max: bins)
        for (int i = 0; i < 1000; i++)
            bins = i % 10 < bins ? bins : i % 10 + 1;
#pragma omp parallel for reduction(+: h[0:bins])
        for (int i = 0; i < 1000; i++)
            h[i % 10]++;
    }
#pragma omp target data map(length[:1]) use_device_ptr(length)
#pragma omp target map(h) is_device_ptr(length)
#pragma omp parallel for reduction(+: h[0:*length])
    for (int i = 0; i < 1000; i++)
        h[i % 10]++;
    EXPECT(h[9], 200);
}

static void known_to_the_host(const char *name)
{
    struct { int first, bins; } unmapped = {5, 3}, *p = &unmapped;
    int h[20] = {0}, g[8] = {0};
    double top = 0;
#pragma omp target teams distribute parallel for simd reduction(largest: top) \
    reduction(+: h[p->first:p->bins], g[0:strlen(name)])
    for (int i = 0; i < 300; i++) {
        h[5 + i % 3]++;
        g[i % 4]++;
        top = fmax(top, fabs(i - 270.0));
    }
    EXPECT(h[0] + h[7] + g[3], 175);
    EXPECT(top, 270);
}

static void add_as_task(int *a, int n)
{
#pragma omp task in_reduction(+: a[0:n])
    for (int k = 0; k < n; k++)
        a[k]++;
}

/* With n == 0 the sections are empty, and the pointer is null. */
static void perhaps_empty(int n)
{
    int data[2] = {0}, rows[3][2] = {{0}, {7, 7}}, count = 0, *a = n ? data : NULL;
#pragma omp target teams distribute parallel for reduction(+: a[0:n], rows[1:n], count)
    for (int i = 0; i < 100; i++) {
        count++;
        for (int k = 0; k < n; k++)
            a[k]++, rows[1 + k][1]++;
    }
#pragma omp target map(a[0:n])
    {
#pragma omp simd reduction(+: a[0:n])
        for (int i = 0; i < 10; i++)
            for (int k = 0; k < n; k++)
                a[k]++;
#pragma omp metadirective when(device = {kind(gpu)}: simd reduction(+: rows[1][:n])) \
    default(parallel for reduction(+: rows[1][:n]))
        for (int i = 0; i < 10; i++)
            for (int k = 0; k < n; k++)
                rows[1][k]++;
#pragma omp taskgroup task_reduction(+: a[0:n])
        add_as_task(a, n);
    }
    EXPECT(count, 100);
    EXPECT(data[1], n ? 111 : 0);
    EXPECT(rows[1][1], n ? 117 : 7);
}

int main(void)
{
    perhaps_empty(0);
    perhaps_empty(2);
    known_to_the_device();
    known_to_the_host("four");

    double y[4] = {0};
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 4; i++) {
#pragma omp simd reduction(+: y[i:1])
        for (int j = 0; j < 100; j++)
            y[i] += j;
    }
    EXPECT(y[0] + y[3], 9900);

    int late[6] = {0};
#pragma omp target teams num_teams(3) reduction(+: late[2:3])
#pragma omp distribute simd reduction(+: late[2:3])
    for (int i = 0; i < 90; i++)
        late[2 + i % 3]++;
    EXPECT(late[0] + late[4], 30);

    int parity[2] = {0}, total = 0, before[100], after[100];
#pragma omp target parallel for reduction(inscan, +: parity)
    for (int i = 0; i < 100; i++) {
        parity[i & 1]++;
#pragma omp scan inclusive(parity)
        after[i] = parity[0] + 2 * parity[1];
    }
    EXPECT(after[99], 150);
#pragma omp target parallel for reduction(inscan, +: total)
    for (int i = 0; i < 100; i++) {
        before[i] = total;
#pragma omp scan exclusive(total)
        total = i; /* an iteration's own copy */
    }
    EXPECT(before[99], 4851);
    return finish();
}
