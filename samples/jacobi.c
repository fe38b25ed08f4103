/* Solves Laplace's equation on a square by Jacobi's method. `target data` keeps both grids on the
 * GPU for the whole solve, so that only one number comes back from each sweep. */
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

/* Returns the largest change. */
static double sweep(int n, const double *from, double *to)
{
    double change = 0;
#pragma omp target teams distribute parallel for collapse(2) reduction(max: change)
    for (int i = 1; i < n - 1; i++) {
        for (int j = 1; j < n - 1; j++) {
            int at = i * n + j;
            to[at] = 0.25 * (from[at - n] + from[at + n] + from[at - 1] + from[at + 1]);
            change = fmax(change, fabs(to[at] - from[at]));
        }
    }
    return change;
}

/* Relaxes the inside of the n x n `grid`; `spare` is as large. Returns the number of sweeps. */
int jacobi(int n, double *grid, double *spare, double tolerance, int max_sweeps)
{
    int sweeps = 0;
    memcpy(spare, grid, sizeof *grid * n * n);
#pragma omp target data map(tofrom: grid[0:n * n]) map(to: spare[0:n * n])
    for (double change = INFINITY; change > tolerance && sweeps < max_sweeps; sweeps += 2) {
        sweep(n, grid, spare);
        change = sweep(n, spare, grid);
    }
    return sweeps;
}

int main(void)
{
    enum { N = 16 };
    static double grid[N * N], spare[N * N];

    /* i * j is harmonic, so with it on the edges it is the solution inside too. */
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            grid[i * N + j] = i == 0 || j == 0 || i == N - 1 || j == N - 1 ? i * j : 0;

    int sweeps = jacobi(N, grid, spare, 1e-4, 10000);

    double error = 0;
    for (int i = 0; i < N; i++) {
        for (int j = 0; j < N; j++) {
            error = fmax(error, fabs(grid[i * N + j] - i * j));
            if (!(fabs(grid[i * N + j] - i * j) < 0.01)) {
                printf("jacobi: grid[%d][%d] is %g, not %d\n", i, j, grid[i * N + j], i * j);
                return 1;
            }
        }
    }
    printf("jacobi: %d sweeps of %d x %d leave an error of %.17g\n", sweeps, N, N, error);
    printf("jacobi: ran on the %s\nok\n", omp_get_num_devices() > 0 ? "device" : "host");
    return 0;
}
