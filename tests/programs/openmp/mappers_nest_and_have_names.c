/* test: devices=sim,cuda */
/* A mapper applies to members of other structs, by name, in updates, and with an iterator. */
#include "expect.h"

typedef struct { int n; int *cells; } vector;
#pragma omp declare mapper(vector v) map(v, v.cells[0:v.n])
#pragma omp declare mapper(input: vector v) map(to: v.n, v.cells[0:v.n])
#pragma omp declare mapper(each: vector v) map(v) map(iterator(i = 0:v.n), tofrom: v.cells[i])

struct pair { vector first, others[2]; };

int main(void)
{
    int a[2] = {1, 2}, b[2] = {3, 4}, c[3] = {5, 6, 7};
    struct pair both = {{2, a}, {{2, b}, {3, c}}};
#pragma omp target
    both.others[1].cells[2] += both.first.cells[1] + both.others[0].cells[0];
    EXPECT(c[2], 12);

    vector v = {3, c};
    int read = 0;
#pragma omp target map(mapper(input), tofrom: v) map(from: read)
    read = v.cells[v.n - 1]++;
    EXPECT(read + c[2], 24);

#pragma omp target map(mapper(each), tofrom: v)
    v.cells[0] = v.cells[2];
    EXPECT(c[0], 12);

#pragma omp target enter data map(to: v)
    c[1] = 20;
#pragma omp target update to(v)
#pragma omp target
    v.cells[1]++;
    EXPECT(c[1], 20);
#pragma omp target exit data map(from: v)
    EXPECT(c[1], 21);
    EXPECT(v.cells == c, 1);
    return finish();
}
