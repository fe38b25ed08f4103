/* The problem of ../jacobi.c, with the grid's rows shared among MPI ranks. Each rank keeps its rows
 * on its own GPU, and after each sweep trades the first and the last with its neighbours.
 *
 *     OMPI_CC=omp2ptx mpicc -O2 samples/scaling/jacobi_mpi.c -lm && mpirun -n 4 ./a.out
 */
#include <math.h>
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <string.h>

enum { N = 16, MAX_SWEEPS = 10000 };
static const double tolerance = 1e-4;

static int rank, ranks;

/* Rows 1 to `rows` are this rank's. The two around them are halos, or the square's edges. */
static void trade_halos(int rows, double grid[][N])
{
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
#pragma omp target update from(grid[1:1], grid[rows:1])
    MPI_Sendrecv(grid[1], N, MPI_DOUBLE, above, 0, grid[rows + 1], N, MPI_DOUBLE, below, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(grid[rows], N, MPI_DOUBLE, below, 1, grid[0], N, MPI_DOUBLE, above, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#pragma omp target update to(grid[0:1], grid[rows + 1:1])
}

/* Returns the largest change on this rank. */
static double sweep(int rows, double from[][N], double to[][N])
{
    double change = 0;
#pragma omp target teams distribute parallel for collapse(2) reduction(max: change)
    for (int i = 1; i <= rows; i++) {
        for (int j = 1; j < N - 1; j++) {
            to[i][j] = 0.25 * (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]);
            change = fmax(change, fabs(to[i][j] - from[i][j]));
        }
    }
    trade_halos(rows, to);
    return change;
}

/* Returns the number of sweeps. */
static int jacobi(int rows, double grid[][N])
{
    double spare[rows + 2][N];
    int sweeps = 0;
    memcpy(spare, grid, sizeof spare);
#pragma omp target data map(tofrom: grid[0:rows + 2]) map(to: spare[0:rows + 2])
    for (double change = INFINITY; change > tolerance && sweeps < MAX_SWEEPS; sweeps += 2) {
        sweep(rows, grid, spare);
        change = sweep(rows, spare, grid);
        MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    return sweeps;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > N - 2) {
        fprintf(stderr, "jacobi: there are rows for only %d ranks\n", N - 2);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    int first = (N - 2) * rank / ranks, rows = (N - 2) * (rank + 1) / ranks - first;
    double grid[rows + 2][N];

    /* i * j is harmonic, so with it on the edges it is the solution inside too. */
    for (int i = first; i < first + rows + 2; i++)
        for (int j = 0; j < N; j++)
            grid[i - first][j] = i == 0 || j == 0 || i == N - 1 || j == N - 1 ? i * j : 0;

    int sweeps = jacobi(rows, grid);

    double error = 0;
    for (int i = 1; i <= rows; i++)
        for (int j = 0; j < N; j++)
            error = fmax(error, isnan(grid[i][j]) ? INFINITY : fabs(grid[i][j] - (first + i) * j));
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    int devices[ranks], own = omp_get_default_device();
    MPI_Gather(&own, 1, MPI_INT, devices, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("jacobi: %d sweeps of %d x %d leave an error of %.17g\n", sweeps, N, N, error);
        printf("jacobi: the ranks' devices are");
        for (int each = 0; each < ranks; each++)
            printf(" %d", devices[each]);
        puts(error < 0.01 ? "\nok" : "\nwrong");
    }
    MPI_Finalize();
    return !(error < 0.01);
}
