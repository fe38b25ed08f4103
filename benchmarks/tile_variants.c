/* Nests that say what those of tile_kernels.c do in other ways, with no tuning. */

void product_ikj(int n, const float *a, const float *b, float *c)
{
    #pragma tile
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++) {
            float factor = a[i * n + k];
            for (int j = 0; j < n; j++)
                c[i * n + j] += factor * b[k * n + j];
        }
}

void product_of_columns(int n, const float a[n][n], const float b[n][n], float c[n][n])
{
    #pragma tile
    for (int k = 0; k < n; k++)
        for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++)
                c[i][j] += a[k][i] * b[k][j];
}

void product_of_rows(int n, const float *a, const float *b, float *c)
{
    #pragma tile
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            const float *left = a + i * n, *right = b + j * n;
            float sum = 0;
            for (int k = 0; k < n; k++)
                sum += left[k] * right[k];
            c[i * n + j] += sum;
        }
}

void column_sums(int rows, int columns, const float a[rows][columns], float *sums)
{
    #pragma tile
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < columns; c++)
            sums[c] += a[r][c];
}
