#include "list.h"

#include <stdlib.h>
#include <string.h>

#include "failure.h"

void *list_reserve(struct omp2ptx_list *list, size_t capacity, size_t item_size)
{
    if (capacity <= list->capacity)
        return list->items;
    capacity = capacity < 2 * list->capacity ? 2 * list->capacity : capacity + 8;
    void *items = allocate_host(capacity * item_size);
    if (list->count > 0)
        memcpy(items, list->items, list->count * item_size);
    if (list->on_heap)
        free(list->items);
    *list = (struct omp2ptx_list){items, list->count, capacity, 1};
    return items;
}

void *list_append(struct omp2ptx_list *list, unsigned long item_size)
{
    char *items = list_reserve(list, list->count + 1, item_size);
    return items + item_size * list->count++;
}

void list_free(struct omp2ptx_list *list)
{
    if (list->on_heap) {
        free(list->items);
        *list = (struct omp2ptx_list){0};
    }
    list->count = 0;
}
