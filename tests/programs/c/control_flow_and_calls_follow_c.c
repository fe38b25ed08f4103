/* Jumps, scopes, variable-length arrays, and every kind of call. */
#include <alloca.h>
#include <assert.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

#include "check.h"

static int duff(int count)
{
    int rounds = (count + 3) / 4, done = 0;
    switch (count % 4) {
    case 0: do { done++;
    case 3:      done++;
    case 2:      done++;
    case 1:      done++;
            } while (--rounds > 0);
    }
    return done;
}

static int classify(long value)
{
    switch (value) {
        int skipped;
    default:
        skipped = 1;
        return skipped;
    case -5 ... -1:
    case 1l << 40:
        switch ((char)value) { case 0: return 2; }
        break;
    case 7:
        if (0) { case 8: return 4; }
        return 5;
    }
    return 3;
}

static void jumps(void)
{
    CHECK(duff(V(7)) == 7 && duff(V(8)) == 8);
    CHECK(classify(V(0)) == 1 && classify(V(1l << 40)) == 2 && classify(V(-2)) == 3);
    CHECK(classify(V(8)) == 4 && classify(V(7)) == 5);
    int i = 0, sum = 0;
    if (V(1))
        goto inside;
    for (; i < 9; i++) {
        switch (i % 3) { case 1: continue; }
        ({ if (i == 6) break; });
    inside:
        sum += i + 1;
    }
    CHECK(sum == 1 + 3 + 4 + 6);
#define FIND(x) ({ __label__ found; int k = 0; for (;; k++) if (k * k >= x) goto found; found: k; })
    CHECK(FIND(V(10)) + FIND(V(26)) == 10 && (V(0) ?: 3) == 3 && (i++ ?: 0) == 6 && i == 7);
    sum = 0;
#pragma unroll
    for (int k = 0; k < 4; k++)
#pragma unroll 3
        for (int m = 0; m < V(5); m++)
#pragma GCC unroll 2
            do sum++; while (sum % 2);
    CHECK(sum == 40);
}

typedef struct node { struct node *next; int value; } node;
typedef int count;

static void scopes(void)
{
    node *node = malloc(sizeof *node), *alias = node;
    CHECK(sizeof *alias == 16 && sizeof(*node) == 16);
    free(node);
    {
        enum { count = 3 };
        struct node { char only; } small;
        CHECK(count == 3 && sizeof small == 1);
    }
    goto count;
count:;
    const count fixed = 2;
    __auto_type inferred = fixed * 1.5f;
    CHECK(HAS_TYPE(inferred, float) && _Generic(fixed, long: 1, int: 2) == 2);
    CHECK(_Generic("a", const char *: 1, char *: 2) == 2 && _Generic(&fixed, int *: 1, default: 2) == 2);
    CHECK(__builtin_choose_expr(sizeof fixed == 4, 1, (void)0) && __builtin_expect(V(5), 0) == 5);
}

static double corner(int rows, int columns, double matrix[static rows][columns])
{
    return matrix[rows - 1][columns - 1] + sizeof *matrix;
}

static void variable_lengths(void)
{
    for (int n = V(2); n < 40; n *= 4) {
        int length = n;
        typedef double row[length + 1];
        length = 0;
        row matrix[n];
        for (int i = 0; i < n * (n + 1); i++)
            matrix[i / (n + 1)][i % (n + 1)] = i;
        double (*last)[n + 1] = matrix + n - 1;
        CHECK(sizeof matrix == 8 * n * (n + 1) && last - matrix == n - 1 && (*--last)[0] == (n - 2) * (n + 1));
        CHECK(corner(n, n + 1, matrix) == n * (n + 1) - 1 + 8 * (n + 1) && sizeof(char[n][3]) == 3 * n);
        CHECK(((double (*)[n])matrix)[1][0] == n && (double (*)[n]){(void *)matrix}[1][1] == n + 1);
    }
    int *blocks[3];
    for (int i = 0; i < 3; i++)
        *(blocks[i] = alloca(V(100))) = i;
    CHECK(*blocks[0] == 0 && *blocks[2] == 2);
}

static int is_odd(unsigned n);
static int is_even(unsigned n) { return n == 0 || is_odd(n - 1); }
static int is_odd(unsigned n) { return n != 0 && is_even(n - 1); }
static int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
static int next_ticket(void) { static int ticket = 5; return ticket++; }
static signed char negated(signed char c) { return -c; }
static int (*chosen(int which))(unsigned) { return which ? is_odd : &is_even; }
static double old_style(c, x) char c; float x; { return c + x; }
static double with_prototype(float);
static double with_prototype(x) float x; { return x; }
static implicit_int(n) { register twice = 2 * n; return twice; }
inline int only_inline(int n) { return n + 1; }
extern int only_inline(int);

struct pair { char tag; double value; };

static double add_list(const char *kinds, va_list arguments)
{
    double total = 0;
    for (; *kinds; kinds++)
        total += *kinds == 'i'   ? va_arg(arguments, int)
                 : *kinds == 'd' ? va_arg(arguments, double)
                 : *kinds == 'w' ? va_arg(arguments, __int128)
                 : *kinds == 'p' ? *va_arg(arguments, int *)
                                 : va_arg(arguments, struct pair).value;
    return total;
}

static double add_twice(const char *kinds, ...)
{
    va_list arguments, again;
    va_start(arguments, kinds);
    va_copy(again, arguments);
    double total = add_list(kinds, arguments) + add_list(kinds, again);
    va_end(arguments), va_end(again);
    return total;
}

static void calls(void)
{
    CHECK(fibonacci(V(10)) == 55 && chosen(V(1))(7) && !(**chosen(V(0)))(7));
    CHECK(next_ticket() == 5 && next_ticket() == 6 && V(&negated)(-100) == 100 && V(&abs)(-2) == 2);
    CHECK(old_style(V(257), 1.5) == 2.5 && with_prototype(V(2)) == 2 && implicit_int(4) == 8);
    CHECK(only_inline(1) == 2 && chosen(V(1)) == is_odd && chosen(V(0)) != is_odd);
    CHECK(V(&add_twice)("idiwsp", (char)1, 2.f, -3, (__int128)4, (struct pair){0, 5}, &(int){6}) == 30);
    CHECK(add_twice("") == 0);
    assert(V(1) == 1);
}

static void builtins(void)
{
    CHECK(__builtin_popcountll(V(-1ll)) == 64 && __builtin_clz(V(1)) == 31 && __builtin_ctzl(V(1l << 40)) == 40);
    CHECK(__builtin_ffs(V(0)) == 0 && __builtin_parity(V(7)) && __builtin_clrsb(V(-1)) == 31);
    CHECK(__builtin_bswap16(V(0x1234)) == 0x3412 && __builtin_bswap32(V(1)) == 1 << 24);
    CHECK(__builtin_bswap64(V(1)) == 1ul << 56 && __builtin_powi(V(2), -2) == 0.25);
    int i;
    unsigned u;
    long l;
    CHECK(__builtin_add_overflow(V(INT_MAX), 1, &i) && i == INT_MIN && __builtin_sub_overflow(V(0u), 1, &u));
    CHECK(__builtin_mul_overflow(V(-1ul), V(-1ul), &l) && l == 1 && !__builtin_mul_overflow(V(-1), 1ul << 63, &l));
    CHECK(__builtin_uadd_overflow(V(-1), 1, &u) && u == 0 && !__builtin_sadd_overflow(V(-1u), 1, &i));
}

int main(void)
{
    ON_DEVICE(jumps(), scopes(), variable_lengths(), calls(), builtins())
    return verdict();
}
