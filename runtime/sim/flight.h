/* Asynchronous operations. Each is a flight, which waits in a queue and lands only when a thread
 * could not go on without it. */
#ifndef SIM_FLIGHT_H
#define SIM_FLIGHT_H

#include "checks.h"

enum { WARPGROUP_WARPS = 4 };

extern const struct flight_kind {
    const char *name, *end; /* for reports */
    bool proxied;           /* it works through the async proxy */
    bool in_order;
} flight_kinds[FLIGHT_KINDS];

/* The head of a block from malloc, which its queue frees. */
struct flight {
    struct flight *next;
    void (*land)(struct flight *);
    unsigned kind;
    unsigned group; /* counted from 1 */
    uint64_t serial;
    struct witness issuer;
    struct stamp stamp; /* of its accesses; if empty, they are its thread's, when it lands */
};

struct queue {
    struct flight *first, *last;
    unsigned committed; /* groups */
};

struct agenda {
    struct queue queues[FLIGHT_KINDS];
    unsigned cluster_arrivals, cluster_waits;
};

struct mbarrier {
    struct mbarrier *next;
    struct block *block;
    word address;
    bool valid;
    bool unseen; /* no wait has yet succeeded for the last phase */
    unsigned agent, phase;
    int expected, pending, bytes;
    int signals; /* arrivals among its flights */
    struct queue flights;
    const struct site *site; /* of its initialisation, as is the stamp */
    struct stamp stamp;
    struct clock *gathered, *passed; /* in this phase, and in all before */
};

/* The last access to a block's shared memory from one warp of another block. */
struct visit {
    struct thread *thread;
    const struct site *site;
    struct stamp stamp;
};

struct engines {
    struct mbarrier *mbarriers;
    struct warp_engine {
        struct queue products;
        unsigned registers; /* 0 until setmaxnreg */
    } warps[MAX_WARPS];
    struct tensor_memory *tensor_memory;
    struct visit visits[MAX_CLUSTER_BLOCKS][MAX_WARPS];
    struct clock *known_at_exit;
};

/* flight.c */
struct engines *engines_of(struct block *);
struct agenda *agenda_of(struct thread *);
void *start_flight(SIM_AT, struct queue *, unsigned kind, size_t size,
                   void (*land)(struct flight *));
void land_first(struct queue *);
void land_groups(struct queue *, unsigned last);
void land_before(struct queue *, uint64_t serial);
void discard_flights(struct queue *);
void land_tensor_products(struct block *);
void finish_flights(struct thread *);
void free_engines(struct block *);

/* Room for `size` bytes, with shadows when checking, laid out at `memory`. */
size_t staging_bytes(const struct launch *, word size);
struct storage staging_at(const struct launch *, void *memory, word size);
void fill_staging(struct storage, word size);

void read_in_flight(const struct flight *, unsigned space, word address, word size, struct storage);
void write_in_flight(const struct flight *, unsigned space, word address, word size,
                     struct storage);

/* mbarrier.c */
struct mbarrier *find_mbarrier(SIM_AT, unsigned space, word address);
void complete_bytes(struct mbarrier *, const struct flight *, word bytes);
/* Arrives once the thread's earlier flights of one kind have landed. */
void signal_after(SIM_AT, struct mbarrier *, unsigned kind);
void finish_mbarriers(struct thread *last);
void free_mbarriers(struct engines *);

/* cluster.c: the same place in the block of another rank; and a check of a multicast's mask */
word in_rank(const struct thread *, word address, unsigned rank);
void require_ranks(SIM_AT, word ranks);

/* tensor_memory.c */
void finish_tensor_memory(struct thread *last);
void free_tensor_memory(struct tensor_memory *);

#endif
