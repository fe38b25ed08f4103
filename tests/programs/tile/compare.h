/* Runs a nest as plain C and then under `#pragma tile`, and compares all memory afterwards.
 *
 * The data are small whole numbers, so that sums are exact in any order. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef ROOM
#define ROOM 4096
#endif
#ifndef ELEMENT
#define ELEMENT float
#endif

static _Alignas(16) ELEMENT memory[3][ROOM], expected[3][ROOM];
static ELEMENT *a = memory[0], *b = memory[1], *c = memory[2];
static float tolerance;
static int failures;

static void fill(void)
{
    unsigned state = 1;
    for (int array = 0; array < 3; array++)
        for (int i = 0; i < ROOM; i++) {
            state = state * 1664525 + 1013904223;
            memory[array][i] = (int)(state >> 24) % 9 - 4;
        }
}

static void compare(int line)
{
    for (int array = 0; array < 3; array++)
        for (int i = 0; i < ROOM; i++) {
            double got = memory[array][i], wanted = expected[array][i];
            if (got != wanted && !(fabs(got - wanted) <= tolerance * (1 + fabs(wanted)))) {
                printf("line %d: %c[%d] is %g, not %g\n", line, "abc"[array], i, got, wanted);
                failures++;
                return;
            }
        }
}

#define PRAGMA(text) _Pragma(#text)

#define COMPARE(clauses, ...)                    \
    do {                                         \
        fill();                                  \
        __VA_ARGS__                              \
        memcpy(expected, memory, sizeof memory); \
        fill();                                  \
        PRAGMA(tile clauses)                     \
        __VA_ARGS__                              \
        compare(__LINE__);                       \
    } while (0)

#define CHECK(condition) \
    (void)((condition) || (printf("line %d: %s is false\n", __LINE__, #condition), failures++))

static int finish(void)
{
    puts(failures ? "failed" : "ok");
    return failures != 0;
}
