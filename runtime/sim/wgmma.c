/* The products of a warpgroup, and its share of the registers.
 *
 * Each warp works out its sixteen rows at once, since they go to registers. What stays in flight is
 * only the claim on shared memory and on those registers, which `check` holds the kernel to. As on
 * a GPU, a group that one warp has waited for is done in all four.
 */
#include <string.h>

#include "matrix.h"
#include "report.h"

enum { WARP_ROWS = 16, REGISTER_FILE = 65536, MAX_REGISTERS = 256 };

struct wgmma {
    struct flight flight;
    struct layout a, b;
    word descriptors[2];
    unsigned first_row, rows, columns; /* no rows if A is in registers */
};

static unsigned warp_number(const struct thread *thread)
{
    return thread->index / WARP_SIZE;
}

static unsigned first_warp(const struct thread *thread)
{
    return warp_number(thread) / WARPGROUP_WARPS * WARPGROUP_WARPS;
}

static struct warp_engine *engine_of(struct thread *thread)
{
    return &engines_of(thread->block)->warps[warp_number(thread)];
}

/* The warpgroup's tensor core keeps time by groups. */
static struct stamp group_stamp(const struct thread *thread, unsigned group)
{
    return (struct stamp){thread->block->start_time + group, thread->block->index,
                          product_agent(thread->launch, first_warp(thread))};
}

static void land_wgmma(struct flight *flight)
{
    const struct wgmma *wgmma = (const struct wgmma *)flight;
    if (wgmma->rows)
        check_matrix(flight, &wgmma->a, wgmma->first_row, wgmma->rows);
    check_matrix(flight, &wgmma->b, 0, wgmma->columns);
}

static struct layout wgmma_layout(SIM_AT, word descriptor, unsigned type, bool transposed)
{
    static const unsigned swizzles[] = {CHUNK_BYTES, 128, 64, 32};
    return describe_layout(thread, site, descriptor, swizzles[descriptor >> 62], type, transposed);
}

static void multiply_group(struct warp *warp, lane_mask lanes, const struct site *site)
{
    (void)lanes;
    struct thread *thread = warp->lanes;
    const word *given = thread->uniform;
    if (thread->launch->checked && !thread->view[VIEW_PRODUCT_FENCES])
        fail_at(thread, site, "no `wgmma.fence` comes before the warp's first wgmma");

    unsigned form = site->detail, depth = mode_operation(form);
    struct wgmma work = {.descriptors = {given[0], given[1]},
                         .first_row = warp_number(thread) % WARPGROUP_WARPS * WARP_ROWS,
                         .columns = 8 * (form >> SHIFT_EXTENT & EXTENT_MASK)};
    struct operand a, b;
    start_operand(&a, mode_type(form), WARP_ROWS, depth);
    start_operand(&b, form >> SHIFT_SOURCE & 0xf, work.columns, depth);
    if (form & PRODUCT_A_IN_REGISTERS) {
        gather_operand(&a, warp, work.columns / 2);
    } else {
        work.rows = WARP_ROWS;
        work.a = wgmma_layout(thread, site, given[0], a.type, form & PRODUCT_TRANSPOSE_A);
        read_matrix(thread, site, &work.a, work.first_row, work.rows, &a, 0);
    }
    work.b = wgmma_layout(thread, site, given[1], b.type, form & PRODUCT_TRANSPOSE_B);
    read_matrix(thread, site, &work.b, 0, work.columns, &b, 0);
    multiply_in_registers(&a, &b, form, given[2], warp, 0);
    if (!thread->launch->checked)
        return;
    struct wgmma *wgmma = start_flight(thread, site, &engine_of(thread)->products,
                                       FLIGHT_WARPGROUP_PRODUCT, sizeof *wgmma, land_wgmma);
    work.flight = wgmma->flight;
    work.flight.stamp = group_stamp(thread, work.flight.group);
    *wgmma = work;
}

static void require_warpgroup(SIM_AT)
{
    if ((first_warp(thread) + WARPGROUP_WARPS) * WARP_SIZE > thread->launch->thread_count)
        fail_at(thread, site, "this instruction needs a whole warpgroup of 128 threads");
}

word sim_wgmma(SIM_AT, word a, word b, word accumulates, struct fragment *fragments)
{
    require_warpgroup(thread, site);
    thread->uniform[0] = a;
    thread->uniform[1] = b;
    thread->uniform[2] = accumulates;
    unsigned group = engine_of(thread)->products.committed + 1;
    meet_whole_warp(thread, site, multiply_group, fragments);
    return group;
}

