#include "product.h"

#include <limits.h>

#include "driver_table.h"
#include "launch.h"
#include "tensor_maps.h"

enum {
    VECTOR_BYTES = 16,
    PACK_SIDE = 64,
    PACKED = INT_MAX, /* for a view's argument: its offset is an address */
    MAX_SPLITS = 15,  /* a summing warp's counter has four bits of the scratch header */
    MAX_COUNTERS = 2 * OMP2PTX_SCRATCH_HEADER,
    SPLIT_CYCLES = 2500,   /* to store partial sums and count them */
    SUM_BYTES_A_CYCLE = 48 /* that one block then reads */
};

static const long stride_limit = 1l << 40;

struct division {
    size_t tiles, splits, clusters, cost;
};

static size_t round_up(size_t value, size_t multiple)
{
    return (value + multiple - 1) / multiple * multiple;
}

static size_t parts(size_t whole, size_t part)
{
    return round_up(whole, part) / part;
}

const struct omp2ptx_product *product_of(const struct omp2ptx_launch *launch)
{
    return launch->size > offsetof(struct omp2ptx_launch, product) ? launch->product : NULL;
}

/* ---- Views ---- */

static CUdeviceptr address_of(const struct stream *stream, const struct omp2ptx_view *view)
{
    const CUdeviceptr *arguments = stream->parameters.items;
    return (view->argument == PACKED ? 0 : arguments[view->argument]) + (CUdeviceptr)view->offset;
}

/* Whether its rows are whole aligned vectors, in increasing order. A bulk store would write past
 * the end of any other row. */
static bool moves_in_vectors(const struct stream *stream, const struct omp2ptx_view *view)
{
    bool fits = view->strides[0] == view->element_size &&
                address_of(stream, view) % VECTOR_BYTES == 0 &&
                view->counts[0] * view->element_size % VECTOR_BYTES == 0;
    for (unsigned d = 1; d < view->rank; d++)
        fits &= view->strides[d] > 0 && view->strides[d] < stride_limit &&
                view->strides[d] % VECTOR_BYTES == 0;
    return fits;
}

static void pack(struct stream *stream, const struct request *request, struct omp2ptx_view *view)
{
    struct omp2ptx_view packed = *view;
    size_t size = view->element_size, row = round_up((size_t)view->counts[0] * size, VECTOR_BYTES);
    size_t bytes = row > TILE_ROW_BYTES ? round_up(row, TILE_ROW_BYTES) : row;
    packed.counts[0] = (long)(row / size);
    packed.strides[0] = (long)size;
    for (unsigned d = 1; d < OMP2PTX_MAX_RANK; d++) {
        packed.strides[d] = (long)bytes;
        if (__builtin_mul_overflow(bytes, view->counts[d], &bytes) || bytes >= (size_t)stride_limit)
            fail("'%s' is too large to copy into a form that tensor cores can read", view->name);
    }
    CUdeviceptr to = stream_temporary(stream, bytes, "a packed operand");
    packed.argument = PACKED;
    packed.offset = (long)to;

    long *counts = view->counts, *strides = view->strides;
    size_t squares = parts((size_t)counts[0], PACK_SIDE) * parts((size_t)counts[1], PACK_SIDE);
    struct request own = {.variant = view->packer,
                          .kernel = registry_kernel(stream, request->caller->binary, view->packer)};
    struct plan plan = {.grid = {(unsigned)(squares * counts[2] * counts[3] * counts[4]), 1, 1},
                        .block = {view->packer->threads, 1, 1}};
    if (view->flags & OMP2PTX_VIEW_COMPUTED) {
        unsigned count = request->launch->argument_count;
        void *parameters[count + 2];
        for (unsigned i = 0; i < count; i++)
            parameters[i] = ((void **)stream->parameter_addresses.items)[i];
        parameters[count] = &to;
        parameters[count + 1] = &packed.strides[1];
        launch_kernel(stream, &own, &plan, parameters, false);
    } else {
        CUdeviceptr from = address_of(stream, view);
        void *parameters[] = {&to,         &packed.strides[1], &from,       &counts[0],
                              &counts[1],  &counts[2],         &counts[3],  &strides[0],
                              &strides[1], &strides[2],        &strides[3], &strides[4]};
        launch_kernel(stream, &own, &plan, parameters, false);
    }
    *view = packed;
}

