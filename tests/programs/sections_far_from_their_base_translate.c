/* A pointer with no map clause finds a section that starts well past it, and an end pointer finds
   the section that it ends. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    int *values = calloc(100, sizeof *values), *begin = values + 40, *end = values + 60;
#pragma omp target data map(values[40 : 20])
    {
#pragma omp target teams distribute parallel for
        for (int i = 40; i < 60; i++)
            values[i] = i;
#pragma omp target
        for (int *value = begin; value != end; value++)
            *value += 1;
    }
    for (int i = 0; i < 100; i++)
        assert(values[i] == (i >= 40 && i < 60 ? i + 1 : 0));
    free(values);
    puts("ok");
}