void sim_wgmma_fence(SIM_AT)
{
    meet_whole_warp(thread, site, NULL, NULL);
    thread->view[VIEW_PRODUCT_FENCES]++;
}

static void commit_products(struct warp *warp, lane_mask lanes, const struct site *site)
{
    (void)lanes, (void)site;
    engine_of(warp->lanes)->products.committed++;
    if (warp->lanes->launch->checked)
        tick(warp->lanes->launch); /* so that no group's time is later than the launch's */
}

void sim_wgmma_commit(SIM_AT)
{
    meet_whole_warp(thread, site, commit_products, NULL);
}

/* Up to group `last`, two warps of a warpgroup must have started the very same products. */
static void require_same_products(const struct flight *own, const struct flight *other,
                                  unsigned last)
{
    for (; own && own->group <= last; own = own->next, other = other->next)
        if (!other || other->group != own->group || other->issuer.site != own->issuer.site ||
            memcmp(((const struct wgmma *)own)->descriptors,
                   ((const struct wgmma *)other)->descriptors, 2 * sizeof(word)))
            fail_at(own->issuer.thread, own->issuer.site,
                    "not all warps of the warpgroup run this wgmma, with the same descriptors");
}

void sim_wgmma_wait(SIM_AT, word pending)
{
    require_warpgroup(thread, site);
    unsigned committed = engine_of(thread)->products.committed;
    meet_whole_warp(thread, site, NULL, NULL);
    if (committed <= pending + thread->view[VIEW_PRODUCTS_DONE])
        return;
    unsigned last = thread->view[VIEW_PRODUCTS_DONE] = committed - pending;
    struct warp_engine *engines = &thread->block->engines->warps[first_warp(thread)];
    for (unsigned i = 0; i < WARPGROUP_WARPS; i++)
        while (engines[i].products.committed < last)
            wait_a_round(thread, site, "the other warps of the warpgroup");
    for (unsigned i = 0; i < WARPGROUP_WARPS; i++)
        require_same_products(engines[i].products.first,
                              engines[(i + 1) % WARPGROUP_WARPS].products.first, last);
    for (unsigned i = 0; i < WARPGROUP_WARPS; i++)
        land_groups(&engines[i].products, last);
    if (thread->launch->checked)
        clock_learn(thread->launch, &thread->clocks.of[KNOWN], group_stamp(thread, last));
}

void sim_early_accumulator(SIM_AT)
{
    struct text report =
        begin_report(thread, site, "this touches a register of a wgmma that is still in flight");
    add_note(&report, "commit its group, and wait for that with `wgmma.wait_group`");
    fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
}

void sim_unfenced_accumulator(SIM_AT)
{
    fail_at(thread, site, "no `wgmma.fence` comes between this wgmma and a write to its registers");
}

/* The most that ptxas could have given each thread at the start. */
static unsigned first_registers(const struct launch *launch)
{
    word count = REGISTER_FILE / (launch->warp_count * WARP_SIZE) / 8 * 8;
    word bound = launch->kernel->entry->max_registers;
    bound = bound ? round_up(bound, 8) : MAX_REGISTERS;
    return count < bound ? count : bound;
}

static bool has_registers(struct thread *thread, unsigned count)
{
    const struct launch *launch = thread->launch;
    unsigned first = first_registers(launch), taken = count;
    for (unsigned i = 0; i < launch->warp_count; i++) {
        unsigned registers = engines_of(thread->block)->warps[i].registers;
        if (i != warp_number(thread) && thread->block->warps[i].live)
            taken += registers ? registers : first;
    }
    return taken <= first * launch->warp_count;
}

void sim_set_registers(SIM_AT, word count, word increases)
{
    require_warpgroup(thread, site);
    unsigned before = engine_of(thread)->registers;
    if (!before && !increases)
        before = first_registers(thread->launch);
    if (increases ? count < before : count > before)
        fail_at(thread, site, "the warp cannot go %s to %lu registers from %u",
                increases ? "up" : "down", count, before);
    while (!has_registers(thread, count))
        wait_a_round(thread, site, "other warps to give up registers");
    engine_of(thread)->registers = count;
    meet_whole_warp(thread, site, NULL, NULL);
}
