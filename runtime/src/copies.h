/* The copies that a construct needs: planned under the table's lock, and queued without it. */
#ifndef OMP2PTX_COPIES_H
#define OMP2PTX_COPIES_H

#include "items.h"
#include "transfer.h"

/* Plans to copy the part of an item that its entry holds. Items must come in sorted order. */
void copies_plan_item(struct stream *, enum direction, const struct item *);

/* Plans to store an attached pointer's value in its entry. */
void copies_plan_attachment(struct stream *, const struct entry *, const struct attachment *);

/* Points the `link` variables that an entry holds at it, or away from it. */
void copies_plan_links(struct stream *, struct entry *, bool mapped);

static inline bool copies_are_planned(const struct stream *stream)
{
    return stream->copies.count > 0 || stream->pointer_writes.count > 0;
}

/* Queues what was planned, and returns the number of bytes. */
size_t copies_queue(struct stream *);

#endif
