/* Vector clocks for a million threads.
 *
 * A clock is a trie whose nodes never change once shared. Passing one along a chain of threads
 * that each add their own time then costs a path for each, not a copy; and a join skips all that
 * its two sides share.
 */
#include <stdlib.h>
#include <string.h>

#include "checks.h"

enum { DIGIT_BITS = 4, FAN_OUT = 1 << DIGIT_BITS };

struct clock {
    unsigned references;
    bool is_leaf;
    union {
        struct clock *children[FAN_OUT];
        uint32_t times[FAN_OUT];
    };
};

static unsigned digit(uint64_t key, unsigned height)
{
    return (key >> DIGIT_BITS * (height - 1)) % FAN_OUT;
}

static struct clock *hold(struct clock *clock)
{
    if (clock)
        clock->references++;
    return clock;
}

static void drop(struct clock *clock)
{
    if (!clock || --clock->references)
        return;
    for (unsigned i = 0; !clock->is_leaf && i < FAN_OUT; i++)
        drop(clock->children[i]);
    free(clock);
}

void clock_assign(struct clock **clock, struct clock *other)
{
    hold(other);
    drop(*clock);
    *clock = other;
}

uint32_t clock_time(const struct clock *clock, unsigned height, uint64_t key)
{
    for (; clock && height > 1; height--)
        clock = clock->children[digit(key, height)];
    return clock ? clock->times[digit(key, 1)] : 0;
}

/* The top node, copied first if others share it. */
static struct clock *own_node(struct clock **clock, bool is_leaf)
{
    struct clock *node = *clock;
    if (!node || node->references > 1) {
        struct clock *copy = allocate_zeroed(sizeof *copy);
        if (node)
            *copy = *node;
        copy->references = 1;
        copy->is_leaf = is_leaf;
        for (unsigned i = 0; !copy->is_leaf && i < FAN_OUT; i++)
            hold(copy->children[i]);
        drop(node);
        *clock = node = copy;
    }
    return node;
}

void clock_raise(struct clock **clock, unsigned height, uint64_t key, uint32_t time)
{
    struct clock *node = own_node(clock, height == 1);
    if (height > 1)
        clock_raise(&node->children[digit(key, height)], height - 1, key, time);
    else if (node->times[digit(key, 1)] < time)
        node->times[digit(key, 1)] = time;
}

/* A new reference to the later of each time; one of the two sides itself, where it is that. */
static struct clock *joined(struct clock *a, struct clock *b)
{
    if (!a || !b || a == b)
        return hold(a ? a : b);
    struct clock result = {.references = 1, .is_leaf = a->is_leaf};
    for (unsigned i = 0; i < FAN_OUT; i++) {
        if (result.is_leaf)
            result.times[i] = a->times[i] > b->times[i] ? a->times[i] : b->times[i];
        else
            result.children[i] = joined(a->children[i], b->children[i]);
    }
    struct clock *same = !memcmp(result.children, b->children, sizeof result.children)   ? b
                         : !memcmp(result.children, a->children, sizeof result.children) ? a
                                                                                         : NULL;
    if (!same)
        return memcpy(allocate_zeroed(sizeof result), &result, sizeof result);
    for (unsigned i = 0; !result.is_leaf && i < FAN_OUT; i++)
        drop(result.children[i]);
    return hold(same);
}

void clock_join(struct clock **clock, struct clock *other)
{
    if (!other || other == *clock)
        return;
    struct clock *result = joined(*clock, other);
    drop(*clock);
    *clock = result;
}

void clock_mirror(struct clock **clock, unsigned digit)
{
    struct clock *node = own_node(clock, false);
    clock_join(&node->children[digit], node->children[0]);
}
