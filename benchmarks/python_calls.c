/* Launches that do next to nothing, and loops that make them from C, for python_calls.py. */

void axpy(int n, float a, const float *x, float *y)
{
#pragma omp target teams distribute parallel for map(to: x[0:n]) map(tofrom: y[0:n])
    for (int i = 0; i < n; i++)
        y[i] += a * x[i];
}

void blend(int m, int n, float a, float b, const float x[m][n], const float z[m][n], float y[m][n])
{
#pragma omp target teams loop collapse(2) map(to: x[0:m], z[0:m]) map(tofrom: y[0:m])
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            y[i][j] += a * x[i][j] + b * z[i][j];
}

void repeat_axpy(int calls, int n, const float *x, const float *z, float *y)
{
    (void)z;
    while (calls--)
        axpy(n, 1, x, y);
}

void repeat_blend(int calls, int n, const float (*x)[n], const float (*z)[n], float (*y)[n])
{
    while (calls--)
        blend(1, n, 0.5f, 0.5f, x, z, y);
}
