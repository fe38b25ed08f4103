#include "shim.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

KERNEL(nothing)
{
    return 0;
}

KERNEL(fault)
{
    return 700;
}

static void *submit(void *unused)
{
    static int shared[100];
    for (int i = 0; i < 50; i++)
        NOWAIT(nothing, MAPS(WHOLE(TO, shared)), NOTHING, NOTHING);
    return unused;
}

/* Some regions are still running when it returns. */
PROGRAM(threads)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, submit, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

PROGRAM(odd_name_then_fault)
{
    static const struct omp2ptx_site site = {"a \"b\"\\\té.c", "f", 3};
    run_launch(&site, launch_of(VARIANT(nothing), NOTHING), NOTHING);
    TARGET(fault, NOTHING, NOTHING);
}

PROGRAM(forks_and_forgets)
{
    static char file[] = "gone.c";
    static const struct omp2ptx_site site = {file, "f", 3};
    run_launch(&site, launch_of(VARIANT(nothing), NOTHING), NOTHING);
    memset(file, 'x', sizeof file - 1);
    if (fork() == 0)
        exit(0);
    CHECK(wait(NULL) > 0);
}
