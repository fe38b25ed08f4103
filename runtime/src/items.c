#include "items.h"

#include <stdlib.h>

#include "list.h"

enum { FEW_ITEMS = 16 };

typedef int comparison(const void *, const void *);

static int compare(uintptr_t left, uintptr_t right)
{
    return (left > right) - (left < right);
}

static int by_container(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    return compare((uintptr_t)a->map->container, (uintptr_t)b->map->container);
}

static int by_group(const void *left, const void *right)
{
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    int order = compare(a->group_begin, b->group_begin);
    return order ? order : compare(a->begin, b->begin);
}

/* qsort may call malloc, which the usual handful of items should not pay for. */
static void sort(struct item **items, size_t count, comparison *order)
{
    if (count > FEW_ITEMS) {
        qsort(items, count, sizeof *items, order);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        struct item *item = items[i];
        size_t place = i;
        for (; place > 0 && order(&items[place - 1], &item) > 0; place--)
            items[place] = items[place - 1];
        items[place] = item;
    }
}

static struct item measure(const struct omp2ptx_map *map)
{
    struct item item = {.map = map, .begin = (uintptr_t)map->begin};
    size_t span = 0;
    bool overflows = map->size > 0 && map->count > 1 &&
                     __builtin_mul_overflow(map->count - 1, map->stride, &span);
    if (overflows || __builtin_add_overflow(span, map->size, &span) || span > PTRDIFF_MAX ||
        __builtin_add_overflow(item.begin, span, &item.end))
        fail("'%s' has a negative or impossibly large length", item_name(&item));
    /* An optional array that is absent is mapped like an empty section. */
    if (!map->begin || (map->pointer && !map->base))
        item.end = item.begin;
    return item;
}

/* Gives each run of items that belong together the extent of the whole run. */
static void join_runs(struct item **items, size_t count, bool by_overlap)
{
    for (size_t first = 0, next; first < count; first = next) {
        const void *container = items[first]->map->container;
        uintptr_t begin = items[first]->group_begin, end = items[first]->group_end;
        for (next = first + 1; next < count; next++) {
            const struct item *item = items[next];
            if (by_overlap ? item->group_begin >= end
                           : !container || item->map->container != container)
                break;
            begin = item->group_begin < begin ? item->group_begin : begin;
            end = item->group_end > end ? item->group_end : end;
        }
        for (size_t i = first; i < next; i++) {
            items[i]->group_begin = begin;
            items[i]->group_end = end;
        }
    }
}

void items_prepare(struct stream *stream, const struct omp2ptx_list *maps)
{
    stream->items.count = stream->sorted_items.count = 0;
    struct item *items = list_reserve(&stream->items, maps->count, sizeof *items);
    list_reserve(&stream->sorted_items, maps->count, sizeof(struct item *));
    for (size_t i = 0; i < maps->count; i++)
        items[i] = measure((const struct omp2ptx_map *)maps->items + i);
    stream->items.count = maps->count;
    items_group(stream);
}

void items_group(struct stream *stream)
{
    struct item **sorted = stream->sorted_items.items;
    size_t count = 0;
    bool has_members = false;
    LIST_EACH(struct item, item, &stream->items) {
        item->group_begin = item->begin;
        item->group_end = item->end;
        if (item->begin < item->end)
            sorted[count++] = item;
        has_members |= item->map->container != NULL;
    }
    stream->sorted_items.count = count;

    if (has_members) {
        sort(sorted, count, by_container);
        join_runs(sorted, count, false);
    }
    sort(sorted, count, by_group);
    join_runs(sorted, count, true);
    sort(sorted, count, by_group);
}
