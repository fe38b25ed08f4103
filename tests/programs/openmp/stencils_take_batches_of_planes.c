/* Batched stencils write each inner point once, whatever their borders and extents. */
/* test: kernels="64x4x1,.solid_l[0-9]+_(?!any) plane_l[0-9]+_(?!any) 64x4x1,.flattened" */
#include "expect.h"

static void solid(int depth, int height, int width, int (*in)[height][width],
                  int (*out)[height][width])
{
#pragma omp target teams distribute parallel for collapse(3)
    for (int k = 1; k < depth - 1; k++)
        for (long j = 1; j <= height - 2; j++)
            for (int i = 2; i < width - 2; i++)
                out[k][j][i] += in[k - 1][j][i] + 2 * in[k + 1][j][i] + 3 * in[k][j - 1][i] +
                                4 * in[k][j + 1][i] + 5 * in[k][j][i - 2] + 6 * in[k][j][i + 2];
}

/* Flat subscripts of two types, a short loop, and a read of what is written. */
static void flattened(int depth, int height, int width, const int *in, int *out)
{
#pragma omp target teams distribute parallel for collapse(3)
    for (int k = depth - 2; k > 0; k--)
        for (int j = 1; j < height - 1; j++)
            for (int i = 2; i < width - 2; i++) {
                size_t area = (size_t)height * width, at = k * area + j * width + i;
                unsigned row = (k * height + j) * width;
                int sum = in[((k - 1) * height + j) * width + i] + 2 * in[at + area];
                for (int d = 0; d < 2; d++)
                    sum += (3 + d) * in[at + (2 * d - 1) * width];
                out[at] = 2 * out[at] + 5 * in[row + i - 2] + 6 * in[at + 2];
                out[at] = sum + out[at];
            }
}

static long plane(int height, int width, const int *in, int *out)
{
    long points = 0;
#pragma omp target teams loop collapse(2) reduction(+: points)
    for (int j = 1; j < height - 1; j++)
        for (int i = 3; i < width - 1; i++) {
            int at = j * width + i;
            out[at] += in[at - width] + 2 * in[at + width] + 3 * in[at - 3] + 4 * in[at + 1];
            points++;
        }
    return points;
}

static void check(int depth, int height, int width)
{
    int area = height * width, n = depth * area;
    int *in = malloc(n * sizeof *in), *a = calloc(n, sizeof *a), *b = calloc(n, sizeof *b);
    for (int i = 0; i < n; i++)
        in[i] = i * 31 % 1009;
#pragma omp target data map(to: in[0:n]) map(tofrom: a[0:n], b[0:n])
    {
        solid(depth, height, width, (void *)in, (void *)a);
        flattened(depth, height, width, in, a);
        EXPECT(plane(depth * height, width, in, b), (depth * height - 2) * (width - 4));
    }
    for (int at = 0; at < n; at++) {
        int k = at / area, j = at % area / width, i = at % width;
        int inside = k && k < depth - 1 && j && j < height - 1 && i >= 2 && i < width - 2;
        const int *p = in + at;
        EXPECT(a[at], inside ? 3 * (p[-area] + 2 * p[area] + 3 * p[-width] + 4 * p[width] +
                                    5 * p[-2] + 6 * p[2])
                             : 0);
        inside = at >= width && at < n - width && i >= 3 && i < width - 1;
        EXPECT(b[at], inside ? p[-width] + 2 * p[width] + 3 * p[-3] + 4 * p[1] : 0);
    }
    free(in), free(a), free(b);
}

int main(void)
{
    /* The simulator's device is small, so far less fills it. */
    int scale = getenv("OMP2PTX_DEVICE")[0] == 'c' ? 12 : 1;
    check(2, 3, 4);
    check(21 * scale, 27 * scale, 131);
    check(75 * scale, 130 * scale, 5);
    return finish();
}
