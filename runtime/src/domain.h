/* The iterations in which an access of a tile nest happens, and the bytes that it touches there. */
#ifndef OMP2PTX_DOMAIN_H
#define OMP2PTX_DOMAIN_H

#include <stdbool.h>

#include "omp2ptx_abi.h"

__extension__ typedef __int128 wide;

/* Bounds on each index, which hold in all of a domain. */
struct box {
    long low[OMP2PTX_MAX_INDICES], high[OMP2PTX_MAX_INDICES];
};

/* The integer points at which no row is negative. Rows are as in struct omp2ptx_access. */
struct domain {
    const struct omp2ptx_access *access;
    int indices, row_count;
    const long *offset, *rows;
    struct box box;
    bool empty;
    long first, last; /* the least and greatest offset, both of which are reached */
};

static inline const long *domain_row(const struct domain *domain, int number)
{
    return domain->rows + number * (domain->indices + 1);
}

/* The divisor is positive. */
wide divide_down(wide dividend, wide divisor);

void domain_measure(struct domain *, const struct omp2ptx_access *, const long *numbers);

/* Calls back with runs of `count` pieces of `size` bytes that together are what it touches. */
typedef void run_visitor(void *context, long offset, long size, long count, long stride);
void domain_visit_runs(const struct domain *, run_visitor *, void *context);

#endif
