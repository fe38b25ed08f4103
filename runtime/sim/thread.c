/* What one thread does alone: special registers, stack frames, indirect calls and traps. */
#include <string.h>

#include "checks.h"
#include "report.h"

static word rare_special(struct thread *thread, word which)
{
    struct launch *launch = thread->launch;
    lane_mask own = lane_bit(thread), below = own - 1;
    switch (which) {
    case SPECIAL_LANEID: return lane_of(thread);
    case SPECIAL_WARPID: return thread->index / WARP_SIZE;
    case SPECIAL_NWARPID: return launch->context->limits->threads / WARP_SIZE;
    case SPECIAL_SMID: return thread->block->place % MULTIPROCESSORS;
    case SPECIAL_NSMID: return MULTIPROCESSORS;
    case SPECIAL_GRIDID: return launch->number;
    case SPECIAL_LANEMASK_EQ: return own;
    case SPECIAL_LANEMASK_LE: return own | below;
    case SPECIAL_LANEMASK_LT: return below;
    case SPECIAL_LANEMASK_GE: return ~below;
    case SPECIAL_LANEMASK_GT: return ~(own | below);
    case SPECIAL_DYNAMIC_SMEM_SIZE: return launch->dynamic_bytes;
    default: /* the clocks, at 1 GHz; a loop that watches one is no deadlock */
        launch->progress++;
        return seconds_now() * 1e9;
    }
}

word sim_special(struct thread *thread, word which)
{
    if (which <= SPECIAL_TID_Z)
        return thread->position[which - SPECIAL_TID_X];
    if (which <= SPECIAL_NTID_Z)
        return thread->launch->shape[which - SPECIAL_NTID_X];
    if (which <= SPECIAL_CTAID_Z)
        return thread->block->position[which - SPECIAL_CTAID_X];
    if (which <= SPECIAL_NCTAID_Z)
        return thread->launch->grid[which - SPECIAL_NCTAID_X];
    if (which >= SPECIAL_CLUSTER_CTAID_X)
        return cluster_special(thread, which);
    return rare_special(thread, which);
}

word sim_reserve(SIM_AT, word size, word alignment)
{
    struct fiber *fiber = thread->fiber;
    word begin = (thread->view[VIEW_LOCAL_TOP] + alignment - 1) & -alignment;
    if (size > LOCAL_BYTES || begin + size > LOCAL_BYTES ||
        (unsigned char *)__builtin_frame_address(0) < fiber->stack_limit) {
        struct text report =
            begin_report(thread, site,
                         "stack overflow: the calls are too deep, or their variables need more "
                         "than a thread's %d KiB",
                         LOCAL_BYTES >> 10);
        fail_thread(thread, CUDA_ERROR_ILLEGAL_ADDRESS, &report);
    }
    thread->view[VIEW_LOCAL_TOP] = begin + size;
    if (thread->launch->checked)
        mark_unwritten(storage_at(&fiber->local, begin), size);
    return begin;
}

sim_code *sim_callee(SIM_AT, word address, word value_count)
{
    const struct module_entry *module = thread->launch->kernel->module->entry;
    word offset = address - ((word)TAG_FUNCTION << TAG_SHIFT), index = offset / FUNCTION_STRIDE;
    struct text report;
    if (offset % FUNCTION_STRIDE || index >= module->function_count) {
        if (!address) {
            report = begin_report(thread, site, "call through a null function pointer");
        } else if (is_host_address(address)) {
            report = begin_report(thread, site, "call through a host function pointer");
            add_note(&report, "take the function's address on the device, or name it in "
                              "`#pragma omp declare target to(...) indirect`");
        } else {
            report = begin_report(thread, site, "call to %#lx, which is not a function", address);
        }
        fail_thread(thread, CUDA_ERROR_ILLEGAL_ADDRESS, &report);
    }
    const struct function_entry *function = &module->functions[index];
    if (function->value_count > value_count) {
        report = begin_report(thread, site, "call to '%s' through a pointer of another type",
                              function->name);
        fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
    }
    return function->code;
}

void sim_trap(SIM_AT)
{
    struct text report = begin_report(thread, site, "the device code trapped");
    fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
}

void sim_bad_branch(SIM_AT)
{
    struct text report = begin_report(thread, site, "the index of a branch is outside its table");
    fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
}

void sim_unmodelled_operand(SIM_AT)
{
    fail_at(thread, site, "the simulator does not model this instruction with these values");
}
