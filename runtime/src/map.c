#include "map.h"

#include <string.h>

#include "claims.h"
#include "copies.h"
#include "driver_table.h"
#include "events.h"
#include "list.h"
#include "placement.h"

enum { LEAST_ALIGNMENT = 16 };

/* Sorted items that share one entry. */
struct group {
    struct item **first, **end;
};

static struct table *table_of(const struct stream *stream)
{
    return &stream->device->table;
}

static bool has(const struct item *item, unsigned flag)
{
    return item->map->flags & flag;
}

static bool is_new(const struct stream *stream, const struct entry *entry)
{
    return entry->created_in == table_of(stream)->step;
}

/* Under unified memory, what is not in the table is used where it lies. */
static bool shares_memory(const struct stream *stream)
{
    return stream->binary->requirements & OMP2PTX_REQUIRES_UNIFIED_MEMORY;
}

/* ---- Finding entries ---- */

static _Noreturn void fail_overlap(const struct stream *stream, const struct item *item,
                                   const char *relation, const struct entry *entry)
{
    char other[ENTRY_TEXT_SIZE], table[TABLE_TEXT_SIZE];
    fail("'%s' (%zu bytes at %p) %s %s\n%s", item_name(item), item->end - item->begin,
         (void *)item->begin, relation, entry_describe(entry, other, sizeof other),
         table_describe(table_of(stream), table, sizeof table));
}

static void require_presence(const struct stream *stream, const struct item *item)
{
    char table[TABLE_TEXT_SIZE];
    if (!item->entry && has(item, OMP2PTX_MAP_PRESENT) && item->begin && !shares_memory(stream))
        fail("'%s' (%zu bytes at %p) must be present on %s %d, but is not mapped\n%s",
             item_name(item), item->end - item->begin, (void *)item->begin, driver.kind,
             stream->device->number, table_describe(table_of(stream), table, sizeof table));
}

/* The one entry that holds an item or, if `part_will_do`, some of it. Null if none does. */
static struct entry *find_entry(const struct stream *stream, const struct item *item,
                                bool part_will_do)
{
    struct entry *entry = table_overlapping(table_of(stream), item->begin, item->end);
    if (!entry || entry_contains(entry, item->begin, item->end))
        return entry;
    if (!part_will_do)
        fail_overlap(stream, item, "overlaps, but is not inside,", entry);
    if (table_overlapping(table_of(stream), entry->end, item->end))
        fail_overlap(stream, item, "is mapped in several separate parts, the first being", entry);
    return entry;
}

/* An empty section counts in `enter data` and `exit data` alone, where `delete: p[:0]` is a way
 * to unmap without knowing the length. */
static struct entry *entry_counted_by_empty(const struct stream *stream, const struct item *item)
{
    unsigned kind = stream->construct->kind;
    if (item->begin != item->end || (kind != OMP2PTX_ENTER_DATA && kind != OMP2PTX_EXIT_DATA))
        return NULL;
    return table_overlapping(table_of(stream), item->begin, item->begin + 1);
}

static bool next_group(const struct stream *stream, struct group *group)
{
    struct item **all = stream->sorted_items.items, **end = all + stream->sorted_items.count;
    group->first = group->end ? group->end : all;
    if (group->first == end)
        return false;
    group->end = group->first + 1;
    while (group->end < end && (*group->end)->group_begin == (*group->first)->group_begin)
        group->end++;
    return true;
}

/* Finds the entry for a group, if it has one, and fails if it cannot have just one. */
static void resolve_group(const struct stream *stream, struct group group)
{
    const struct item *lead = *group.first;
    struct entry *entry = table_overlapping(table_of(stream), lead->group_begin, lead->group_end);
    if (entry && !entry_contains(entry, lead->group_begin, lead->group_end)) {
        for (struct item **item = group.first; item < group.end; item++) {
            if (find_entry(stream, *item, has(*item, OMP2PTX_MAP_IMPLICIT)) != entry)
                fail_overlap(stream, *item, "must share one allocation with, but is not inside,",
                             entry);
        }
    }
    for (struct item **item = group.first; item < group.end; item++) {
        (*item)->entry = entry;
        require_presence(stream, *item);
    }
}

/* ---- Entry to a construct ---- */

static bool is_translated_anyway(const struct stream *stream, const struct item *item)
{
    LIST_EACH(struct item, other, &stream->items) {
        bool reaches = (other->begin <= item->begin && item->begin <= other->end) ||
                       (uintptr_t)other->map->base == item->begin;
        if (reaches && other->begin < other->end && !has(other, OMP2PTX_MAP_LAST_RESORT))
            return true;
    }
    return table_pointee(table_of(stream), item->begin) != NULL;
}

