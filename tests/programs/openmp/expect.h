/* The checks of the programs in this folder, which are made on the host. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

static int failures;

#define EXPECT(got, want) expect(__LINE__, #got, (got), (want))

static void expect(int line, const char *what, double got, double want)
{
    if (got != want && failures++ < 10)
        printf("line %d: %s is %.17g, expected %.17g\n", line, what, got, want);
}

static int finish(void)
{
    if (!failures)
        puts("ok");
    return failures != 0;
}
