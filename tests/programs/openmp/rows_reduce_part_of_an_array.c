/* A team's copy of a section has no room for the rest of the array, so nothing may touch that. */
#include <stdio.h>

int main(void)
{
    int least[6] = {9, 9, 9, 9, 9, 9}, inner = 3, rows = 0;
#pragma omp target teams distribute reduction(min : least[3 : 2]) map(least, rows)
    for (int row = 0; row < 2; row++) {
#pragma omp parallel for reduction(min : least[3 : 2])
        for (int i = 0; i < 130; i++)
            if (i - 4 - row < least[3 + row])
                least[3 + row] = i - 4 - row;
#pragma omp simd reduction(min : least[3 : 2])
        for (int i = 0; i < inner; i++)
            if (i < least[3 + i % 2])
                least[3 + i % 2] = i;
#pragma omp atomic
        rows++;
    }
    int right = rows == 2 && least[2] == 9 && least[3] == -4 && least[4] == -5 && least[5] == 9;
    puts(right ? "ok" : "wrong");
    return !right;
}
