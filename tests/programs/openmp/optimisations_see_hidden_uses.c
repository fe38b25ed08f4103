/* Variables that are used through a type, a counter or another pointer, rather than by name. */
#include "expect.h"

enum { STRIDE = 0, WIDTH = 300 };
static int a[200 * WIDTH], b[200 * WIDTH], ones[200 * WIDTH];

static void row_lengths(void)
{
    static double cells[20 * 50];
    struct { int width; double *cells; } grid = {50, cells};
    double shared[20], split[20];
    for (int i = 0; i < 1000; i++)
        cells[i] = i;
#pragma omp target teams distribute map(to: grid, grid.cells[:1000])
    for (int i = 0; i < 20; i++) {
        double (*u)[grid.width] = (void *)grid.cells, sum = 0;
#pragma omp parallel for reduction(+: sum)
        for (int j = 0; j < grid.width; j++)
            sum += u[i][j];
        shared[i] = sum;
    }
#pragma omp target teams distribute parallel for map(to: grid, grid.cells[:1000])
    for (int i = 0; i < 20; i++) {
        double (*u)[grid.width] = (void *)grid.cells;
        long sum = 0;
        for (int j = 0; j < grid.width; j++)
            sum += (long)u[i][j];
        split[i] = sum;
    }
    EXPECT(shared[19], 48725);
    EXPECT(split[19], 48725);
}

static void pointer_counters(int m)
{
    for (int i = 0; i < 200 * m; i++)
        a[i] = ones[i] = 1;
#pragma omp target teams distribute parallel for
    for (int *row = a; row < a + 20 * m; row += m)
        for (int j = 1; j < m; j++)
            row[j] += a[row - a + j - 1];
    EXPECT(a[m - 1], m);
#pragma omp target teams distribute parallel for collapse(2)
    for (int *row = b + m; row < b + 199 * m; row += m)
        for (int j = 1; j < m - 1; j++) {
            row[j] = ones[row - b + j - 1] + ones[row - b + j + 1] + ones[row - b + j - m] +
                     ones[row - b + j + m];
            a[row - b + j] = b[row - b + j];
        }
    EXPECT(a[m + 1], 4);
}

int main(void)
{
    row_lengths();
    pointer_counters(WIDTH);

    int sums[10] = {0}, *source = ones;
#pragma omp target data map(to: source[:10 * WIDTH])
#pragma omp target teams distribute parallel for firstprivate(source)
    for (int i = 0; i < 10; i++) {
        const int *row = source + i * WIDTH;
        for (int j = 0; j < WIDTH; j++)
            sums[i + j * STRIDE] += row[j];
    }
    EXPECT(sums[9], WIDTH);
    return finish();
}
