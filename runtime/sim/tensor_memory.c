/* Tensor memory: 128 lanes of 512 cells for each block, allocated by the column. An address there
 * holds a lane above a column, of 16 bits each. */
#include <stdlib.h>
#include <string.h>

#include "matrix.h"
#include "report.h"

enum { LANES = 128, COLUMNS = 512, UNIT = 32, CELL_BYTES = 4 };
enum { TENSOR_BYTES = LANES * COLUMNS * CELL_BYTES };

struct tensor_memory {
    struct storage storage;
    uint32_t taken; /* a bit for each unit of columns */
    unsigned allocations, frees, last_columns;
    unsigned cta_group; /* 0 until an instruction names one */
    bool relinquished;
    struct thread *allocator;
    const struct site *site;
};

/* What one thread loads or stores. The cells move at once; only the claim on them is in flight. */
struct cell_move {
    struct flight flight;
    unsigned count;
    word addresses[];
};

static struct tensor_memory *tensor_memory_of(struct block *block)
{
    struct engines *engines = engines_of(block);
    const struct launch *launch = block->threads->launch;
    if (!engines->tensor_memory) {
        struct tensor_memory *memory = engines->tensor_memory = allocate_zeroed(sizeof *memory);
        void *room = allocate_zeroed(staging_bytes(launch, TENSOR_BYTES));
        memory->storage = staging_at(launch, memset(room, POISON, TENSOR_BYTES), TENSOR_BYTES);
    }
    return engines->tensor_memory;
}

struct block *paired_block(SIM_AT)
{
    struct tensor_memory *memory = tensor_memory_of(thread->block);
    unsigned cta_group = site->detail & DETAIL_PAIRED ? 2 : 1, peer = thread->block->rank ^ 1;
    if (memory->cta_group && memory->cta_group != cta_group)
        fail_at(thread, site, "all of a kernel's tcgen05 instructions need the same .cta_group");
    if ((memory->cta_group = cta_group) == 1)
        return NULL;
    if (thread->launch->cluster_size % 2)
        fail_at(thread, site, ".cta_group::2 needs clusters with an even number of blocks");
    return thread->block->cluster->blocks[peer];
}

static uint32_t units_of(word column, word count)
{
    return (2u << (column + count - 1) / UNIT) - (1u << column / UNIT);
}

struct place locate_cells(SIM_AT, struct block *block, word lane, word column, word count,
                          word *address)
{
    const struct tensor_memory *memory = tensor_memory_of(block);
    if (lane >= LANES)
        fail_at(thread, site, "tensor memory has no lane %lu", lane);
    if (column + count > COLUMNS || units_of(column, count) & ~memory->taken)
        fail_at(thread, site, "team %lu has not allocated columns %lu to %lu of its tensor memory",
                block->index, column, column + count - 1);
    word offset = (lane * COLUMNS + column) * CELL_BYTES;
    *address = (word)TAG_TENSOR << TAG_SHIFT | offset;
    return (struct place){storage_at(&memory->storage, offset), SPACE_TENSOR, .block = block};
}

void load_cells(SIM_AT, word address, const struct place *place, unsigned count,
                struct fragment *cells)
{
    uint32_t room[MAX_COLUMNS * (2 + CELL_BYTES)];
    struct storage staging = staging_at(thread->launch, room, count * CELL_BYTES);
    fetch_bytes(thread, site, address, count * CELL_BYTES, place, staging);
    for (unsigned i = 0; i < count; i++) {
        uint32_t undefined = staging.defined ? ~room[count + i] : 0;
        uint32_t origin =
            undefined ? staging.origins[i * CELL_BYTES + __builtin_ctz(undefined) / 8] : 0;
        cells[i] = (struct fragment){room[i], undefined, origin};
    }
}

void store_cells(const struct place *place, unsigned count, const struct fragment *cells)
{
    const struct storage *storage = &place->storage;
    for (unsigned i = 0; i < count; i++) {
        ((uint32_t *)storage->bytes)[i] = cells[i].bits;
        if (storage->defined)
            ((uint32_t *)storage->defined)[i] = ~cells[i].undefined;
        for (unsigned j = 0; storage->defined && cells[i].undefined && j < CELL_BYTES; j++)
            storage->origins[i * CELL_BYTES + j] = cells[i].origin;
    }
}