struct omp2ptx_product product_pack(struct stream *stream, const struct request *request)
{
    struct omp2ptx_product product = *request->launch->product;
    for (struct omp2ptx_view *view = product.views; view < product.views + product.view_count;
         view++) {
        for (unsigned d = 1; d < OMP2PTX_MAX_RANK; d++) {
            view->counts[d] = d < view->rank ? view->counts[d] : 1;
            if (view->counts[d] == 1) /* any stride is right, so take one that is allowed */
                view->strides[d] = (long)round_up(
                    (size_t)view->counts[0] * view->element_size, VECTOR_BYTES);
        }
        if (view->flags & OMP2PTX_VIEW_COMPUTED ||
            !(view->flags & OMP2PTX_VIEW_WRITTEN || moves_in_vectors(stream, view)))
            pack(stream, request, view);
    }
    return product;
}

/* ---- Sharing out the work ---- */

static const struct omp2ptx_product_shape *shape_of(const struct omp2ptx_launch *launch,
                                                    const struct omp2ptx_variant *variant)
{
    size_t number = (size_t)((const char *)variant - (char *)launch->variants) / variant->size;
    return &launch->product->shapes[number];
}

/* The quickest way. A tile's steps are split only among blocks that would otherwise be idle. */
static struct division divide(const struct request *request, const struct omp2ptx_variant *variant)
{
    const struct omp2ptx_launch *launch = request->launch;
    const struct omp2ptx_product_shape *shape = shape_of(launch, variant);
    size_t tiles = 1, steps = (size_t)launch->product->steps;
    for (int d = 0; d < 3; d++)
        tiles *= parts((size_t)launch->trips[d], variant->per_thread[d]);
    size_t room = (size_t)request->device->multiprocessors / shape->cluster;
    size_t waves = parts(tiles, room ? room : 1);
    struct division best = {tiles, 1, shape->persistent ? parts(tiles, waves) : tiles,
                            waves * (steps * shape->step_cost + variant->block_cost)};
    if (!shape->summing_warps || tiles * shape->cluster * shape->summing_warps > MAX_COUNTERS)
        return best;
    for (size_t splits = 2; splits <= MAX_SPLITS && splits <= steps && tiles * splits <= room;
         splits++) {
        size_t cost = parts(steps, splits) * shape->step_cost + variant->block_cost +
                      SPLIT_CYCLES + (splits + 1) * shape->sum_bytes / SUM_BYTES_A_CYCLE;
        if (cost < best.cost)
            best = (struct division){tiles, splits, tiles * splits, cost};
    }
    return best;
}

size_t product_cost(const struct request *request, const struct omp2ptx_variant *variant)
{
    return divide(request, variant).cost;
}

void product_start(struct stream *stream, const struct request *request, bool is_trial)
{
    const struct omp2ptx_launch *launch = request->launch;
    const struct omp2ptx_product *product = launch->product;
    const struct omp2ptx_product_shape *shape = shape_of(launch, request->variant);
    struct division division = divide(request, request->variant);

    const void *parameters[launch->argument_count + OMP2PTX_MAX_VIEWS * OMP2PTX_MAX_RANK + 3];
    unsigned count = 0, mapped = 0, splits = (unsigned)division.splits;
    for (; count < launch->argument_count; count++)
        parameters[count] = ((void **)stream->parameter_addresses.items)[count];
    CUtensorMap maps[OMP2PTX_MAX_VIEWS] = {0};
    CUdeviceptr addresses[OMP2PTX_MAX_VIEWS];
    for (unsigned i = 0; i < product->view_count; i++) {
        const struct omp2ptx_view *view = &product->views[i];
        addresses[i] = address_of(stream, view);
        parameters[count++] = product->takes_maps ? (void *)&maps[i] : &addresses[i];
        for (unsigned d = 1; d < view->rank && !product->takes_maps; d++)
            parameters[count++] = &view->strides[d];
        if (product->takes_maps && shape->box_rows[i] && moves_in_vectors(stream, view)) {
            tensor_map_encode(&maps[i], view, addresses[i], shape->box_rows[i]);
            tensor_map_mend(&maps[i], view, request->device->capability);
            mapped |= 1u << i;
        }
    }
    struct plan plan = {.grid = {(unsigned)(division.clusters * shape->cluster), 1, 1},
                        .block = {request->variant->threads, 1, 1}};
    CUdeviceptr scratch = 0;
    if (splits > 1)
        scratch = launch_scratch(stream, OMP2PTX_SCRATCH_HEADER +
                                             (size_t)plan.grid[0] * shape->sum_bytes);
    parameters[count++] = &mapped;
    parameters[count++] = &splits;
    parameters[count++] = &scratch;
    launch_kernel(stream, request, &plan, (void **)parameters, is_trial);
}
