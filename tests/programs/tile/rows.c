/* Inner loops that a block's threads share: reductions, passes over a row, and steps in order. */
#define ROOM 12000
#include "compare.h"

static void nests(int rows, int columns, float *out)
{
    tolerance = 1e-5f;
    COMPARE(, for (int r = 0; r < rows; r++) {
        const float *in = a + r * columns;
        float top = -INFINITY;
        double total = 1;
        for (int s = 0; s < columns; s++)
            if (in[s] > top)
                top = in[s];
        b[r] = top;
        for (int s = 0; s < columns; s++)
            total += expf(in[s] - top);
        for (int s = 0; s < columns; s++)
            out[r * columns + s] = columns * expf(in[s] - top) / total;
    });
    tolerance = 0;
    COMPARE(, for (int i = 0; i < rows; i++) for (int j = i; j < columns; j++) c[i] += a[i * columns + j] * b[j];);
    COMPARE(, for (int i = 0; i < columns; i++) c[0] -= a[i];);
    COMPARE(, for (int step = 0; step < rows; step++) {
        for (int i = 1; i < columns - 1; i++)
            b[i] = a[i - 1] - a[i + 1];
        b[1] += 1;
        for (int i = 1; i < columns - 1; i++)
            a[i] = b[i];
    });
}

static void column_sums(int rows, int columns)
{
    COMPARE(, for (int i = 0; i < rows; i++) for (int j = 0; j < columns; j++) c[j] += a[i * columns + j];);
    COMPARE(, for (int j = 0; j < columns; j++) {
        float least = b[j];
        for (int i = 0; i < rows; i++)
            least = fminf(least, a[i * columns + j] + i);
        b[j] += least;
        for (int i = 0; i < rows; i++)
            c[i * columns + j] += least;
    });
}

int main(void)
{
    nests(2, 0, c);
    nests(3, 5, c);
    nests(3, 77, c);
    nests(3, 1024, c);
    nests(2, 1300, c);
    nests(2, 1301, a);
    nests(2, 5000, c);
    column_sums(150, 45);
    column_sums(150, 3);
    return finish();
}
