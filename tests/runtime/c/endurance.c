/* Long runs, libraries that come and go, and a failure at each call of the driver. */
#include "shim.h"

#include <dirent.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "driver.h"

CUresult cuCtxSetCurrent(CUcontext);

KERNEL(nothing)
{
    return 0;
}

KERNEL(add)
{
    *PARAMETER(int *, 0) += *PARAMETER(int *, 1);
    return 0;
}

/* ---- Flat memory ---- */

struct usage {
    size_t host, device, pinned;
    long modules, files;
};

static struct usage usage(void)
{
    struct mallinfo2 heap = mallinfo2();
    struct usage found = {heap.uordblks + heap.hblkhd, fake_counters.bytes_in_use,
                          fake_counters.pinned_bytes, fake_counters.modules, 0};
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        found.files++;
    closedir(folder);
    return found;
}

static void check_flat(struct usage before, size_t slack)
{
    struct usage after = usage();
    CHECK(after.host <= before.host + slack && after.device <= before.device);
    CHECK(after.pinned == before.pinned && after.modules == before.modules);
    CHECK(after.files == before.files);
}

/* Four regions, at addresses and of sizes that change. */
static void regions(int round, int *sum)
{
    static int ones[9000] = {[0 ... 8999] = 1};
    struct { int *data; } holder = {ones + round % 1000};
    int length = 1 + round % 7 * (round % 64 ? 1 : 1000);
    TARGET(add, MAPS(SECTION(TOFROM, sum, 0, 1), SECTION(TO, holder.data, 0, length)),
           ARGUMENTS(MAPPED(sum, 0), MAPPED(holder.data, 1)));
    ENTER(WHOLE(TO, holder), POINTEE(TO, holder.data, 0, length));
    TARGET(nothing, MAPS(WHOLE(TOFROM | OMP2PTX_MAP_RESULT, round)),
           ARGUMENTS(PRIVATE_COPY(length)));
    TARGET(nothing, NOTHING, ARGUMENTS(POINTER(holder.data)));
    if (round % 32 == 0)
        NOWAIT(nothing, MAPS(WHOLE(TO, holder)), NOTHING, DEPENDENCES({sum, OMP2PTX_DEPEND_OUT}));
    else
        TARGET(nothing, MAPS(WHOLE(TO, holder)), NOTHING);
    __omp2ptx_wait(NULL);
    EXIT(WHOLE(ALLOC, holder), POINTEE(ALLOC, holder.data, 0, length));
    omp_target_free(omp_target_alloc(length, 0), 0);
}

PROGRAM(a_million_regions_keep_memory_flat)
{
    enum { WARM = 5000, ROUNDS = 250000 };
    int sum = 0, round = 0;
    for (; round < WARM; round++)
        regions(round, &sum);
    struct usage before = usage();
    for (; round < WARM + ROUNDS; round++)
        regions(round, &sum);
    CHECK(sum == round);
    check_flat(before, 16 << 10);
}

/* ---- Libraries ---- */

static int plugin_global_copy;
struct fake_global device_plugin_global = {&plugin_global_copy, sizeof plugin_global_copy};

static void *open_and_use(const char *path)
{
    int data = 1;
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    int *global = ((int *(*)(int *))dlsym(plugin, "map_and_launch"))(&data);
    __omp2ptx_wait(NULL);
    CHECK(IS_PRESENT(*global));
    EXIT(WHOLE(DELETE, data));
    return plugin;
}

PROGRAM(libraries_come_and_go_in_flat_memory)
{
    for (int round = 0; round < 50; round++)
        dlclose(open_and_use(arguments[0]));
    struct usage before = usage();
    for (int round = 0; round < 1000; round++)
        dlclose(open_and_use(arguments[0]));
    check_flat(before, 16 << 10);
    CHECK(fake_counters.modules == 0);
}

static _Atomic int stage;

static void await_stage(int wanted)
{
    for (time_t deadline = time(NULL) + 20; stage < wanted; sched_yield())
        CHECK(time(NULL) < deadline);
}

/* As a driver that opens its compiler: that needs the lock which dlclose holds. */
static void wait_for_the_loader(void)
{
    stage = 1;
    await_stage(2);
}

static void *launch(void *unused)
{
    TARGET(nothing, NOTHING, NOTHING);
    return unused;
}

PROGRAM(a_library_closes_while_another_loads_its_code)
{
    pthread_t thread;
    void *plugin = open_and_use(arguments[0]);
    fake_while_loading = wait_for_the_loader;
    CHECK(pthread_create(&thread, NULL, launch, NULL) == 0);
    await_stage(1);
    dlclose(plugin);
    stage = 2;
    pthread_join(thread, NULL);
    fake_while_loading = NULL;
    dlclose(open_and_use(arguments[0]));
    CHECK(fake_counters.modules == 1);
}

