/* Brings blocks onto the device and takes them off. */
#include <stdlib.h>
#include <string.h>

#include "checks.h"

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

static void start_block(struct launch *launch, struct block *block)
{
    uint64_t index = block->index = launch->next_block++;
    block->position[0] = index % launch->grid[0];
    block->position[1] = index / launch->grid[0] % launch->grid[1];
    block->position[2] = index / launch->grid[0] / launch->grid[1];
    block->live = launch->thread_count;
    memset(block->shared.bytes, POISON, launch->shared_bytes);
    if (launch->checked) {
        mark_unwritten(block->shared, launch->shared_bytes);
        block->start_time = block->barrier_time = tick(launch);
    }
    for (unsigned i = 0; i < launch->warp_count; i++)
        block->warps[i].live = block->warps[i].ready = block->warps[i].all;
    /* Windows differ, so that a pointer into another team's memory is seen for what it is. */
    word serial = index % (1 << (TAG_SHIFT - WINDOW_SHIFT - 1)) + 1;
    for (unsigned i = 0; i < launch->thread_count; i++) {
        word *view = block->threads[i].view;
        view[VIEW_SHARED_WINDOW] = (word)TAG_SHARED << TAG_SHIFT | serial << WINDOW_SHIFT;
        view[VIEW_LOCAL_TOP] = LOCAL_START;
        view[VIEW_CALLER] = 0;
    }
}

void admit_block(struct launch *launch)
{
    struct block *block = launch->spare;
    if (block)
        launch->spare = block->next;
    else
        block = create_block(launch);
    start_block(launch, block);
    struct block **link = &launch->resident;
    while (*link)
        link = &(*link)->next;
    *link = block;
    block->next = NULL;
    launch->resident_count++;
}

void retire_block(struct launch *launch, struct block **link)
{
    struct block *block = *link;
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
