/* The happens-before relation of the PTX memory model.
 *
 * Time is one counter for the launch. A clock maps a thread, or a whole block, to the time before
 * which its accesses are known to be done. A fence or a release snapshots what the thread knows
 * (RELEASED); a strong write leaves that at its address; a strong read picks it up (SEEN); and a
 * fence or an acquire turns that into knowledge (KNOWN). Barriers pool all of these. Each is kept
 * twice, since a fence of block scope means nothing to other blocks.
 *
 * A proxy fence copies what a thread knows to a second set of keys, which every kind of
 * synchronisation then carries along with the first.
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
    return block * launch->races->keys_per_block + thread;
}

bool clock_knows(const struct launch *launch, const struct clock *clock, unsigned proxy,
                 struct stamp stamp)
{
    unsigned height = launch->races->height;
    uint64_t first = (uint64_t)proxy << 4 * (height - 1) | clock_key(launch, stamp.block, 0);
    return stamp.time < clock_time(clock, height, first + stamp.agent) ||
           (stamp.agent < launch->thread_count &&
            stamp.time < clock_time(clock, height, first + launch->thread_count));
}

void clock_learn(const struct launch *launch, struct clock **clock, struct stamp stamp)
{
    clock_raise(clock, launch->races->height, clock_key(launch, stamp.block, stamp.agent),
                stamp.time + 1);
}

bool happened_before(const struct witness *witness, struct stamp stamp)
{
    const struct thread *thread = witness->thread;
    if (stamp.block == thread->block->index && stamp.agent < thread->launch->thread_count &&
        stamp.time < (stamp.agent == thread->index ? witness->time : witness->barrier_time))
        return true;
    return clock_knows(thread->launch, witness->known, 0, stamp);
}

void add_own_past(struct thread *thread, struct clock **clock)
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

void order_proxy_fence(struct thread *thread, unsigned spaces)
{
    struct clock **known = &thread->clocks.of[KNOWN];
    add_own_past(thread, known);
    for (unsigned proxy = PROXY_SHARED; proxy <= PROXY_GLOBAL; proxy++)
        if (spaces & proxy)
            clock_mirror(known, proxy);
}

void order_arrival(SIM_AT, struct clock **pool)
{
    bool releases = site->flags & SITE_RELEASE;
    clock_join(pool, thread->clocks.of[releases ? KNOWN : RELEASED_TO_BLOCK]);
    if (releases)
        add_own_past(thread, pool);
}

void order_departure(SIM_AT, struct clock *pool)
{
    clock_join(&thread->clocks.of[site->flags & SITE_ACQUIRE ? KNOWN : SEEN_IN_BLOCK], pool);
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
