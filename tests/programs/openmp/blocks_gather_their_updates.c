/* Array reductions and relaxed atomics on small arrays go through shared memory where nothing can
 * tell. The functions named `tally_*` have such a variant, and those named `direct_*` must not. */
/* test: kernels="atomics_l[0-9]+_tally atomics_l[0-9]+_any" */
#include "expect.h"

#include <string.h>

#define LOOP _Pragma("omp target teams distribute parallel for")

enum { N = 3001, BINS = 256, WIDE = 20000 };

static unsigned char bytes[N + 16];
static short shorts[N];
static int keys[N], got[WIDE], want[WIDE];

static void tally_bytes(int n, const unsigned char *data, int *count)
{
#pragma omp target teams distribute parallel for reduction(+: count[0:BINS])
    for (int i = 0; i < n; i++)
        count[data[i]]++;
}

/* A section that starts past its base, and may be larger than shared memory. */
static long tally_section(size_t n, const int *key, int first, int bins, int *count)
{
    long skipped = 0;
#pragma omp target teams loop reduction(+: count[first:bins], skipped)
    for (size_t i = 1; i < n; i++) {
        int bin = key[i] % (bins + 1);
        if (bin == bins) {
            skipped++;
            continue;
        }
        count[first + bin] = count[first + bin] - (int)i;
    }
    return skipped;
}

static void tally_extremes(int rows, int columns, const short *image, int teams)
{
    long long low[3][5];
    unsigned seen[40] = {0}, want_seen[40] = {0};
    for (int i = 0; i < 15; i++)
        low[i / 5][i % 5] = i ? 1000 : -5000;
#pragma omp target teams distribute parallel for collapse(2) num_teams(teams) thread_limit(24) \
    reduction(min: low) reduction(|: seen)
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++) {
            long long value = image[y * columns + x];
            if (value < low[y % 3][x % 5])
                low[y % 3][x % 5] = value;
            seen[(value + 1000) % 40] |= 1u << y % 32;
        }
    for (int i = 0; i < 15; i++) {
        long long least = i ? 1000 : -5000;
        for (int y = i / 5; y < rows; y += 3)
            for (int x = i % 5; x < columns; x += 5)
                least = image[y * columns + x] < least ? image[y * columns + x] : least;
        EXPECT(low[i / 5][i % 5], least);
    }
    for (int i = 0; i < rows * columns; i++)
        want_seen[(image[i] + 1000) % 40] |= 1u << i / columns % 32;
    EXPECT(memcmp(seen, want_seen, sizeof seen), 0);
}

static void tally_atomics(int n, const int *key, int bins, int *count)
{
    LOOP for (int i = 0; i < n; i++)
    {
#pragma omp atomic
        count[key[i] % bins - 1] += 3;
    }
}

static void tally_weights(int n, const int *key)
{
    double weight[7] = {1};
    int odd = 5;
#pragma omp target teams distribute parallel for map(tofrom: odd)
    for (int i = 0; i < n; i++) {
#pragma omp atomic update
        weight[key[i] % 7] += 0.25 * i;
        if (key[i] % 2) {
#pragma omp atomic
            odd++;
        }
    }
    for (int i = 0; i < n; i++)
        weight[key[i] % 7] -= 0.25 * i, odd -= key[i] % 2;
    for (int i = 0; i < 7; i++)
        EXPECT(weight[i], i == 0);
    EXPECT(odd, 5);
}

/* The low halves carry, both ways. */
static void tally_longs(int n, const int *key)
{
    long long sum[5] = {0};
#pragma omp target teams distribute parallel for reduction(+: sum)
    for (int i = 0; i < n; i++)
        sum[key[i] % 5] += (key[i] - 50000) * 0x12345679ll;
    for (int i = 0; i < n; i++)
        sum[key[i] % 5] -= (key[i] - 50000) * 0x12345679ll;
    for (int i = 0; i < 5; i++)
        EXPECT(sum[i], 0);
}

