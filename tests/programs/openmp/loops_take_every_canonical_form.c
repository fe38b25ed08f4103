/* Each loop visits what the serial one does: any counter type, direction, step and nesting. */
#include "expect.h"
#include <limits.h>
#include <string.h>

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

enum { SLOTS = 251 };
static long got[SLOTS], want[SLOTS];

#define VISIT(table, key) PRAGMA(omp atomic) table[(unsigned long)(key) % SLOTS] += 1 + (key) % 7;

/* Once as a flat kernel, once with a schedule that the body can observe, and once serially. */
#define CHECK(clauses, loops, key)                                                       \
    do {                                                                                 \
        memset(got, 0, sizeof got), memset(want, 0, sizeof want);                        \
        PRAGMA(omp target teams distribute parallel for clauses)                         \
        loops { VISIT(got, key) }                                                        \
        PRAGMA(omp target teams distribute parallel for clauses num_teams(3) schedule(static, 3)) \
        loops { if (omp_get_thread_num() >= 0) { VISIT(got, key) } }                     \
        loops { VISIT(want, key) }                                                       \
        for (int slot = 0; slot < SLOTS; slot++)                                         \
            EXPECT(got[slot], 2 * want[slot]);                                           \
    } while (0)

int main(void)
{
    int n = 53, step = 4, i, j;
    static int cells[64];
    CHECK(, for (int i = INT_MAX - 40; i < INT_MAX; i++), i);
    CHECK(, for (int i = INT_MIN + 40; i > INT_MIN; --i), i);
    CHECK(, for (unsigned u = UINT_MAX; u > UINT_MAX - 90u; u -= 3u), u);
    CHECK(, for (unsigned char c = 3; c <= 200; c += 7), c);
    CHECK(, for (size_t k = n; k != 0; k--), k);
    CHECK(, for (long long k = 1LL << 40; (1LL << 40) + n >= k; k = k + step), k);
    CHECK(, for (i = n; i < 7; i++), i);
    CHECK(map(cells), for (int *p = cells + 60; p >= cells + 5; p -= 2), p - cells);
    CHECK(collapse(2), for (i = 0; i < n; i++) for (j = i; j < n; j += 2), i * 3 + j);
    CHECK(collapse(5), for (int a = 0; a < 2; a++) for (int b = 3; b > 0; b--) for (int c = 0; c < step; c++)
              for (int d = 0; d < 5; d += 2) for (int e = 0; e < 3; e++), a + 2 * b + 8 * c + 32 * d + 160 * e);

    int once[9] = {0}, table[9][5] = {{0}};
#pragma omp target teams distribute parallel for collapse(2)
    for (i = 0; i < 9; i++) {
        once[i] = i;
        for (j = 0; j < 5; j++) {
            if (j == 2)
                continue;
            table[i][j] = i + j;
        }
    }
    EXPECT(once[8], 8);
    EXPECT(table[8][4] + table[8][2], 12);

    /* An inner loop that threads share, and whose counter wraps around. */
#pragma omp target teams distribute parallel for
    for (i = 0; i < 9; i++)
        for (unsigned char c = 200; c != n; c++)
            once[i] += c;
    EXPECT(once[8], 8 + 56 * 455 / 2 + 53 * 26);
    return finish();
}
