/* A product, a transposition, a stencil and a nest of rows. */
#include <math.h>
#include <stddef.h>

void sgemm(int m, int n, int depth, float alpha, const float *a, const float *b, float beta,
           float *c)
{
    #pragma tile
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            float acc = 0;
            for (int k = 0; k < depth; k++)
                acc += a[i * depth + k] * b[k * n + j];
            c[i * n + j] = alpha * acc + beta * c[i * n + j];
        }
}

void transpose(int rows, int cols, const float *in, float *out)
{
    #pragma tile sizes(64, 64)
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < cols; c++)
            out[(size_t)c * rows + r] = in[(size_t)r * cols + c];
}

void blur5x5(int height, int width, const float in[height][width], const float weight[5][5],
             float out[height][width])
{
    #pragma tile
    for (int y = 2; y < height - 2; y++)
        for (int x = 2; x < width - 2; x++) {
            float acc = 0;
            for (int dy = -2; dy <= 2; dy++)
                for (int dx = -2; dx <= 2; dx++)
                    acc += weight[dy + 2][dx + 2] * in[y + dy][x + dx];
            out[y][x] = acc;
        }
}

void softmax(int rows, int cols, const float in[rows][cols], float out[rows][cols])
{
    #pragma tile
    for (int r = 0; r < rows; r++) {
        float top = -INFINITY, total = 0;
        for (int c = 0; c < cols; c++)
            top = fmaxf(top, in[r][c]);
        for (int c = 0; c < cols; c++)
            total += expf(in[r][c] - top);
        for (int c = 0; c < cols; c++)
            out[r][c] = expf(in[r][c] - top) / total;
    }
}
