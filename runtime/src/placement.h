/* Where the copy of newly mapped data lives. A region's small items share one block, so that one
 * copy takes them all in and one brings them back. A reduction's result stays in pinned host
 * memory, which the kernel reaches with no copy at all. Both functions need the table's lock. */
#ifndef OMP2PTX_PLACEMENT_H
#define OMP2PTX_PLACEMENT_H

#include "stream.h"

/* Returns the block, and sets `address` to `size` bytes in it, aligned to BLOCK_ALIGNMENT. */
struct block *placement_allocate(struct stream *, size_t size, const char *name, bool is_result,
                                 CUdeviceptr *address);
void placement_release(struct device *, struct block *);

#endif
