/* -ffast-math brings the GPU's approximations and shared sums, within their errors. */
/* test: flags=-ffast-math kernels="_rows_" */
#include "expect.h"

#include <math.h>

enum { N = 200 };

int main(void)
{
    float angle[N], sine[N], cosine[N];
    float power[N], pull[N];
    double potential[N];
    for (int i = 0; i < N; i++)
        angle[i] = (i - N / 2) * (i % 2 ? 0.031f : 77.7f);
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
        double sum = 0;
        for (int j = 0; j < N; j++)
            sum += 3 / sqrt(1.0 + fabsf(angle[i]) + fabsf(angle[j]));
        float size = fabsf(angle[i]) + 1;
        power[i] = powf(angle[i], i < N / 2 ? 3 : 1.5f), pull[i] = i / (size * sqrtf(size));
        potential[i] = sum, sine[i] = sinf(angle[i]), cosine[i] = cosf(angle[i]);
    }
    for (int i = 0; i < N; i++) {
        double sum = 0;
        for (int j = 0; j < N; j++)
            sum += 3 / sqrt(1.0 + fabsf(angle[i]) + fabsf(angle[j]));
        double exact = pow(angle[i], i < N / 2 ? 3 : 1.5), size = fabsf(angle[i]) + 1;
        EXPECT(fabs(power[i] - exact) <= 1e-5 * fabs(exact), 1);
        EXPECT(fabs(pull[i] * pow(size, 1.5) - i) <= 2e-6 * i, 1);
        EXPECT(fabs(potential[i] - sum) < 1e-13 * sum, 1);
        EXPECT(fabs(sine[i] - sin(angle[i])) < 1e-6, 1);
        EXPECT(fabs(cosine[i] - cos(angle[i])) < 1e-6, 1);
    }
    return finish();
}