static void require_columns(SIM_AT, word columns)
{
    if (columns < UNIT || columns > COLUMNS || columns & (columns - 1))
        fail_at(thread, site, "tensor memory comes in 32, 64, 128, 256 or 512 columns, not %lu",
                columns);
}

/* It takes the last columns that are free, so that no kernel comes to count on column 0. */
static void allocate_columns(struct warp *warp, lane_mask lanes, const struct site *site)
{
    (void)lanes;
    struct thread *thread = warp->lanes;
    struct tensor_memory *memory = tensor_memory_of(thread->block);
    word result = thread->uniform[0], columns = thread->uniform[1];
    require_columns(thread, site, columns);
    if (memory->relinquished)
        fail_at(thread, site, "the team has given up its right to allocate tensor memory");
    if (memory->allocations && columns > memory->last_columns)
        fail_at(thread, site,
                "an allocation of tensor memory cannot be larger than the one before");
    int32_t column = COLUMNS - columns;
    while (column >= 0 && units_of(column, columns) & memory->taken)
        column -= columns;
    if (column < 0)
        fail_at(thread, site, "deadlock: the team has left no %lu columns of tensor memory",
                columns);
    memory->taken |= units_of(column, columns);
    memory->allocations++;
    memory->last_columns = columns;
    memory->allocator = thread;
    memory->site = site;
    clear_loaded_shadow(thread);
    memcpy(sim_write(thread, site, result), &column, sizeof column);
    FOR_EACH_LANE (lane, thread->launch->checked ? lanes : 0)
        clock_learn(thread->launch, &warp->lanes[lane].clocks.of[KNOWN], stamp_now(thread));
    if (thread->launch->checked)
        tick(thread->launch);
}

void sim_tensor_allocate(SIM_AT, word result, word columns)
{
    struct block *peer = paired_block(thread, site);
    thread->uniform[0] = result;
    thread->uniform[1] = columns;
    meet_whole_warp(thread, site, allocate_columns, NULL);
    while (peer &&
           tensor_memory_of(peer)->allocations < tensor_memory_of(thread->block)->allocations)
        wait_a_round(thread, site, "the other block of the pair to allocate");
}

/* Freeing counts as a write, so that whatever still uses the columns is seen to race with it. */
static void free_columns(struct warp *warp, lane_mask lanes, const struct site *site)
{
    (void)lanes;
    struct thread *thread = warp->lanes;
    word column = thread->uniform[0], columns = thread->uniform[1], address;
    require_columns(thread, site, columns);
    if (column % columns)
        fail_at(thread, site, "no allocation of %lu columns starts at %#lx", columns, column);
    for (unsigned lane = 0; lane < LANES; lane++) {
        struct place place =
            locate_cells(thread, site, thread->block, lane, column, columns, &address);
        if (thread->launch->checked) {
            check_race(thread, site, address, columns * CELL_BYTES, &place, WRITE);
            memset(place.storage.defined, 0, columns * CELL_BYTES);
        }
    }
    tensor_memory_of(thread->block)->taken &= ~units_of(column, columns);
    tensor_memory_of(thread->block)->frees++;
}

void sim_tensor_free(SIM_AT, word address, word columns)
{
    struct block *peer = paired_block(thread, site);
    thread->uniform[0] = address;
    thread->uniform[1] = columns;
    land_tensor_products(thread->block);
    if (peer)
        land_tensor_products(peer);
    meet_whole_warp(thread, site, free_columns, NULL);
    while (peer && tensor_memory_of(peer)->frees < tensor_memory_of(thread->block)->frees)
        wait_a_round(thread, site, "the other block of the pair to free its tensor memory");
}

void sim_tensor_relinquish(SIM_AT)
{
    paired_block(thread, site);
    meet_whole_warp(thread, site, NULL, NULL);
    tensor_memory_of(thread->block)->relinquished = true;
}

