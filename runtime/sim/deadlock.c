/* Finds threads that will wait for ever.
 *
 * A looping thread is stuck if it comes back to the very same state while no memory changes. That
 * is exact, but for the host and other kernels, which get some seconds to change something.
 */
#include <stdlib.h>
#include <unistd.h>

#include "report.h"

enum { SHOWN_GROUPS = 4, NAP_MICROSECONDS = 200 };

void watch_for_cycle(struct thread *thread)
{
    struct cycle_watch *watch = &thread->watch;
    uint64_t state = hash_bytes(hash_fiber(thread->fiber), thread->fiber->local.bytes,
                                thread->view[VIEW_LOCAL_TOP]);
    if (watch->progress != thread->launch->progress) {
        *watch = (struct cycle_watch){thread->launch->progress, state, .span = 1};
    } else if (watch->state == state) {
        watch->cyclic = true;
    } else if (++watch->age == watch->span) {
        watch->state = state;
        watch->age = 0;
        watch->span *= 2;
    }
}

static word last_polled(const struct thread *thread)
{
    return thread->poll_count ? thread->polled[(thread->poll_count - 1) % COUNT_OF(thread->polled)]
                              : 0;
}

static bool stand_together(const struct thread *a, const struct thread *b)
{
    if (a->awaited_at != b->awaited_at)
        return false;
    if (a->waiting != b->waiting || a->waiting == EXITED)
        return a->waiting == b->waiting;
    const struct site *here = located(a, a->site), *there = located(b, b->site);
    return here == there || (here->line && here->line == there->line &&
                             site_text(here, here->file) == site_text(there, there->file));
}

static void add_group(struct text *report, const struct thread *thread, unsigned count)
{
    static const char *const activities[] = {[AT_BARRIER] = "at a barrier",
                                             [LOOPING] = "in a loop",
                                             [AT_COLLECTIVE] = "for other lanes of the warp"};
    add_note(report, "thread %u", thread->index);
    if (count > 1)
        text_add(report, " and %u other%s", count - 1, plural(count - 1));
    if (thread->waiting == EXITED) {
        text_add(report, " %s already finished", count > 1 ? "have" : "has");
        return;
    }
    text_add(report, " wait%s %s%s, at ", count > 1 ? "" : "s", thread->awaited ? "for " : "",
             thread->awaited ? thread->awaited : activities[thread->waiting]);
    add_location(report, located(thread, thread->site));
    if (thread->awaited_at)
        add_mbarrier_note(report, thread, thread->awaited_at);
}

/* Says where the threads of a block are, a line for each place. */
static void add_groups(struct text *report, const struct launch *launch, const struct block *block)
{
    bool told[MAX_BLOCK_THREADS] = {0};
    for (unsigned i = 0, shown = 0; i < launch->thread_count && shown < SHOWN_GROUPS; i++) {
        if (told[i])
            continue;
        unsigned count = 0;
        for (unsigned j = i; j < launch->thread_count; j++)
            if (stand_together(&block->threads[i], &block->threads[j])) {
                told[j] = true;
                count++;
            }
        add_group(report, &block->threads[i], count);
        shown++;
    }
}

void report_stuck_block(struct launch *launch, struct block *block)
{
    const struct thread *thread = block->threads;
    while (thread->waiting == EXITED)
        thread++;
    struct text report =
        thread->waiting == AT_BARRIER
            ? begin_report(thread, thread->site, "not all threads reach this barrier")
            : begin_report(thread, thread->site,
                           "deadlock: not all the lanes in the mask %#010x "
                           "reach this warp instruction",
                           thread->members);
    add_groups(&report, launch, block);
    fail_launch(launch, CUDA_ERROR_LAUNCH_FAILED, &report);
}

static struct text begin_deadlock(const struct thread *thread)
{
    word address = last_polled(thread);
    if (thread->awaited)
        return begin_report(thread, thread->site, "deadlock: this wait for %s can never end",
                            thread->awaited);
    if (address)
        return begin_report(
            thread, thread->site,
            "deadlock: this loop waits for a change to %s, and no thread can make one",
            find_object(thread, address).title);
    return begin_report(thread, thread->site,
                        "deadlock: this loop never ends, and no other thread can run");
}

static void report_deadlock(struct launch *launch, const struct thread *thread)
{
    struct text report = begin_deadlock(thread);
    add_groups(&report, launch, thread->block);
    for (unsigned rank = 0; rank < launch->cluster_size; rank++) {
        const struct block *peer = thread->block->cluster->blocks[rank];
        if (peer != thread->block) {
            add_note(&report, "in team %lu, of the same cluster:", peer->index);
            add_groups(&report, launch, peer);
        }
    }
    if (launch->next_block < launch->block_count && !thread->awaited)
        add_note(&report,
                 "%lu of the %lu teams cannot start until others finish, so teams must not "
                 "wait for each other",
                 launch->block_count - launch->next_block, launch->block_count);
    fail_launch(launch, CUDA_ERROR_LAUNCH_FAILED, &report);
}

void check_for_deadlock(struct launch *launch)
{
    const struct thread *first = NULL;
    bool beyond_help = true; /* nothing outside the kernel can write shared memory */
    for (struct block *block = launch->resident; block; block = block->next)
        for (unsigned i = 0; i < launch->thread_count; i++) {
            const struct thread *thread = &block->threads[i];
            if (thread->waiting != LOOPING)
                continue;
            if (!thread->watch.cyclic || thread->watch.progress != launch->progress)
                return;
            first = first ? first : thread;
            beyond_help &= thread->awaited ? !thread->poll_count
                                           : thread->poll_count == 1 &&
                                                 last_polled(thread) >> TAG_SHIFT == TAG_SHARED;
        }
    unsigned long activity = __atomic_load_n(&device_activity, __ATOMIC_RELAXED);
    if (!launch->stalled_since || activity != launch->activity_seen) {
        launch->stalled_since = seconds_now();
        launch->activity_seen = activity;
    }
    if (beyond_help || seconds_now() - launch->stalled_since >= launch->context->options.patience) {
        report_deadlock(launch, first);
        return;
    }
    launch->progress++; /* every cycle must be seen afresh */
    usleep(NAP_MICROSECONDS);
}
