/* Once the function is inlined, its cursor is a pointer into the stack that a loop carries. */
#include <stdarg.h>

#include "check.h"

static double total_of(const char *kinds, ...)
{
    va_list list;
    double total = 0;
    va_start(list, kinds);
    for (; *kinds; kinds++)
        total += *kinds == 'i'   ? va_arg(list, int)
                 : *kinds == 'u' ? va_arg(list, unsigned)
                 : *kinds == 'l' ? va_arg(list, long)
                                 : va_arg(list, double);
    va_end(list);
    return total;
}

int main(void)
{
    double total = 0.5;
#pragma omp target map(total)
    total = total_of("id", total > 0, total);
    CHECK(total == 1.5);
    return verdict();
}
