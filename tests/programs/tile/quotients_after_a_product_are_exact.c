/* test: flags="--offload-arch=sm_90" env="OMP2PTX_SIM=check,arch=sm_90" kernels="_tensor" */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { N = 128, DEPTH = 16 };
static _Float16 a[N][DEPTH], b[DEPTH][N];
static float top[N], bottom[N], quotient[N][N];

static float divided(float x, float y) { return x / y; }

/* Each special value, ties between subnormal numbers, and then random bits. */
static void choose(float *values, uint32_t state)
{
    static const float special[] = {0, -0.f, INFINITY, -INFINITY, NAN, 0x1p-149, 0x3p-149, -0x15p-149,
                                    0x1p-126, 0x1.fffffep127, 0x1.fffffep0, 1, 2, -6, 14, 0x1p100};
    for (int i = 0; i < N; i++) {
        state = state * 1664525 + 1013904223;
        memcpy(&values[i], &state, sizeof state);
    }
    memcpy(values, special, sizeof special);
}

int main(void)
{
    int wrong = 0;
    for (int round = 0; round < 4; round++) {
        choose(top, round), choose(bottom, ~round);
        #pragma tile sizes(64, 64)
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++) {
                float sum = 1;
                for (int k = 0; k < DEPTH; k++)
                    sum += a[i][k] * b[k][j];
                sum /= 1 + a[0][0];
                quotient[i][j] = divided(top[i] * sum, bottom[j]);
            }
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++) {
                float wanted = top[i] / bottom[j], got = quotient[i][j];
                if (isnan(wanted) ? !isnan(got) : memcmp(&got, &wanted, sizeof got) != 0)
                    wrong += printf("%a / %a is %a, not %a\n", top[i], bottom[j], got, wanted);
            }
    }
    puts(wrong ? "failed" : "ok");
    return wrong != 0;
}