static void leave_out_needless_items(struct stream *stream)
{
    bool left_any = false;
    LIST_EACH(struct item, item, &stream->items) {
        if (has(item, OMP2PTX_MAP_OPTIONAL | OMP2PTX_MAP_LAST_RESORT) &&
            (table_overlapping(table_of(stream), item->group_begin, item->group_end) ||
             (has(item, OMP2PTX_MAP_LAST_RESORT) && is_translated_anyway(stream, item)))) {
            ((struct omp2ptx_map *)item->map)->size = 0; /* a data construct's end measures anew */
            item->end = item->begin;
            item->finished = left_any = true;
        }
    }
    if (left_any)
        items_group(stream);
}

static struct entry *create_entry(struct stream *stream, struct group group)
{
    const struct item *largest = *group.first;
    size_t alignment = LEAST_ALIGNMENT;
    unsigned flags = 0;
    for (struct item **item = group.first; item < group.end; item++) {
        if ((*item)->end - (*item)->begin > largest->end - largest->begin)
            largest = *item;
        if ((*item)->map->alignment > alignment)
            alignment = (*item)->map->alignment;
        flags |= (*item)->map->flags;
    }
    uintptr_t begin = largest->group_begin, end = largest->group_end;
    uintptr_t base = (uintptr_t)largest->map->base;
    size_t padding = alignment <= BLOCK_ALIGNMENT ? begin % alignment : alignment;
    bool is_result = group.end - group.first == 1 && flags & OMP2PTX_MAP_RESULT;
    CUdeviceptr address;
    struct block *block = placement_allocate(stream, padding + (end - begin), item_name(largest),
                                             is_result, &address);
    struct entry model = {.begin = begin,
                          .end = end,
                          .base = base < begin || base >= end ? base : 0,
                          .device = address + (begin - address) % alignment,
                          .block = block,
                          .kind = ENTRY_MAPPED,
                          .created_in = table_of(stream)->step,
                          .name = item_name(largest),
                          .site = current_site,
                          .binary = stream->binary};
    struct entry *entry = table_insert(table_of(stream), &model);
    claim(stream, entry);
    copies_plan_links(stream, entry, true);
    if (driver.describe_memory)
        driver.describe_memory(entry->device, end - begin, (void *)begin, entry->name, flags,
                               current_site);
    return entry;
}

/* True for the first item of a step to reach an entry whose count can move. */
static bool counts_now(const struct stream *stream, struct entry *entry)
{
    if (entry->kind != ENTRY_MAPPED || entry->counted_in == table_of(stream)->step)
        return false;
    entry->counted_in = table_of(stream)->step;
    return true;
}

static void add_reference(const struct stream *stream, struct item *item, struct entry *entry)
{
    if (entry && counts_now(stream, entry)) {
        entry->references++;
        item->holds_reference = true;
    }
}

static void enter_group(struct stream *stream, struct group group)
{
    struct entry *entry = (*group.first)->entry;
    if (!entry && shares_memory(stream))
        return;
    if (!entry)
        entry = create_entry(stream, group);
    for (struct item **item = group.first; item < group.end; item++) {
        (*item)->entry = entry;
        add_reference(stream, *item, entry);
        event_record(&(struct event){.kind = is_new(stream, entry) ? EVENT_MAP_NEW
                                                                   : EVENT_MAP_PRESENT,
                                     .device = stream->device->number,
                                     .name = item_name(*item),
                                     .bytes = (*item)->end - (*item)->begin});
    }
}

/* Whether the program has itself put a device address in a mapped pointer. The stream is idle. */
static bool is_set_on_device(struct stream *stream, const struct entry *holder, uintptr_t pointer)
{
    CUdeviceptr value;
    int ordinal;
    if (!holder->was_filled || is_new(stream, holder))
        return false;
    ON_STREAM(stream, cuMemcpyDtoHAsync_v2, &value, entry_translate(holder, pointer), sizeof value);
    stream_synchronize(stream);
    return memcmp(&value, (void *)pointer, sizeof value) != 0 &&
           !driver.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, value);
}

/* Makes the device's copy of an item's base pointer, if it has one, point at the item's copy. */
static void attach(struct stream *stream, const struct item *item)
{
    uintptr_t pointer = (uintptr_t)item->map->pointer, base = (uintptr_t)item->map->base;
    if (!pointer || (!item->entry && !shares_memory(stream)))
        return;
    struct entry *holder = table_overlapping(table_of(stream), pointer, pointer + sizeof(void *));
    if (!holder || !entry_contains(holder, pointer, pointer + sizeof(void *)))
        return;
    CUdeviceptr value = item->entry ? entry_translate(item->entry, base) : base;
    struct attachment *attachment =
        OWNER(tree_at_most(&holder->attachments, pointer), struct attachment, node);
    if (!attachment || attachment->node.key != pointer) {
        bool is_guess = item->begin == item->end && has(item, OMP2PTX_MAP_IMPLICIT);
        if (is_guess && is_set_on_device(stream, holder, pointer))
            return;
        attachment = table_attach(table_of(stream), holder, pointer);
    } else if (attachment->value == value && !(item->entry && is_new(stream, item->entry))) {
        return; /* device code may have changed it since, and that change stands */
    }
    attachment->value = value;
    claim(stream, holder);
    copies_plan_attachment(stream, holder, attachment);
}

