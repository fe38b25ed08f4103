/* Narrow elements, structs and a thread's own rows move 16 bytes at a time, at any alignment and
 * length, and sums keep their order. The functions named `wide_*` do so, and `single_*` must not. */
/* test: flags=-ffp-contract=off
   kernels="bytes_l[0-9]+_(?!any) bytes_l[0-9]+_any structs_l[0-9]+_(?!any) structs_l[0-9]+_any" */
#include "expect.h"

#include <string.h>

#define LOOP _Pragma("omp target teams distribute parallel for")

enum { ROWS = 70, N = ROWS * 101 };

typedef struct { float x, y, z, w; } Point;

static _Alignas(16) float a[N], b[N], out[N];
static int column[N], start[ROWS + 1];

static void wide_bytes(int n, const unsigned char *in, short *wider)
{
    int i;
    LOOP for (i = 0; i < n; i++)
    {
        if (in[i] == 7)
            continue;
        wider[i] += in[i] + i % 3;
    }
}

static void wide_structs(int n, const Point *in, Point *moved)
{
    LOOP for (int i = 0; i < n; i++)
        moved[i].x = in[i].y, moved[i].y = in[i].z + in[i].w;
}

static void wide_rows(int n, const float *left, const float *right)
{
    int j;
#pragma omp target teams distribute parallel for private(j)
    for (unsigned i = 0; i < ROWS; i++) {
        float sum = 0;
        for (j = 1; j <= n; j++) {
            if (left[i * 101 + j] * right[i * n + j] > 9)
                continue;
            sum = sum * 0.75f + left[i * 101 + j] * right[i * n + j];
        }
        out[i] = sum + j;
    }
}

static void wide_sparse(void)
{
    LOOP for (int i = 0; i < ROWS; i++)
    {
        float sum = 0;
        for (int k = start[i]; k < start[i + 1]; k++)
            sum += a[k] * b[column[k]];
        out[i] = sum;
    }
}

/* Each step reads what the one before it wrote. */
static void single_scan(int n, float *to, const float *from)
{
    LOOP for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < n; j++)
            to[i * 101 + j] = from[i * 101 + j] + from[0];
}

/* Only the first elements of each row exist. */
static void single_search(int n, const float *row)
{
    LOOP for (int i = 0; i < 1; i++)
    {
        int j;
        for (j = 0; j < n; j++)
            if (row[i * n + j] < 0)
                break;
        out[i] = j;
    }
}

static void check_bytes(int n, int skew)
{
    unsigned char *in = malloc(n + skew);
    short *wider = calloc(n, sizeof *wider);
    for (int i = 0; i < n; i++)
        in[skew + i] = i * 13;
#pragma omp target data map(to: in[skew:n]) map(wider[0:n])
    wide_bytes(n, in + skew, wider);
    for (int i = 0; i < n; i++)
        EXPECT(wider[i], in[skew + i] == 7 ? 0 : in[skew + i] + i % 3);
    free(in), free(wider);
}

static void check_structs(int n, int skew)
{
    float *in = malloc((4 * n + skew) * sizeof *in);
    Point *moved = calloc(n, sizeof *moved);
    for (int i = 0; i < 4 * n; i++)
        in[skew + i] = i % 1000;
#pragma omp target data map(to: in[skew:4 * n]) map(moved[0:n])
    wide_structs(n, (Point *)(in + skew), moved);
    for (int i = 0; i < n; i++)
        EXPECT(moved[i].x + moved[i].y + moved[i].z, 3 * (4 * i % 1000) + 6);
    free(in), free(moved);
}

int main(void)
{
    /* The simulator's device is small, so far less fills it. */
    int scale = getenv("OMP2PTX_DEVICE")[0] == 'c' ? 60 : 1;
    for (int skew = 0; skew < 2; skew++) {
        check_bytes(70001 * scale, skew);
        check_structs(33001 * scale, skew);
    }
    for (int i = 0; i < N; i++)
        a[i] = i * 37 % 101 / 7.0f, b[i] = 1.0f / (1 + i % 97), column[i] = i * 11 % N;
    for (int i = 0; i < ROWS; i++)
        start[i + 1] = start[i] + i * 7 % 50;
#pragma omp target enter data map(to: a, b)
    const int lengths[] = {-1, 1, 3, 4, 37, 98};
    for (int k = 0; k < 6; k++) {
        int n = lengths[k];
        wide_rows(n, a + k % 2, b);
        for (int i = 0; i < ROWS; i++) {
            float sum = 0;
            for (int j = 1; j <= n; j++) {
                float term = a[k % 2 + i * 101 + j] * b[i * n + j];
                sum = term > 9 ? sum : sum * 0.75f + term;
            }
            EXPECT(out[i], sum + (n < 0 ? 1 : n + 1));
        }
    }
    wide_sparse();
    for (int i = 0; i < ROWS; i++) {
        float sum = 0;
        for (int k = start[i]; k < start[i + 1]; k++)
            sum += a[k] * b[column[k]];
        EXPECT(out[i], sum);
    }
    single_scan(99, a + 1, a);
#pragma omp target update from(a)
    EXPECT(a[101 + 99], a[101]);

    _Alignas(16) float row[2] = {1, -1};
#pragma omp target data map(to: row)
    single_search(1000, row);
    EXPECT(out[0], 1);
    return finish();
}
