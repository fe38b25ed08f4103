/* A function maps its argument `tofrom`, and is given tables in read-only memory. */
#include <assert.h>
#include <stdio.h>

static const int small[4] = {1, 2, 3, 4}, large[50000] = {[49999] = 7};

static int last(int *values, int count)
{
    int result;
#pragma omp target map(values[0 : count]) map(from : result)
    result = values[count - 1];
    return result;
}

int main(void)
{
    assert(last((int *)small, 4) == 4 && last((int *)large, 50000) == 7);
    puts("ok");
}
