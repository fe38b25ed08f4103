/* cp.async.bulk: boxes of tensors, and plain runs of bytes, between global and shared memory.
 *
 * In shared memory a box is dense, with axis 0 fastest, and then swizzled by its address.
 */
#include <stdlib.h>
#include <string.h>

#include "matrix.h"
#include "report.h"
#include "tensor_map.h"

enum { BOX_ALIGNMENT = 128, NAN_FILL = 0x7ff7 };

struct box {
    struct tensor_map map;
    int64_t corner[MAX_RANK];
    word row_bytes, bytes;
    word shared; /* a generic address */
};

struct bulk {
    struct flight flight;
    struct box box;
    struct mbarrier *barrier;
    uint32_t staged[]; /* of a store that has read its source */
};

static unsigned box_extent(const struct tensor_map *map, unsigned axis)
{
    return (map->box[axis] + map->steps[axis] - 1) / map->steps[axis];
}

static void describe_run(SIM_AT, struct box *box, word address, word size)
{
    if (!size || size % CHUNK_BYTES)
        fail_at(thread, site, "a bulk copy moves a multiple of 16 bytes, not %lu", size);
    resolve_in(thread, site, SPACE_GLOBAL, address, size, READ);
    require_aligned(thread, site, "bulk copy", address, CHUNK_BYTES);
    box->map = (struct tensor_map){address, {1}, {size}, .rank = 1, .swizzle_bytes = CHUNK_BYTES};
    box->row_bytes = box->bytes = size;
}

static void describe_tensor(SIM_AT, struct box *box, unsigned rank, const word *tensor)
{
    struct tensor_map *map = &box->map;
    struct place place = resolve_in(thread, site, SPACE_GENERIC, tensor[0], sizeof *map, READ);
    if (place.space == SPACE_LOCAL || place.space == SPACE_SHARED)
        fail_at(thread, site, "a tensor map must be a kernel's parameter, or in global or constant "
                              "memory; this is a copy of one");
    require_aligned(thread, site, "tensor map", tensor[0], TENSOR_MAP_ALIGNMENT);
    memcpy(map, place.storage.bytes, sizeof *map);
    if (map->seal != TENSOR_MAP_SEAL || sim_space(thread, map->address) != SPACE_GLOBAL)
        fail_at(thread, site, "this is not a tensor map that cuTensorMapEncodeTiled made");
    if (map->rank != rank)
        fail_at(thread, site, "this copy has %u axes, and its tensor map has %u", rank, map->rank);
    box->row_bytes = box->bytes = map->box[0] * map->strides[0];
    for (unsigned axis = 0; axis < rank; axis++) {
        box->corner[axis] = (int32_t)tensor[1 + axis];
        box->bytes *= axis ? box_extent(map, axis) : 1;
    }
    if (box->corner[0] * map->strides[0] % CHUNK_BYTES)
        fail_at(thread, site, "a box must start on a multiple of 16 bytes, not at element %ld",
                box->corner[0]);
    if (map->swizzle_bytes > CHUNK_BYTES && box->row_bytes != map->swizzle_bytes)
        fail_at(thread, site, "the simulator does not model rows of %lu bytes in a swizzle of %u",
                box->row_bytes, map->swizzle_bytes);
}

static struct box describe_box(SIM_AT, word shared, const word *tensor, enum access access)
{
    struct box box = {.shared = shared};
    unsigned rank = mode_operation(site->detail);
    if (rank)
        describe_tensor(thread, site, &box, rank, tensor);
    else
        describe_run(thread, site, &box, tensor[0], tensor[1]);
    resolve(thread, site, shared, box.bytes, access);
    require_aligned(thread, site, "bulk copy", shared, rank ? BOX_ALIGNMENT : CHUNK_BYTES);
    return box;
}

typedef void mover(const struct flight *, unsigned space, word address, word size, struct storage);

/* Moves the part of each row that lies within the tensor. A store goes on to the end of the row's
 * last 16 bytes, as an H200's does. */
static void move_global(const struct bulk *bulk, mover *move, struct storage staging)
{
    const struct box *box = &bulk->box;
    const struct tensor_map *map = &box->map;
    int64_t element = map->strides[0], start = box->corner[0] * element;
    int64_t begin = start < 0 ? 0 : start, end = start + box->row_bytes;
    int64_t length = map->extents[0] * element;
    length += move == write_in_flight ? -length & (CHUNK_BYTES - 1) : 0;
    end = end < length ? end : length;
    for (word row = 0; begin < end && row < box->bytes / box->row_bytes; row++) {
        word address = map->address + begin, rest = row;
        bool inside = true;
        for (unsigned axis = 1; axis < map->rank; axis++) {
            word index = box->corner[axis] + rest % box_extent(map, axis) * map->steps[axis];
            rest /= box_extent(map, axis);
            inside &= index < map->extents[axis];
            address += index * map->strides[axis];
        }
        if (inside)
            move(&bulk->flight, SPACE_GLOBAL, address, end - begin,
                 storage_at(&staging, row * box->row_bytes + begin - start));
    }
}

