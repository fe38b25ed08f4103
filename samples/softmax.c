/* The softmax of each row. A block of threads shares out the three passes, and keeps the row in
 * registers between them. */
#include <math.h>
#include <stdio.h>

void softmax(int rows, int columns, const float in[rows][columns], float out[rows][columns])
{
#pragma tile
    for (int r = 0; r < rows; r++) {
        float top = -INFINITY, total = 0;
        for (int c = 0; c < columns; c++)
            top = fmaxf(top, in[r][c]);
        for (int c = 0; c < columns; c++)
            total += expf(in[r][c] - top);
        for (int c = 0; c < columns; c++)
            out[r][c] = expf(in[r][c] - top) / total;
    }
}

int main(void)
{
    enum { ROWS = 10, COLUMNS = 600 };
    static float in[ROWS][COLUMNS], out[ROWS][COLUMNS];
    for (int r = 0; r < ROWS; r++)
        for (int c = 0; c < COLUMNS; c++)
            in[r][c] = logf((float)(c + 1)) + (float)r;

    softmax(ROWS, COLUMNS, in, out);

    for (int r = 0; r < ROWS; r++) {
        for (int c = 0; c < COLUMNS; c++) {
            float expected = (float)(c + 1) / (COLUMNS * (COLUMNS + 1) / 2);
            if (!(fabsf(out[r][c] - expected) <= 1e-4f * expected)) {
                printf("softmax: out[%d][%d] is %g, not %g\n", r, c, out[r][c], expected);
                return 1;
            }
        }
    }
    printf("softmax: %d rows of %d\nok\n", ROWS, COLUMNS);
    return 0;
}
