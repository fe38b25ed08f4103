/* A running kernel: its blocks, warps and threads.
 *
 * One host thread runs a whole launch. Each simulated thread runs on a fiber until it ends, waits
 * for others, or has looped for long enough; so nothing here needs a lock.
 */
#ifndef SIM_LAUNCH_H
#define SIM_LAUNCH_H

#include "fiber.h"
#include "memory.h"

enum { BARRIER_COUNT = 16, MAX_WARPS = MAX_BLOCK_THREADS / WARP_SIZE };
enum { MAX_CLUSTER_BLOCKS = 8 };
enum { LOCAL_START = 256, LOCAL_BYTES = 512 << 10 }; /* offset 0 stays invalid, like null */
enum { WINDOW_SHIFT = 34 };                          /* windows are this many bits apart */

typedef uint32_t lane_mask;

#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (lane_mask rest_ = (mask), lane; rest_ && (lane = __builtin_ctz(rest_), true);             \
         rest_ &= rest_ - 1)

/* What a warp does as one: it reads and writes the `values` of each of `lanes`. */
struct warp;
typedef void collective(struct warp *, lane_mask lanes, const struct site *);

enum waiting { RUNNING, AT_BARRIER, AT_COLLECTIVE, LOOPING, EXITED };

/* What a thread knows to have happened before, and may pass on; see ordering.c. */
enum { KNOWN, SEEN_IN_BLOCK, SEEN_IN_GRID, RELEASED_TO_BLOCK, RELEASED_TO_GRID, CLOCK_KINDS };
struct clocks {
    struct clock *of[CLOCK_KINDS];
};

/* What a thread did in its warp's last step. */
struct step {
    bool enabled, next_enabled; /* the guards of that instruction and of the next */
    const void *frame;
    word address; /* of a memory access; 0 for none */
    unsigned count;
    struct written {
        const char *name;
        word value, show;
    } written[9];
};

/* Finds a loop that comes back to the same state, by Brent's method. */
struct cycle_watch {
    uint64_t progress, state;
    unsigned age, span;
    bool cyclic;
};

struct thread {
    word view[VIEW_WORDS];
    struct launch *launch;
    struct block *block;
    struct warp *warp;
    struct fiber *fiber;
    unsigned index;
    unsigned short position[3];
    enum waiting waiting;
    const struct site *site; /* where it last stopped */

    collective *collective, *aligned_work;
    lane_mask members;
    word *values;
    word uniform[3]; /* operands of an aligned instruction that all lanes must agree on */
    word barrier_result;

    word polled[4]; /* the last addresses that it read in hope of a change */
    unsigned poll_count, repeated_polls;
    struct cycle_watch watch;
    struct clocks clocks;
    const char *awaited;               /* what it yields for, if an instruction does the polling */
    const struct mbarrier *awaited_at; /* and where, if that is an mbarrier */
    struct agenda *agenda;             /* null until it starts something asynchronous */
    struct step *step; /* only when tracing or counting */
};

struct warp {
    struct thread *lanes;
    lane_mask all, live;
    lane_mask ready;      /* can run now */
    lane_mask yielded;    /* can run in the next round */
    lane_mask stepping;   /* stopped before an instruction */
    lane_mask meeting;    /* waiting at a collective */
    lane_mask converging; /* waiting to learn which lanes are with them */
};

struct barrier {
    lane_mask gathering[MAX_WARPS]; /* lanes that wait for the rest of their warp */
    lane_mask waiting[MAX_WARPS];
    unsigned arrived, expected, threads, votes;
    struct thread *first;
    struct clocks clocks;
};

/* Blocks that come and go together. Without clusters, each block is one by itself. */
struct cluster {
    struct block *blocks[MAX_CLUSTER_BLOCKS];
    unsigned live;           /* threads */
    unsigned missing, phase; /* of its barrier */
    struct clock *gathered, *passed;
};

struct block {
    struct block *next;
    uint64_t index;
    unsigned position[3];
    unsigned place; /* among the launch's resident blocks */
    unsigned live;
    unsigned counted_waiters; /* threads at a barrier that wait for the rest of their warp */
    unsigned rank;
    struct cluster *cluster, own_cluster; /* the first block holds it */
    struct engines *engines;              /* null until something asynchronous is used */
    struct storage shared;
    struct thread *threads;
    struct step *steps;
    uint32_t start_time, barrier_time;
    struct warp warps[MAX_WARPS];
    struct barrier barriers[BARRIER_COUNT];
};

struct argument_name {
    const char *name;
    unsigned kind;
};

struct launch {
    struct operation operation;
    CUcontext context;
    CUfunction kernel;
    bool checked, stepped, failed, printed;
    uint64_t progress; /* moves whenever one thread may have changed what another sees */

