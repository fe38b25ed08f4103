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

/* These move bytes, with their shadows if there are any, whether checking or not. */
void fetch_bytes(SIM_AT, word address, word size, const struct place *, struct storage into);
void deposit_bytes(const struct place *, word size, struct storage from);

/* clock.c: an immutable, shared map from keys to times. Null is the empty one. `height` is the
 * number of hexadecimal digits in a key. */
struct clock;
uint32_t clock_time(const struct clock *, unsigned height, uint64_t key);
void clock_raise(struct clock **, unsigned height, uint64_t key, uint32_t time);
void clock_join(struct clock **, struct clock *other);
/* Joins the keys whose first digit is 0 into those whose first digit is `digit`. */
void clock_mirror(struct clock **, unsigned digit);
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
    unsigned height, keys_per_block;
    struct table pages;     /* races.c */
    struct table locations; /* ordering.c */
};

/* Beside its threads, a block has agents that touch memory: each warp's products, each warp's
 * moves in tensor memory, and the mbarriers. They are numbered after the threads, and after one
 * number that stands for all of those. */
enum { MBARRIER_AGENTS = 64, AGENTS = 2 * MAX_WARPS + MBARRIER_AGENTS };

static inline unsigned product_agent(const struct launch *launch, unsigned warp)
{
    return launch->thread_count + 1 + warp;
}
static inline unsigned move_agent(const struct launch *launch, unsigned warp)
{
    return product_agent(launch, MAX_WARPS + warp);
}
static inline unsigned mbarrier_agent(const struct launch *launch, word address)
{
    return move_agent(launch, MAX_WARPS) + address / sizeof(word) % MBARRIER_AGENTS;
}

/* Who made an access, and when. */
struct stamp {
    uint32_t time; /* 0 for none */
    uint32_t block;
    uint32_t agent; /* or thread */
};

/* What a thread knew to be done at some time. */
struct witness {
    struct thread *thread;
    const struct site *site;
    struct clock *known;
    uint32_t time, barrier_time;
};

static inline struct witness witness_now(SIM_AT)
{
    return (struct witness){thread, site, thread->clocks.of[KNOWN], UINT32_MAX,
                            thread->block->barrier_time};
}

static inline struct stamp stamp_now(const struct thread *thread)
{
    return (struct stamp){thread->launch->races->now, thread->block->index, thread->index};
}

/* ordering.c: which accesses happen before which */
uint32_t tick(struct launch *);
bool happened_before(const struct witness *, struct stamp);
/* `proxy` is 0 to ask what a clock knows, or one of PROXY_ to ask what was also fenced for it. */
bool clock_knows(const struct launch *, const struct clock *, unsigned proxy, struct stamp);
void clock_learn(const struct launch *, struct clock **, struct stamp);
void add_own_past(struct thread *, struct clock **);
void order_proxy_fence(struct thread *, unsigned spaces);
/* The two sides of an mbarrier or a cluster's barrier, which order as their sites say. */
void order_arrival(SIM_AT, struct clock **pool);
void order_departure(SIM_AT, struct clock *pool);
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
struct flight;
void check_flight(const struct flight *, word address, word size, const struct place *,
                  enum access);

#endif
