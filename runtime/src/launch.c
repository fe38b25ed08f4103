#include "launch.h"

#include <stdio.h>

#include "arguments.h"
#include "driver_table.h"
#include "events.h"
#include "product.h"
#include "tuning.h"

static const unsigned known_guards = OMP2PTX_GUARD_NO_ALIAS | OMP2PTX_GUARD_FULL_BLOCKS |
                                     OMP2PTX_GUARD_SMALL_EXTENTS | OMP2PTX_GUARD_ALIGNED;

/* Completes the request with the first variant whose guards hold, and returns its plan. */
static struct plan choose_variant(struct stream *stream, struct request *request)
{
    const struct omp2ptx_launch *launch = request->launch;
    char *next = (char *)launch->variants;
    for (unsigned i = 0; i < launch->variant_count; i++) {
        struct omp2ptx_variant *variant = (struct omp2ptx_variant *)next;
        next += variant->size;
        if (variant->guards & ~known_guards ||
            (variant->guards & OMP2PTX_GUARD_SMALL_EXTENTS &&
             !arguments_are_small(stream, launch)) ||
            (variant->guards & OMP2PTX_GUARD_ALIGNED && !arguments_are_aligned(stream, launch)) ||
            (variant->guards & OMP2PTX_GUARD_NO_ALIAS && !arguments_are_disjoint(stream, launch)))
            continue;
        if (variant->shape == OMP2PTX_SHAPE_TILES)
            variant = tuning_choose(stream, request);
        request->variant = variant;
        request->kernel = registry_kernel(stream, request->caller->binary, variant);
        struct plan plan = plan_launch(request);
        if (!(variant->guards & OMP2PTX_GUARD_FULL_BLOCKS) || plan.full_blocks)
            return plan;
    }
    fail("none of this region's %u kernels can run with these arguments", launch->variant_count);
}

/* Kernels leave the header zero, so it is cleared only when the memory is new. */
CUdeviceptr launch_scratch(struct stream *stream, size_t size)
{
    static const char name[] = "the runtime's scratch memory";
    if (stream->scratch && stream->scratch->size >= size)
        return stream->scratch->address;
    struct block *outgrown = stream->scratch;
    stream->scratch = NULL;
    if (outgrown)
        pool_free(&stream->device->pool, outgrown);
    stream->scratch = device_allocate(stream->device, size, name, false);
    if (driver.describe_memory)
        driver.describe_memory(stream->scratch->address, size, NULL, name, 0, NULL);
    ON_STREAM(stream, cuMemsetD8Async, stream->scratch->address, 0, OMP2PTX_SCRATCH_HEADER);
    return stream->scratch->address;
}

static CUresult start_kernel(struct stream *stream, const struct request *request,
                             const struct plan *plan, void **parameters)
{
    const struct omp2ptx_launch *launch = request->launch;
    if (driver.describe_launch)
        driver.describe_launch(current_site, launch ? launch->argument_count : 0,
                               launch ? launch->arguments : NULL);
    return driver.cuLaunchKernel(request->kernel->function, plan->grid[0], plan->grid[1],
                                 plan->grid[2], plan->block[0], plan->block[1], plan->block[2],
                                 request->variant->shared_bytes, stream->handle, parameters, NULL);
}

void launch_kernel(struct stream *stream, const struct request *request, const struct plan *plan,
                   void **parameters, bool is_trial)
{
    if (request->kernel->prints)
        fflush(stdout);
    if (!is_trial)
        event_record(&(struct event){.kind = EVENT_LAUNCH,
                                     .device = stream->device->number,
                                     .name = request->variant->symbol,
                                     .grid = plan->grid,
                                     .block = plan->block});

    CUresult result = start_kernel(stream, request, plan, parameters);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) { /* for the threads' stacks */
        pool_trim(&stream->device->pool);
        result = start_kernel(stream, request, plan, parameters);
    }
    stream_check(stream, result, "cuLaunchKernel");
    stream->ran_kernel = true;
}

static void queue_product(struct stream *stream, struct request *request)
{
    struct omp2ptx_product product = product_pack(stream, request);
    struct omp2ptx_launch launch = *request->launch;
    launch.product = &product;
    struct request packed = *request;
    packed.launch = &launch;
    struct omp2ptx_variant *variant = tuning_choose(stream, &packed);
    packed.variant = variant;
    packed.kernel = registry_kernel(stream, request->caller->binary, variant);
    product_start(stream, &packed, false);
}

void launch_queue(struct stream *stream, const struct omp2ptx_caller *caller,
                  const struct omp2ptx_launch *launch)
{
    struct request request = {.launch = launch, .caller = caller, .device = stream->device};
    arguments_copy(stream, launch);
    if (product_of(launch)) {
        queue_product(stream, &request);
        return;
    }
    struct plan plan = choose_variant(stream, &request);
    if (plan.scratch_bytes > 0)
        arguments_add_scratch(stream, launch, launch_scratch(stream, plan.scratch_bytes));
    launch_kernel(stream, &request, &plan, stream->parameter_addresses.items, false);
}
