/* test: devices=sim,cuda */
/* A floating-point sum whose value depends on its order is the same on every run. */
#include "expect.h"

int main(void)
{
    float first[3] = {0};
    for (int run = 0; run < 4; run++) {
        float flat = 0, nested = 0, bins[100] = {0};
#pragma omp target teams distribute parallel for reduction(+: flat, bins)
        for (int i = 1; i < 20000; i++) {
            flat += 1.0f / i;
            bins[i % 100] += 1.0f / i;
        }
#pragma omp target teams distribute reduction(+: nested)
        for (int i = 1; i < 40; i++) {
#pragma omp parallel for reduction(+: nested) schedule(static)
            for (int j = 1; j < 300; j++)
                nested += 1.0f / (i * j);
        }
        float now[3] = {flat, nested, bins[1]};
        for (int k = 0; k < 3; k++) {
            first[k] = run ? first[k] : now[k];
            EXPECT(now[k], first[k]);
            EXPECT(now[k] > 1, 1);
        }
    }
    return finish();
}
