/* Indices with one stride are one dimension of an array, whatever the source looked like. The
 * search finds each way in which the two offsets can meet, as a difference along each dimension,
 * longest stride first; for an ordinary array there is one way at most. Loop bounds and guards then
 * decide whether any two iterations have those differences. */
#include "conflict.h"

#include <stdlib.h>
#include <string.h>

#include "inequalities.h"

enum { SEARCH_BUDGET = 20000, SYSTEM_COST = 100 };

struct dimension {
    long stride, value;
    wide low, high;
    wide inner_low, inner_high; /* what the dimensions after this one can add */
    long common_stride;         /* of this one and those after it */
    int terms;
    signed char signs[MAX_COLUMNS];
};

/* The unknowns are the first access's indices, then the second's. */
struct meeting {
    const struct domain *sides[2];
    const struct omp2ptx_check *check;
    int differing[2]; /* the columns of the loop that is checked; 0 on a side outside it */
    int dimension_count, budget;
    struct dimension dimensions[MAX_COLUMNS];
};

static int first_column(const struct meeting *meeting, int side)
{
    return 1 + side * meeting->sides[0]->indices;
}

static int column_of(const struct meeting *meeting, int side, int loop)
{
    const struct domain *domain = meeting->sides[side];
    for (int i = 0; i < domain->indices; i++)
        if (domain->access->loops[i] == loop)
            return first_column(meeting, side) + i;
    return 0;
}

/* Such an index is left out, as its huge factors would make the elimination give up. */
static bool never_wraps(const struct domain *domain, int index)
{
    return domain->access->loops[index] == OMP2PTX_WRAPS && !domain->box.low[index] &&
           !domain->box.high[index];
}

static void add_term(struct meeting *meeting, int column, long factor, long low, long high)
{
    struct dimension *dimension = meeting->dimensions, *end = dimension + meeting->dimension_count;
    while (dimension < end && dimension->stride > labs(factor))
        dimension++;
    if (dimension == end || dimension->stride != labs(factor)) {
        memmove(dimension + 1, dimension, (size_t)(end - dimension) * sizeof *dimension);
        *dimension = (struct dimension){.stride = labs(factor)};
        meeting->dimension_count++;
    }
    dimension->signs[column] = factor > 0 ? 1 : -1;
    dimension->low += factor > 0 ? low : -high;
    dimension->high += factor > 0 ? high : -low;
    dimension->terms++;
}

static void find_dimensions(struct meeting *meeting)
{
    for (int side = 0; side < 2; side++) {
        const struct domain *domain = meeting->sides[side];
        for (int i = 0; i < domain->indices; i++)
            if (domain->offset[i + 1] && !never_wraps(domain, i))
                add_term(meeting, first_column(meeting, side) + i,
                         side ? -domain->offset[i + 1] : domain->offset[i + 1], domain->box.low[i],
                         domain->box.high[i]);
    }
    wide low = 0, high = 0;
    long common = 0;
    for (int number = meeting->dimension_count - 1; number >= 0; number--) {
        struct dimension *dimension = &meeting->dimensions[number];
        dimension->inner_low = low;
        dimension->inner_high = high;
        dimension->common_stride = common = common_factor(common, dimension->stride);
        low += dimension->stride * dimension->low;
        high += dimension->stride * dimension->high;
    }
}

static void add_difference(struct system *system, bool is_equation, int plus, int minus,
                           long constant)
{
    long *row = system_add(system, is_equation);
    row[0] = constant;
    row[plus] = 1;
    row[minus] = -1;
}

/* `later` is the side that has the greater value of the loop that is checked. */
static bool has_iterations(const struct meeting *meeting, int later)
{
    struct system system;
    system.columns = first_column(meeting, 1) + meeting->sides[1]->indices;
    system.count = 0;
    for (int side = 0; side < 2; side++) {
        const struct domain *domain = meeting->sides[side];
        for (int number = 0; number < domain->row_count; number++) {
            const long *source = domain_row(domain, number);
            long *row = system_add(&system, false);
            row[0] = source[0];
            memcpy(row + first_column(meeting, side), source + 1,
                   (size_t)domain->indices * sizeof *row);
            for (int i = 0; i < domain->indices; i++)
                if (never_wraps(domain, i))
                    row[first_column(meeting, side) + i] = 0;
        }
    }
    for (int number = 0; number < meeting->dimension_count; number++) {
        long *row = system_add(&system, true);
        row[0] = -meeting->dimensions[number].value;
        for (int column = 1; column < system.columns; column++)
            row[column] = meeting->dimensions[number].signs[column];
    }
    for (int loop = 0; loop < OMP2PTX_MAX_LOOPS; loop++)
        if (meeting->check->same_loops >> loop & 1 && column_of(meeting, 0, loop) &&
            column_of(meeting, 1, loop))
            add_difference(&system, true, column_of(meeting, 0, loop), column_of(meeting, 1, loop),
                           0);
    if (meeting->differing[0] && meeting->differing[1])
        add_difference(&system, false, meeting->differing[later], meeting->differing[!later], -1);
    return system_may_be_solvable(&system);
}

/* Whether the dimension is the difference between the two values of one loop. */
static bool compares(const struct meeting *meeting, const struct dimension *dimension, int loop)
{
    int first = column_of(meeting, 0, loop), second = column_of(meeting, 1, loop);
    return dimension->terms == 2 && first && second &&
           dimension->signs[first] * dimension->signs[second] < 0;
}

/* Whether the dimensions from `number` on can add up to something from `low` to `high`. */
static bool can_meet(struct meeting *meeting, int number, wide low, wide high)
{
    if (number == meeting->dimension_count) {
        if (low > 0 || high < 0)
            return false;
        meeting->budget -= SYSTEM_COST;
        return has_iterations(meeting, 0) || has_iterations(meeting, 1);
    }
    struct dimension *dimension = &meeting->dimensions[number];
    if (divide_down(high, dimension->common_stride) * dimension->common_stride < low)
        return false;
    wide first = -divide_down(dimension->inner_high - low, dimension->stride);
    wide last = divide_down(high - dimension->inner_low, dimension->stride);
    first = first > dimension->low ? first : dimension->low;
    last = last < dimension->high ? last : dimension->high;
    bool must_differ = compares(meeting, dimension, meeting->check->loop);
    for (wide value = first; value <= last; value++) {
        if (value == 0 && must_differ)
            continue;
        dimension->value = (long)value;
        wide moved = value * dimension->stride;
        if (--meeting->budget < 0 || can_meet(meeting, number + 1, low - moved, high - moved))
            return true;
    }
    return false;
}

bool may_conflict(const struct domain *first, const struct domain *second, long distance,
                  const struct omp2ptx_check *check)
{
    struct meeting meeting;
    meeting.sides[0] = first;
    meeting.sides[1] = second;
    meeting.check = check;
    meeting.dimension_count = 0;
    meeting.budget = SEARCH_BUDGET;
    for (int side = 0; side < 2; side++)
        meeting.differing[side] = column_of(&meeting, side, check->loop);
    find_dimensions(&meeting);
    wide apart = (wide)distance + second->offset[0] - first->offset[0];
    return can_meet(&meeting, 0, apart - first->access->size + 1, apart + second->access->size - 1);
}
