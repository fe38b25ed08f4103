/* cuLaunchKernel: checks a launch as the CUDA driver does, and queues it. */
#include "launch.h"

#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "../include/omp2ptx_sim.h"

static __thread struct description {
    const struct omp2ptx_site *site;
    unsigned count;
    const struct omp2ptx_argument *arguments;
} next_description;

EXPORT omp2ptx_sim_describe_launch omp2ptxSimDescribeLaunch;

void omp2ptxSimDescribeLaunch(const struct omp2ptx_site *site, unsigned count,
                              const struct omp2ptx_argument *arguments)
{
    next_description = (struct description){site, count, arguments};
}

static void describe(struct launch *launch, const struct description *description)
{
    word count = launch->kernel->entry->parameter_count;
    launch->arguments = allocate_zeroed(count * sizeof *launch->arguments);
    for (unsigned i = 0; i < description->count && i < count; i++) {
        const struct omp2ptx_argument *argument = &description->arguments[i];
        launch->arguments[i] = (struct argument_name){intern(argument->name), argument->kind};
    }
    if (description->site) {
        launch->file = intern(description->site->file);
        launch->line = description->site->line;
    }
}

static void copy_parameters(struct launch *launch, void **values)
{
    const struct kernel_entry *entry = launch->kernel->entry;
    const int64_t *layout = entry->parameters;
    word count = entry->parameter_count;
    launch->parameter_bytes = count ? layout[2 * count - 2] + layout[2 * count - 1] : 0;
    launch->parameters = allocate_zeroed(launch->parameter_bytes + 32);
    for (word i = 0; i < count; i++)
        memcpy(launch->parameters + layout[2 * i], values[i], layout[2 * i + 1]);
}

/* The host program may have chosen another rounding, or to flush subnormals. */
static void run_queued_launch(struct operation *operation, CUcontext context)
{
    struct launch *launch = (struct launch *)operation;
    if (!context_status(context)) {
        fenv_t hosts;
        fegetenv(&hosts);
        fesetenv(FE_DFL_ENV);
        run_launch(launch);
        fesetenv(&hosts);
    }
    free(launch->parameters);
    free(launch->arguments);
}

static CUresult check_shape(CUfunction kernel, const unsigned grid[3], const unsigned shape[3],
                            unsigned shared_bytes)
{
    static const unsigned max_grid[3] = {0x7fffffff, 65535, 65535}, max_shape[3] = {1024, 1024, 64};
    const struct kernel_entry *entry = kernel->entry;
    for (int axis = 0; axis < 3; axis++) {
        if (!grid[axis] || grid[axis] > max_grid[axis])
            return refuse(CUDA_ERROR_INVALID_VALUE, "a grid has 1 to %u blocks along %c, not %u",
                          max_grid[axis], "xyz"[axis], grid[axis]);
        if (!shape[axis] || shape[axis] > max_shape[axis])
            return refuse(CUDA_ERROR_INVALID_VALUE, "a block has 1 to %u threads along %c, not %u",
                          max_shape[axis], "xyz"[axis], shape[axis]);
        if (entry->required[axis] && entry->required[axis] != shape[axis])
            return refuse(CUDA_ERROR_INVALID_VALUE, "%s needs %lu threads along %c, not %u",
                          entry->name, entry->required[axis], "xyz"[axis], shape[axis]);
    }
    unsigned threads = shape[0] * shape[1] * shape[2];
    if (threads > max_block_threads(kernel))
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s allows %u threads in a block, not %u",
                      entry->name, max_block_threads(kernel), threads);
    if (shared_bytes > kernel->max_dynamic_bytes)
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "%s allows %u bytes of dynamic shared memory, not %u", entry->name,
                      kernel->max_dynamic_bytes, shared_bytes);
    return CUDA_SUCCESS;
}

static CUresult check_clusters(const struct kernel_entry *entry, const unsigned grid[3])
{
    const word *cluster = entry->cluster;
    if (!cluster[0] && entry->needs_cluster)
        return refuse(SIM_ERROR_INVALID_CLUSTER_SIZE,
                      "%s has .explicitcluster, but no .reqnctapercluster", entry->name);
    for (int axis = 0; cluster[0] && axis < 3; axis++)
        if (grid[axis] % cluster[axis])
            return refuse(SIM_ERROR_INVALID_CLUSTER_SIZE,
                          "%s has clusters of %lu blocks along %c, which does not divide %u",
                          entry->name, cluster[axis], "xyz"[axis], grid[axis]);
    word size = cluster[0] * cluster[1] * cluster[2];
    if (size > MAX_CLUSTER_BLOCKS)
        return refuse(SIM_ERROR_INVALID_CLUSTER_SIZE, "a cluster has at most %d blocks, not %lu",
                      MAX_CLUSTER_BLOCKS, size);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    static uint64_t launch_count;
    const unsigned grid[3] = {grid_x, grid_y, grid_z}, shape[3] = {block_x, block_y, block_z};
    struct description description = next_description;
    next_description = (struct description){0};
    CUcontext context = current_context();
    CUresult status = context_status(context);
    if (status || (status = check_shape(kernel, grid, shape, shared_bytes)) ||
        (status = check_clusters(kernel->entry, grid)))
        return status;
    if (context != kernel->module->context)
        return refuse(SIM_ERROR_INVALID_CONTEXT, "%s belongs to another device",
                      kernel->entry->name);
    if (extra || (!parameters && kernel->entry->parameter_count))
        return refuse(CUDA_ERROR_INVALID_VALUE, "the simulator needs an array of parameters");

    struct launch *launch = allocate_zeroed(sizeof *launch);
    launch->operation.run = run_queued_launch;
    launch->context = context;
    launch->kernel = kernel;
    launch->checked = context->options.check;
    launch->stepped = context->options.trace || context->options.stats;
    memcpy(launch->grid, grid, sizeof grid);
    memcpy(launch->shape, shape, sizeof shape);
    launch->cluster_size = 1;
    for (int axis = 0; axis < 3; axis++) {
        word blocks = kernel->entry->cluster[axis];
        launch->cluster_size *= launch->cluster_shape[axis] = blocks ? blocks : 1;
    }
    launch->thread_count = block_x * block_y * block_z;
    launch->warp_count = (launch->thread_count + WARP_SIZE - 1) / WARP_SIZE;
    launch->block_count = (uint64_t)grid_x * grid_y * grid_z;
    launch->number = __atomic_add_fetch(&launch_count, 1, __ATOMIC_RELAXED);
    launch->dynamic_bytes = shared_bytes;
    launch->shared_bytes = kernel->shared[kernel->shared_count - 1].begin + shared_bytes;
    int blocks;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, launch->thread_count,
                                                shared_bytes);
    launch->resident_limit = MULTIPROCESSORS * blocks;
    describe(launch, &description);
    copy_parameters(launch, parameters);
    enqueue(context, stream, &launch->operation);
    return CUDA_SUCCESS;
}
