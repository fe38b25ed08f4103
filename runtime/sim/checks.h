/* What `OMP2PTX_SIM=check` adds: undefined values and data races. */
#ifndef SIM_CHECKS_H
#define SIM_CHECKS_H

#include "launch.h"

/* undefined.c: these move shadow bits between memory and the thread's view, and look for races.
 * `skipped` is how far into the loaded value these bytes lie. */
void clear_loaded_shadow(struct thread *);
void check_read(SIM_AT, word address, word size, const struct place *, word skipped);
void check_write(SIM_AT, word address, const struct place *);
void check_update(SIM_AT, word address, const struct place *, word changed_bits, bool wrote);
void check_copy_back(CUcontext, word address, word size);
void mark_unwritten(struct storage, word size);

/* clock.c: an immutable, shared map from keys to times. Null is the empty one. `height` is the
 * number of hexadecimal digits in a key. */
struct clock;
uint32_t clock_time(const struct clock *, unsigned height, uint64_t key);
void clock_raise(struct clock **, unsigned height, uint64_t key, uint32_t time);
void clock_join(struct clock **, struct clock *other);
void clock_assign(struct clock **, struct clock *other);

/* A table of pointers by 64-bit key, which is never zero. */
struct table {
    struct table_entry {
        uint64_t key;
        void *value;
    } *entries;
    size_t capacity, count;
};

void **table_find(struct table *, uint64_t key, bool create);

struct races {
    uint32_t now;
    unsigned height;
    struct table pages;     /* races.c */
    struct table locations; /* ordering.c */
};

/* ordering.c: which accesses happen before which */
uint32_t tick(struct launch *);
bool happened_before(const struct thread *, uint64_t block, unsigned thread, uint32_t time);
void order_fence(SIM_AT);
void order_strong_read(SIM_AT, word address);
void order_strong_write(SIM_AT, word address, bool continues);
void give_clocks(struct thread *, struct clocks *pool, bool with_own_past);
void take_clocks(struct thread *, const struct clocks *pool);
void forget_clocks(struct clocks *);
void forget_locations(struct races *);

/* races.c */
void start_race_checks(struct launch *);
void finish_race_checks(struct launch *);
void check_race(SIM_AT, word address, word size, const struct place *, enum access);

#endif
