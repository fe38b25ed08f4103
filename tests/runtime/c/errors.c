#include "shim.h"

#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"

static const struct omp2ptx_site first = {"first.c", "", 11}, second = {"second.c", "", 22};
static int a[100], b[100];

KERNEL(nothing)
{
    return 0;
}

KERNEL(fault)
{
    return CUDA_ERROR_ILLEGAL_ADDRESS;
}

PROGRAM(partial_overlap)
{
    int *alias = a;
    run(&first, OMP2PTX_ENTER_DATA, MAPS(SECTION(TO, a, 0, 50)));
    printf("output before the error\n");
    run(&second, OMP2PTX_ENTER_DATA, MAPS(SECTION(TO, alias, 25, 50)));
}

PROGRAM(implicit_over_two_parts)
{
    run(&first, OMP2PTX_ENTER_DATA, MAPS(SECTION(TO, a, 0, 10), SECTION(TO, a, 20, 10)));
    run(&second, OMP2PTX_ENTER_DATA, MAPS(WHOLE(IMPLICIT | TO, a)));
}

PROGRAM(member_outside_its_siblings)
{
    struct { int x, y; } s;
    run(&first, OMP2PTX_ENTER_DATA, MAPS(MEMBER(ALLOC, s, x)));
    run(&second, OMP2PTX_ENTER_DATA, MAPS(MEMBER(ALLOC, s, x), MEMBER(ALLOC, s, y)));
}

PROGRAM(not_present)
{
    run(&first, OMP2PTX_ENTER_DATA, MAPS(WHOLE(TO, a)));
    run(&second, atoi(arguments[0]), MAPS(WHOLE(PRESENT | TO, b)));
}

PROGRAM(negative_length)
{
    long length = -1;
    run(&second, OMP2PTX_ENTER_DATA, MAPS(SECTION(TO, a, 0, length)));
}

PROGRAM(out_of_memory)
{
    static char huge[8 << 20];
    run(&first, OMP2PTX_ENTER_DATA, MAPS(WHOLE(TO, a)));
    run(&second, OMP2PTX_ENTER_DATA, MAPS(WHOLE(TO, huge)));
}

PROGRAM(kernel_fault)
{
    run_launch(&second, launch_of(VARIANT(fault), NOTHING), MAPS(WHOLE(TO, a)));
}

PROGRAM(missing_kernel)
{
    run_launch(&second, launch_of(VARIANT(absent), NOTHING), NOTHING);
}

PROGRAM(double_free)
{
    void *memory = omp_target_alloc(8, 0);
    omp_target_free(memory, 0);
    omp_target_free(memory, 0);
}

PROGRAM(old_unit)
{
    static const struct omp2ptx_unit unit = {sizeof unit, 999, "old.c", 0, 0, NULL};
    __omp2ptx_register(&unit);
}

PROGRAM(every_call)
{
    struct omp2ptx_launch launch = launch_of(VARIANT(nothing), NOTHING);
    launch.scratch_per_team = 8;
    launch.variants->shared_bytes = 64;
    run_launch(&second, launch,
               MAPS(WHOLE(TOFROM, a), {"b", b, 4, b, .count = 9, .stride = 8, .flags = TO}));
}

PROGRAM(warnings)
{
    for (int i = 0; i < 2; i++) {
        __omp2ptx_warn(&first, "100% sure");
        __omp2ptx_warn(&second, "100% sure");
    }
    __omp2ptx_fail(&second, "the end");
}

PROGRAM(use_after_fork)
{
    ENTER(WHOLE(TO, a));
    NOWAIT(nothing, NOTHING, NOTHING, NOTHING);
    for (int offloads = 0; offloads < 2; offloads++) {
        int status;
        if (fork() == 0) {
            if (offloads)
                run(&second, OMP2PTX_UPDATE, MAPS(WHOLE(TO, a)));
            __omp2ptx_wait(NULL);
            exit(0);
        }
        CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == offloads);
    }
    CHECK(IS_PRESENT(a));
}

static jmp_buf recovery;
static const char *caught;

static void catch(const char *message)
{
    caught = message;
    longjmp(recovery, 1);
}

#define FAILS(statement, text) \
    caught = "";               \
    if (!setjmp(recovery))     \
        statement;             \
    CHECK(strstr(caught, text))

PROGRAM(handler_takes_over_and_the_construct_is_undone)
{
    static char huge[8 << 20];
    ENTER(WHOLE(TO, a));
    CHECK(EXPORTED(omp2ptx_set_failure_handler)(catch) == NULL);
    CHECK(strcmp(EXPORTED(omp2ptx_device_kind)(), "cuda") == 0);

    FAILS(ENTER(WHOLE(TO, a), WHOLE(PRESENT, b)), "must be present");
    FAILS(ENTER(WHOLE(TO, a), WHOLE(TO, b), WHOLE(TO, huge)), "out of device memory");
    FAILS(TARGET(fault, MAPS(WHOLE(TO, a), WHOLE(TOFROM, b)), NOTHING), "ILLEGAL_ADDRESS");
    NOWAIT(fault, MAPS(WHOLE(TO, a), WHOLE(TOFROM, b)), NOTHING, NOTHING);
    FAILS(__omp2ptx_wait(NULL), "ILLEGAL_ADDRESS");

    TARGET(nothing, MAPS(WHOLE(TOFROM, b)), NOTHING);
    CHECK(IS_PRESENT(a) && !IS_PRESENT(b) && b[0] == 0);
    EXIT(WHOLE(ALLOC, a));
    CHECK(!IS_PRESENT(a));
}