void map_enter(struct stream *stream)
{
    claims_await(stream);
    leave_out_needless_items(stream);
    for (struct group group = {0}; next_group(stream, &group);)
        resolve_group(stream, group);
    for (struct group group = {0}; next_group(stream, &group);)
        enter_group(stream, group);

    LIST_EACH(struct item, item, &stream->items) {
        if (item->finished)
            continue;
        if (item->begin == item->end) {
            item->entry = table_pointee(table_of(stream), item->begin);
            require_presence(stream, item);
            add_reference(stream, item, entry_counted_by_empty(stream, item));
        }
        attach(stream, item);
    }
    LIST_EACH(struct item *, sorted, &stream->sorted_items) {
        const struct item *item = *sorted;
        if (item->entry && has(item, OMP2PTX_MAP_TO) &&
            (is_new(stream, item->entry) || has(item, OMP2PTX_MAP_ALWAYS)))
            copies_plan_item(stream, TO_DEVICE, item);
    }
}

/* ---- Exit from a construct ---- */

static bool is_ending(const struct entry *entry)
{
    return entry->kind == ENTRY_MAPPED && entry->references == 0;
}

static void drop_reference(struct stream *stream, struct entry *entry, bool all)
{
    if (entry->kind != ENTRY_MAPPED || is_ending(entry))
        return;
    if (all)
        entry->references = 0;
    else if (counts_now(stream, entry))
        entry->references--;
    if (is_ending(entry)) {
        claim(stream, entry);
        copies_plan_links(stream, entry, false);
    }
}

/* Finishes the items that have an entry. */
static void exit_items(struct stream *stream)
{
    LIST_EACH(struct item, item, &stream->items) {
        if (item->entry) {
            item->finished = true;
            item->holds_reference = false;
            drop_reference(stream, item->entry, has(item, OMP2PTX_MAP_DELETE));
        }
    }
    LIST_EACH(struct item *, sorted, &stream->sorted_items) {
        const struct item *item = *sorted;
        if (item->entry && has(item, OMP2PTX_MAP_FROM) &&
            (is_ending(item->entry) || has(item, OMP2PTX_MAP_ALWAYS))) {
            claim(stream, item->entry); /* our reference no longer keeps it alive */
            copies_plan_item(stream, TO_HOST, item);
        }
    }
}

void map_exit(struct stream *stream)
{
    claims_await(stream);
    LIST_EACH(struct item, item, &stream->items) {
        if (item->finished)
            item->entry = NULL;
        else if (item->begin == item->end)
            item->entry = entry_counted_by_empty(stream, item);
        else
            item->entry = find_entry(
                stream, item, has(item, OMP2PTX_MAP_IMPLICIT) || !has(item, OMP2PTX_MAP_FROM));
        if (stream->construct->kind == OMP2PTX_EXIT_DATA)
            require_presence(stream, item);
    }
    exit_items(stream);
}

bool map_claims_are_private(const struct stream *stream)
{
    LIST_EACH(struct entry *, entry, &stream->claims)
        if (!is_new(stream, *entry))
            return false;
    return true;
}

void map_exit_private(struct stream *stream)
{
    struct table *table = table_of(stream);
    unsigned long entered_in = (*(struct entry **)stream->claims.items)->created_in;
    table->step++;
    LIST_EACH(struct item, item, &stream->items) {
        struct entry *entry = table_overlapping(table, item->begin, item->end);
        item->entry = entry && entry->created_in == entered_in ? entry : NULL;
    }
    exit_items(stream);
}

void map_abandon(struct stream *stream)
{
    LIST_EACH(struct item, item, &stream->items) {
        uintptr_t end = item->group_end > item->group_begin ? item->group_end : item->begin + 1;
        struct entry *entry = table_overlapping(table_of(stream), item->group_begin, end);
        if (item->holds_reference && entry && entry->references > 0 && --entry->references == 0)
            claim(stream, entry);
    }
    stream->items.count = stream->copies.count = stream->pointer_writes.count = 0;
    claims_release(stream);
}

/* ---- target update ---- */

void map_update(struct stream *stream)
{
    claims_await(stream);
    LIST_EACH(struct item *, sorted, &stream->sorted_items) {
        struct item *item = *sorted;
        item->entry = find_entry(stream, item, has(item, OMP2PTX_MAP_IMPLICIT));
        require_presence(stream, item);
    }
    LIST_EACH(struct item *, sorted, &stream->sorted_items) {
        const struct item *item = *sorted;
        if (item->entry && has(item, OMP2PTX_MAP_TO))
            copies_plan_item(stream, TO_DEVICE, item);
        if (item->entry && has(item, OMP2PTX_MAP_FROM))
            copies_plan_item(stream, TO_HOST, item);
    }
}