    unsigned grid[3], shape[3], thread_count, warp_count;
    unsigned cluster_shape[3], cluster_size;
    uint64_t block_count, next_block, number, flight_count;
    word dynamic_bytes, shared_bytes; /* the latter with the gaps */
    unsigned char *parameters;
    word parameter_bytes;

    const char *file; /* of the region, if the runtime described it */
    unsigned line;
    struct argument_name *arguments;

    struct block *resident, *spare;
    unsigned resident_count, resident_limit, place_count;
    struct machine_state scheduler;
    struct fiber *running, *idle_fibers;

    unsigned quiet_rounds;
    double stalled_since; /* 0 unless every thread has been seen to wait */
    unsigned long activity_seen;

    word valid_host_page;
    struct races *races;
    struct trace *trace;
};

static inline unsigned lane_of(const struct thread *thread)
{
    return thread->index % WARP_SIZE;
}
static inline lane_mask lane_bit(const struct thread *thread)
{
    return 1u << lane_of(thread);
}

static inline struct storage storage_at(const struct storage *storage, word offset)
{
    if (!storage->defined)
        return (struct storage){.bytes = storage->bytes + offset};
    return (struct storage){storage->bytes + offset, storage->defined + offset,
                            storage->origins + offset};
}

static inline const char *site_text(const struct site *site, int32_t offset)
{
    return (const char *)site + offset;
}

/* The site whose source line stands for `site`: its caller's, in a function that has none. */
static inline const struct site *located(const struct thread *thread, const struct site *site)
{
    return site->line || !thread->view[VIEW_CALLER]
               ? site
               : (const struct site *)thread->view[VIEW_CALLER];
}

/* The block whose shared memory a generic address is in, and the offset there. An address that is
 * in none counts from the thread's own. */
static inline struct block *shared_owner(const struct thread *thread, word address, word *offset)
{
    word within = address - thread->view[VIEW_SHARED_WINDOW];
    word rank = (within + (1 << (RANK_SHIFT - 1))) >> RANK_SHIFT;
    if (rank >= thread->launch->cluster_size)
        rank = thread->block->rank;
    *offset = within - (rank << RANK_SHIFT);
    return thread->block->cluster->blocks[rank];
}

/* module.c */
unsigned max_block_threads(CUfunction);

/* block.c */
void admit_cluster(struct launch *);
void retire_block(struct launch *, struct block **link);
void free_blocks(struct launch *);

/* scheduler.c */
void run_launch(struct launch *);
void suspend(struct thread *, const struct site *, enum waiting);
void note_poll(struct thread *, word address);
void wait_a_round(SIM_AT, const char *awaited);
_Noreturn void abandon_launch(struct thread *);

/* deadlock.c */
void watch_for_cycle(struct thread *);
void check_for_deadlock(struct launch *);
void report_stuck_block(struct launch *, struct block *);

/* barrier.c and warp.c: some of the warp's lanes have ended, so others may wait no longer */
void recheck_barriers(struct block *, struct warp *);
void recheck_collectives(struct warp *);
void release_converged(struct warp *);

/* warp.c: for an `.aligned` instruction, which all 32 lanes must run. `function` may be null. */
void meet_whole_warp(SIM_AT, collective *function, void *values);
void meet_live_lanes(SIM_AT);

/* cluster.c */
word cluster_special(const struct thread *, word which);
void leave_cluster(struct thread *);
void note_visit(SIM_AT, struct block *peer);

/* access.c */
enum access { READ, WRITE, UPDATE };

struct place {
    struct storage storage;
    unsigned space;
    struct allocation *allocation; /* null unless in global memory */
    struct block *block;           /* null unless in shared or tensor memory */
};

/* Where the bytes at a generic address are; it ends the launch if they are out of bounds. */
struct place resolve(SIM_AT, word address, word size, enum access);
struct place resolve_in(SIM_AT, unsigned space, word address, word size, enum access);
const void *read_whole(SIM_AT, word address); /* sim_read, where `detail` means something else */
const struct shared_variable *find_shared(const struct launch *, word offset, word *end);

/* atomic.c */
word combine(unsigned mode, word old, word operand);

/* floating.c */
double widen(unsigned type, word bits, bool flushing);

/* trace.c and statistics.c: `lanes` have just run the instruction at `site` */
void trace_step(struct warp *, lane_mask lanes, const struct site *);
void finish_trace(struct launch *);
void count_step(struct warp *, lane_mask lanes, const struct site *);

static inline unsigned mode_operation(word mode)
{
    return mode & 0xff;
}
static inline unsigned mode_type(word mode)
{
    return mode >> SHIFT_TYPE & 0xf;
}

#endif
