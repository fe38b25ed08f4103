/* test: devices=sim,cuda */
/* Only what a clause names moves: members, rows of a table, and strided or rectangular pieces. */
#include "expect.h"

struct mesh { char unused[100]; int n; double *x; double scale; int untouched; };

static void members(void)
{
    double x[4] = {1, 2, 3, 4};
    struct mesh m = {"", 4, x, 2, 7}, *p = &m;
#pragma omp target map(to: m.n) map(tofrom: m.x[0:4], m.scale)
    m.x[m.n - 1] *= m.scale++;
    EXPECT(x[3], 8);
    EXPECT(m.scale + m.untouched, 10);
#pragma omp target map(tofrom: p->x[0:p->n])
    p->x[0] = p->scale;
    EXPECT(x[0], 3);
#pragma omp target data map(tofrom: m.x[1:2])
#pragma omp target
    m.x[2] = m.untouched;
    EXPECT(x[2], 7);
    EXPECT(m.x == x, 1);
}

static void rows(void)
{
    int storage[3][5] = {{0}}, *table[3] = {storage[2], storage[0], storage[1]}, **t = table;
#pragma omp target teams distribute parallel for collapse(2) map(tofrom: t[0:3][0:4])
    for (int r = 0; r < 3; r++)
        for (int c = 0; c < 4; c++)
            t[r][c] = 10 * r + c;
    EXPECT(storage[1][3], 23);
#pragma omp target enter data map(to: t[0:3])
    for (int r = 0; r < 3; r++) {
#pragma omp target enter data map(to: t[r][0:5])
    }
#pragma omp target
    t[1][4] = t[2][3];
#pragma omp target exit data map(iterator(r = 0:3), from: t[r][0:5])
#pragma omp target exit data map(from: t[0:3])
    EXPECT(storage[0][4], 23);
    EXPECT(table[1] == storage[0], 1);
}

static void pieces(void)
{
    int line[10] = {0}, box[3][4][5] = {{{0}}}, moved = 0, next = 2;
#pragma omp target data map(to: line, box)
    {
#pragma omp target teams loop
        for (int i = 0; i < 60; i++)
            box[i / 20][i / 5 % 4][i % 5] = 1, i < 10 ? line[i] = 1 : 0;
#pragma omp target update from(line[1:3:3], box[1:2][0:2:2][next++:2])
    }
    for (int i = 0; i < 10; i++)
        EXPECT(line[i], i == 1 || i == 4 || i == 7);
    for (int i = 0; i < 60; i++)
        moved += box[i / 20][i / 5 % 4][i % 5];
    EXPECT(moved, 8);
    EXPECT(box[2][2][3] + box[1][0][2], 2);
    EXPECT(next, 3);
#pragma omp target map(from: box[0:3][1][1:2])
    for (int i = 0; i < 6; i++)
        box[i / 2][1][1 + i % 2] = 5;
    EXPECT(box[2][1][2] + box[2][1][3] + box[2][2][3], 6);
}

static int leaves_early(int *cell)
{
#pragma omp target data map(tofrom: cell[0:1])
    {
#pragma omp target
        *cell += 1;
        return 0;
    }
}

static void device_addresses(void)
{
    int scalar = 1, array[3] = {1, 2, 3}, *pointer = array, *host = &scalar, differs = 0;
#pragma omp target data map(tofrom: scalar, array) use_device_addr(scalar) use_device_ptr(pointer)
    {
        differs = &scalar != host && pointer != array;
#pragma omp target has_device_addr(scalar) is_device_ptr(pointer)
        scalar += pointer[2];
    }
    EXPECT(differs, 1);
    EXPECT(scalar, 4);
    leaves_early(&scalar);
    EXPECT(scalar, 5);
    EXPECT(omp_target_is_present(&scalar, omp_get_default_device()), 0);
}

static void defaults(void)
{
    int scalar = 1, array[2] = {1, 1};
#pragma omp target defaultmap(tofrom: scalar) defaultmap(firstprivate: aggregate)
    scalar += ++array[0];
    EXPECT(scalar, 3);
    EXPECT(array[0], 1);
}

int main(void)
{
    members(), rows(), pieces(), device_addresses(), defaults();
    return finish();
}
