/* Threads that carry large copies of ordinary memory through pinned buffers. The driver does the
 * same on one thread, whose memcpy is several times slower than the bus. */
#ifndef OMP2PTX_COURIERS_H
#define OMP2PTX_COURIERS_H

#include "transfer.h"

/* Waits for the stream, and makes the whole copy; or returns false, having copied nothing, where
 * the driver would do as well. It must suit transfer_by_driver, with no row over LONGEST_ROW. */
bool couriers_carry(struct stream *, enum direction, const struct transfer *);

#endif
