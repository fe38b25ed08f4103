/* Large copies through the couriers. The test sets how many there are. */
#include "shim.h"

#include <dirent.h>
#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MEBIBYTE = 1 << 20, LARGE = 5 * MEBIBYTE + 24 };

static int thread_count(void)
{
    int count = -2;
    DIR *tasks = opendir("/proc/self/task");
    while (readdir(tasks))
        count++;
    closedir(tasks);
    return count;
}

/* No two places of it, nor two calls' results, are alike. */
static char *pattern(size_t size)
{
    static _Atomic uint64_t calls;
    uint64_t *words = malloc(size + sizeof *words), seed = ++calls << 40;
    for (size_t i = 0; i <= size / sizeof *words; i++)
        words[i] = (seed + i) * 0x9e3779b97f4a7c15;
    return (char *)words;
}

KERNEL(copy)
{
    memcpy(PARAMETER(char *, 0), PARAMETER(char *, 1), PARAMETER(size_t, 2));
    return 0;
}

static void round_trip(size_t size, int deferred)
{
    char *in = pattern(size + 2), *out = pattern(size + 2), ends[] = {out[0], out[size + 1]};
    struct omp2ptx_list maps = MAPS(SECTION(FROM, out, 1, size), SECTION(TO, in, 1, size));
    struct omp2ptx_list arguments = ARGUMENTS(MAPPED(out + 1, 0), MAPPED(in + 1, 1), VALUE(size));
    if (deferred)
        NOWAIT(copy, maps, arguments, NOTHING);
    else
        TARGET(copy, maps, arguments);
    __omp2ptx_wait(NULL);
    CHECK(memcmp(out + 1, in + 1, size) == 0 && out[0] == ends[0] && out[size + 1] == ends[1]);
    free(in);
    free(out);
}

SCENARIO(every_byte_arrives_and_none_beside)
{
    round_trip(4 * MEBIBYTE, 0);
    round_trip(LARGE, 0);
    round_trip(13 * MEBIBYTE + 1, 0);
    CHECK(fake_counters.pageable_bytes == 0);
}

SCENARIO(strided_sections_leave_their_gaps)
{
    static const size_t shapes[][3] = {
        {1000, 1024, 5001}, {3 << 20, 4 << 20, 3}, {5 << 20, 6 << 20, 2}};
    for (int i = 0; i < 3; i++) {
        size_t size = shapes[i][0], stride = shapes[i][1], count = shapes[i][2];
        char *host = pattern(stride * count), *old = pattern(stride * count);
        struct omp2ptx_map rows = {"rows", host, size, host, .count = count, .stride = stride};
        rows.flags = TO;
        ENTER(rows);
        char *expected = memcpy(malloc(stride * count), old, stride * count);
        for (size_t row = 0; row < count; row++)
            memcpy(expected + row * stride, host + row * stride, size);
        memcpy(host, old, stride * count);
        rows.flags = FROM;
        EXIT(rows);
        CHECK(memcmp(host, expected, stride * count) == 0);
    }
    CHECK(fake_counters.pageable_bytes == 0);
}

static void *travel(void *number)
{
    omp_set_default_device((intptr_t)number % omp_get_num_devices());
    round_trip(LARGE, (intptr_t)number / 2);
    return NULL;
}

SCENARIO(threads_devices_and_nowait_share_them)
{
    pthread_t threads[4];
    for (intptr_t i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, travel, (void *)i) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

SCENARIO(exit_waits_for_a_copy_in_flight)
{
    size_t size = LARGE;
    char *data = pattern(2 * size);
    NOWAIT(copy, MAPS(SECTION(TOFROM, data, 0, 2 * size)),
           ARGUMENTS(MAPPED(data, 0), MAPPED(data + size, 0), VALUE(size)), NOTHING);
}

PROGRAM(fork_before_and_after)
{
    for (int after = 0; after < 2; after++) {
        int status;
        if (fork() == 0) {
            if (!after)
                round_trip(LARGE, 0);
            exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
        round_trip(LARGE, 0);
    }
}

PROGRAM(constants_are_not_stored)
{
    static const char constants[LARGE] = {1};
    char *p = (char *)constants;
    size_t none = 0;
    TARGET(copy, MAPS(SECTION(TOFROM, p, 0, LARGE)),
           ARGUMENTS(MAPPED(p, 0), MAPPED(p, 0), VALUE(none)));
}

PROGRAM(pinned_memory_goes_directly)
{
    static const struct omp2ptx_unit unit = {sizeof unit, OMP2PTX_ABI_VERSION, "user.c",
                                             OMP2PTX_REQUIRES_UNIFIED_ADDRESS, 0, NULL};
    __omp2ptx_register(&unit);
    char *pinned = omp_target_alloc(LARGE, omp_get_initial_device());
    ENTER(SECTION(TO, pinned, 0, LARGE));
    CHECK(fake_counters.copies == 1 && thread_count() == 1);
}

/* Prints the threads that were started, and the mebibytes that were pinned. */
PROGRAM(round_trips)
{
    for (; *arguments; arguments++)
        round_trip(atol(*arguments), 0);
    printf("%d %zu\n", thread_count() - 1, fake_counters.pinned_bytes / MEBIBYTE);
}

static jmp_buf recovery;

static void catch(const char *message)
{
    puts(message);
    longjmp(recovery, 1);
}

PROGRAM(recovers_from_a_failed_copy)
{
    round_trip(LARGE, 0);
    void *library = dlopen(OMP2PTX_SONAME, RTLD_NOW | RTLD_NOLOAD);
    void *install = dlsym(library, "omp2ptx_set_failure_handler");
    ((__typeof__(omp2ptx_set_failure_handler) *)install)(catch);
    fake_failing = arguments[0];
    if (!setjmp(recovery))
        round_trip(LARGE, 0);
    fake_failing = NULL;
    round_trip(LARGE, 0);
}
