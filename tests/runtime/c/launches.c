#include "shim.h"

KERNEL(nothing)
{
    return 0;
}

static long option(char **arguments, const char *name, long otherwise)
{
    size_t length = strlen(name);
    for (; *arguments; arguments++)
        if (strncmp(*arguments, name, length) == 0 && (*arguments)[length] == '=')
            return atol(*arguments + length + 1);
    return otherwise;
}

/* Launches once, as arguments such as "x=1000" say. The log shows the shape. */
PROGRAM(shape)
{
    static struct omp2ptx_variant variant = {.size = sizeof variant, .symbol = "nothing"};
    variant.shape = option(arguments, "shape", OMP2PTX_SHAPE_FLAT);
    variant.threads = option(arguments, "threads", 256);
    variant.dimensions = option(arguments, "dimensions", 1);
    variant.per_thread[0] = option(arguments, "per_thread", 1);
    struct omp2ptx_launch launch = launch_of(&variant, NOTHING);
    launch.trips[0] = option(arguments, "x", -1);
    launch.trips[1] = option(arguments, "y", -1);
    launch.trips[2] = option(arguments, "z", -1);
    launch.num_teams = option(arguments, "num_teams", 0);
    launch.thread_limit = option(arguments, "thread_limit", 0);
    launch.num_threads = option(arguments, "num_threads", 0);
    launch.scratch_per_team = option(arguments, "team_scratch", 0);
    launch.scratch_per_thread = option(arguments, "thread_scratch", 0);
    if (option(arguments, "set_num_teams", 0))
        omp_set_num_teams(option(arguments, "set_num_teams", 0));
    run_launch(HERE, launch, NOTHING);
}

static int guarded_ran;

KERNEL(guarded)
{
    guarded_ran = 1;
    return 0;
}

static int passes(unsigned guards, struct omp2ptx_list arguments, long trips, long thread_limit)
{
    static struct omp2ptx_variant variants[] = {
        {sizeof *variants, .symbol = "guarded", .shape = OMP2PTX_SHAPE_FLAT, .threads = 256},
        {sizeof *variants, .symbol = "nothing", .shape = OMP2PTX_SHAPE_FLAT, .threads = 256}};
    variants[0].guards = guards;
    struct omp2ptx_launch launch = launch_of(variants, arguments);
    launch.variant_count = 2;
    launch.trips[0] = trips;
    launch.thread_limit = thread_limit;
    guarded_ran = 0;
    run_launch(HERE, launch, NOTHING);
    return guarded_ran;
}

#define WRITTEN(p) {#p, (p), 0, OMP2PTX_ARG_POINTER, OMP2PTX_ARG_WRITTEN, 0}
#define DEVICE(p, flags) {#p, (p), 0, OMP2PTX_ARG_DEVICE, flags, 0}
#define DISJOINT(...) passes(OMP2PTX_GUARD_NO_ALIAS, ARGUMENTS(__VA_ARGS__), 1, 0)

static int global, global_copy;
struct fake_global device_global = {&global_copy, sizeof global_copy};

SCENARIO(no_alias_needs_separate_known_extents)
{
    static const struct omp2ptx_global declared = {&global, sizeof global, "global", "global", 0};
    static const struct omp2ptx_unit unit = {sizeof unit, OMP2PTX_ABI_VERSION, "", 0, 1, &declared};
    __omp2ptx_register(&unit);
    int a[8], b[8], unmapped[8];
    char *own = omp_target_alloc(64, 0);
    ENTER(WHOLE(ALLOC, a), WHOLE(ALLOC, b));
    CHECK(DISJOINT(WRITTEN(a), POINTER(b), POINTER(b + 1), POINTER(NULL), PRIVATE_COPY(a)));
    CHECK(!DISJOINT(WRITTEN(a), POINTER(a + 4)));
    CHECK(!DISJOINT(WRITTEN(unmapped + 4)));
    CHECK(!DISJOINT(WRITTEN(a), DEVICE(ON_DEVICE(a), 0)));
    CHECK(!DISJOINT(WRITTEN(&global)));
    CHECK(!DISJOINT(WRITTEN(a), POINTER(&global)));
    CHECK(DISJOINT(DEVICE(own, OMP2PTX_ARG_WRITTEN), POINTER(a)));
    CHECK(!DISJOINT(DEVICE(own, OMP2PTX_ARG_WRITTEN), DEVICE(own + 32, 0)));
    omp_target_associate_ptr(unmapped, own, sizeof unmapped, 0, 0);
    CHECK(!DISJOINT(WRITTEN(unmapped), DEVICE(own, 0)));
}

SCENARIO(full_blocks_needs_the_default_block_and_much_work)
{
    CHECK(passes(OMP2PTX_GUARD_FULL_BLOCKS, NOTHING, 1 << 20, 0));
    CHECK(!passes(OMP2PTX_GUARD_FULL_BLOCKS, NOTHING, 1 << 20, 128));
    CHECK(!passes(OMP2PTX_GUARD_FULL_BLOCKS, NOTHING, 1000, 0));
    CHECK(!passes(OMP2PTX_GUARD_FULL_BLOCKS, NOTHING, -1, 0));
    CHECK(!passes(1u << 30, NOTHING, 1 << 20, 0));
}

KERNEL(use_scratch)
{
    char *scratch = PARAMETER(char *, 1);
    for (int i = 0; i < OMP2PTX_SCRATCH_HEADER; i++)
        CHECK(scratch[i] == 0);
    memset(scratch + OMP2PTX_SCRATCH_HEADER, 1, PARAMETER(size_t, 0));
    return 0;
}

SCENARIO(scratch_follows_the_arguments_and_has_a_zero_header)
{
    for (size_t size = 8; size < 1 << 20; size *= 3) {
        struct omp2ptx_list values = ARGUMENTS(VALUE(size));
        struct omp2ptx_launch launch = launch_of(VARIANT(use_scratch), values);
        launch.scratch_per_team = size;
        run_launch(HERE, launch, NOTHING);
    }
}
