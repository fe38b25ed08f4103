/* Instructions that the lanes of a warp run together.
 *
 * Each lane waits in `meet` with its operands. When the last live member arrives, one function
 * computes every lane's results. A new instruction of this kind is one more such function.
 */
#include <string.h>

#include "checks.h"
#include "report.h"

static void complete_if_met(struct warp *warp, const struct thread *thread)
{
    lane_mask lanes = thread->members & warp->live;
    if (lanes & ~warp->meeting)
        return;
    FOR_EACH_LANE (lane, lanes) {
        const struct thread *other = &warp->lanes[lane];
        if (other->collective != thread->collective || other->members != thread->members ||
            other->site->detail != thread->site->detail)
            return;
    }
    if (thread->collective)
        thread->collective(warp, lanes, thread->site);
    warp->meeting &= ~lanes;
    warp->ready |= lanes;
    thread->launch->progress++;
}

void recheck_collectives(struct warp *warp)
{
    FOR_EACH_LANE (lane, warp->meeting)
        if (warp->meeting >> lane & 1)
            complete_if_met(warp, &warp->lanes[lane]);
}

/* Lanes at a barrier that is not `.aligned` wait for their whole warp, and a GPU can take a meeting
 * of the others for their arrival, and then hang. So those left out first run as far as they can. */
static void require_none_at_barrier(SIM_AT, lane_mask members)
{
    struct warp *warp = thread->warp;
    sim_active_mask(thread, site);
    FOR_EACH_LANE (lane, warp->live & ~members & ~warp->ready) {
        const struct thread *other = &warp->lanes[lane];
        if (other->waiting != AT_BARRIER || other->site->flags & SITE_ALIGNED)
            continue;
        struct text report = begin_report(
            thread, site, "some lanes meet here while others of their warp wait at a barrier");
        add_thread_note(&report, other, other->site, "waits");
        add_note(&report, "on a GPU the warp can hang; let `bar.warp.sync` gather it first");
        fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
    }
}

static void meet(SIM_AT, collective *function, lane_mask members, word *values)
{
    if (!(members & lane_bit(thread))) {
        struct text report = begin_report(
            thread, site, "lane %u runs a warp instruction whose mask, %#010x, leaves it out",
            lane_of(thread), members);
        fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
    }
    if (thread->launch->checked && thread->warp->live & ~members)
        require_none_at_barrier(thread, site, members);
    thread->collective = function;
    thread->members = members;
    thread->values = values;
    thread->site = site;
    thread->warp->meeting |= lane_bit(thread);
    complete_if_met(thread->warp, thread);
    suspend(thread, site, AT_COLLECTIVE);
}

static void run_aligned(struct warp *warp, lane_mask lanes, const struct site *site)
{
    struct thread *first = &warp->lanes[__builtin_ctz(lanes)];
    if (~lanes)
        fail_at(first, site, "this instruction needs all 32 lanes of the warp, and has %d",
                __builtin_popcount(lanes));
    FOR_EACH_LANE (lane, lanes) {
        const struct thread *other = &warp->lanes[lane];
        bool same = other->site == first->site;
        if (same && !memcmp(other->uniform, first->uniform, sizeof first->uniform))
            continue;
        struct text report =
            begin_report(first, first->site, "not all lanes of the warp %s",
                         same ? "give this the same operands" : "run the same instruction");
        add_thread_note(&report, other, other->site, "differs");
        fail_thread(first, CUDA_ERROR_LAUNCH_FAILED, &report);
    }
    if (first->aligned_work)
        first->aligned_work(warp, lanes, site);
}

void meet_whole_warp(SIM_AT, collective *function, void *values)
{
    thread->aligned_work = function;
    meet(thread, site, run_aligned, ~(lane_mask)0, values);
    memset(thread->uniform, 0, sizeof thread->uniform);
}

void meet_live_lanes(SIM_AT)
{
    meet(thread, site, NULL, ~(lane_mask)0, NULL);
}

/* In: lane, bounds, value, its undefined bits, their origin. Out: the last three from the source
 * lane, after whether that lane was in range. */
