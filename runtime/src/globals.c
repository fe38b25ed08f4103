#include "globals.h"

#include "list.h"
#include "transfer.h"

static void store_pointer(struct stream *stream, CUdeviceptr address, CUdeviceptr value)
{
    CUdeviceptr *staged = transfer_stage(stream, sizeof value);
    *staged = value;
    transfer_staged(stream, address, 0, staged, sizeof value, 1);
}

static void declare_variable(struct table *table, const struct omp2ptx_binary *binary,
                             const struct omp2ptx_global *global, CUdeviceptr address,
                             size_t device_size)
{
    /* A unit that sees only `extern int a[]` does not know the size. */
    size_t size = global->size ? global->size : device_size;
    if (size > device_size)
        fail("'%s' has %zu bytes on the host, but %zu on the device: its declarations disagree",
             global->name, size, device_size);
    uintptr_t begin = (uintptr_t)global->host;
    char text[ENTRY_TEXT_SIZE];
    lock(&table->lock);
    const struct entry *other = table_overlapping(table, begin, begin + size);
    if (other && other->kind != ENTRY_GLOBAL)
        fail("the declare target variable '%s' overlaps %s", global->name,
             entry_describe(other, text, sizeof text));
    if (other && other->binary != binary)
        warn_once("two parts of this program have their own device copy of '%s'; map and update "
                  "reach only one",
                  global->name);
    if (!other && size > 0)
        table_insert(table, &(struct entry){.begin = begin,
                                            .end = begin + size,
                                            .device = address,
                                            .kind = ENTRY_GLOBAL,
                                            .named_by_kernels = true,
                                            .name = global->name,
                                            .binary = binary});
    unlock(&table->lock);
}

/* Returns the value that the link's pointer should have now. */
static CUdeviceptr declare_link(struct table *table, const struct omp2ptx_binary *binary,
                                const struct omp2ptx_global *global, CUdeviceptr pointer)
{
    uintptr_t begin = (uintptr_t)global->host, end = begin + (global->size ? global->size : 1);
    bool unified = binary->requirements & OMP2PTX_REQUIRES_UNIFIED_MEMORY;
    struct link link = {begin, end, pointer, unified ? begin : 0, binary};
    lock(&table->lock);
    struct link *known = NULL;
    LIST_EACH(struct link, other, &table->links)
        if (other->pointer == pointer)
            known = other;
    if (!known)
        *LIST_ADD(&table->links, struct link) = link;
    else if (known->end < end)
        known->end = end;
    struct entry *entry = table_overlapping(table, begin, end);
    CUdeviceptr value = entry ? entry_translate(entry, begin) : link.unmapped_value;
    if (entry)
        entry->named_by_kernels = true;
    unlock(&table->lock);
    return value;
}

void globals_declare(struct stream *stream, const struct module *module,
                     const struct omp2ptx_binary *binary, const struct omp2ptx_unit *unit)
{
    struct table *table = &stream->device->table;
    for (unsigned i = 0; i < unit->global_count; i++) {
        const struct omp2ptx_global *global = &unit->globals[i];
        CUdeviceptr address;
        size_t size;
        if (!module_find_global(module, global->symbol, &address, &size))
            continue;
        if (global->flags & OMP2PTX_GLOBAL_INDIRECT)
            store_pointer(stream, address, (uintptr_t)global->host);
        else if (global->flags & OMP2PTX_GLOBAL_LINK)
            store_pointer(stream, address, declare_link(table, binary, global, address));
        else
            declare_variable(table, binary, global, address, size);
    }
    transfer_wait(stream);
}
