/* A derived section ends at the first and last element that is used: the pages around each array
 * here fault, and so do the gaps in what is written. */
#include <omp.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compare.h"

static int page;

static float *fenced(int pages)
{
    size_t size = page * sizeof(float);
    char *start = mmap(NULL, (pages + 2) * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + size, pages * size, PROT_READ | PROT_WRITE);
    float *data = (float *)(start + size);
    for (int i = 0; i < pages * page; i++)
        data[i] = i % 7;
    return data;
}

static void protect(float *data, int protection)
{
    mprotect(data, page * sizeof(float), protection);
}

static void padded_sum(int height, int width, const float *in, const float *bias, float *out)
{
    #pragma tile
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            float sum = bias ? bias[x] : 0;
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++)
                    if (y + dy >= 0 && y + dy < height && x + dx >= 0 && x + dx < width)
                        sum += in[(y + dy) * width + x + dx];
            out[y * width + x] = sum;
        }
}

int main(void)
{
    page = getpagesize() / sizeof(float);
    int n = page;
    float *in = fenced(1), *out = fenced(1), *wide = fenced(3);
    protect(in, PROT_READ);

    padded_sum(n / 32, 32, in, NULL, out);
    CHECK(out[0] == in[0] + in[1] + in[32] + in[33]);
    CHECK(out[n - 1] == in[n - 1] + in[n - 2] + in[n - 33] + in[n - 34]);
    padded_sum(0, 32, NULL, NULL, NULL);
    padded_sum(32, 0, NULL, NULL, NULL);

    #pragma tile
    for (size_t i = 0; i < (size_t)n + 9; i++)
        if (i - 1 < (size_t)n)
            out[i - 1] = in[n - i];
    CHECK(out[0] == in[n - 1] && out[n - 1] == in[0]);

    protect(wide + page, PROT_NONE);
    int stride = 2 * page;
    #pragma tile
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < n - i; j++)
            wide[i * stride + j] = -1;
    CHECK(wide[0] == -1 && wide[3 * page - 2] == -1 && wide[3 * page - 1] == (3 * page - 1) % 7);

    /* What is mapped already stays on the device. */
    out[5] = 1;
    #pragma omp target data map(tofrom: out[0:n])
    {
        #pragma tile
        for (int i = 2; i < 9; i++)
            out[i] += 1;
        int on_host;
        #pragma omp target map(from: on_host)
        on_host = omp_is_initial_device();
        CHECK(out[5] == (on_host ? 2 : 1));
    }
    CHECK(out[5] == 2);
    return finish();
}
