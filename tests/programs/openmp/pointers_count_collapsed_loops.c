/* gcc can crash on loops like these, so the host collapses none of them. */
#include "expect.h"

int main(void)
{
    signed char storage[31], *row = storage;
    int total = 0, columns = 3, column;
    for (int i = 0; i < 31; i++)
        row[i] = i;
#pragma omp target teams distribute parallel for simd reduction(+ : total) collapse(2) map(to : row[0 : 31])
    for (signed char *p = row; p < row + 31; p += 1)
        for (column = 0; column < columns; column++)
            total += *p * column;
    EXPECT(total, 465 * 3);
#pragma omp target teams loop reduction(+ : total) collapse(2) map(to : row[0 : 31])
    for (int i = 0; i < columns; i++)
        for (signed char *p = row; p < row + 0; p++)
            total++;
    EXPECT(total, 465 * 3);
    return finish();
}
