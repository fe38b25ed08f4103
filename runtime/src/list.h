/* Growable arrays, in the form that the shim also uses. A zeroed one is empty. */
#ifndef OMP2PTX_LIST_H
#define OMP2PTX_LIST_H

#include <stddef.h>

#include "omp2ptx_abi.h"

/* Makes room for `capacity` items, which may move them. Returns the first. */
void *list_reserve(struct omp2ptx_list *, size_t capacity, size_t item_size);
/* One more item, not initialised. */
void *list_append(struct omp2ptx_list *, unsigned long item_size);
void list_free(struct omp2ptx_list *);

#define LIST_ADD(list, type) ((type *)list_append(list, sizeof(type)))

#define LIST_EACH(type, item, list) \
    for (type *item = (list)->items; item != (type *)(list)->items + (list)->count; item++)

#endif
