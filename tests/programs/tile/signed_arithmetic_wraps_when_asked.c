/* test: flags=-fwrapv */
#include <limits.h>

#include "compare.h"

static void nests(int n, int seed)
{
    COMPARE(, for (int i = 0; i < n; i++) if (i * 1103515245 + 12345 > 0) c[i] = 9;);
    COMPARE(, for (int i = 0; i < n; i++) if (seed + 1 > seed) c[i] = 9;);
    COMPARE(, for (int i = 0; i < n; i++) {
        int hash = i * 1103515245 + seed;
        c[i] = a[100 + hash % 100];
    });
    COMPARE(, for (int i = seed; i != seed + n; i++) c[i - seed] = i < 0;);
    COMPARE(, for (int i = 0; i < 3; i++) for (int j = 0; j < n && j <= 2 * i; j++) c[i * n + j] = j;);
    float(*grid)[1024] = (float(*)[1024])c;
    COMPARE(, for (int i = 0; i < 2; i++) for (int j = 0; j < n - 1; j++) grid[i + 1][j + 1] = j;);
}

int main(void)
{
    nests(20, 7);
    nests(9, INT_MAX);
    return finish();
}
