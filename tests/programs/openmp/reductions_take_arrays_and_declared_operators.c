/* Arrays small and large, sections of run-time length, single elements, and structs. */
#include "expect.h"

typedef struct { double value; int where; char tag[3]; } best;

static void start(best *copy, const best *original) { *copy = *original; }

#pragma omp declare reduction(larger: best: omp_out = omp_in.value > omp_out.value ? omp_in : omp_out) \
    initializer(start(&omp_priv, &omp_orig))
#pragma omp declare reduction(gcd_mask: unsigned, long: omp_out &= omp_in) initializer(omp_priv = -1)

enum { N = 3000 };

static void check_bins(const int *bins, int first, int count)
{
    for (int k = 0; k < 200; k++) {
        int inside = k >= first && k < first + count;
        EXPECT(bins[k], 1 + (inside ? N / count + (k - first < N % count) : 0));
    }
}

int main(void)
{
    int storage[200], *bins = storage;
    for (int form = 0; form < 4; form++) {
        int first = 7 + form, count = 101 + form;
        for (int k = 0; k < 200; k++)
            bins[k] = 1;
        if (form == 0) {
#pragma omp target teams distribute parallel for reduction(+: bins[first:count])
            for (int i = 0; i < N; i++)
                bins[first + i % count]++;
        } else if (form == 1) {
#pragma omp target teams distribute num_teams(3) reduction(+: storage[first:count])
            for (int i = 0; i < N; i++)
                storage[first + i % count]++;
        } else if (form == 2) {
#pragma omp target parallel for num_threads(37) reduction(+: bins[first:count])
            for (int i = 0; i < N; i++)
                bins[first + i % count]++;
        } else {
#pragma omp target teams distribute parallel for num_teams(2) reduction(+: storage)
            for (int i = 0; i < N; i++)
                storage[first + i % count]++;
        }
        check_bins(bins, first, count);
    }

    long grid[3][4] = {{0}};
#pragma omp target teams distribute parallel for reduction(+: grid[1][1:2]) map(tofrom: grid)
    for (int i = 0; i < N; i++)
        grid[1][1 + i % 2] += 1;
#pragma omp target teams loop reduction(max: grid[2][3]) map(tofrom: grid)
    for (int i = 0; i < N; i++)
        grid[2][3] = i > grid[2][3] ? i : grid[2][3];
    EXPECT(grid[1][0] + grid[1][3], 0);
    EXPECT(grid[1][1], N / 2);
    EXPECT(grid[2][3], N - 1);

    best top = {-1, -1, "no"};
    unsigned bits = 0xffff;
#pragma omp target teams distribute parallel for reduction(larger: top) reduction(gcd_mask: bits)
    for (int i = 0; i < N; i++) {
        double value = i * 37 % N;
        if (value > top.value)
            top = (best){value, i, "hi"};
        bits &= 0xf0f0 | i;
    }
    EXPECT(top.value, N - 1);
    EXPECT(top.where * 37 % N, N - 1);
    EXPECT(top.tag[1], 'i');
    EXPECT(bits, 0xf0f0);
    return finish();
}
