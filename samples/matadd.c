/* Adds two matrices. `#pragma tile` needs no clause: the compiler finds the parallel loops, and
 * which elements to copy each way, from the subscripts. */
#include <omp.h>
#include <stdio.h>

void matadd(int rows, int columns, const float a[rows][columns], const float b[rows][columns],
            float c[rows][columns])
{
#pragma tile
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            c[i][j] = a[i][j] + b[i][j];
}

int main(void)
{
    enum { ROWS = 200, COLUMNS = 301 };
    static float a[ROWS][COLUMNS], b[ROWS][COLUMNS], c[ROWS][COLUMNS];
    for (int i = 0; i < ROWS; i++) {
        for (int j = 0; j < COLUMNS; j++) {
            a[i][j] = (float)(1000 * i);
            b[i][j] = (float)j;
        }
    }

    matadd(ROWS, COLUMNS, a, b, c);

    for (int i = 0; i < ROWS; i++) {
        for (int j = 0; j < COLUMNS; j++) {
            if (c[i][j] != (float)(1000 * i + j)) {
                printf("matadd: c[%d][%d] is %g, not %d\n", i, j, c[i][j], 1000 * i + j);
                return 1;
            }
        }
    }
    printf("matadd: %d x %d sums ran on the %s\nok\n", ROWS, COLUMNS,
           omp_get_num_devices() > 0 ? "device" : "host");
    return 0;
}
