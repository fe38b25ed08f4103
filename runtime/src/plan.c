#include "plan.h"

#include "driver_table.h"

/* A wave is as many blocks as the device holds at once. */
enum {
    LEAGUE_WAVES = 4,        /* at most, for teams that share out a loop */
    UNKNOWN_TRIPS_WAVES = 4, /* where only the device knows the trip count */
    SCRATCH_WAVES = 4,       /* at most, since each team adds a partial result to combine */
    ASSUMED_TRIPS = 1024,    /* for an unknown count in a nest of several loops */
    TOLERATED_WASTE = 8,     /* a block stays wide while under one lane in this many is idle */
    ASSUMED_ROW = 32,        /* inner iterations, where the data decides: such rows are short */
    LONG_ROW_BATCHES = 16,   /* that each thread has before a row gets more than one warp */
    SMALL_BLOCK = 128,       /* smaller blocks cannot fill a multiprocessor */
    STACKED_WIDTH = 64,      /* of a block whose threads walk along z, so that it has several rows */
    SCRATCH_BUDGET = 256 << 20
};

static const size_t grid_limit[3] = {0x7fffffff, 0xffff, 0xffff};
static const size_t deepest_block = 64;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t at_least_one(size_t n)
{
    return n ? n : 1;
}

static size_t divide_up(size_t a, size_t b)
{
    return a / b + (a % b != 0);
}

/* A bound that is not positive is absent. */
static size_t bounded(size_t value, long bound)
{
    return bound > 0 ? smaller(value, (size_t)bound) : value;
}

static bool has_scratch(const struct omp2ptx_launch *launch)
{
    return launch->scratch_per_team || launch->scratch_per_thread;
}

static size_t wave(const struct request *request, size_t threads)
{
    struct kernel *kernel = request->kernel;
    size_t warps = divide_up(threads, WARP_SIZE);
    unsigned blocks = kernel->blocks_per_multiprocessor[warps - 1];
    if (blocks == 0) {
        int answer;
        DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, &answer, kernel->function,
               (int)smaller(warps * WARP_SIZE, kernel->max_threads),
               request->variant->shared_bytes);
        kernel->blocks_per_multiprocessor[warps - 1] = blocks = answer > 0 ? (unsigned)answer : 1;
    }
    return (size_t)blocks * (size_t)request->device->multiprocessors;
}

/* ---- Threads and teams ---- */

static size_t choose_threads(const struct request *request)
{
    const struct omp2ptx_launch *launch = request->launch;
    size_t threads = at_least_one(request->variant->threads);
    if (threads == 1)
        return 1;
    if (launch->num_threads > 0)
        threads = (size_t)launch->num_threads;
    else if (launch->thread_limit > 0)
        threads = (size_t)launch->thread_limit;
    threads = bounded(threads, launch->thread_limit);
    threads = bounded(threads, request->caller->teams_thread_limit);
    threads = smaller(threads, request->kernel->max_threads);

    /* A flat kernel with small blocks has long iterations, which even one warp is worth. */
    bool is_free = threads == request->variant->threads && threads <= SMALL_BLOCK &&
                   launch->num_threads <= 0 && launch->thread_limit <= 0 && launch->num_teams <= 0;
    if (is_free && request->variant->shape == OMP2PTX_SHAPE_FLAT && launch->trips[0] >= 0 &&
        request->variant->dimensions == 1 && request->caller->max_teams <= 0)
        while (threads > WARP_SIZE &&
               2 * divide_up((size_t)launch->trips[0], threads) <=
                   (size_t)request->device->multiprocessors)
            threads /= 2;

    /* Scratch memory takes teams away first, and threads only from the fewest teams allowed. */
    if (launch->scratch_per_thread) {
        size_t share = SCRATCH_BUDGET / (launch->num_teams > 0 ? (size_t)launch->num_teams : 1);
        share -= smaller(share, launch->scratch_per_team);
        threads = smaller(threads, at_least_one(share / launch->scratch_per_thread));
    }
    return threads;
}

static size_t scratch_per_block(const struct omp2ptx_launch *launch, size_t threads)
{
    size_t bytes;
    if (__builtin_mul_overflow(launch->scratch_per_thread, threads, &bytes) ||
        __builtin_add_overflow(launch->scratch_per_team, bytes, &bytes))
        return SIZE_MAX;
    return bytes;
}

/* The most blocks that a launch without `num_teams` may have. */
static size_t team_limit(const struct request *request, size_t threads)
{
    size_t limit = bounded(SIZE_MAX, request->caller->max_teams);
    if (request->variant->shape == OMP2PTX_SHAPE_WAVE)
        limit = smaller(limit, wave(request, threads));
    if (has_scratch(request->launch)) {
        limit = smaller(limit, SCRATCH_WAVES * wave(request, threads));
        limit = smaller(limit, SCRATCH_BUDGET / scratch_per_block(request->launch, threads));
    }
    return at_least_one(limit);
}

/* ---- Shapes. Each returns the number of blocks that would have work, or 0 if unknown. ---- */

