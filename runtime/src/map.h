/* OpenMP's rules for map clauses and `target update`.
 *
 * Each function takes the construct from stream->construct and its items from items_prepare. It
 * needs the table's lock, changes the table, and plans copies for the caller to queue. */
#ifndef OMP2PTX_MAP_H
#define OMP2PTX_MAP_H

#include "stream.h"

void map_enter(struct stream *);
void map_exit(struct stream *);
void map_update(struct stream *);

/* True if the stream has claimed only entries that map_enter has just made. No other thread has
 * seen those, so they can stay claimed while a kernel runs, and will end with the construct. */
bool map_claims_are_private(const struct stream *);
/* Plans the exit of such entries. map_exit will skip their items. */
void map_exit_private(struct stream *);

/* Gives back the references of a construct that failed. */
void map_abandon(struct stream *);

#endif