static void shuffle(struct warp *warp, lane_mask lanes, const struct site *site)
{
    enum { LANE, BOUNDS, IN_RANGE = BOUNDS, PAYLOAD, PAYLOAD_WORDS = 3 };
    word received[WARP_SIZE][PAYLOAD_WORDS];
    FOR_EACH_LANE (lane, lanes) {
        word *values = warp->lanes[lane].values;
        int own = lane, operand = values[LANE] & 31, segment = values[BOUNDS] >> 8 & 31;
        int first = own & segment, last = first | (values[BOUNDS] & 31 & ~segment);
        const int sources[] = {[SHUFFLE_UP] = own - operand,
                               [SHUFFLE_DOWN] = own + operand,
                               [SHUFFLE_BFLY] = own ^ operand,
                               [SHUFFLE_IDX] = first | (operand & ~segment)};
        int source = sources[site->detail];
        values[IN_RANGE] = site->detail == SHUFFLE_UP ? source >= last : source <= last;
        if (!values[IN_RANGE])
            source = own;
        for (int i = 0; i < PAYLOAD_WORDS; i++)
            received[lane][i] = lanes >> source & 1 ? warp->lanes[source].values[PAYLOAD + i]
                                : i                 ? 0
                                                    : POISON * 0x01010101u;
    }
    FOR_EACH_LANE (lane, lanes)
        for (int i = 0; i < PAYLOAD_WORDS; i++)
            warp->lanes[lane].values[PAYLOAD + i] = received[lane][i];
}

/* In: a vote. Out: the lanes that voted true, and all that voted. */
static void ballot(struct warp *warp, lane_mask lanes, const struct site *site)
{
    (void)site;
    lane_mask ayes = 0;
    FOR_EACH_LANE (lane, lanes)
        ayes |= (lane_mask)warp->lanes[lane].values[0] << lane;
    FOR_EACH_LANE (lane, lanes) {
        warp->lanes[lane].values[0] = ayes;
        warp->lanes[lane].values[1] = lanes;
    }
}

/* In: a value. Out: the lanes that hold the same, and all that took part. */
static void match(struct warp *warp, lane_mask lanes, const struct site *site)
{
    (void)site;
    word offered[WARP_SIZE];
    FOR_EACH_LANE (lane, lanes)
        offered[lane] = warp->lanes[lane].values[0];
    FOR_EACH_LANE (lane, lanes) {
        word *values = warp->lanes[lane].values;
        values[0] = 0;
        values[1] = lanes;
        for (unsigned other = 0; other < WARP_SIZE; other++)
            if (lanes >> other & 1 && offered[other] == offered[lane])
                values[0] |= 1u << other;
    }
}

static void reduce(struct warp *warp, lane_mask lanes, const struct site *site)
{
    word total = warp->lanes[__builtin_ctz(lanes)].values[0];
    FOR_EACH_LANE (lane, lanes & (lanes - 1))
        total = combine(site->detail, total, warp->lanes[lane].values[0]);
    FOR_EACH_LANE (lane, lanes)
        warp->lanes[lane].values[0] = total;
}

static void order_memory(struct warp *warp, lane_mask lanes, const struct site *site)
{
    (void)site;
    if (!warp->lanes->launch->checked)
        return;
    struct clocks pooled = {0};
    FOR_EACH_LANE (lane, lanes)
        give_clocks(&warp->lanes[lane], &pooled, true);
    FOR_EACH_LANE (lane, lanes)
        take_clocks(&warp->lanes[lane], &pooled);
    forget_clocks(&pooled);
}

#define DEFINE_COLLECTIVE(name, function)                                                          \
    void name(SIM_AT, word members, word *values)                                                  \
    {                                                                                              \
        meet(thread, site, function, members, values);                                             \
    }

DEFINE_COLLECTIVE(sim_shuffle, shuffle)
DEFINE_COLLECTIVE(sim_ballot, ballot)
DEFINE_COLLECTIVE(sim_match, match)
DEFINE_COLLECTIVE(sim_reduce, reduce)
DEFINE_COLLECTIVE(sim_warp_barrier, order_memory)

/* The active lanes are those that stand at the same instruction once no lane can run. */
word sim_active_mask(SIM_AT)
{
    thread->warp->converging |= lane_bit(thread);
    suspend(thread, site, AT_COLLECTIVE);
    return thread->members;
}

void release_converged(struct warp *warp)
{
    const struct site *site = warp->lanes[__builtin_ctz(warp->converging)].site;
    FOR_EACH_LANE (lane, warp->converging)
        if (warp->lanes[lane].site->order < site->order)
            site = warp->lanes[lane].site;
    lane_mask together = 0;
    FOR_EACH_LANE (lane, warp->converging)
        together |= (lane_mask)(warp->lanes[lane].site == site) << lane;
    FOR_EACH_LANE (lane, together)
        warp->lanes[lane].members = together;
    warp->converging &= ~together;
    warp->ready |= together;
}
