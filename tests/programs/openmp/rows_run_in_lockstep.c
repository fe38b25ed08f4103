/* Teams whose sequential code surrounds parallel loops: each effect happens once and in order,
 * whatever the number of threads that a row gets. Each function here becomes a kernel of rows. */
#include "expect.h"

enum { ROWS = 37, LONGEST = 2500 };

static int a[ROWS * LONGEST], b[ROWS * LONGEST], out[ROWS], calls[ROWS];

static void fill(int m, int n)
{
    for (int i = 0; i < m * n; i++)
        a[i] = i * 7 % 23 - 9, b[i] = -1;
    for (int i = 0; i < m; i++)
        out[i] = i % 5, calls[i] = 0;
}

static int row_sum(int i, int n)
{
    int sum = 0;
    for (int j = 0; j < n; j++)
        sum += (i * n + j) * 7 % 23 - 9;
    return sum;
}

/* Three loops, of which the last reads what other threads stored; `to` may be `from`. */
static void shift(int m, int n, const int *from, int *to, int *result, int *count)
{
    long total = 100;
#pragma omp target teams distribute reduction(+: total) map(tofrom: result[0:m], count[0:m])
    for (int i = 0; i < m; i++) {
        const int *row = from + i * n;
        int sum = result[i], top = -99;
        int visit = ++count[i];
#pragma omp parallel for reduction(+: sum) reduction(max: top)
        for (int j = 0; j < n; j++) {
            sum += row[j];
            top = row[j] > top ? row[j] : top;
        }
#pragma omp parallel for
        for (int j = n - 1; j >= 0; j--)
            to[i * n + j] = row[j] - top + visit;
        int mirrored = 0;
#pragma omp parallel for reduction(+: mirrored, total)
        for (int j = 0; j < n; j++) {
            mirrored += to[i * n + n - 1 - j] + top - 1;
            total++;
        }
        total += 2;
        result[i] = sum + mirrored;
    }
    EXPECT(total, 100 + m * (n + 2));
    for (int i = 0; i < m; i++) {
        EXPECT(result[i], i % 5 + 2 * row_sum(i, n));
        EXPECT(count[i], 1);
    }
}

/* Rows go their own ways, by conditions that the kernel's own stores decide. */
static void halve(int m, int n, const int *from, int *result, int *count)
{
#pragma omp target teams loop map(tofrom: result[0:m], count[0:m])
    for (int i = 0; i < m; i++) {
        if (result[i] == 0)
            continue;
        double sum = 0;
        for (count[i] = 0; result[i]-- > 0; count[i]++) {
            if (count[i] == 3)
                break;
#pragma omp loop bind(parallel) reduction(+: sum)
            for (int j = 0; j < n; j++)
                sum += from[i * n + j];
        }
        result[i] = sum;
    }
    for (int i = 0; i < m; i++) {
        EXPECT(count[i], i % 5 < 3 ? i % 5 : 3);
        EXPECT(result[i], count[i] * row_sum(i, n));
    }
}

static void set(int *where, int value) { *where = value; }

/* What the threads of a row store to, or take the address of, they have one of. */
static void gather(int m, int n, const int *from, int *result)
{
    int j, scale;
#pragma omp target teams distribute private(scale) map(from: result[0:m])
    for (int i = 0; i < m; i++) {
        int squares[40], found = 0, sum = 0;
        set(&scale, i + 1);
#pragma omp parallel
        {
#pragma omp for
            for (j = 0; j < 40; j++)
                squares[j] = j * j * scale;
#pragma omp for collapse(2) reduction(+: sum)
            for (int k = 0; k < 2; k++)
                for (j = 0; j < n; j++) {
                    sum += squares[39 - j % 40] * k;
                    if (k && j == 2)
                        found = from[i * n + j];
                }
        }
        result[i] = sum + found;
    }
    for (int i = 0; i < m; i++) {
        int sum = n > 2 ? (i * n + 2) * 7 % 23 - 9 : 0;
        for (j = 0; j < n; j++)
            sum += (39 - j % 40) * (39 - j % 40) * (i + 1);
        EXPECT(result[i], sum);
    }
}

struct best {
    int value, place;
    char is_set;
};

#pragma omp declare reduction(best: struct best: omp_out = \
    omp_in.value > omp_out.value || (omp_in.value == omp_out.value && omp_in.place < omp_out.place) \
    ? omp_in : omp_out) initializer(omp_priv = {-99, 0, 0})

/* The data gives the lengths, and a reduction's result is an address's part. */
static void ragged(int m, int n, const int *from, int *result)
{
    int ends[ROWS];
    for (int i = 0; i < m; i++)
        ends[i] = i * 11 % (n + 1);
#pragma omp target teams distribute map(from: result[0:m])
    for (int i = 0; i < m; i++) {
        struct best top = {-99, 0, 0};
        int seen = 0;
#pragma omp parallel for reduction(best: top) reduction(+: seen)
        for (int j = 0; j < ends[i]; j++) {
            seen++;
            if (from[i * n + j] > top.value)
                top = (struct best){from[i * n + j], j, 1};
        }
        result[i] = top.is_set ? 100 * top.place + from[i * n + top.place] + 10000 * seen : -1;
    }
    for (int i = 0; i < m; i++) {
        int place = 0;
        for (int j = 0; j < ends[i]; j++)
            place = a[i * n + j] > a[i * n + place] ? j : place;
        EXPECT(result[i], ends[i] ? 100 * place + a[i * n + place] + 10000 * ends[i] : -1);
    }
}

/* One team, and one thread in it, keep the order of the iterations. */
static void in_order(int m, int n, int threads, int *to)
{
#pragma omp target teams distribute num_teams(1)
    for (int i = 0; i < m; i++) {
        int before = i ? to[i * n - 1] : 0;
#pragma omp parallel for num_threads(threads)
        for (int j = 0; j < n; j++)
            to[i * n + j] = threads > 1 ? before + j + 1 : (j ? to[i * n + j - 1] : before) + 1;
    }
#pragma omp target update from(to[0:m * n])
    for (int i = 0; i < m * n; i++)
        EXPECT(to[i], i + 1);
}

/* A region of one team, with a reduction into mapped memory. */
static void steps(int n, int *to)
{
    int total = 0;
#pragma omp target map(tofrom: total)
    for (int step = 1; step <= 3; step++) {
#pragma omp parallel for
        for (int j = 0; j < n; j++)
            to[j] = total + 1;
#pragma omp parallel for reduction(+: total)
        for (int j = 0; j < n; j++)
            total += to[n - 1 - j] % 2;
    }
    EXPECT(total, n % 2 ? n : 3 * n);
}

int main(void)
{
    static const int sizes[][2] = {{ROWS, 1}, {ROWS, 7}, {ROWS, 45}, {3, 300}, {2, LONGEST}, {0, 5}};
    for (int k = 0; k < 6; k++) {
        int m = sizes[k][0], n = sizes[k][1];
        fill(m, n);
#pragma omp target data map(to: a[0:m * n], b[0:m * n + 8])
        {
            shift(m, n, a, b, out, calls);
            fill(m, n);
            halve(m, n, a, out, calls);
            gather(m, n, a, out);
            ragged(m, n, a, out);
            in_order(m, n, k % 2 ? 1 : 64, b);
            steps(n, b);
            fill(m, n);
            shift(m, n, a, a, out, calls);
        }
    }
    return finish();
}
