/* What a call from Python has mapped. If it fails, nothing else would unmap that, and a later
 * array at the same address would meet a stale copy. */
#ifndef OMP2PTX_HOLDINGS_H
#define OMP2PTX_HOLDINGS_H

#include <stdbool.h>

#include "omp2ptx_library.h"
#include "tree.h"

struct holdings {
    struct omp2ptx_list regions; /* the `target data` regions that are open */
    struct tree entered;         /* what `target enter data` made present, by address */
};

/* Before a construct runs. */
void holdings_note(struct holdings *, const struct omp2ptx_caller *,
                   const struct omp2ptx_construct *);

/* After the entry to a `target data` region, and before its exit. */
void holdings_open_region(struct holdings *, const struct omp2ptx_caller *,
                          struct omp2ptx_construct *);
void holdings_forget_region(struct holdings *, const struct omp2ptx_construct *);

/* Neither copies anything back, nor fails. */
void holdings_close_regions(struct holdings *);
void holdings_end(struct holdings *, bool unmap);

#endif
