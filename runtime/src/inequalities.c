#include "inequalities.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* A row that does not fit, in the table or in a long, is dropped: that only adds solutions. */

long *system_add(struct system *system, bool is_equation)
{
    int number = system->count < MAX_ROWS ? system->count++ : MAX_ROWS - 1;
    system->is_equation[number] = is_equation;
    return memset(system->rows[number], 0, (size_t)system->columns * sizeof(long));
}

static void remove_row(struct system *system, int number)
{
    system->count--;
    system->is_equation[number] = system->is_equation[system->count];
    memmove(system->rows[number], system->rows[system->count], sizeof system->rows[0]);
}

/* result = a * first + b * second */
static void combine(int columns, long *result, long a, const long *first, long b,
                    const long *second)
{
    for (int column = 0; column < columns; column++) {
        wide sum = (wide)a * first[column] + (wide)b * second[column];
        if (sum > LONG_MAX || sum < -LONG_MAX) {
            memset(result, 0, (size_t)columns * sizeof(long));
            return;
        }
        result[column] = (long)sum;
    }
}

static bool is_implied(struct system *system, int number)
{
    const long *row = system->rows[number];
    size_t factor_bytes = (size_t)(system->columns - 1) * sizeof(long);
    for (int other = 0; other < system->count; other++)
        if (other != number && system->rows[other][0] <= row[0] &&
            memcmp(system->rows[other] + 1, row + 1, factor_bytes) == 0)
            return true;
    return false;
}

/* Divides each row by its common factor, and drops those that say nothing. False if one fails. */
static bool tighten(struct system *system)
{
    for (int number = system->count - 1; number >= 0; number--) {
        long *row = system->rows[number], common = 0;
        bool is_equation = system->is_equation[number];
        for (int column = 1; column < system->columns; column++)
            common = common_factor(common, row[column]);
        if (is_equation ? (common ? row[0] % common : row[0]) != 0 : !common && row[0] < 0)
            return false;
        if (common > 1) {
            row[0] = (long)divide_down(row[0], common);
            for (int column = 1; column < system->columns; column++)
                row[column] /= common;
        }
        if (!common || (!is_equation && is_implied(system, number)))
            remove_row(system, number);
    }
    return true;
}

static bool is_opposite(const struct system *system, const long *first, const long *second)
{
    for (int column = 0; column < system->columns; column++)
        if (first[column] != -second[column])
            return false;
    return true;
}

/* The equation with the smallest factor of any, or -1. A factor of 1 makes substituting it exact,
 * which keeps facts such as that two numbers are both even. */
static int best_equation(const struct system *system, int *pivot)
{
    int best = -1;
    for (int number = 0; number < system->count; number++) {
        const long *row = system->rows[number];
        bool is_equation = system->is_equation[number];
        for (int other = 0; other < number && !is_equation; other++)
            is_equation = is_opposite(system, row, system->rows[other]);
        for (int column = 1; is_equation && column < system->columns; column++) {
            if (row[column] && (best < 0 || labs(row[column]) < labs(system->rows[best][*pivot]))) {
                best = number;
                *pivot = column;
            }
        }
    }
    return best;
}

/* Solves an equation for one unknown, and puts that in the other rows. */
static void substitute(struct system *system, int number, int pivot)
{
    const long *equation = system->rows[number];
    for (int other = 0; other < system->count; other++) {
        long *row = system->rows[other];
        if (other != number && row[pivot])
            combine(system->columns, row, labs(equation[pivot]), row,
                    equation[pivot] > 0 ? -row[pivot] : row[pivot], equation);
    }
    remove_row(system, number);
}

static int cheapest_column(const struct system *system)
{
    int best = 0, best_cost = INT_MAX;
    for (int column = 1; column < system->columns; column++) {
        int below = 0, above = 0;
        for (int number = 0; number < system->count; number++) {
            below += system->rows[number][column] > 0;
            above += system->rows[number][column] < 0;
        }
        if (below + above > 0 && below * above < best_cost) {
            best = column;
            best_cost = below * above;
        }
    }
    return best;
}

static void eliminate(struct system *system, int column)
{
    int count = system->count;
    for (int below = 0; below < count; below++) {
        for (int above = 0; above < count && system->count < MAX_ROWS; above++) {
            const long *lower = system->rows[below], *upper = system->rows[above];
            if (lower[column] > 0 && upper[column] < 0)
                combine(system->columns, system_add(system, false), -upper[column], lower,
                        lower[column], upper);
        }
    }
    for (int number = count - 1; number >= 0; number--)
        if (system->rows[number][column])
            remove_row(system, number);
}

bool system_may_be_solvable(struct system *system)
{
    while (tighten(system)) {
        if (system->count == 0)
            return true;
        int pivot = 0, equation = best_equation(system, &pivot);
        if (equation >= 0)
            substitute(system, equation, pivot);
        else
            eliminate(system, cheapest_column(system));
    }
    return false;
}

long common_factor(long a, long b)
{
    while (b) {
        long rest = a % b;
        a = b;
        b = rest;
    }
    return labs(a);
}
