/* Large launches of plain loop nests take the tile compiler's schedules, and keep OpenMP's data
 * and the order of each sum. The functions named `tiled_*` have such schedules, and those named
 * `own_*` must not. */
/* test: flags="-ffp-contract=off -Wno-offload-serial"
   kernels="product.*_contraction style.*_contraction transpose.*_tiled blur.*_tiled" */
#include "expect.h"

#include <string.h>

enum { M = 261, N = 259, K = 19, SIDE = 523, ALL = SIDE * SIDE };

static float a[ALL], b[ALL], got[ALL], want[ALL];
static struct grid { int n; float *from, *to; } grid = {30, a, got};

static void tiled_product(int m, int n, int depth, const float *left, const float *right, float *c)
{
#pragma omp target teams distribute parallel for collapse(2)
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < depth; k++)
                sum += left[i * depth + k] * right[k * n + j];
            c[i * n + j] = sum;
        }
}

/* Stacked directives, variables from outside, a mapped size, and maps of its own. */
static void tiled_old_style(int m, int n, int depth, const float *left, const float *right, float *c)
{
    int i = -1, j = -1, k = -1;
    float sum = -1;
#pragma omp target map(to: depth, left[0:m * K], right[0:K * n]) map(from: c[0:m * n])
#pragma omp teams distribute
    for (i = 0; i < m; i++) {
#pragma omp parallel for private(k, sum)
        for (j = 0; j < n; j++) {
            sum = 0;
            for (k = 0; k < depth; k++)
                sum = sum + left[i * depth + k] * right[k * n + j];
            c[i * n + j] = sum;
        }
    }
    EXPECT(i + j + k + sum, -4);
}

static void tiled_transpose(size_t rows, size_t columns, const float *from, float *to)
{
#pragma omp target teams loop is_device_ptr(to)
    for (size_t y = 0; y < rows; y++)
#pragma omp loop
        for (size_t x = 0; x < columns; x++)
            to[x * rows + y] = from[y * columns + x];
}

static void tiled_blur(int side, float (*from)[side], float (*to)[side])
{
#pragma omp target teams distribute parallel for collapse(2) nowait depend(out: to[0][0])
    for (int y = 1; y < side - 1; y++)
        for (int x = 2; x < side - 2; x++) {
            float sum = 0;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -2; dx <= 2; dx++)
                    sum += from[y + dy][x + dx];
            to[y][x] = sum;
        }
#pragma omp taskwait
}

/* Only the outermost loop is shared out, and `to` may lie just after `from`. */
static void tiled_planes(int depth, int side, const float *from, float *to)
{
#pragma omp target teams distribute parallel for
    for (int z = 0; z < depth; z++)
        for (int y = 0; y < side; y++)
            for (int x = 0; x < side - 1; x++)
                to[(z * side + y) * side + x] = from[(z * side + y) * side + x] + y;
}

static void own_shared_private(int n, const float *from, float *to)
{
#pragma omp target teams distribute
    for (int i = 0; i < n; i++) {
        float kept = i;
#pragma omp parallel for private(kept)
        for (int j = 0; j < n; j++) {
            kept = from[j * n + i];
            to[i * n + j] = kept;
        }
        to[i * n] = kept;
    }
}

static void own_nested_private(int n, const float *from, float *to)
{
    float kept;
#pragma omp target teams distribute
    for (int i = 0; i < n; i++)
#pragma omp parallel for private(kept)
        for (int j = 0; j < n; j++) {
            kept = from[j * n + i];
#pragma omp simd private(kept)
            for (int k = 0; k < 4; k++)
                kept = k;
            to[i * n + j] = kept;
        }
}

/* With no `parallel`, one thread runs the loop in order. */
static void own_orphan(int n, float *to)
{
#pragma omp target
#pragma omp for collapse(2)
    for (int i = 1; i < n; i++)
        for (int j = 0; j < n; j++)
            to[i * n + j] = to[(i - 1) * n + j];
}

static void own_observer(int n, const float *from, float *to)
{
#pragma omp target teams distribute parallel for collapse(2)
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            to[i * n + j] = from[j * n + i] + (omp_get_thread_num() < 0);
}

/* The device's copy of the struct has another size than the host's. */
static void own_members(struct grid *g)
{
#pragma omp target teams distribute parallel for collapse(2)
    for (int i = 0; i < g->n; i++)
        for (int j = 0; j < g->n; j++)
            g->to[i * g->n + j] = g->from[j * g->n + i];
}

static void multiply(int m, int n, int depth, const float *left, const float *right, float *c)
{
    for (int e = 0; e < m * n; e++) {
        c[e] = 0;
        for (int k = 0; k < depth; k++)
            c[e] += left[e / n * depth + k] * right[k * n + e % n];
    }
}

static void transpose(int rows, int columns)
{
    for (int e = 0; e < rows * columns; e++)
        want[e % columns * rows + e / columns] = a[e];
}

#define COMPARE()                                    \
    do {                                             \
        _Pragma("omp target update from(got)");      \
        EXPECT(memcmp(got, want, sizeof got), 0);    \
    } while (0)

int main(void)
{
    for (int i = 0; i < ALL; i++)
        a[i] = i * 37 % 1001 / 7.0f - 70, b[i] = 1.0f / (1 + i % 97);
    tiled_old_style(M, N, K, a, b, got);
    multiply(M, N, K, a, b, want);
    EXPECT(memcmp(got, want, sizeof got), 0);

#pragma omp target enter data map(to: a, b, got)
    const int shapes[][3] = {{N, M, K}, {5, 7, 3}, {M, N, 0}, {8200, 8, 2}, {-300, -300, 1}};
    for (int s = 0; s < 5; s++) {
        tiled_product(shapes[s][0], shapes[s][1], shapes[s][2], a + 1, b, got + s);
        if (shapes[s][0] > 0)
            multiply(shapes[s][0], shapes[s][1], shapes[s][2], a + 1, b, want + s);
        COMPARE();
    }
    for (int odd = 0; odd < 2; odd++) {
        float *on_device = omp_get_mapped_ptr(got, omp_get_default_device());
        tiled_transpose(520 + odd, 516, a, on_device ? on_device : got);
        transpose(520 + odd, 516);
        COMPARE();
    }
    tiled_blur(SIDE, (void *)a, (void *)got);
    for (int e = SIDE; e < ALL - SIDE; e++)
        if (e % SIDE >= 2 && e % SIDE < SIDE - 2) {
            want[e] = 0;
            for (int d = 0; d < 15; d++)
                want[e] += a[e + (d / 5 - 1) * SIDE + d % 5 - 2];
        }
    COMPARE();

    tiled_planes(17, 65, a, got);
    tiled_planes(17, 65, got, got + 1); /* each row now depends on its own start */
    for (int pass = 0; pass < 2; pass++)
        for (int e = 0; e < 17 * 65 * 65; e++)
            if (e % 65 < 64)
                want[e + pass] = (pass ? want[e] : a[e]) + e / 65 % 65;
    COMPARE();

    own_orphan(20, got);
    for (int e = 20; e < 20 * 20; e++)
        want[e] = want[e - 20];
    COMPARE();
    own_observer(20, a, got);
    transpose(20, 20);
    COMPARE();
    own_nested_private(20, a, got);
    COMPARE();
    own_shared_private(20, a, got);
    for (int i = 0; i < 20; i++)
        want[i * 20] = i;
    COMPARE();
#pragma omp target data map(to: grid, grid.from[0:1], grid.to[0:1])
    {
        grid.n -= omp_get_num_devices() > 0;
        own_members(&grid);
    }
    transpose(30, 30);
    COMPARE();
    return finish();
}
