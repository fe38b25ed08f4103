/* Decides which thread runs next.
 *
 * A round gives every resident block a turn, in which its threads run until each has ended, is
 * waiting, or has yielded in a loop. A block that outlasts its turn may be waiting for one that has
 * not begun, so each round admits another, up to what a GPU would hold. The order never varies.
 */
#include <stdio.h>

#include "flight.h"
#include "report.h"

enum {
    SLICE = 1 << 16,  /* loop iterations in a turn */
    PATIENT_POLLS = 2 /* reads of the same address in a turn */
};

static inline void finish_thread(struct thread *thread)
{
    struct warp *warp = thread->warp;
    if (thread->block->engines)
        finish_flights(thread);
    leave_cluster(thread);
    thread->waiting = EXITED;
    thread->block->live--;
    thread->launch->progress++;
    warp->live &= ~lane_bit(thread);
    if (warp->meeting)
        recheck_collectives(warp);
    if (thread->block->counted_waiters)
        recheck_barriers(thread->block, warp);
}

/* A thread that ends hands its fiber straight to the next lane that has none, which saves two
 * switches for each thread of a kernel that never waits. */
static void run_threads(struct fiber *fiber)
{
    for (;;) {
        struct thread *thread = fiber->thread;
        struct launch *launch = thread->launch;
        struct warp *warp = thread->warp;
        launch->kernel->entry->code(thread, NULL);
        finish_thread(thread);
        thread->fiber = NULL;
        struct thread *next = warp->ready ? &warp->lanes[__builtin_ctz(warp->ready)] : NULL;
        if (next && !next->fiber) {
            warp->ready &= ~lane_bit(next);
            next->view[VIEW_FUEL] = SLICE;
            next->waiting = RUNNING;
            next->poll_count = next->repeated_polls = 0;
            next->fiber = fiber;
            fiber->thread = next;
            continue;
        }
        fiber->next = launch->idle_fibers;
        launch->idle_fibers = fiber;
        switch_fiber(&fiber->state, &launch->scheduler);
    }
}

static bool start_thread(struct thread *thread)
{
    struct launch *launch = thread->launch;
    struct fiber *fiber = launch->idle_fibers;
    if (fiber) {
        launch->idle_fibers = fiber->next;
    } else if (!(fiber = obtain_fiber(run_threads))) {
        struct text report = {0};
        text_add(&report, "the simulator has no address space left for the stacks of its threads");
        fail_launch(launch, CUDA_ERROR_OUT_OF_MEMORY, &report);
        return false;
    }
    thread->view[VIEW_FUEL] = SLICE;
    thread->poll_count = thread->repeated_polls = 0;
    thread->fiber = fiber;
    fiber->thread = thread;
    return true;
}

static void run_ready_lanes(struct launch *launch, struct warp *warp)
{
    while (warp->ready && !launch->failed) {
        struct thread *thread = &warp->lanes[__builtin_ctz(warp->ready)];
        warp->ready &= warp->ready - 1;
        if (!thread->fiber && !start_thread(thread))
            return;
        struct fiber *fiber = thread->fiber;
        thread->waiting = RUNNING;
        launch->running = fiber;
        switch_fiber(&launch->scheduler, &fiber->state);
        thread = fiber->thread;
        if (thread->waiting == LOOPING && launch->quiet_rounds)
            watch_for_cycle(thread);
        if (thread->waiting == EXITED && thread->fiber) { /* by `exit`, deep in some call */
            destroy_fiber(fiber);
            thread->fiber = NULL;
        }
    }
}

/* Deeper calls first, then earlier instructions: lanes that are behind catch up. */
static bool runs_before(const struct thread *a, const struct thread *b)
{
    size_t a_depth = a->fiber->stack_top - (const unsigned char *)a->step->frame;
    size_t b_depth = b->fiber->stack_top - (const unsigned char *)b->step->frame;
    return a_depth != b_depth ? a_depth > b_depth : a->site->order < b->site->order;
}

/* Runs one instruction in the lanes that a GPU would run together. */
static void step_warp(struct launch *launch, struct warp *warp)
{
    const struct thread *leader = &warp->lanes[__builtin_ctz(warp->stepping)];
    lane_mask group = 0;
    FOR_EACH_LANE (lane, warp->stepping) {
        if (runs_before(&warp->lanes[lane], leader)) {
            leader = &warp->lanes[lane];
            group = 0;
        }
        if (!runs_before(leader, &warp->lanes[lane]))
            group |= 1u << lane;
    }
    const struct site *site = leader->site;
    word fuel = leader->view[VIEW_FUEL];
    FOR_EACH_LANE (lane, group) {
        struct thread *thread = &warp->lanes[lane];
        thread->view[VIEW_FUEL] = fuel; /* so that they also yield together */
        thread->step->count = thread->step->address = 0;
        thread->step->enabled = thread->step->next_enabled;
    }
    warp->stepping &= ~group;
    warp->ready |= group;
    run_ready_lanes(launch, warp);
    if (warp->converging)
        release_converged(warp);
    run_ready_lanes(launch, warp);
    if (launch->context->options.trace)
        trace_step(warp, group, site);
    if (launch->context->options.stats)
        count_step(warp, group, site);
}