static void move_shared(const struct bulk *bulk, mover *move, struct storage staging)
{
    const struct box *box = &bulk->box;
    for (word at = 0; at < box->bytes; at += CHUNK_BYTES)
        move(&bulk->flight, SPACE_CLUSTER, swizzled(box->shared + at, box->map.swizzle_bytes),
             CHUNK_BYTES, storage_at(&staging, at));
}

static void round_to_tf32(uint32_t *elements, word count)
{
    for (word i = 0; i < count; i++)
        elements[i] = sim_convert(TYPE_TF32 << SHIFT_TYPE | TYPE_F32 << SHIFT_SOURCE, elements[i]);
}

static void land_load(struct flight *flight)
{
    struct bulk *bulk = (struct bulk *)flight;
    const struct box *box = &bulk->box;
    struct launch *launch = flight->issuer.thread->launch;
    void *room = allocate_zeroed(staging_bytes(launch, box->bytes));
    struct storage staging = staging_at(launch, room, box->bytes);
    fill_staging(staging, box->bytes);
    for (word i = 0; box->map.fills_with_nan && i < box->bytes / 2; i++)
        ((uint16_t *)room)[i] = NAN_FILL;
    if (launch->checked)
        flight->stamp =
            (struct stamp){tick(launch), bulk->barrier->block->index, bulk->barrier->agent};
    move_global(bulk, read_in_flight, staging);
    if (box->map.type >= CU_TENSOR_MAP_DATA_TYPE_TFLOAT32)
        round_to_tf32(room, box->bytes / sizeof(uint32_t));
    move_shared(bulk, write_in_flight, staging);
    free(room);
    complete_bytes(bulk->barrier, flight, box->bytes);
}

/* With .cta_group::2, each destination reports to the barrier in the even or in the odd block of
 * its pair, as the given address has it. */
void sim_bulk_load(SIM_AT, word to, word *tensor, word barrier_address, word ranks)
{
    struct box box = describe_box(thread, site, to, tensor, WRITE);
    word offset;
    unsigned to_rank = shared_owner(thread, to, &offset)->rank;
    unsigned barrier_rank = shared_owner(thread, barrier_address, &offset)->rank;
    unsigned pair_bit = site->detail & DETAIL_PAIRED ? 1 : 0;
    if (!(site->detail & DETAIL_MULTICAST)) {
        if ((to_rank ^ barrier_rank) & ~pair_bit)
            fail_at(thread, site, "this load's mbarrier is not in the block%s that it writes to",
                    pair_bit ? "s of the pair" : "");
        ranks = 1 << to_rank;
    }
    require_ranks(thread, site, ranks);
    FOR_EACH_LANE (rank, ranks) {
        unsigned reported_to = (rank & ~pair_bit) | (barrier_rank & pair_bit);
        struct mbarrier *barrier = find_mbarrier(thread, site, SPACE_CLUSTER,
                                                 in_rank(thread, barrier_address, reported_to));
        struct bulk *bulk = start_flight(thread, site, &barrier->flights, FLIGHT_BULK_LOAD,
                                         sizeof *bulk, land_load);
        bulk->box = box;
        bulk->box.shared = in_rank(thread, to, rank);
        bulk->barrier = barrier;
    }
}

static struct storage staged_in(struct bulk *bulk)
{
    return staging_at(bulk->flight.issuer.thread->launch, bulk->staged, bulk->box.bytes);
}

static void land_write(struct flight *flight)
{
    struct bulk *bulk = (struct bulk *)flight;
    move_global(bulk, write_in_flight, staged_in(bulk));
}

/* Reads the source, and leaves the writing to a second flight. */
static void land_store(struct flight *flight)
{
    const struct bulk *bulk = (const struct bulk *)flight;
    struct thread *thread = flight->issuer.thread;
    struct bulk *write = start_flight(
        thread, flight->issuer.site, &thread->agenda->queues[FLIGHT_BULK_WRITE], FLIGHT_BULK_WRITE,
        sizeof *write + staging_bytes(thread->launch, bulk->box.bytes), land_write);
    clock_assign(&write->flight.issuer.known, flight->issuer.known);
    write->flight.issuer = flight->issuer;
    write->flight.group = flight->group;
    write->box = bulk->box;
    move_shared(bulk, read_in_flight, staged_in(write));
}

void sim_bulk_store(SIM_AT, word from, word *tensor)
{
    struct box box = describe_box(thread, site, from, tensor, READ);
    for (unsigned axis = 0; axis < box.map.rank; axis++)
        if (box.corner[axis] < 0)
            fail_at(thread, site, "a box that is stored cannot start at %ld", box.corner[axis]);
    struct bulk *bulk = start_flight(thread, site, &agenda_of(thread)->queues[FLIGHT_BULK_STORE],
                                     FLIGHT_BULK_STORE, sizeof *bulk, land_store);
    bulk->box = box;
}
