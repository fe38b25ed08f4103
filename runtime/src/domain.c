#include "domain.h"

#include <limits.h>
#include <stdlib.h>

enum { NARROWING_ROUNDS = 8, SEARCH_BUDGET = 100000 };
static const long unbounded = LONG_MAX / 2, endless = 1l << 48;

wide divide_down(wide dividend, wide divisor)
{
    if (divisor == 1)
        return dividend;
    if (dividend == (long)dividend && divisor == (long)divisor) /* several times quicker */
        return (long)dividend / (long)divisor - ((long)dividend % (long)divisor < 0);
    return dividend / divisor - (dividend % divisor < 0);
}

static bool is_fixed(const struct box *box, int index)
{
    return box->low[index] == box->high[index];
}

/* The greatest value in the box of `sign` times a row. */
static wide greatest(const struct domain *domain, const struct box *box, const long *row, int sign)
{
    wide sum = (wide)sign * row[0];
    for (int i = 0; i < domain->indices; i++) {
        long factor = sign * row[i + 1];
        if (factor)
            sum += (wide)factor * (factor > 0 ? box->high[i] : box->low[i]);
    }
    return sum;
}

/* Shrinks a box to what the rows allow; false if that is nothing. It is exact once at most one
 * index is not fixed. */
static bool narrow(const struct domain *domain, struct box *box)
{
    bool changed = true;
    for (int round = 0; changed && round < NARROWING_ROUNDS + domain->indices; round++) {
        changed = false;
        for (int number = 0; number < domain->row_count; number++) {
            const long *row = domain_row(domain, number);
            wide slack = greatest(domain, box, row, 1);
            if (slack < 0)
                return false;
            for (int i = 0; i < domain->indices; i++) {
                wide factor = labs(row[i + 1]);
                if (!factor || slack >= factor * ((wide)box->high[i] - box->low[i]))
                    continue;
                long reach = (long)divide_down(slack, factor);
                if (row[i + 1] > 0)
                    box->low[i] = box->high[i] - reach;
                else
                    box->high[i] = box->low[i] + reach;
                changed = true;
            }
        }
    }
    return true;
}

/* Which ways the rows that tie an index to others push it: 1 up, 2 down, 3 both, 0 neither. */
static int pressure(const struct domain *domain, const struct box *box, int index)
{
    int ways = 0;
    for (int number = 0; number < domain->row_count; number++) {
        const long *row = domain_row(domain, number);
        if (row[index + 1] && greatest(domain, box, row, -1) > 0)
            ways |= row[index + 1] > 0 ? 1 : 2;
    }
    return ways;
}

/* Fixes the indices that do not move the offset, where one value serves as well as any. */
static void fix_idle_indices(const struct domain *domain, struct box *box)
{
    for (int i = 0; i < domain->indices; i++) {
        int ways = domain->offset[i + 1] ? 3 : pressure(domain, box, i);
        if (ways == 1)
            box->low[i] = box->high[i];
        else if (ways != 3)
            box->high[i] = box->low[i];
    }
}

/* The index with the longest stride of those that are not fixed, other than `except`; or -1. */
static int outermost(const struct domain *domain, const struct box *box, int except)
{
    int best = -1;
    for (int i = 0; i < domain->indices; i++)
        if (!is_fixed(box, i) && i != except &&
            (best < 0 || labs(domain->offset[i + 1]) > labs(domain->offset[best + 1])))
            best = i;
    return best;
}

static bool is_all_inside(const struct domain *domain, const struct box *box)
{
    for (int number = 0; number < domain->row_count; number++)
        if (greatest(domain, box, domain_row(domain, number), -1) > 0)
            return false;
    return true;
}

/* No less than `sign` times the offset anywhere in the domain's part of the box. A value that wraps
 * around is bounded by its rows, not by the box; adding a multiple of one cancels its turns. */
static wide ceiling(const struct domain *domain, const struct box *box, int sign)
{
    wide least = greatest(domain, box, domain->offset, sign);
    for (int i = 0; i < domain->indices; i++) {
        if (domain->access->loops[i] != OMP2PTX_WRAPS || is_fixed(box, i))
            continue;
        for (int number = 0; number < domain->row_count; number++) {
            const long *row = domain_row(domain, number);
            long times = row[i + 1] ? -sign * domain->offset[i + 1] / row[i + 1] : 0;
            long sum[OMP2PTX_MAX_INDICES + 1];
            bool fits = times > 0;
            for (int column = 0; fits && column <= domain->indices; column++) {
                wide exact = (wide)sign * domain->offset[column] + (wide)times * row[column];
                fits = (sum[column] = (long)exact) == exact;
            }
            wide bound = fits ? greatest(domain, box, sum, 1) : least;
            least = bound < least ? bound : least;
        }
    }
    return least;
}

/* Raises `best` to the greatest value of `sign` times the offset, by branch and bound. An offset
 * that the data must allow too counts as reached once the budget is spent: to rule out `k % 8 == 7`
 * for an even `k` takes as many steps as a loop with no limit has. */
