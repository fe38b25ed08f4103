/* A construct's list items, ordered by address and gathered into groups that share storage. */
#ifndef OMP2PTX_ITEMS_H
#define OMP2PTX_ITEMS_H

#include "stream.h"

struct item {
    const struct omp2ptx_map *map;
    uintptr_t begin, end;             /* from its first byte to past its last */
    uintptr_t group_begin, group_end; /* the storage that it shares with other items */
    struct entry *entry;              /* valid under the lock, or while claimed */
    bool holds_reference;             /* to give back if the construct fails */
    bool finished;
};

/* Fills stream->items, in the construct's order, and stream->sorted_items, which points to
 * those of them that are not empty, by group and then by address. */
void items_prepare(struct stream *, const struct omp2ptx_list *maps);
/* Fills stream->sorted_items anew, after items have been emptied. */
void items_group(struct stream *);

static inline const char *item_name(const struct item *item)
{
    return item->map->name ? item->map->name : "unnamed data";
}

#endif
