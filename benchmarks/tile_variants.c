/* Nests that say what those of tile_kernels.c do in other ways, and their kin, with no tuning. */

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

void product_relu(int n, const float a[n][n], const float b[n][n], const float *bias, float c[n][n])
{
    #pragma tile
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            float sum = bias[j];
            for (int k = 0; k < n; k++)
                sum += a[i][k] * b[k][j];
            c[i][j] = sum > 0 ? sum : 0;
        }
}

void triangular_product(int n, const float a[n][n], const float b[n][n], float c[n][n])
{
    #pragma tile
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k <= i; k++)
                sum += a[i][k] * b[k][j];
            c[i][j] = sum;
        }
}

void two_products(int n, const float a[n][n], const float b[n][n], float c[n][n])
{
    #pragma tile
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < n; k++)
                sum += a[i][k] * b[k][j];
            for (int k = 0; k < n; k++)
                sum -= b[i][k] * a[k][j];
            c[i][j] = sum;
        }
}

void convolution(int batch, int depth, int n, const float in[batch][depth][n + 2][n + 2],
                 const float weight[depth][depth][3][3], float out[batch][depth][n][n])
{
    #pragma tile
    for (int image = 0; image < batch; image++)
        for (int filter = 0; filter < depth; filter++)
            for (int y = 0; y < n; y++)
                for (int x = 0; x < n; x++) {
                    float sum = 0;
                    for (int k = 0; k < depth; k++)
                        for (int dy = 0; dy < 3; dy++)
                            for (int dx = 0; dx < 3; dx++)
                                sum += in[image][k][y + dy][x + dx] * weight[filter][k][dy][dx];
                    out[image][filter][y][x] = sum;
                }
}

void half_ikj(int n, const _Float16 *a, const _Float16 *b, float *c)
{
    #pragma tile
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

/* Each is `c = a b` in 16 bits, with these elements and this ending. */
#define PRODUCT(name, type, left, right, result)                                  \
    void name(int m, int n, int depth, const type *a, const type *b, type *c)     \
    {                                                                             \
        _Pragma("tile") for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) { \
            float sum = 0;                                                        \
            for (int k = 0; k < depth; k++)                                       \
                sum += (float)left * right;                                       \
            c[i * n + j] = result;                                                \
        }                                                                         \
    }

PRODUCT(half_of_columns, _Float16, a[k * m + i], b[k * n + j], sum)
PRODUCT(half_of_rows, _Float16, a[i * depth + k], b[j * depth + k], sum)
PRODUCT(half_update, _Float16, a[i * depth + k], b[k * n + j], 1.5f * sum + 0.5f * c[i * n + j])
#ifdef __BFLT16_MAX__
PRODUCT(bfloat_gemm, __bf16, a[i * depth + k], b[k * n + j], sum)
#endif
