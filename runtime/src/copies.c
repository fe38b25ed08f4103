#include "copies.h"

#include <stdlib.h>
#include <string.h>

#include "claims.h"
#include "driver_table.h"
#include "events.h"
#include "list.h"

enum route { ALONE, IN_BATCH, WITHIN_HOST }; /* see placement.h */

struct copy {
    enum direction direction;
    enum route route;
    const struct entry *entry; /* only to compare */
    struct transfer transfer;
};

struct pointer_write {
    const struct entry *entry; /* only to compare; null for a `link` pointer */
    uintptr_t host;
    CUdeviceptr address, value;
};

/* Neighbouring members, and the elements that a mapper lists one by one, become one copy. */
static bool extend_last(struct stream *stream, const struct copy *copy)
{
    if (stream->copies.count == 0 || copy->transfer.count > 1)
        return false;
    struct copy *last = (struct copy *)stream->copies.items + stream->copies.count - 1;
    uintptr_t begin = copy->transfer.host, end = begin + copy->transfer.size;
    uintptr_t last_begin = last->transfer.host, last_end = last_begin + last->transfer.size;
    if (last->entry != copy->entry || last->direction != copy->direction ||
        last->transfer.count > 1 || begin < last_begin || begin > last_end)
        return false;
    if (end > last_end)
        last->transfer.size = end - last_begin;
    return true;
}

static size_t plan_pieces(struct stream *stream, enum direction direction, struct entry *entry,
                          uintptr_t begin, size_t size, size_t count, size_t stride)
{
    struct copy copy = {direction, ALONE, entry,
                        {begin, entry_translate(entry, begin), size, count, stride, stride, NULL}};
    if (entry->attachments.root) {
        claim(stream, entry);
        copy.transfer.attachments = &entry->attachments;
    } else if (count == 1 && entry->block) {
        copy.route = entry->block->on_host           ? WITHIN_HOST
                     : entry->block == stream->batch ? IN_BATCH
                                                     : ALONE;
    }
    if (!extend_last(stream, &copy))
        *LIST_ADD(&stream->copies, struct copy) = copy;
    return size * count;
}

void copies_plan_item(struct stream *stream, enum direction direction, const struct item *item)
{
    const struct omp2ptx_map *map = item->map;
    struct entry *entry = item->entry;
    size_t count = map->count > 1 ? map->count : 1, bytes = 0;
    if (entry_contains(entry, item->begin, item->end)) {
        bytes = plan_pieces(stream, direction, entry, item->begin, map->size, count, map->stride);
        entry->was_filled |= direction == TO_DEVICE && bytes == entry->end - entry->begin;
    } else {
        for (size_t i = 0; i < count; i++) {
            uintptr_t begin = item->begin + i * map->stride, end = begin + map->size;
            begin = begin > entry->begin ? begin : entry->begin;
            end = end < entry->end ? end : entry->end;
            if (begin < end)
                bytes += plan_pieces(stream, direction, entry, begin, end - begin, 1, 0);
        }
    }
    event_record(&(struct event){.kind = direction == TO_DEVICE ? EVENT_COPY_TO : EVENT_COPY_FROM,
                                 .device = stream->device->number,
                                 .name = item_name(item),
                                 .bytes = bytes,
                                 .map = map});
}

void copies_plan_attachment(struct stream *stream, const struct entry *entry,
                            const struct attachment *attachment)
{
    uintptr_t host = attachment->node.key;
    *LIST_ADD(&stream->pointer_writes, struct pointer_write) =
        (struct pointer_write){entry, host, entry_translate(entry, host), attachment->value};
}

void copies_plan_links(struct stream *stream, struct entry *entry, bool mapped)
{
    LIST_EACH(struct link, link, &stream->device->table.links) {
        if (link->begin >= entry->end || link->end <= entry->begin)
            continue;
        entry->named_by_kernels = true;
        *LIST_ADD(&stream->pointer_writes, struct pointer_write) = (struct pointer_write){
            .address = link->pointer,
            .value = mapped ? entry_translate(entry, link->begin) : link->unmapped_value};
    }
}