static void search(const struct domain *domain, struct box box, int sign, wide *best, long *budget)
{
    if (!narrow(domain, &box))
        return;
    wide bound = ceiling(domain, &box, sign);
    if (bound <= *best)
        return;
    bool gives_up = --*budget < 0 && domain->access->flags & OMP2PTX_ACCESS_UNCERTAIN &&
                    bound == -greatest(domain, &box, domain->offset, -sign);
    if (gives_up || is_all_inside(domain, &box)) {
        *best = bound;
        return;
    }
    int index = outermost(domain, &box, -1);
    if (index < 0)
        return;

    /* The best end nearly always has the answer, and rules out both halves of the rest. */
    bool rises = sign * domain->offset[index + 1] > 0;
    long low = box.low[index] + !rises, high = box.high[index] - rises;
    long middle = low + (high - low) / 2, end = rises ? high + 1 : low - 1;
    const long parts[3][2] = {{end, end}, {low, middle}, {middle + 1, high}};
    for (int step = 0; step < 3 && bound > *best; step++) {
        const long *part = parts[rises && step ? 3 - step : step];
        box.low[index] = part[0];
        box.high[index] = part[1];
        if (part[0] <= part[1] && greatest(domain, &box, domain->offset, sign) > *best)
            search(domain, box, sign, best, budget);
    }
}

/* Whether only the data can keep the offset within reason, as in a search with no limit. */
static bool is_open_ended(const struct domain *domain)
{
    for (int i = 0; i < domain->indices && domain->access->flags & OMP2PTX_ACCESS_UNCERTAIN; i++)
        if (domain->offset[i + 1] && (wide)domain->box.high[i] - domain->box.low[i] > endless)
            return true;
    return false;
}

static long clamped(wide value)
{
    return value > unbounded ? unbounded : value < -unbounded ? -unbounded : (long)value;
}

void domain_measure(struct domain *domain, const struct omp2ptx_access *access, const long *numbers)
{
    const wide nothing = -((wide)1 << 126);
    domain->access = access;
    domain->indices = (int)access->index_count;
    domain->row_count = (int)access->row_count;
    domain->offset = numbers + access->first_number;
    domain->rows = domain->offset + domain->indices + 1;
    for (int i = 0; i < domain->indices; i++) {
        domain->box.low[i] = -unbounded;
        domain->box.high[i] = unbounded;
    }
    domain->empty = !narrow(domain, &domain->box);
    if (domain->empty)
        return;

    struct box box = domain->box;
    if (is_open_ended(domain)) {
        domain->first = clamped(-greatest(domain, &box, domain->offset, -1));
        domain->last = clamped(greatest(domain, &box, domain->offset, 1));
        return;
    }
    wide last = nothing, negated_first = nothing;
    fix_idle_indices(domain, &box);
    long budget = SEARCH_BUDGET;
    search(domain, box, 1, &last, &budget);
    domain->empty = last == nothing;
    if (domain->empty)
        return;
    search(domain, box, -1, &negated_first, &budget);
    domain->first = clamped(-negated_first);
    domain->last = clamped(last);
}

/* ---- Runs ---- */

struct walk {
    const struct domain *domain;
    long size; /* of a piece */
    int along; /* the index that a run follows, or -1 */
    run_visitor *visit;
    void *context;
};

static void walk_box(const struct walk *walk, struct box box)
{
    const struct domain *domain = walk->domain;
    if (!narrow(domain, &box))
        return;
    int index = outermost(domain, &box, walk->along), along = walk->along;
    if (index < 0) {
        walk->visit(walk->context, (long)-greatest(domain, &box, domain->offset, -1), walk->size,
                    along < 0 ? 1 : box.high[along] - box.low[along] + 1,
                    along < 0 ? 0 : labs(domain->offset[along + 1]));
        return;
    }
    for (long value = box.low[index], end = box.high[index]; value <= end; value++) {
        box.low[index] = box.high[index] = value;
        walk_box(walk, box);
    }
}

static int innermost(const struct domain *domain, const struct box *box)
{
    int best = -1;
    for (int i = 0; i < domain->indices; i++)
        if (!is_fixed(box, i) && domain->offset[i + 1] &&
            (best < 0 || labs(domain->offset[i + 1]) < labs(domain->offset[best + 1])))
            best = i;
    return best;
}

void domain_visit_runs(const struct domain *domain, run_visitor *visit, void *context)
{
    struct box box = domain->box;
    fix_idle_indices(domain, &box);
    struct walk walk = {domain, domain->access->size, innermost(domain, &box), visit, context};

    /* An index that leaves no gaps, and is tied to no other, only makes the pieces longer. */
    while (walk.along >= 0 && labs(domain->offset[walk.along + 1]) <= walk.size &&
           !pressure(domain, &box, walk.along)) {
        int index = walk.along;
        long stride = domain->offset[index + 1];
        walk.size += labs(stride) * (box.high[index] - box.low[index]);
        box.low[index] = box.high[index] = stride > 0 ? box.low[index] : box.high[index];
        walk.along = innermost(domain, &box);
    }
    walk_box(&walk, box);
}