static void direct_tickets(int n, const int *key, int *ticket)
{
    int next[2] = {0};
    LOOP for (int i = 0; i < n; i++)
    {
#pragma omp atomic capture
        ticket[i] = next[key[i] % 2]++;
    }
    EXPECT(next[0] + next[1], n);
}

static void direct_when_read(int n, const int *key)
{
    int count[4] = {0}, unseen = 0;
#pragma omp target teams distribute parallel for reduction(+: unseen)
    for (int i = 0; i < n; i++) {
        int now;
#pragma omp atomic
        count[key[i] % 4]++;
#pragma omp atomic read
        now = count[key[i] % 4];
        unseen += now == 0;
    }
    EXPECT(unseen, 0);
}

static void direct_when_ordered(int n, const int *key)
{
    int count[4] = {0};
    LOOP for (int i = 0; i < n; i++)
    {
#pragma omp atomic seq_cst
        count[key[i] % 4]++;
    }
    EXPECT(count[0] + count[1] + count[2] + count[3], n);
}

/* Each iteration reads back what it added to its own copy. */
static void direct_when_used(int n, const int *key)
{
    int count[4] = {0}, wrong = 0;
#pragma omp target teams distribute parallel for reduction(+: count, wrong)
    for (int i = 0; i < n; i++) {
        int before = count[key[i] % 4]++;
        wrong += count[key[i] % 4] != before + 1;
    }
    EXPECT(wrong, 0);
}

static long direct_stream(int n, const short *data)
{
    long sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum)
    for (int i = 0; i < n; i++)
        sum += data[i] > 0 ? data[i] : i;
    return sum;
}

static void compare(void)
{
#pragma omp target update from(got)
    EXPECT(memcmp(got, want, sizeof got), 0);
}

int main(void)
{
    for (int i = 0; i < N; i++) {
        keys[i] = i * 7919u % 100003;
        bytes[i] = keys[i], shorts[i] = keys[i] % 2000 - 1000;
    }
#pragma omp target enter data map(to: bytes, shorts, keys, got)
    const int lengths[] = {0, 1, 15, 16, 17, 47, N - 8};
    for (int k = 0; k < 7; k++) {
        int n = lengths[k], skew = k * 3 % 8;
        long sum = 0;
        tally_bytes(n, bytes + skew, got + 1);
        for (int i = 0; i < n; i++) {
            want[1 + bytes[skew + i]]++;
            sum += shorts[skew + i] > 0 ? shorts[skew + i] : i;
        }
        EXPECT(direct_stream(n, shorts + skew), sum);
    }
    compare();
    for (int bins = 1; bins < WIDE; bins *= 26) {
        long skipped = tally_section(N, keys, 9, bins, got);
        for (int i = 1; i < N; i++)
            keys[i] % (bins + 1) == bins ? skipped-- : (want[9 + keys[i] % (bins + 1)] -= i);
        EXPECT(skipped, 0);
    }
    compare();
    /* The extent is small only near the array's end. The first bin lies before the pointer. */
    const int starts[] = {1, WIDE - 12000, WIDE - 10};
    for (int k = 0; k < 3; k++) {
        tally_atomics(N, keys, WIDE - starts[k], got + starts[k]);
        for (int i = 0; i < N; i++)
            want[starts[k] + keys[i] % (WIDE - starts[k]) - 1] += 3;
    }
    compare();
    /* Keys and counts in one allocation. */
    tally_atomics(50, got + WIDE - 100, 1, got + WIDE - 1);
    want[WIDE - 2] += 150;
    compare();
    tally_extremes(41, 73, shorts, 3);
    tally_weights(N, keys);
    tally_longs(N, keys);
    direct_when_read(200, keys);
    direct_when_ordered(200, keys);
    direct_when_used(200, keys);
    direct_tickets(200, keys, got);
    return finish();
}
