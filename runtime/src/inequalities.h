/* Whether linear constraints have an integer solution, by Fourier-Motzkin elimination. */
#ifndef OMP2PTX_INEQUALITIES_H
#define OMP2PTX_INEQUALITIES_H

#include "domain.h"

enum { MAX_COLUMNS = 2 * OMP2PTX_MAX_INDICES + 1, MAX_ROWS = 192 };

/* A row is a constant, then a factor for each unknown. It must not be negative. */
struct system {
    int columns, count;
    bool is_equation[MAX_ROWS];
    long rows[MAX_ROWS][MAX_COLUMNS];
};

/* A new row of zeros, to fill in. An equation must be zero. */
long *system_add(struct system *, bool is_equation);

/* False only if there is no solution. The system is used up. */
bool system_may_be_solvable(struct system *);

long common_factor(long, long);

#endif
