/* The two examples of docs/simulator.md: `add` or `multiply`. */
#include <stdio.h>
#include <string.h>

static void add(const int *a, const int *b, int *c)
{
#pragma omp target teams loop thread_limit(8) map(to: a[0:8], b[0:8]) map(from: c[0:8])
    for (int i = 0; i < 8; i++)
        c[i] = a[i] + b[i];
}

static void multiply(const int *a, const int *b, int *c)
{
#pragma omp target teams loop thread_limit(4) map(to: a[0:4], b[0:4]) map(from: c[0:4])
    for (int i = 0; i < 4; i++) {
        int row = i / 2, column = i % 2, sum = 0;
        for (int k = 0; k < 2; k++)
            sum += a[2 * row + k] * b[2 * k + column];
        c[i] = sum;
    }
}

int main(int argc, char **argv)
{
    int a[8] = {1, 2, 3, 4, 5, 6, 7, 8}, b[8] = {10, 20, 30, 40, 50, 60, 70, 80}, c[8];
    int adding = argc > 1 && !strcmp(argv[1], "add");
    (adding ? add : multiply)(a, b, c);
    puts(c[3] == (adding ? 44 : 220) ? "ok" : "wrong");
    return 0;
}
