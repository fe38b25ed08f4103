#include "shim.h"

KERNEL(nothing)
{
    return 0;
}

/* Each argument is a code such as "cubin90a" or "badptx80", or "heap", "stack" or "newer". */
PROGRAM(load)
{
    struct test_image *image = &__omp2ptx_image;
    image->header.code_count = 0;
    for (; *arguments; arguments++) {
        const char *word = *arguments, *digits = strpbrk(word, "0123456789");
        image->header.flags |= strcmp(word, "heap") == 0 ? OMP2PTX_IMAGE_USES_HEAP : 0;
        image->header.flags |= strcmp(word, "stack") == 0 ? OMP2PTX_IMAGE_USES_STACK : 0;
        image->header.version += strcmp(word, "newer") == 0;
        if (!digits)
            continue;
        size_t i = image->header.code_count++;
        image->codes[i] = (struct omp2ptx_code){
            strstr(word, "ptx") ? OMP2PTX_CODE_PTX : OMP2PTX_CODE_CUBIN, atoi(digits),
            strchr(digits, 'a') != NULL, offsetof(struct test_image, texts[i]), strlen(word) + 1};
        strcpy(image->texts[i], word);
    }
    TARGET(nothing, NOTHING, NOTHING);
    TARGET(nothing, NOTHING, NOTHING);
    CHECK(fake_counters.refusals == 0);
}

#define ON_IMAGE(name, storage) struct fake_global device_##name = {&storage, sizeof storage}

static int counter, counter_copy = 5, table[8], *table_link, unused;
static double *samples, *samples_copy;
static void *function_pointer;
static struct omp2ptx_device_facts facts;
ON_IMAGE(counter, counter_copy);
ON_IMAGE(table, table_link);
ON_IMAGE(samples, samples_copy);
ON_IMAGE(function, function_pointer);
ON_IMAGE(__omp2ptx_device, facts);

static void register_globals(unsigned requirements)
{
    static const struct omp2ptx_global globals[] = {
        {&counter, sizeof counter, "counter", "counter", 0},
        {&counter, 0, "counter", "counter", 0},
        {&unused, sizeof unused, "unused", "unused", 0},
        {&samples, sizeof samples, "samples", "samples", 0},
        {table, sizeof table, "table", "table", OMP2PTX_GLOBAL_LINK},
        {(void *)device_nothing, 0, "function", "function", OMP2PTX_GLOBAL_INDIRECT}};
    static struct omp2ptx_unit unit = {sizeof unit, OMP2PTX_ABI_VERSION, "user.c", 0, 6, globals};
    unit.requirements = requirements;
    __omp2ptx_register(&unit);
}

SCENARIO(globals_are_present_from_the_first_use_and_stay)
{
    register_globals(0);
    UPDATE(WHOLE(FROM, counter));
    CHECK(counter == 5 && !IS_PRESENT(unused) && function_pointer == (void *)device_nothing);
    CHECK(facts.device_count == 1 && facts.multiprocessors == FAKE_MULTIPROCESSORS);
    counter = 6;
    ENTER(WHOLE(TO, counter));
    EXIT(WHOLE(DELETE | FROM, counter));
    CHECK(IS_PRESENT(counter) && counter == 6 && counter_copy == 5);
}

SCENARIO(global_pointers_attach)
{
    double values[4];
    samples = values;
    register_globals(0);
    ENTER(POINTEE(ALLOC, samples, 0, 4));
    CHECK(samples_copy == ON_DEVICE(values));
}

SCENARIO(link_pointers_follow_the_mapping)
{
    register_globals(0);
    CHECK(!IS_PRESENT(table) && table_link == NULL);
    ENTER(SECTION(TO, table, 2, 4));
    CHECK(table_link + 2 == &ON_DEVICE(table[2]));
    EXIT(SECTION(FROM, table, 2, 4));
    CHECK(table_link == NULL);
}

PROGRAM(link_pointers_hold_host_addresses_under_unified_memory)
{
    register_globals(OMP2PTX_REQUIRES_UNIFIED_MEMORY);
    ENTER(WHOLE(TO, table));
    CHECK(table_link == table && fake_counters.allocations == 0);
}

static int plugin_global_copy;
ON_IMAGE(plugin_global, plugin_global_copy);

PROGRAM(libraries_share_one_table_and_unload)
{
    int data = 1;
    for (int round = 0; round < 3; round++) {
        void *plugin = dlopen(arguments[0], RTLD_NOW | RTLD_LOCAL);
        CHECK(plugin);
        int *global = ((int *(*)(int *))dlsym(plugin, "map_and_launch"))(&data);
        CHECK(IS_PRESENT(data) && IS_PRESENT(*global));
        dlclose(plugin);
        CHECK(IS_PRESENT(data) && !IS_PRESENT(*global));
    }
    UPDATE(WHOLE(PRESENT | TO, unused));
}