/* ---- Each call fails in turn ---- */

enum { LARGE = 1100000, SURVIVED = 3, NEVER_FAILED = 4, OTHER_CONTEXT = 7 };

static int large[LARGE], small[8], sum, global, global_copy;
static struct { int *data; } holder = {small};
static void *blocks[2];
static jmp_buf recovery;
static struct omp2ptx_device_facts facts;
struct fake_global device_counter = {&global_copy, sizeof global_copy};
struct fake_global device___omp2ptx_device = {&facts, sizeof facts};

KERNEL(__omp2ptx_initialize)
{
    return 0;
}

static void work(void)
{
    int host = omp_get_initial_device(), seen = 0;
    sum = 0, large[LARGE - 1] = 5, small[4] = 7;
    struct omp2ptx_launch launch =
        launch_of(VARIANT(add), ARGUMENTS(MAPPED(&sum, 0), MAPPED(large + LARGE - 1, 1)));
    launch.scratch_per_team = 8;
    launch.variants->shared_bytes = 64;
    run_launch(HERE, launch, MAPS(WHOLE(TOFROM | OMP2PTX_MAP_RESULT, sum), WHOLE(TOFROM, large)));

    ENTER(WHOLE(TO, holder), POINTEE(ALLOC, holder.data, 0, 8));
    UPDATE({"small", small, 4, small, .count = 4, .stride = 8, .flags = TO}, WHOLE(TO, global));
    NOWAIT(add, MAPS(WHOLE(TOFROM, sum)), ARGUMENTS(MAPPED(&sum, 0), POINTER(small + 4)), NOTHING);
    __omp2ptx_wait(NULL);
    TARGET(add, MAPS(WHOLE(TOFROM, sum)), ARGUMENTS(MAPPED(&sum, 0), PRIVATE_COPY(small[4])));
    EXIT(WHOLE(FROM, holder), POINTEE(ALLOC, holder.data, 0, 8));

    for (int device = 0; device < 2; device++)
        CHECK((blocks[device] = omp_target_alloc(8, device)));
    CHECK(omp_target_memset(blocks[0], 0, 8, 0));
    CHECK(!omp_target_memcpy(blocks[0], &sum, 4, 0, 0, 0, host));
    CHECK(!omp_target_memcpy(blocks[0], blocks[0], 4, 4, 0, 0, 0));
    CHECK(!omp_target_memcpy(blocks[1], blocks[0], 4, 0, 4, 1, 0));
    CHECK(!omp_target_memcpy(&seen, blocks[1], 4, 0, 0, host, 1));
    omp_target_free(blocks[0], 0);
    omp_target_free(blocks[1], 1);
    CHECK(omp_pause_resource(omp_pause_soft, 0) == 0);
    CHECK(seen == 19 && holder.data == small && large[LARGE - 1] == 5);
}

static void recover(const char *message)
{
    CHECK(strstr(message, "CUDA_ERROR_UNKNOWN"));
    /* Unless it is the call that gives the caller's context back that has failed. */
    CHECK(fake_current_device() == OTHER_CONTEXT - 1 || strstr(message, "cuCtxSetCurrent"));
    longjmp(recovery, 1);
}

/* With a handler, all the work can be done again afterwards. */
static int fail_at(long call, int has_handler)
{
    static const struct omp2ptx_global variable = {&global, sizeof global, "counter", "counter", 0};
    static const struct omp2ptx_unit unit = {sizeof unit, OMP2PTX_ABI_VERSION, "user.c", 0, 1,
                                             &variable};
    __omp2ptx_register(&unit);
    cuCtxSetCurrent((CUcontext)OTHER_CONTEXT);
    fake_failing_call = fake_counters.calls + call;
    if (has_handler)
        EXPORTED(omp2ptx_set_failure_handler)(recover);
    if (setjmp(recovery)) {
        CHECK(!IS_PRESENT(large) && !IS_PRESENT(sum));
        EXIT(WHOLE(DELETE, holder), WHOLE(DELETE, small));
    }
    work();
    return fake_counters.calls < fake_failing_call ? NEVER_FAILED : SURVIVED;
}

/* Prints how many calls there were, and how many of their failures ended the process. */
PROGRAM(each_call_fails_in_turn)
{
    int has_handler = atoi(arguments[0]), status, ended = 0;
    for (long call = 1;; call++) {
        if (fork() == 0)
            _exit(fail_at(call, has_handler));
        CHECK(wait(&status) > 0 && WIFEXITED(status));
        if (WEXITSTATUS(status) == NEVER_FAILED) {
            printf("%ld %d\n", call - 1, ended);
            return;
        }
        CHECK(WEXITSTATUS(status) == SURVIVED || (WEXITSTATUS(status) == 1 && !has_handler));
        ended += WEXITSTATUS(status) == 1;
    }
}