static void run_warp(struct launch *launch, struct warp *warp)
{
    while (!launch->failed) {
        if (warp->ready)
            run_ready_lanes(launch, warp);
        else if (warp->converging)
            release_converged(warp);
        else if (warp->stepping)
            step_warp(launch, warp);
        else
            return;
    }
}

static void run_block(struct launch *launch, struct block *block)
{
    struct warp *end = block->warps + launch->warp_count;
    for (struct warp *warp = block->warps; warp < end; warp++) {
        warp->ready |= warp->yielded;
        warp->yielded = 0;
    }
    for (bool ran = true; ran && !launch->failed;) {
        ran = false;
        for (struct warp *warp = block->warps; warp < end; warp++) {
            ran |= warp->ready != 0;
            run_warp(launch, warp);
        }
    }
    lane_mask yielded = 0;
    for (struct warp *warp = block->warps; warp < end; warp++)
        yielded |= warp->yielded;
    if (block->live && !yielded && !launch->failed)
        report_stuck_block(launch, block);
}

void run_launch(struct launch *launch)
{
    if (launch->checked)
        start_race_checks(launch);
    while (!launch->failed && !context_status(launch->context)) {
        uint64_t before = launch->progress;
        if (launch->next_block < launch->block_count &&
            launch->resident_count < launch->resident_limit) {
            admit_cluster(launch);
            launch->progress++;
        }
        if (!launch->resident)
            break;
        for (struct block *block = launch->resident; block && !launch->failed; block = block->next)
            run_block(launch, block);
        for (struct block **link = &launch->resident; *link && !launch->failed;) {
            if ((*link)->cluster->live)
                link = &(*link)->next;
            else
                retire_block(launch, link);
        }
        if (launch->progress == before && !launch->failed) {
            launch->quiet_rounds++;
            check_for_deadlock(launch);
        } else {
            launch->quiet_rounds = 0;
            launch->stalled_since = 0;
        }
        if (!launch->stalled_since)
            note_activity();
    }
    if (launch->printed)
        fflush(stdout);
    finish_trace(launch);
    free_blocks(launch);
    return_fibers(launch->idle_fibers);
    if (launch->checked)
        finish_race_checks(launch);
}

void suspend(struct thread *thread, const struct site *site, enum waiting why)
{
    thread->site = site;
    thread->waiting = why;
    switch_fiber(&thread->fiber->state, &thread->launch->scheduler);
}

/* The thread at fault need not be the one that runs: its flight may be landing for another. */
void abandon_launch(struct thread *thread)
{
    thread = thread->launch->running->thread;
    for (;;)
        suspend(thread, thread->site, RUNNING);
}

void note_poll(struct thread *thread, word address)
{
    for (unsigned i = 0; i < COUNT_OF(thread->polled) && i < thread->poll_count; i++)
        if (thread->polled[i] == address) {
            if (++thread->repeated_polls >= PATIENT_POLLS)
                thread->view[VIEW_FUEL] = 0;
            return;
        }
    thread->polled[thread->poll_count++ % COUNT_OF(thread->polled)] = address;
}

void sim_yield(SIM_AT)
{
    thread->view[VIEW_FUEL] = SLICE;
    thread->repeated_polls = 0;
    thread->warp->yielded |= lane_bit(thread);
    suspend(thread, site, LOOPING);
}

void wait_a_round(SIM_AT, const char *awaited)
{
    thread->awaited = awaited;
    sim_yield(thread, site);
    thread->awaited = NULL;
    thread->awaited_at = NULL;
}

void sim_sleep(SIM_AT)
{
    (void)site;
    thread->view[VIEW_FUEL] = 0;
}

void sim_exit(SIM_AT)
{
    finish_thread(thread);
    suspend(thread, site, EXITED);
}

void sim_step(SIM_AT, word enabled)
{
    thread->step->next_enabled = enabled;
    thread->step->frame = __builtin_frame_address(0);
    thread->warp->stepping |= lane_bit(thread);
    suspend(thread, site, RUNNING);
}
