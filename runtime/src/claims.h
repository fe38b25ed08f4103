/* Keeps threads from seeing an entry while it is half filled, half emptied or being patched.
 *
 * A thread waits for other threads' claims only while it holds none, so there is no deadlock.
 * Everything here needs the table's lock. */
#ifndef OMP2PTX_CLAIMS_H
#define OMP2PTX_CLAIMS_H

#include "stream.h"

/* Waits until no entry that the stream's construct can reach is claimed, then begins a step. */
void claims_await(struct stream *);

void claim(struct stream *, struct entry *);

/* Ends the stream's claims, and removes those entries that have no references left. The stream
 * must be idle. */
void claims_release(struct stream *);

#endif