/* A load's or a store's `detail` is its number of registers, with its shape for a type. */
static struct place locate_register(SIM_AT, word start, word split, unsigned index, word *address)
{
    unsigned own = lane_of(thread), quarter = thread->index / WARP_SIZE % WARPGROUP_WARPS;
    const unsigned offsets[][2] = {
        [SHAPE_32X32B] = {own, index},
        [SHAPE_16X256B] = {own / 4 + index / 2 % 2 * 8, index / 4 * 8 + own % 4 * 2 + index % 2},
        [SHAPE_16X32BX2] = {own % 16, index + own / 16 * split},
    };
    const unsigned *offset = offsets[mode_type(site->detail)];
    word lane = (start >> 16) + offset[0];
    if (lane / WARP_SIZE != quarter)
        fail_at(thread, site, "this warp reaches lanes %u to %u of tensor memory, not lane %lu",
                quarter * WARP_SIZE, quarter * WARP_SIZE + WARP_SIZE - 1, lane);
    return locate_cells(thread, site, thread->block, lane, (start & 0xffff) + offset[1], 1,
                        address);
}

static void land_cells(struct flight *flight)
{
    const struct cell_move *move = (const struct cell_move *)flight;
    struct block *block = flight->issuer.thread->block;
    const struct place place = {.space = SPACE_TENSOR, .block = block};
    for (unsigned i = 0; i < move->count; i++)
        check_flight(flight, move->addresses[i], CELL_BYTES, &place,
                     flight->kind == FLIGHT_TENSOR_LOAD ? READ : WRITE);
}

static void move_cells(SIM_AT, unsigned kind, word start, word split, struct fragment *fragments)
{
    unsigned count = mode_operation(site->detail);
    struct cell_move *move = NULL;
    thread->uniform[0] = start;
    meet_whole_warp(thread, site, NULL, NULL);
    if (thread->launch->checked)
        move = start_flight(thread, site, &agenda_of(thread)->queues[kind], kind,
                            sizeof *move + count * sizeof(word), land_cells);
    for (unsigned i = 0; i < count; i++) {
        word address;
        struct place place = locate_register(thread, site, start, split, i, &address);
        if (kind == FLIGHT_TENSOR_LOAD)
            load_cells(thread, site, address, &place, 1, &fragments[i]);
        else
            store_cells(&place, 1, &fragments[i]);
        if (move)
            move->addresses[move->count++] = address;
    }
}

void sim_tensor_load(SIM_AT, word address, word split, struct fragment *fragments)
{
    move_cells(thread, site, FLIGHT_TENSOR_LOAD, address, split, fragments);
}

void sim_tensor_store(SIM_AT, word address, word split, struct fragment *fragments)
{
    move_cells(thread, site, FLIGHT_TENSOR_STORE, address, split, fragments);
}

/* The loads or stores of a warp are single operations, so each lane learns that all are done. */
static void land_moves(struct warp *warp, lane_mask lanes, const struct site *site)
{
    struct launch *launch = warp->lanes->launch;
    if (!launch->checked)
        return;
    struct stamp stamp = {tick(launch), warp->lanes->block->index,
                          move_agent(launch, warp->lanes->index / WARP_SIZE)};
    FOR_EACH_LANE (lane, lanes) {
        struct queue *queue = &agenda_of(&warp->lanes[lane])->queues[site->detail];
        while (queue->first) {
            queue->first->stamp = stamp;
            land_first(queue);
        }
        clock_learn(launch, &warp->lanes[lane].clocks.of[KNOWN], stamp);
    }
}

void sim_tensor_wait(SIM_AT)
{
    meet_whole_warp(thread, site, land_moves, NULL);
}

void finish_tensor_memory(struct thread *last)
{
    const struct tensor_memory *memory = last->block->engines->tensor_memory;
    if (memory && memory->taken)
        fail_at(memory->allocator, memory->site,
                "the team exits without freeing this tensor memory with `tcgen05.dealloc`");
}

void free_tensor_memory(struct tensor_memory *memory)
{
    if (memory)
        free(memory->storage.bytes);
    free(memory);
}
