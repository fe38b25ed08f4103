/* A subscript that is converted to a narrower type wraps around there, whatever its neighbours do. */
#include <limits.h>
#include <stdio.h>

enum { HALF = 40000, FORMS = 7 };
static int table[2 * HALF];

struct key { signed char tiny; short small; int tagged, near, step; };

#pragma omp declare target
static void look_up(const int *a, const struct key *key, int *found)
{
    signed char tiny = key->tiny;
    short small = key->small;
    int tagged = key->tagged, sum = (tiny & 127) + 3;
    found[0] = a[tiny] + 3 * a[(signed char)(tiny + 1)];
    found[1] = a[small] + 3 * a[(short)(small - 2)];
    found[2] = a[sum] + 3 * a[(signed char)sum];
    found[3] = *(tagged >= -HALF && tagged < HALF ? &a[tagged] : &a[tagged ^ INT_MIN] + 1);
    found[4] = 0;
    for (int step = 0; step < 8; step++, tiny -= 100)
        found[4] += a[tiny + 300l];
    int from = key->near, to = (int)((unsigned)from + key->step);
    found[5] = *(key->step > 0 && key->step < 100 ? &a[from] : &a[to] + 1);
    found[6] = *(key->step > 0 && key->step < 100 ? &a[from + 300l] : &a[to + 5l] + 1);
}
#pragma omp end declare target

int main(void)
{
    struct key keys[] = {{0, 5, 7, 3, 4},
                         {127, 32767, INT_MIN + 7, INT_MIN + 7, INT_MIN},
                         {-128, -32768, -7, INT_MAX, INT_MAX},
                         {125, -32767, INT_MAX - 7, -9, 200},
                         {-121, 9, 0, INT_MIN + 20, INT_MIN + 5}};
    enum { COUNT = sizeof keys / sizeof *keys };
    int found[COUNT][FORMS], wanted[FORMS], failures = 0;
    for (int i = 0; i < 2 * HALF; i++)
        table[i] = i;
#pragma omp target teams distribute parallel for map(to: table, keys) map(from: found)
    for (int i = 0; i < COUNT; i++)
        look_up(table + HALF, &keys[i], found[i]);
    for (int i = 0; i < COUNT; i++) {
        look_up(table + HALF, &keys[i], wanted);
        for (int form = 0; form < FORMS; form++)
            if (found[i][form] != wanted[form]) {
                printf("form %d of key %d is %d, not %d\n", form, i, found[i][form], wanted[form]);
                failures++;
            }
    }
    puts(failures ? "failed" : "ok");
    return failures != 0;
}
