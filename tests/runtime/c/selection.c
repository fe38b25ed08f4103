#include "driver.h"
#include "shim.h"

static void require_unified_memory(void)
{
    static const struct omp2ptx_unit unit = {sizeof unit, OMP2PTX_ABI_VERSION, "user.c",
                                             OMP2PTX_REQUIRES_UNIFIED_MEMORY, 0, NULL};
    __omp2ptx_register(&unit);
}

/* Prints the device that each argument gets: a number, "default", "if0" or "initial". */
PROGRAM(select)
{
    static const struct omp2ptx_site site = {"user.c", "", 7};
    for (; *arguments; arguments++) {
        const char *word = *arguments;
        long number = strcmp(word, "initial") == 0 ? omp_get_initial_device() : atol(word);
        if (strcmp(word, "unified") == 0)
            require_unified_memory();
        else if (strncmp(word, "set=", 4) == 0)
            omp_set_default_device(atoi(word + 4));
        else
            printf("%d\n", __omp2ptx_select(&site, strcmp(word, "if0") != 0,
                                            strcmp(word, "default") != 0, number));
    }
}

KERNEL(where)
{
    *PARAMETER(int *, 0) = fake_current_device();
    return 0;
}

PROGRAM(devices_have_separate_tables)
{
    int x = -1;
    CHECK(omp_get_num_devices() == 3 && omp_get_initial_device() == 3 && omp_get_device_num() == 3);
    CHECK(omp_is_initial_device());
    for (int device = 0; device < 3; device++) {
        omp_set_default_device(device);
        TARGET(where, MAPS(WHOLE(FROM, x)), ARGUMENTS(MAPPED(&x, 0)));
        CHECK(x == device);
    }
    ENTER(WHOLE(TO, x));
    CHECK(omp_target_is_present(&x, 2) && !omp_target_is_present(&x, 1));
}

CUresult cuCtxSetCurrent(CUcontext);

PROGRAM(callers_context_is_restored)
{
    int x = -1;
    cuCtxSetCurrent((CUcontext)3);
    TARGET(where, MAPS(WHOLE(FROM, x)), ARGUMENTS(MAPPED(&x, 0)));
    CHECK(x == 0 && fake_current_device() == 2);
}

PROGRAM(unified_memory_is_used_in_place)
{
    int x = -1;
    require_unified_memory();
    TARGET(where, MAPS(WHOLE(PRESENT | TO, x)), ARGUMENTS(MAPPED(&x, 0)));
    CHECK(x == 0 && fake_counters.allocations == 0 && omp_target_is_accessible(&x, sizeof x, 0));
}

PROGRAM(logged)
{
    static const struct omp2ptx_site site = {"user.c", "", 7};
    int x = 0;
    run_launch(&site, launch_of(VARIANT(where), ARGUMENTS(MAPPED(&x, 0))), MAPS(WHOLE(TOFROM, x)));
}
