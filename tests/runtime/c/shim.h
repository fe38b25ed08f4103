/* What the compiler's shim does, by hand, so that a test can reach any corner of the interface.
 * A program is a set of scenarios; its first argument names the one to run. */
#ifndef SHIM_H
#define SHIM_H

#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fake_driver.h"
#include "omp2ptx_library.h"

#define CHECK(condition)                                                           \
    do {                                                                           \
        if (!(condition)) {                                                        \
            fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition); \
            _Exit(2);                                                              \
        }                                                                          \
    } while (0)

/* A SCENARIO checks itself. A PROGRAM needs its test to set it up or to judge its output. */
#define SCENARIO(name) void scenario_##name(char **arguments)
#define PROGRAM(name) SCENARIO(name)
#define KERNEL(name) int device_##name(void **parameters)
#define PARAMETER(type, index) (*(type *)parameters[index])

enum {
    ALLOC = 0,
    TO = OMP2PTX_MAP_TO,
    FROM = OMP2PTX_MAP_FROM,
    TOFROM = TO | FROM,
    ALWAYS = OMP2PTX_MAP_ALWAYS,
    DELETE = OMP2PTX_MAP_DELETE,
    PRESENT = OMP2PTX_MAP_PRESENT,
    IMPLICIT = OMP2PTX_MAP_IMPLICIT
};

#define WHOLE(how, x) {.name = #x, .begin = &(x), .size = sizeof(x), .base = &(x), .flags = how}
#define MEMBER(how, s, m) \
    {.name = #s "." #m, .begin = &(s).m, .size = sizeof(s).m, .base = &(s), .container = &(s), \
     .flags = how}
#define SECTION(how, p, first, length) \
    {.name = #p, .begin = (p) + (first), .size = (length) * sizeof *(p), .base = (p), .flags = how}
#define POINTEE(how, p, first, length)                                               \
    {.name = #p, .begin = (p) + (first), .size = (length) * sizeof *(p), .base = (p), \
     .pointer = (void **)&(p), .flags = how}

#define VALUE(x) {#x, &(x), sizeof(x), OMP2PTX_ARG_VALUE, 0, 0}
#define PRIVATE_COPY(x) {#x, &(x), sizeof(x), OMP2PTX_ARG_COPY, 0, 0}
#define MAPPED(p, item) {#p, (p), 0, OMP2PTX_ARG_MAPPED, 0, item}
#define POINTER(p) {#p, (p), 0, OMP2PTX_ARG_POINTER, 0, 0}

#define LIST(type, ...)                           \
    ((struct omp2ptx_list){(type[]){__VA_ARGS__}, \
                           sizeof((type[]){__VA_ARGS__}) / sizeof(type), 0, 0})
#define MAPS(...) LIST(struct omp2ptx_map, __VA_ARGS__)
#define ARGUMENTS(...) LIST(struct omp2ptx_argument, __VA_ARGS__)
#define DEPENDENCES(...) LIST(struct omp2ptx_dependence, __VA_ARGS__)
#define NOTHING ((struct omp2ptx_list){0})

#define HERE                                                             \
    ({                                                                   \
        static const struct omp2ptx_site site = {"user.c", "", __LINE__}; \
        &site;                                                           \
    })
#define VARIANT(kernel)                                                                     \
    ({                                                                                      \
        static struct omp2ptx_variant variant = {.size = sizeof variant, .symbol = #kernel, \
                                                 .threads = 1};                             \
        &variant;                                                                           \
    })

static inline struct omp2ptx_construct construct(const struct omp2ptx_site *site, unsigned kind,
                                                 struct omp2ptx_list maps)
{
    return (struct omp2ptx_construct){.size = sizeof(struct omp2ptx_construct), .kind = kind,
                                      .site = site, .device = __omp2ptx_select(site, 1, 0, 0),
                                      .maps = maps};
}

static inline struct omp2ptx_launch launch_of(struct omp2ptx_variant *variant,
                                              struct omp2ptx_list arguments)
{
    return (struct omp2ptx_launch){.size = sizeof(struct omp2ptx_launch), .variant_count = 1,
                                   .variants = variant, .argument_count = arguments.count,
                                   .arguments = arguments.items};
}

static inline void run(const struct omp2ptx_site *site, unsigned kind, struct omp2ptx_list maps)
{
    struct omp2ptx_construct data = construct(site, kind, maps);
    __omp2ptx_run(&data);
}

static inline void run_launch(const struct omp2ptx_site *site, struct omp2ptx_launch launch,
                              struct omp2ptx_list maps)
{
    struct omp2ptx_construct region = construct(site, OMP2PTX_TARGET, maps);
    region.launch = &launch;
    __omp2ptx_run(&region);
}

static inline void *defer_launch(const struct omp2ptx_site *site, struct omp2ptx_launch launch,
                                 struct omp2ptx_list maps, struct omp2ptx_list dependences)
{
    struct omp2ptx_construct region = construct(site, OMP2PTX_TARGET, maps);
    region.launch = &launch;
    region.dependences = dependences;
    return __omp2ptx_defer(&region);
}

#define ENTER(...) run(HERE, OMP2PTX_ENTER_DATA, MAPS(__VA_ARGS__))
#define EXIT(...) run(HERE, OMP2PTX_EXIT_DATA, MAPS(__VA_ARGS__))
#define UPDATE(...) run(HERE, OMP2PTX_UPDATE, MAPS(__VA_ARGS__))
#define TARGET(kernel, maps, arguments) \
    run_launch(HERE, launch_of(VARIANT(kernel), arguments), maps)
#define NOWAIT(kernel, maps, arguments, dependences) \
    defer_launch(HERE, launch_of(VARIANT(kernel), arguments), maps, dependences)

/* The device's copy of an lvalue, which the fake driver lets the host read and write. */
#define ON_DEVICE(x) (*(__typeof__(&(x)))omp_get_mapped_ptr(&(x), omp_get_default_device()))
#define IS_PRESENT(x) omp_target_is_present(&(x), omp_get_default_device())

/* The runtime asks only for the optional symbols that a code mentions. */
#define TEST_CODE \
    "ptx\0 __omp2ptx_device __omp2ptx_initialize counter samples table function plugin_global"

/* Writable, so that a scenario can change it before the first launch. */
struct test_image {
    struct omp2ptx_image header;
    struct omp2ptx_code codes[8];
    char texts[8][128];
};

__attribute__((visibility("hidden"))) struct test_image __omp2ptx_image = {
    {.magic = OMP2PTX_IMAGE_MAGIC, .version = OMP2PTX_IMAGE_VERSION, .code_count = 1},
    {{OMP2PTX_CODE_PTX, 75, 0, offsetof(struct test_image, texts), sizeof TEST_CODE}},
    {TEST_CODE}};

/* An entry point that the runtime exports by name. */
#define EXPORTED(name) \
    ((__typeof__(name) *)dlsym(dlopen(OMP2PTX_SONAME, RTLD_NOW | RTLD_NOLOAD), #name))

#ifndef AS_LIBRARY
int main(int count, char **arguments)
{
    char name[128];
    CHECK(count > 1);
    snprintf(name, sizeof name, "scenario_%s", arguments[1]);
    void (*scenario)(char **) = (void (*)(char **))dlsym(RTLD_DEFAULT, name);
    CHECK(scenario);
    scenario(arguments + 2);
    puts("ok");
    return 0;
}
#endif

#endif
