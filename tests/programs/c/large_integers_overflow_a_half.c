/* An integer with few significant bits is still too large for a _Float16. */
#include <math.h>

#include "check.h"

static void checks(void)
{
    unsigned large = (V(1u) & 3) << 30;
    _Float16 direct = large, by_float = (float)large, by_double = (double)((V(1L) & 1) << 40);
    CHECK(V((float)direct) == INFINITY);
    CHECK(V((float)by_float) == INFINITY);
    CHECK(V((double)by_double) == INFINITY);
    CHECK((_Float16)V(65519) == 65504 && (_Float16)V(-2049L) == -2048);
}

int main(void)
{
    ON_DEVICE(checks())
    return verdict();
}
