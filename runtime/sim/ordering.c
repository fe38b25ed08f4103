/* The happens-before relation of the PTX memory model.
 *
 * Time is one counter for the launch. A clock maps a thread, or a whole block, to the time before
 * which its accesses are known to be done. A fence or a release snapshots what the thread knows
 * (RELEASED); a strong write leaves that at its address; a strong read picks it up (SEEN); and a
 * fence or an acquire turns that into knowledge (KNOWN). Barriers pool all of these. Each is kept
 * twice, since a fence of block scope means nothing to other blocks.
 */
#include <stdlib.h>

#include "checks.h"

struct location {
    struct clock *for_grid, *for_block;
    uint64_t block;
};

uint32_t tick(struct launch *launch)
{
    return ++launch->races->now;
}

/* The index one past a block's last thread stands for all of them. */
static uint64_t clock_key(const struct launch *launch, uint64_t block, unsigned thread)
{
    return block * (launch->thread_count + 1) + thread;
}

bool happened_before(const struct thread *thread, uint64_t block, unsigned other, uint32_t time)
{
    const struct launch *launch = thread->launch;
    if (block == thread->block->index &&
        (other == thread->index || time < thread->block->barrier_time))
        return true;
    const struct clock *known = thread->clocks.of[KNOWN];
    unsigned height = launch->races->height;
    return time < clock_time(known, height, clock_key(launch, block, other)) ||
           time < clock_time(known, height, clock_key(launch, block, launch->thread_count));
}

static void add_own_past(struct thread *thread, struct clock **clock)
{
    struct launch *launch = thread->launch;
    const struct block *block = thread->block;
    unsigned height = launch->races->height;
    clock_raise(clock, height, clock_key(launch, block->index, thread->index), tick(launch));
    if (block->barrier_time != block->start_time)
        clock_raise(clock, height, clock_key(launch, block->index, launch->thread_count),
                    block->barrier_time);
}

static void acquire(SIM_AT)
{
    struct clock **clocks = thread->clocks.of;
    for (int kind = SEEN_IN_BLOCK; kind <= SEEN_IN_GRID; kind++) {
        if (kind == SEEN_IN_GRID && site->flags & SITE_BLOCK_SCOPE)
            break;
        clock_join(&clocks[KNOWN], clocks[kind]);
        clock_assign(&clocks[kind], NULL);
    }
}

static void release(SIM_AT)
{
    struct clock **clocks = thread->clocks.of;
    add_own_past(thread, &clocks[KNOWN]);
    clock_assign(&clocks[RELEASED_TO_BLOCK], clocks[KNOWN]);
    if (!(site->flags & SITE_BLOCK_SCOPE))
        clock_assign(&clocks[RELEASED_TO_GRID], clocks[KNOWN]);
}

void order_fence(SIM_AT)
{
    if (site->flags & SITE_ACQUIRE)
        acquire(thread, site);
    if (site->flags & SITE_RELEASE)
        release(thread, site);
}

void order_strong_read(SIM_AT, word address)
{
    void **found = table_find(&thread->launch->races->locations, address, false);
    if (found) {
        const struct location *location = *found;
        clock_join(&thread->clocks.of[SEEN_IN_GRID], location->for_grid);
        if (location->block == thread->block->index)
            clock_join(&thread->clocks.of[SEEN_IN_BLOCK], location->for_block);
    }
    if (site->flags & SITE_ACQUIRE)
        acquire(thread, site);
}

/* An atomic update `continues` the releases before it; a store replaces them. */
void order_strong_write(SIM_AT, word address, bool continues)
{
    struct clock **clocks = thread->clocks.of;
    if (site->flags & SITE_RELEASE)
        release(thread, site);
    void **found =
        table_find(&thread->launch->races->locations, address, clocks[RELEASED_TO_BLOCK] != NULL);
    if (!found)
        return;
    struct location *location = *found ? *found : (*found = allocate_zeroed(sizeof *location));
    if (!continues)
        clock_assign(&location->for_grid, NULL);
    if (!continues || location->block != thread->block->index)
        clock_assign(&location->for_block, NULL);
    location->block = thread->block->index;
    clock_join(&location->for_grid, clocks[RELEASED_TO_GRID]);
    clock_join(&location->for_block, clocks[RELEASED_TO_BLOCK]);
}

/* A barrier of the whole block has no need of `with_own_past`: the block keeps its time. */
void give_clocks(struct thread *thread, struct clocks *pool, bool with_own_past)
{
    for (int kind = 0; kind < CLOCK_KINDS; kind++)
        clock_join(&pool->of[kind], thread->clocks.of[kind]);
    if (with_own_past)
        add_own_past(thread, &pool->of[KNOWN]);
}

void take_clocks(struct thread *thread, const struct clocks *pool)
{
    for (int kind = 0; kind < CLOCK_KINDS; kind++)
        clock_assign(&thread->clocks.of[kind], pool->of[kind]);
}

void forget_clocks(struct clocks *clocks)
{
    for (int kind = 0; kind < CLOCK_KINDS; kind++)
        clock_assign(&clocks->of[kind], NULL);
}

void forget_locations(struct races *races)
{
    for (size_t i = 0; i < races->locations.capacity; i++) {
        struct location *location = races->locations.entries[i].value;
        if (location) {
            clock_assign(&location->for_grid, NULL);
            clock_assign(&location->for_block, NULL);
            free(location);
        }
    }
    free(races->locations.entries);
}
