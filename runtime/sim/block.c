/* Brings blocks onto the device and takes them off. */
#include <stdlib.h>
#include <string.h>

#include "flight.h"

static struct block *create_block(struct launch *launch)
{
    struct block *block = allocate_zeroed(sizeof *block);
    word room = launch->shared_bytes + 32;
    block->place = launch->place_count++;
    block->threads = allocate_zeroed(launch->thread_count * sizeof *block->threads);
    block->shared.bytes = allocate_zeroed(room);
    if (launch->checked) {
        block->shared.defined = allocate_zeroed(room);
        block->shared.origins = allocate_zeroed(room * sizeof *block->shared.origins);
    }
    if (launch->stepped)
        block->steps = allocate_zeroed(launch->thread_count * sizeof *block->steps);
    for (unsigned i = 0; i < launch->thread_count; i++) {
        struct thread *thread = &block->threads[i];
        word serial = block->place * MAX_BLOCK_THREADS + i;
        thread->view[VIEW_SYMBOLS] = (word)launch->kernel->symbols;
        thread->view[VIEW_PARAMETERS] = (word)launch->parameters;
        thread->view[VIEW_LOCAL_WINDOW] = (word)TAG_LOCAL << TAG_SHIFT | (serial + 1)
                                                                             << WINDOW_SHIFT;
        thread->view[VIEW_PARAM_WINDOW] = (word)TAG_PARAM << TAG_SHIFT | (word)1 << WINDOW_SHIFT;
        thread->launch = launch;
        thread->block = block;
        thread->warp = &block->warps[i / WARP_SIZE];
        thread->index = i;
        thread->position[0] = i % launch->shape[0];
        thread->position[1] = i / launch->shape[0] % launch->shape[1];
        thread->position[2] = i / launch->shape[0] / launch->shape[1];
        thread->step = block->steps ? &block->steps[i] : NULL;
        thread->warp->all |= lane_bit(thread);
        thread->warp->lanes = thread - lane_of(thread);
    }
    return block;
}

static void position_block(const struct launch *launch, struct block *block, uint64_t cluster)
{
    unsigned rank = block->rank, *at = block->position;
    for (int axis = 0; axis < 3; axis++) {
        unsigned across = launch->cluster_shape[axis], clusters = launch->grid[axis] / across;
        at[axis] = cluster % clusters * across + rank % across;
        cluster /= clusters;
        rank /= across;
    }
    block->index = ((uint64_t)at[2] * launch->grid[1] + at[1]) * launch->grid[0] + at[0];
}

static void start_block(struct launch *launch, struct block *block)
{
    uint64_t cluster = launch->next_block++ / launch->cluster_size;
    position_block(launch, block, cluster);
    block->live = launch->thread_count;
    memset(block->shared.bytes, POISON, launch->shared_bytes);
    if (launch->checked) {
        mark_unwritten(block->shared, launch->shared_bytes);
        block->start_time = block->barrier_time = tick(launch);
    }
    for (unsigned i = 0; i < launch->warp_count; i++)
        block->warps[i].live = block->warps[i].ready = block->warps[i].all;
    /* Windows differ, so that a pointer into another cluster's memory is seen for what it is. */
    word serial = cluster % (1 << (TAG_SHIFT - WINDOW_SHIFT - 1)) + 1;
    for (unsigned i = 0; i < launch->thread_count; i++) {
        word *view = block->threads[i].view;
        view[VIEW_SHARED_WINDOW] = (word)TAG_SHARED << TAG_SHIFT | serial << WINDOW_SHIFT;
        view[VIEW_SHARED_BASE] = (word)block->rank << RANK_SHIFT;
        view[VIEW_LOCAL_TOP] = LOCAL_START;
        view[VIEW_CALLER] = 0;
    }
}

static struct block *admit_block(struct launch *launch, unsigned rank)
{
    struct block *block = launch->spare;
    if (block)
        launch->spare = block->next;
    else
        block = create_block(launch);
    block->rank = rank;
    start_block(launch, block);
    struct block **link = &launch->resident;
    while (*link)
        link = &(*link)->next;
    *link = block;
    block->next = NULL;
    launch->resident_count++;
    return block;
}

void admit_cluster(struct launch *launch)
{
    struct cluster *cluster = NULL;
    for (unsigned rank = 0; rank < launch->cluster_size; rank++) {
        struct block *block = admit_block(launch, rank);
        block->cluster = cluster = rank ? cluster : &block->own_cluster;
        cluster->blocks[rank] = block;
    }
    cluster->live = cluster->missing = launch->cluster_size * launch->thread_count;
    cluster->phase = 0;
}

void retire_block(struct launch *launch, struct block **link)
{
    struct block *block = *link;
    if (block->engines)
        free_engines(block);
    clock_assign(&block->own_cluster.gathered, NULL);
    clock_assign(&block->own_cluster.passed, NULL);
    for (unsigned i = 0; launch->checked && i < launch->thread_count; i++)
        forget_clocks(&block->threads[i].clocks);
    for (unsigned i = 0; i < BARRIER_COUNT; i++) {
        struct barrier *barrier = &block->barriers[i];
        if (barrier->threads) { /* `bar.arrive` that nothing waited for */
            forget_clocks(&barrier->clocks);
            *barrier = (struct barrier){0};
        }
    }
    *link = block->next;
    block->next = launch->spare;
    launch->spare = block;
    launch->resident_count--;
}

void free_blocks(struct launch *launch)
{
    while (launch->resident) {
        for (unsigned i = 0; i < launch->thread_count; i++)
            if (launch->resident->threads[i].fiber)
                destroy_fiber(launch->resident->threads[i].fiber);
        retire_block(launch, &launch->resident);
    }
    for (struct block *block; (block = launch->spare); free(block)) {
        launch->spare = block->next;
        free(block->threads);
        free(block->steps);
        free(block->shared.bytes);
        free(block->shared.defined);
        free(block->shared.origins);
    }
}