static int find_covering_copy(const void *key, const void *element)
{
    uintptr_t host = ((const struct pointer_write *)key)->host;
    const struct transfer *transfer = &((const struct copy *)element)->transfer;
    return host < transfer->host ? -1 : host + sizeof(void *) > transfer->host + transfer->size;
}

/* A copy to the device puts attached pointers in as it goes, so they need no write of their own. */
static void drop_covered_pointer_writes(struct stream *stream)
{
    if (stream->copies.count == 0)
        return;
    struct pointer_write *kept = stream->pointer_writes.items;
    size_t count = 0;
    LIST_EACH(struct pointer_write, write, &stream->pointer_writes)
        if (!write->entry || !bsearch(write, stream->copies.items, stream->copies.count,
                                      sizeof(struct copy), find_covering_copy))
            kept[count++] = *write;
    stream->pointer_writes.count = count;
}

static int by_address(const void *left, const void *right)
{
    const struct pointer_write *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

/* Pointers that are evenly spaced in one entry, as in a row table or an array of structures, go
 * in one copy. */
static void queue_pointer_writes(struct stream *stream)
{
    struct pointer_write *writes = stream->pointer_writes.items;
    size_t count = stream->pointer_writes.count;
    if (count > 1)
        qsort(writes, count, sizeof *writes, by_address);
    for (size_t first = 0, run; first < count; first += run) {
        const struct pointer_write *write = &writes[first];
        size_t longest = count - first;
        if (longest > SMALL_TRANSFER / sizeof write->value)
            longest = SMALL_TRANSFER / sizeof write->value;
        size_t stride = longest > 1 ? write[1].address - write[0].address : 0;
        run = 1;
        while (run < longest && write->entry && write[run].entry == write->entry &&
               write[run].address - write[run - 1].address == stride)
            run++;
        CUdeviceptr *values = transfer_stage(stream, run * sizeof *values);
        for (size_t i = 0; i < run; i++)
            values[i] = write[i].value;
        transfer_staged(stream, write->address, stride, values, sizeof *values, run);
    }
    stream->pointer_writes.count = 0;
}

/* The host's half of a copy whose other end is pinned memory. */
static void pass_through(struct stream *stream, const struct copy *copy, char *pinned)
{
    if (copy->direction == TO_DEVICE)
        memcpy(pinned, (void *)copy->transfer.host, copy->transfer.size);
    else
        transfer_deliver(stream, copy->transfer.host, pinned, copy->transfer.size);
}

/* One copy spans them all. A region's go one way at a time. On the way in it also writes what lies
 * between them, so it comes first, while that holds nothing. */
static void queue_batch(struct stream *stream)
{
    CUdeviceptr begin = -1, end = 0;
    enum direction direction = TO_DEVICE;
    LIST_EACH(struct copy, copy, &stream->copies) {
        if (copy->route != IN_BATCH)
            continue;
        CUdeviceptr first = copy->transfer.device, last = first + copy->transfer.size;
        begin = first < begin ? first : begin;
        end = last > end ? last : end;
        direction = copy->direction;
    }
    if (begin >= end)
        return;
    char *staged = transfer_stage(stream, end - begin);
    LIST_EACH(struct copy, copy, &stream->copies)
        if (copy->route == IN_BATCH)
            pass_through(stream, copy, staged + (copy->transfer.device - begin));
    if (direction == TO_DEVICE)
        ON_STREAM(stream, cuMemcpyHtoDAsync_v2, begin, staged, end - begin);
    else
        ON_STREAM(stream, cuMemcpyDtoHAsync_v2, staged, begin, end - begin);
}

size_t copies_queue(struct stream *stream)
{
    size_t bytes = 0;
    if (!copies_are_planned(stream))
        return 0;
    drop_covered_pointer_writes(stream);
    queue_batch(stream);
    LIST_EACH(struct copy, copy, &stream->copies) {
        if (copy->route == ALONE)
            transfer_queue(stream, copy->direction, &copy->transfer);
        else if (copy->route == WITHIN_HOST)
            pass_through(stream, copy, (char *)copy->transfer.device);
        bytes += copy->transfer.size * copy->transfer.count;
    }
    stream->copies.count = 0;
    queue_pointer_writes(stream);
    return bytes;
}
