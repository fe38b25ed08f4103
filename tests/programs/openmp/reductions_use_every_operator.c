/* Each operator and width of type, at trip counts of none, one, and more than fill a grid. */
#include "expect.h"
#include <limits.h>
#include <math.h>

#define ACCUMULATE(i)                                                                         \
    sum += i, less -= i, product *= i % 1000 == 7 ? 2 : 1, mask &= ~(1u << i % 20),           \
        any |= 1L << i % 40, parity ^= (unsigned char)(i * 7), all = all && i != 9000,        \
        some = some || i == 33, low = fminf(low, 50 - i % 97), high = i % 89 > high ? i % 89 : high

static void check(int n)
{
    double got[10], *out = got;
    for (int on_device = 1; on_device >= 0; on_device--) {
        long long sum = 5;
        int less = 7;
        double product = 3;
        unsigned mask = UINT_MAX;
        long any = 0;
        unsigned char parity = 1;
        _Bool all = 1, some = 0;
        float low = 20;
        short high = -3;
        if (on_device) {
#pragma omp target teams distribute parallel for reduction(+: sum) reduction(-: less)       \
    reduction(*: product) reduction(&: mask) reduction(|: any) reduction(^: parity)         \
    reduction(&&: all) reduction(||: some) reduction(min: low) reduction(max: high)
            for (int i = 0; i < n; i++)
                ACCUMULATE(i);
        } else {
            for (int i = 0; i < n; i++)
                ACCUMULATE(i);
        }
        double results[] = {sum, less, product, mask, any, parity, all, some, low, high};
        for (int k = 0; k < 10; k++)
            if (on_device)
                out[k] = results[k];
            else
                EXPECT(got[k], results[k]);
    }
}

int main(void)
{
    check(0);
    check(1);
    check(40009);
    return finish();
}
