#include "deferred.h"

#include <stdlib.h>
#include <string.h>

#include "construct.h"
#include "graph.h"
#include "list.h"
#include "registry.h"

enum { VALUE_ALIGNMENT = 16 };

/* One allocation: this, then the maps, the arguments and the arguments' values. */
struct deferred {
    struct omp2ptx_caller caller;
    struct omp2ptx_construct construct;
    struct omp2ptx_launch launch;
    struct omp2ptx_tuning tuning;
    struct omp2ptx_product product;
    _Alignas(VALUE_ALIGNMENT) char storage[];
};

static size_t padded(size_t size)
{
    return (size + VALUE_ALIGNMENT - 1) & -(size_t)VALUE_ALIGNMENT;
}

static bool is_captured(const struct omp2ptx_argument *argument)
{
    return argument->kind == OMP2PTX_ARG_VALUE || argument->kind == OMP2PTX_ARG_COPY;
}

static size_t storage_size(const struct omp2ptx_construct *construct)
{
    const struct omp2ptx_launch *launch = construct->launch;
    size_t size = padded(construct->maps.count * sizeof(struct omp2ptx_map));
    if (!launch)
        return size;
    size += padded(launch->argument_count * sizeof *launch->arguments);
    for (unsigned i = 0; i < launch->argument_count; i++)
        if (is_captured(&launch->arguments[i]))
            size += padded(launch->arguments[i].size);
    return size;
}

static void *store(char **next, const void *bytes, size_t size)
{
    char *place = *next;
    if (size > 0)
        memcpy(place, bytes, size);
    *next += padded(size);
    return place;
}

static struct deferred *capture(const struct omp2ptx_caller *caller,
                                const struct omp2ptx_construct *construct)
{
    struct deferred *deferred = allocate_host(sizeof *deferred + storage_size(construct));
    char *next = deferred->storage;
    size_t count = construct->maps.count;
    deferred->caller = *caller;
    deferred->construct = *construct;
    deferred->construct.dependences = (struct omp2ptx_list){0};
    deferred->construct.maps = (struct omp2ptx_list){
        store(&next, construct->maps.items, count * sizeof(struct omp2ptx_map)), count, count, 0};

    const struct omp2ptx_launch *launch = construct->launch;
    if (launch) {
        struct omp2ptx_argument *arguments =
            store(&next, launch->arguments, launch->argument_count * sizeof *arguments);
        for (unsigned i = 0; i < launch->argument_count; i++)
            if (is_captured(&arguments[i]))
                arguments[i].address = store(&next, arguments[i].address, arguments[i].size);
        memcpy(&deferred->launch, launch,
               launch->size < sizeof *launch ? launch->size : sizeof *launch);
        deferred->launch.arguments = arguments;
        if (launch->tuning)
            deferred->launch.tuning =
                memcpy(&deferred->tuning, launch->tuning, sizeof *launch->tuning);
        if (deferred->launch.product)
            deferred->launch.product =
                memcpy(&deferred->product, launch->product, sizeof *launch->product);
        deferred->construct.launch = &deferred->launch;
    }
    return deferred;
}

/* The driver starts and loads code on the program's thread, so that its exit handlers are in
 * place before the graph's, and so that a failure to load is reported at once. */
static void prepare_device(const struct omp2ptx_caller *caller,
                           const struct omp2ptx_construct *construct)
{
    struct stream *stream = registry_open_device(construct->device);
    if (construct->launch && construct->launch->variant_count > 0)
        registry_kernel(stream, caller->binary, construct->launch->variants);
    stream_close(stream);
}

static void run(void *argument)
{
    struct deferred *deferred = argument;
    construct_run_deferred(&deferred->caller, &deferred->construct);
}

void *deferred_create(const struct omp2ptx_caller *caller, struct omp2ptx_construct *construct,
                      int in_parallel)
{
    current_site = construct->site;
    if (construct->device != OMP2PTX_HOST)
        prepare_device(caller, construct);
    struct deferred *deferred = capture(caller, construct);
    list_free(&construct->maps);
    if (in_parallel)
        list_free(&construct->dependences);
    else
        graph_submit(run, deferred, &construct->dependences);
    current_site = NULL;
    return in_parallel ? deferred : NULL;
}

void deferred_finish(void *deferred)
{
    if (!deferred)
        return;
    struct cleanup cleanup;
    cleanup_push(&cleanup, free, deferred);
    run(deferred);
    cleanup_pop(&cleanup);
    free(deferred);
}
