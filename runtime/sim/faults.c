/* Explains a bad memory access. */
#include <stdlib.h>

#include "../include/omp2ptx_abi.h"
#include "report.h"

enum { NULL_PAGE = 1 << 16 };

const char *const access_names[] = {[READ] = "read", [WRITE] = "write", [UPDATE] = "atomic update"};

static const char *const space_names[] = {
    [SPACE_GENERIC] = "generic", [SPACE_GLOBAL] = "global", [SPACE_CONST] = "constant",
    [SPACE_SHARED] = "shared",   [SPACE_LOCAL] = "local",   [SPACE_PARAM] = "parameter",
};

static const char *quoted(const char *name)
{
    struct text text = {0};
    text_add(&text, "'%s'", name);
    const char *title = intern(text.data);
    free(text.data);
    return title;
}

struct object find_object(const struct thread *thread, word address)
{
    struct object object = {.title = "device memory"};
    const struct allocation *allocation = find_allocation(address);
    if (allocation) {
        object.section = nearest_section(allocation, address);
        object.name = object.section.name;
        object.begin = object.section.begin;
        object.end = object.section.end;
        if (allocation->kind == ALLOCATED_BY_KERNEL)
            object.title = "memory from malloc";
    } else if (address >> TAG_SHIFT == TAG_SHARED) {
        word offset, end;
        shared_owner(thread, address, &offset);
        word window = address - offset;
        const struct shared_variable *variable = find_shared(thread->launch, offset, &end);
        object.name = intern(variable->name);
        object.begin = window + variable->begin;
        object.end = window + end;
    } else if (address >> TAG_SHIFT == TAG_LOCAL) {
        object.title = "the thread's private variables";
        object.begin = thread->view[VIEW_LOCAL_WINDOW] + LOCAL_START;
        object.end = thread->view[VIEW_LOCAL_WINDOW] + thread->view[VIEW_LOCAL_TOP];
    } else if (address >> TAG_SHIFT == TAG_PARAM) {
        object.title = "the kernel's parameters";
        object.begin = thread->view[VIEW_PARAM_WINDOW];
        object.end = object.begin + thread->launch->parameter_bytes;
    } else if (address >> TAG_SHIFT == TAG_TENSOR) {
        object.title = "tensor memory";
    } else if (is_host_address(address)) {
        object.title = "host memory";
    }
    if (object.name)
        object.title = quoted(object.name);
    return object;
}

void add_mapping_note(struct text *report, const struct object *object)
{
    static const char *const map_types[] = {"alloc", "to", "from", "tofrom"};
    const struct section *section = &object->section;
    if (section->file && section->host)
        add_note(report, "%s was mapped `%s` at %s:%u", object->title,
                 map_types[section->flags & (OMP2PTX_MAP_TO | OMP2PTX_MAP_FROM)], section->file,
                 section->line);
}

/* Whether the address is in a shared or local window other than the thread's own. */
static bool is_foreign(const struct thread *thread, word address, unsigned tag, unsigned view)
{
    word reach = (word)1 << (WINDOW_SHIFT - 1);
    return address >> TAG_SHIFT == tag && address - thread->view[view] + reach >= 2 * reach;
}

static struct text report_overrun(SIM_AT, word address, word size, enum access access)
{
    struct object object = find_object(thread, address);
    const struct allocation *allocation = find_allocation(address);
    const char *action = access_names[access];
    struct text report;
    if (allocation && !allocation->live) {
        report = begin_report(thread, site, "%s of %s after it was %s", action, object.title,
                              object.section.host ? "unmapped" : "freed");
    } else if (allocation && allocation->context != thread->launch->context) {
        report = begin_report(thread, site, "%s on device %d of %s, which is on device %d", action,
                              thread->launch->context->number, object.title,
                              allocation->context->number);
    } else {
        report = begin_report(thread, site, "%s of %lu byte%s %s of %s", action, size, plural(size),
                              address < object.begin ? "before the start" : "past the end",
                              object.title);
        word length = object.end - object.begin;
        add_note(&report, "the access is at byte %ld of %lu", (long)(address - object.begin),
                 length);
    }
    add_mapping_note(&report, &object);
    return report;
}

void fail_out_of_bounds(SIM_AT, word address, word size, enum access access)
{
    const char *action = access_names[access];
    unsigned tag = address >> TAG_SHIFT;
    struct text report;
    if (address + NULL_PAGE < 2 * NULL_PAGE)
        report =
            begin_report(thread, site, "%s through a null pointer (address %#lx)", action, address);
    else if (is_host_address(address) && !thread->launch->context->options.pageable)
        report = report_host_pointer(thread, site, address, access);
    else if (is_foreign(thread, address, TAG_LOCAL, VIEW_LOCAL_WINDOW))
        report = begin_report(thread, site, "%s of another thread's private variable", action);
    else if (is_foreign(thread, address, TAG_SHARED, VIEW_SHARED_WINDOW))
        report = begin_report(thread, site, "%s of another team's shared memory", action);
    else if (find_allocation(address) || (tag >= TAG_SHARED && tag <= TAG_PARAM))
        report = report_overrun(thread, site, address, size, access);
    else
        report = begin_report(thread, site, "%s at %#lx, which is outside every mapping", action,
                              address);
    if (address >> 32 == POISON * 0x01010101u)
        add_note(&report, "the pointer came from device memory that nothing wrote");
    fail_thread(thread, CUDA_ERROR_ILLEGAL_ADDRESS, &report);
}

void fail_misaligned(SIM_AT, word address, enum access access)
{
    resolve(thread, site, address, 1, access); /* a wild pointer is the better explanation */
    struct object object = find_object(thread, address);
    struct text report = begin_report(thread, site, "misaligned %s of %u bytes in %s",
                                      access_names[access], site->size, object.title);
    add_note(&report, "the address is %lu more than a multiple of %u", address % site->size,
             site->size);
    if (object.begin)
        text_add(&report, ", at byte %lu of %lu", address - object.begin,
                 object.end - object.begin);
    fail_thread(thread, SIM_ERROR_MISALIGNED_ADDRESS, &report);
}

void fail_wrong_space(SIM_AT, word address, unsigned space, enum access access)
{
    struct text report = begin_report(thread, site, "%s of %s, in %s memory, which `%s` cannot do",
                                      access_names[access], find_object(thread, address).title,
                                      space_names[space], site_text(site, site->text));
    fail_thread(thread, CUDA_ERROR_ILLEGAL_ADDRESS, &report);
}

void fail_at_peer(SIM_AT, const struct block *peer, unsigned space)
{
    if (space == SPACE_SHARED)
        fail_at(thread, site,
                "this needs an address in the team's own shared memory, but has one in team %lu's",
                peer->index);
    struct text report = begin_report(
        thread, site, "this touches the shared memory of team %lu, which has exited", peer->index);
    add_note(&report, "the teams of a cluster can meet at `barrier.cluster` before they exit");
    fail_thread(thread, CUDA_ERROR_ILLEGAL_ADDRESS, &report);
}

void require_aligned(SIM_AT, const char *what, word address, unsigned alignment)
{
    if (address % alignment == 0)
        return;
    struct text report = begin_report(thread, site, "misaligned %s in %s", what,
                                      find_object(thread, address).title);
    add_note(&report, "the address is %lu more than a multiple of %u", address % alignment,
             alignment);
    fail_thread(thread, SIM_ERROR_MISALIGNED_ADDRESS, &report);
}
