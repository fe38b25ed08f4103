#include "arguments.h"

#include "driver_table.h"
#include "events.h"
#include "items.h"
#include "list.h"
#include "transfer.h"

/* The device memory that a kernel can reach through one argument. */
struct extent {
    enum { REACHES_NOTHING, REACHES_RANGE, REACHES_GLOBAL, REACHES_UNKNOWN } reach;
    CUdeviceptr begin, end;
};

static const struct entry *entry_for(const struct stream *stream,
                                     const struct omp2ptx_argument *argument)
{
    if (argument->kind == OMP2PTX_ARG_MAPPED && argument->map < stream->items.count) {
        const struct item *item = (const struct item *)stream->items.items + argument->map;
        if (item->entry)
            return item->entry;
    }
    return table_pointee(&stream->device->table, (uintptr_t)argument->address);
}

void arguments_translate(struct stream *stream, const struct omp2ptx_launch *launch)
{
    size_t room = launch->argument_count + 1;
    CUdeviceptr *values = list_reserve(&stream->parameters, room, sizeof *values);
    void **addresses = list_reserve(&stream->parameter_addresses, room, sizeof *addresses);
    struct extent *extents = list_reserve(&stream->extents, room, sizeof *extents);
    for (unsigned i = 0; i < launch->argument_count; i++) {
        const struct omp2ptx_argument *argument = &launch->arguments[i];
        values[i] = (uintptr_t)argument->address;
        addresses[i] = argument->kind == OMP2PTX_ARG_VALUE ? argument->address : &values[i];
        extents[i].reach = REACHES_NOTHING;
        if (argument->kind == OMP2PTX_ARG_VALUE || argument->kind == OMP2PTX_ARG_COPY ||
            !argument->address)
            continue;
        const struct entry *entry =
            argument->kind == OMP2PTX_ARG_DEVICE ? NULL : entry_for(stream, argument);
        if (argument->kind == OMP2PTX_ARG_EXTENT) {
            values[i] = entry ? entry->end - (uintptr_t)argument->address : 0;
            continue;
        }
        if (!entry) {
            extents[i].reach = REACHES_UNKNOWN;
            continue;
        }
        values[i] = entry_translate(entry, (uintptr_t)argument->address);
        extents[i] = (struct extent){entry->named_by_kernels ? REACHES_GLOBAL : REACHES_RANGE,
                                     entry->device, entry_translate(entry, entry->end)};
    }
}

void arguments_copy(struct stream *stream, const struct omp2ptx_launch *launch)
{
    CUdeviceptr *values = stream->parameters.items;
    for (unsigned i = 0; i < launch->argument_count; i++) {
        const struct omp2ptx_argument *argument = &launch->arguments[i];
        if (argument->kind != OMP2PTX_ARG_COPY)
            continue;
        const char *name = argument->name ? argument->name : "firstprivate data";
        values[i] = stream_temporary(stream, argument->size ? argument->size : 1, name);
        if (driver.describe_memory)
            driver.describe_memory(values[i], argument->size, argument->address, name,
                                   OMP2PTX_MAP_TO, current_site);
        event_record(&(struct event){.kind = EVENT_COPY_TO,
                                     .device = stream->device->number,
                                     .name = name,
                                     .bytes = argument->size});
        transfer_queue(stream, TO_DEVICE,
                       &(struct transfer){.host = (uintptr_t)argument->address,
                                          .device = values[i],
                                          .size = argument->size});
    }
}

void arguments_add_scratch(struct stream *stream, const struct omp2ptx_launch *launch,
                           CUdeviceptr scratch)
{
    CUdeviceptr *value = (CUdeviceptr *)stream->parameters.items + launch->argument_count;
    *value = scratch;
    ((void **)stream->parameter_addresses.items)[launch->argument_count] = value;
}

bool arguments_are_small(const struct stream *stream, const struct omp2ptx_launch *launch)
{
    const CUdeviceptr *values = stream->parameters.items;
    for (unsigned i = 0; i < launch->argument_count; i++)
        if (launch->arguments[i].kind == OMP2PTX_ARG_EXTENT &&
            (values[i] == 0 || values[i] > OMP2PTX_SMALL_EXTENT))
            return false;
    return true;
}

bool arguments_are_aligned(const struct stream *stream, const struct omp2ptx_launch *launch)
{
    const CUdeviceptr *values = stream->parameters.items;
    for (unsigned i = 0; i < launch->argument_count; i++)
        if (launch->arguments[i].flags & OMP2PTX_ARG_ALIGNED && values[i] % 16 != 0)
            return false;
    return true;
}

static bool may_overlap(const struct extent *written, const struct extent *other)
{
    return other->reach == REACHES_UNKNOWN ||
           (other->reach == REACHES_RANGE && written->begin < other->end &&
            other->begin < written->end);
}

bool arguments_are_disjoint(struct stream *stream, const struct omp2ptx_launch *launch)
{
    const CUdeviceptr *values = stream->parameters.items;
    struct extent *extents = stream->extents.items;
    for (unsigned i = 0; i < launch->argument_count; i++) {
        /* Even one that is only read: the kernel may write the global by its name. */
        if (extents[i].reach == REACHES_GLOBAL)
            return false;
        if (extents[i].reach == REACHES_UNKNOWN &&
            pool_find_lent(&stream->device->pool, values[i], &extents[i].begin, &extents[i].end))
            extents[i].reach = REACHES_RANGE;
    }
    for (unsigned i = 0; i < launch->argument_count; i++) {
        if (!(launch->arguments[i].flags & OMP2PTX_ARG_WRITTEN) ||
            extents[i].reach == REACHES_NOTHING)
            continue;
        if (extents[i].reach == REACHES_UNKNOWN)
            return false;
        for (unsigned j = 0; j < launch->argument_count; j++)
            if (j != i && may_overlap(&extents[i], &extents[j]))
                return false;
    }
    return true;
}
