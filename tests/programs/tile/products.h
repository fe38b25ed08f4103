/* Runs a product as plain C and then under `#pragma tile`, and compares all that it may write.
 *
 * The data are small whole numbers, so that sums are exact in any order and on any tensor core. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int failures;

#define FILL(array, count)                                      \
    for (long at = 0; at < (count); at++) {                     \
        static unsigned state = 1;                              \
        state = state * 1664525 + 1013904223;                   \
        int lowest = (__typeof__(*(array)))-1 < 0 ? -4 : 200;   \
        (array)[at] = (int)(state >> 24) % 9 + lowest;          \
    }

/* `count` elements, which start `shift` after an aligned address. */
#define ARRAY(type, name, count, shift)                                                     \
    const long name##_count = (count) + (shift);                                            \
    type *name##_memory = aligned_alloc(16, (name##_count * sizeof(type) + 31) / 16 * 16); \
    type *name = name##_memory + (shift);                                                   \
    FILL(name##_memory, name##_count)

#define PRAGMA(text) _Pragma(#text)

/* The nest writes only `c`. */
#define COMPARE(clauses, ...)                                                          \
    do {                                                                               \
        size_t size = c_count * sizeof *c;                                             \
        __typeof__(c) before = memcpy(malloc(size + 1), c_memory, size);               \
        __VA_ARGS__                                                                    \
        __typeof__(c) wanted = memcpy(malloc(size + 1), c_memory, size);               \
        memcpy(c_memory, before, size);                                                \
        PRAGMA(tile clauses)                                                           \
        __VA_ARGS__                                                                    \
        long at = 0;                                                                   \
        while (at < c_count && c_memory[at] == wanted[at])                             \
            at++;                                                                      \
        if (at < c_count)                                                              \
            failures += printf("line %d, %d x %d x %d: c[%ld] is %g, not %g\n", __LINE__, m, n, \
                               depth, at, (double)c_memory[at], (double)wanted[at]);   \
        free(before), free(wanted);                                                    \
    } while (0)

static int finish(void)
{
    puts(failures ? "failed" : "ok");
    return failures != 0;
}