static size_t shape_league(const struct request *request, size_t threads, struct plan *plan)
{
    long trips = request->launch->trips[0];
    size_t teams;
    if (request->launch->num_teams > 0)
        teams = (size_t)request->launch->num_teams;
    else if (trips >= 0)
        teams = smaller(at_least_one((size_t)trips), LEAGUE_WAVES * wave(request, threads));
    else if (request->caller->max_teams > 0)
        teams = (size_t)request->caller->max_teams;
    else
        teams = (size_t)request->device->multiprocessors;
    if (request->launch->num_teams <= 0)
        teams = smaller(teams, team_limit(request, threads));
    plan->grid[0] = (unsigned)teams;
    return trips > 0 ? (size_t)trips : 0;
}

/* How many of `threads` to lay along a dimension with work for `lanes` of them. Halves the count
 * while half is enough and, down to `narrowest`, while too many lanes would be idle. */
static size_t choose_width(size_t threads, size_t lanes, size_t narrowest)
{
    size_t width = threads;
    while (width % 2 == 0) {
        size_t idle = (width - lanes % width) % width;
        if (width / 2 < lanes && (width / 2 < narrowest || idle <= lanes / TOLERATED_WASTE))
            break;
        width /= 2;
    }
    return width;
}

static void split_block(size_t threads, unsigned dimensions, bool stacked, const size_t lanes[3],
                        unsigned block[3])
{
    size_t widest = stacked && threads % STACKED_WIDTH == 0 ? STACKED_WIDTH : threads;
    size_t x = dimensions > 1 ? choose_width(widest, lanes[0], WARP_SIZE) : threads;
    size_t y = dimensions > 2 ? choose_width(threads / x, lanes[1], 1) : threads / x;
    while (threads / x / y > deepest_block)
        y *= 2;
    block[0] = (unsigned)x;
    block[1] = (unsigned)y;
    block[2] = (unsigned)(threads / x / y);
}

static size_t largest_divisor(size_t number, size_t at_most)
{
    size_t divisor = smaller(number, at_most);
    while (number % divisor != 0)
        divisor--;
    return divisor;
}

/* Exactly `teams` blocks: the outer dimensions take what they can use, and x the rest. */
static void split_teams(size_t teams, const size_t blocks[3], unsigned grid[3])
{
    for (int d = 2; d > 0; d--) {
        grid[d] = (unsigned)largest_divisor(teams, smaller(blocks[d], grid_limit[d]));
        teams /= grid[d];
    }
    grid[0] = (unsigned)teams;
}

static size_t shape_flat(const struct request *request, size_t threads, struct plan *plan)
{
    const struct omp2ptx_launch *launch = request->launch;
    const struct omp2ptx_variant *variant = request->variant;
    unsigned dimensions = (unsigned)smaller(at_least_one(variant->dimensions), 3);
    size_t lanes[3] = {1, 1, 1}, blocks[3], useful = 1;
    bool known = true;
    for (unsigned d = 0; d < dimensions; d++) {
        size_t trips = (size_t)launch->trips[d];
        if (launch->trips[d] < 0) {
            known = false;
            trips = dimensions == 1 ? PTRDIFF_MAX : ASSUMED_TRIPS;
        }
        lanes[d] = at_least_one(divide_up(trips, at_least_one(variant->per_thread[d])));
    }
    split_block(threads, dimensions, variant->per_thread[2] > 1, lanes, plan->block);
    for (int d = 0; d < 3; d++) {
        blocks[d] = smaller(divide_up(lanes[d], plan->block[d]), grid_limit[d]);
        useful *= blocks[d];
    }

    if (launch->num_teams > 0) {
        split_teams((size_t)launch->num_teams, blocks, plan->grid);
    } else {
        size_t limit = team_limit(request, threads);
        if (!known)
            limit = smaller(limit, UNKNOWN_TRIPS_WAVES * wave(request, threads));
        for (int d = 0; d < 3; d++) {
            plan->grid[d] = (unsigned)smaller(blocks[d], limit);
            limit /= plan->grid[d];
        }
    }
    /* A kernel that takes several planes at a time does not stride over the grid. */
    for (int d = 0; d < 3 && variant->per_thread[2] > 1; d++)
        known &= (size_t)plan->grid[d] * plan->block[d] >= lanes[d];
    return known ? useful : 0;
}

/* Each of the three steps widens a row's group: until its accesses coalesce, while the row is
 * long, and while the rows are too few to fill the device. */
static size_t choose_lanes(const struct request *request, size_t rows, size_t most, bool alone)
{
    const struct omp2ptx_variant *variant = request->variant;
    long trips = request->launch->trips[2];
    size_t batch = at_least_one(variant->per_thread[0]), usual = smaller(variant->threads, most);
    size_t lanes = alone ? WARP_SIZE : WARP_SIZE / at_least_one(variant->per_thread[1]);
    size_t inner = trips >= 0 ? (size_t)trips : lanes < WARP_SIZE ? ASSUMED_ROW : ASSUMED_TRIPS;
    size_t capacity = wave(request, usual) * usual;
    while (lanes < (alone ? smaller(SMALL_BLOCK, most) : WARP_SIZE) && lanes * batch < inner)
        lanes *= 2;
    while (lanes < usual && lanes * batch * LONG_ROW_BATCHES < inner)
        lanes *= 2;
    while (lanes < most && 2 * lanes <= inner && rows <= capacity / (2 * lanes))
        lanes *= 2;
    return lanes;
}

