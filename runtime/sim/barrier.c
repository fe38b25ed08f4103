/* The sixteen barriers of a block.
 *
 * One with no count waits for every thread that the block began with. One with a count is counted
 * in whole warps, as on a GPU: a warp arrives when all its live lanes have.
 */
#include "checks.h"
#include "report.h"

static void open_barrier(struct block *block, struct barrier *barrier)
{
    struct launch *launch = block->threads->launch;
    word result = (word)barrier->threads << 32 | barrier->votes;
    if (launch->checked && !barrier->expected)
        block->barrier_time = tick(launch);
    for (unsigned i = 0; i < launch->warp_count; i++) {
        struct warp *warp = &block->warps[i];
        FOR_EACH_LANE (lane, barrier->waiting[i]) {
            warp->lanes[lane].barrier_result = result;
            if (launch->checked)
                take_clocks(&warp->lanes[lane], &barrier->clocks);
        }
        warp->ready |= barrier->waiting[i];
        barrier->waiting[i] = 0;
    }
    if (launch->checked)
        forget_clocks(&barrier->clocks);
    barrier->arrived = barrier->threads = barrier->votes = 0;
    barrier->first = NULL;
    launch->progress++;
}

static void arrive(struct thread *thread, struct barrier *barrier)
{
    barrier->threads++;
    barrier->votes += thread->barrier_result;
    if (thread->launch->checked)
        give_clocks(thread, &barrier->clocks, barrier->expected != 0);
    if (thread->site->flags & SITE_ARRIVE)
        thread->warp->ready |= lane_bit(thread);
    else
        barrier->waiting[thread->index / WARP_SIZE] |= lane_bit(thread);
}

static void arrive_if_gathered(struct block *block, struct barrier *barrier, struct warp *warp)
{
    lane_mask *gathering = &barrier->gathering[warp - block->warps];
    if (!*gathering || *gathering != warp->live)
        return;
    barrier->expected = warp->lanes[__builtin_ctz(*gathering)].members;
    block->counted_waiters -= __builtin_popcount(*gathering);
    FOR_EACH_LANE (lane, *gathering)
        arrive(&warp->lanes[lane], barrier);
    *gathering = 0;
    if ((barrier->arrived += WARP_SIZE) >= barrier->expected)
        open_barrier(block, barrier);
}

void recheck_barriers(struct block *block, struct warp *warp)
{
    for (unsigned i = 0; i < BARRIER_COUNT; i++)
        arrive_if_gathered(block, &block->barriers[i], warp);
}

static void require_same_instruction(SIM_AT, const struct thread *other)
{
    if (other->site == site || !((site->flags | other->site->flags) & SITE_ALIGNED))
        return;
    struct text report = begin_report(thread, site, "not all threads reach the same barrier");
    add_thread_note(&report, other, other->site, "waits at another one");
    fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
}

word sim_barrier(SIM_AT, word number, word count, word vote)
{
    struct block *block = thread->block;
    if (number >= BARRIER_COUNT || count % WARP_SIZE) {
        struct text report =
            begin_report(thread, site,
                         "barrier %lu for %lu threads: a block has barriers 0 to %d, each for a "
                         "multiple of %d threads",
                         number, count, BARRIER_COUNT - 1, WARP_SIZE);
        fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
    }
    if (!count && site->flags & SITE_ARRIVE)
        fail_at(thread, site, "an arrival at a barrier needs a count of threads that is not 0");
    struct barrier *barrier = &block->barriers[number];
    thread->site = site;
    thread->barrier_result = vote;
    if (count) {
        lane_mask *gathering = &barrier->gathering[thread->index / WARP_SIZE];
        if (*gathering)
            require_same_instruction(thread, site, &thread->warp->lanes[__builtin_ctz(*gathering)]);
        *gathering |= lane_bit(thread);
        thread->members = count;
        block->counted_waiters++;
        arrive_if_gathered(block, barrier, thread->warp);
    } else {
        if (barrier->first)
            require_same_instruction(thread, site, barrier->first);
        else
            barrier->first = thread;
        barrier->expected = 0;
        arrive(thread, barrier);
        if (barrier->threads == thread->launch->thread_count)
            open_barrier(block, barrier);
    }
    suspend(thread, site, AT_BARRIER);
    return thread->barrier_result;
}
