#include "claims.h"

#include "events.h"
#include "items.h"
#include "list.h"
#include "placement.h"

static bool is_claimed(const struct entry *entry)
{
    return entry && entry->claimed;
}

static bool range_is_claimed(const struct table *table, uintptr_t begin, uintptr_t end)
{
    for (const struct entry *entry; (entry = table_overlapping(table, begin, end));
         begin = entry->end)
        if (entry->claimed)
            return true;
    return false;
}

static bool item_is_claimed(const struct table *table, const struct item *item)
{
    uintptr_t pointer = (uintptr_t)item->map->pointer;
    if (pointer && range_is_claimed(table, pointer, pointer + sizeof(void *)))
        return true;
    return item->begin == item->end ? is_claimed(table_pointee(table, item->begin))
                                    : range_is_claimed(table, item->group_begin, item->group_end);
}

static bool must_wait(const struct stream *stream)
{
    const struct table *table = &stream->device->table;
    if (table->claim_count == 0)
        return false;
    LIST_EACH(struct item, item, &stream->items)
        if (!item->finished && item_is_claimed(table, item))
            return true;
    const struct omp2ptx_launch *launch = stream->construct->launch;
    for (unsigned i = 0; launch && i < launch->argument_count; i++) {
        const struct omp2ptx_argument *argument = &launch->arguments[i];
        if ((argument->kind == OMP2PTX_ARG_POINTER || argument->kind == OMP2PTX_ARG_MAPPED) &&
            is_claimed(table_pointee(table, (uintptr_t)argument->address)))
            return true;
    }
    return false;
}

void claims_await(struct stream *stream)
{
    struct table *table = &stream->device->table;
    while (must_wait(stream))
        pthread_cond_wait(&table->claims_released, &table->lock);
    table->step++;
}

void claim(struct stream *stream, struct entry *entry)
{
    if (entry->claimed)
        return;
    *LIST_ADD(&stream->claims, struct entry *) = entry;
    entry->claimed = true;
    stream->device->table.claim_count++;
}

void claims_release(struct stream *stream)
{
    struct device *device = stream->device;
    struct entry **entries = stream->claims.items;
    stream->batch = NULL;
    if (stream->claims.count > 0)
        pthread_cond_broadcast(&device->table.claims_released);
    while (stream->claims.count > 0) {
        struct entry *entry = entries[--stream->claims.count];
        entry->claimed = false;
        device->table.claim_count--;
        if (entry->kind != ENTRY_MAPPED || entry->references > 0)
            continue;
        event_record(&(struct event){.kind = EVENT_UNMAP,
                                     .device = device->number,
                                     .name = entry->name,
                                     .bytes = entry->end - entry->begin});
        struct block *block = entry->block;
        table_remove(&device->table, entry);
        placement_release(device, block);
    }
}