static void shape_rows(const struct request *request, struct plan *plan)
{
    const struct omp2ptx_launch *launch = request->launch;
    size_t allowed = bounded(request->kernel->max_threads, launch->thread_limit);
    allowed = bounded(bounded(allowed, launch->num_threads), request->caller->teams_thread_limit);
    size_t most = WARP_SIZE;
    while (2 * most <= allowed)
        most *= 2;

    bool known = launch->trips[0] >= 0 && launch->trips[1] >= 0;
    size_t rows = SIZE_MAX;
    if (known && __builtin_mul_overflow(launch->trips[0], launch->trips[1], &rows))
        rows = SIZE_MAX;
    /* Where the number of teams is given, each block must be one team. */
    bool alone = request->variant->dimensions < 2 || launch->num_teams > 0 ||
                 request->caller->max_teams > 0;
    size_t lanes = choose_lanes(request, bounded(rows, launch->num_teams), most, alone);
    size_t threads = smaller(request->variant->threads, most);
    threads = alone || lanes > WARP_SIZE ? lanes : threads;

    size_t limit = smaller(team_limit(request, threads), grid_limit[0]);
    if (!known)
        limit = smaller(limit, UNKNOWN_TRIPS_WAVES * wave(request, threads));
    size_t teams = smaller(at_least_one(divide_up(rows, threads / lanes)), limit);
    plan->grid[0] = (unsigned)(launch->num_teams > 0 ? (size_t)launch->num_teams : teams);
    plan->block[0] = (unsigned)lanes;
    plan->block[1] = (unsigned)(threads / lanes);
    plan->full_blocks = allowed >= WARP_SIZE && lanes > 1;
}

static size_t scratch_bytes(const struct omp2ptx_launch *launch, size_t teams, size_t threads)
{
    size_t bytes;
    if (__builtin_mul_overflow(scratch_per_block(launch, threads), teams, &bytes) ||
        bytes > PTRDIFF_MAX)
        fail("the private data of %zu teams of %zu threads is impossibly large", teams, threads);
    return divide_up(OMP2PTX_SCRATCH_HEADER + bytes, BLOCK_ALIGNMENT) * BLOCK_ALIGNMENT;
}

static size_t count_tiles(const struct omp2ptx_launch *launch,
                          const struct omp2ptx_variant *variant)
{
    size_t tiles = 1;
    for (int d = 0; d < 3; d++)
        tiles *= divide_up((size_t)launch->trips[d], variant->per_thread[d]);
    return tiles;
}

size_t plan_tiles_cost(const struct request *request, const struct omp2ptx_variant *variant)
{
    size_t multiprocessors = (size_t)request->device->multiprocessors;
    return divide_up(count_tiles(request->launch, variant), multiprocessors) * variant->block_cost;
}

struct plan plan_launch(const struct request *request)
{
    const struct omp2ptx_launch *launch = request->launch;
    if (request->variant->shape == OMP2PTX_SHAPE_TILES)
        return (struct plan){.grid = {(unsigned)count_tiles(launch, request->variant), 1, 1},
                             .block = {request->variant->threads, 1, 1}};
    if (launch->num_teams < 0 || launch->num_teams > (long)grid_limit[0])
        fail("num_teams is %ld; it must be from 1 to %zu", launch->num_teams, grid_limit[0]);
    if (launch->thread_limit < 0 || launch->num_threads < 0)
        fail("%s must be positive", launch->thread_limit < 0 ? "thread_limit" : "num_threads");

    size_t threads = choose_threads(request), useful_blocks = 1;
    struct plan plan = {.grid = {1, 1, 1}, .block = {(unsigned)threads, 1, 1}};
    unsigned shape = request->variant->shape;
    if (shape == OMP2PTX_SHAPE_FLAT || shape == OMP2PTX_SHAPE_WAVE)
        useful_blocks = shape_flat(request, threads, &plan);
    else if (shape == OMP2PTX_SHAPE_LEAGUE)
        useful_blocks = shape_league(request, threads, &plan);

    if (shape == OMP2PTX_SHAPE_ROWS)
        shape_rows(request, &plan);
    else
        plan.full_blocks = threads == request->variant->threads &&
                           (shape == OMP2PTX_SHAPE_WAVE || useful_blocks >= wave(request, threads));
    if (has_scratch(launch))
        plan.scratch_bytes =
            scratch_bytes(launch, (size_t)plan.grid[0] * plan.grid[1] * plan.grid[2],
                          (size_t)plan.block[0] * plan.block[1] * plan.block[2]);
    return plan;
}
