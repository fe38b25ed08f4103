/* `OMP2PTX_SIM=trace`: a line for each instruction that a warp runs. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

enum { INSTRUCTION_COLUMNS = 36 };

struct trace {
    const struct warp *warp; /* of the last line printed */
    uint64_t block;
    const char *file;
    unsigned line;
    unsigned long steps;
};

void sim_wrote(struct thread *thread, const char *name, word value, word show)
{
    struct step *step = thread->step;
    if (step->count < COUNT_OF(step->written))
        step->written[step->count++] = (struct written){name, value, show};
}

/* An address is shown as its variable and a byte offset: "a+4". */
static bool add_address(struct text *text, const struct thread *thread, word address)
{
    unsigned tag = address >> TAG_SHIFT;
    if (!find_allocation(address) && tag != TAG_SHARED && tag != TAG_LOCAL)
        return false;
    struct object object = find_object(thread, address);
    const char *name = object.name ? object.name : tag == TAG_LOCAL ? "local" : "memory";
    text_add(text, "%.*s%+ld", (int)strcspn(name, "["), name, (long)(address - object.begin));
    return true;
}

static void add_value(struct text *text, const struct thread *thread, const struct written *written)
{
    word value = written->value;
    unsigned type = written->show;
    if (type >= TYPE_F16 && type <= TYPE_F64) {
        word bits = sim_widen(type << SHIFT_TYPE, value);
        double number;
        memcpy(&number, &bits, sizeof number);
        text_add(text, "%g", number);
    } else if (type == TYPE_F16X2 || type == TYPE_BF16X2) {
        text_add(text, "%#lx", value);
    } else if (!add_address(text, thread, value)) {
        text_add(text, type == SHOW_ADDRESS ? "%#lx" : type >= TYPE_S8 ? "%ld" : "%lu", value);
    }
}

/* One value if the lanes agree, and otherwise each lane's. */
static void add_values(struct text *text, const struct warp *warp, lane_mask lanes, unsigned item)
{
    const struct written *first = &warp->lanes[__builtin_ctz(lanes)].step->written[item];
    bool uniform = true;
    FOR_EACH_LANE (lane, lanes)
        uniform &= warp->lanes[lane].step->written[item].value == first->value;
    text_add(text, "%s%s", item ? "; " : " ", first->name);
    FOR_EACH_LANE (lane, uniform ? lanes & -lanes : lanes) {
        text_add(text, " ");
        add_value(text, &warp->lanes[lane], &warp->lanes[lane].step->written[item]);
    }
}

static void add_headings(struct text *text, const struct warp *warp, const struct site *site)
{
    const struct thread *thread = warp->lanes;
    struct launch *launch = thread->launch;
    if (!launch->trace) {
        launch->trace = allocate_zeroed(sizeof *launch->trace);
        if (launch->file)
            text_add(text, "region at %s:%u", launch->file, launch->line);
        else
            text_add(text, "kernel %s", launch->kernel->entry->name);
        text_add(text, ": grid %ux%ux%u, block %ux%ux%u\n", launch->grid[0], launch->grid[1],
                 launch->grid[2], launch->shape[0], launch->shape[1], launch->shape[2]);
    }
    struct trace *trace = launch->trace;
    if (trace->warp != warp || trace->block != thread->block->index) {
        text_add(text, "block %lu, warp %u\n", thread->block->index, thread->index / WARP_SIZE);
        *trace = (struct trace){warp, thread->block->index, .steps = trace->steps};
    }
    const char *file = site_text(site, site->file);
    if (site->line && (trace->line != site->line || trace->file != file)) {
        const char *slash = strrchr(file, '/');
        text_add(text, "  %s:%u: ", slash ? slash + 1 : file, site->line);
        text_add_source(text, file, site->line);
        text_add(text, "\n");
        trace->file = file;
        trace->line = site->line;
    }
}

static bool is_selected(const struct thread *thread)
{
    CUcontext context = thread->launch->context;
    const struct options *options = &context->options;
    if ((options->block >= 0 && (uint64_t)options->block != thread->block->index) ||
        (options->warp >= 0 && options->warp != thread->index / WARP_SIZE))
        return false;
    long before = __atomic_fetch_add(&context->steps_traced, 1, __ATOMIC_RELAXED);
    if (before == options->steps)
        fprintf(stderr, "the trace stops after %ld step%s\n", before, plural(before));
    return options->steps < 0 || before < options->steps;
}

void trace_step(struct warp *warp, lane_mask lanes, const struct site *site)
{
    if (!is_selected(warp->lanes))
        return;
    lane_mask enabled = 0, writers = 0;
    FOR_EACH_LANE (lane, lanes) {
        enabled |= (lane_mask)warp->lanes[lane].step->enabled << lane;
        writers |= (lane_mask)(warp->lanes[lane].step->count > 0) << lane;
    }
    struct text text = {0}, active = {0};
    add_headings(&text, warp, located(&warp->lanes[__builtin_ctz(lanes)], site));
    bool is_branch = site->flags & SITE_BRANCH;
    const char *instruction = site_text(site, site->text);
    bool conditional = is_branch && instruction[0] == '@';
    add_lanes(&active, is_branch ? lanes : enabled);
    text_add(&text, "%6lu  %-7s %-*s", ++warp->lanes->launch->trace->steps, active.data,
             writers || conditional ? INSTRUCTION_COLUMNS : 0, instruction);
    if (conditional) {
        text_add(&text, " taken by ");
        add_lanes(&text, enabled);
    }
    unsigned count = writers ? COUNT_OF(warp->lanes->step->written) : 0;
    FOR_EACH_LANE (lane, writers)
        if (warp->lanes[lane].step->count < count)
            count = warp->lanes[lane].step->count;
    for (unsigned item = 0; item < count; item++)
        add_values(&text, warp, writers, item);
    fprintf(stderr, "%s\n", text.data);
    free(text.data);
    free(active.data);
}

void finish_trace(struct launch *launch)
{
    free(launch->trace);
}
