/* Everything that the runtime does for a program passes here, for the log and the profile. */
#ifndef OMP2PTX_EVENTS_H
#define OMP2PTX_EVENTS_H

#include <stddef.h>

#include "omp2ptx_abi.h"

enum event_kind {
    EVENT_MAP_NEW,
    EVENT_MAP_PRESENT,
    EVENT_UNMAP,
    EVENT_COPY_TO,
    EVENT_COPY_FROM,
    EVENT_COPY_WITHIN,
    EVENT_COPY_BETWEEN,
    EVENT_LAUNCH,
    EVENT_HOST_RUN
};

struct event {
    enum event_kind kind;
    int device;
    const char *name; /* of the variable or the kernel */
    size_t bytes;
    const unsigned *grid, *block;
    const struct omp2ptx_map *map; /* of a copy of a list item */
};

/* Records an event of the current construct. */
void event_record(const struct event *);

#endif
