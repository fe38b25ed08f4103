/* Simulated devices and what is loaded or queued on them. */
#ifndef SIM_DEVICE_H
#define SIM_DEVICE_H

#include "../src/driver.h"
#include "interface.h"
#include "support.h"

/* Results that the runtime has no need to name. */
enum {
    SIM_ERROR_INVALID_DEVICE = 101,
    SIM_ERROR_INVALID_CONTEXT = 201,
    SIM_ERROR_OUT_OF_RESOURCES = 701,
    SIM_ERROR_MISALIGNED_ADDRESS = 716,
    SIM_ERROR_NOT_SUPPORTED = 801,
    SIM_ERROR_INVALID_CLUSTER_SIZE = 912
};

#define DECLARE_ENTRY_POINT(name, parameters) EXPORT CUresult name parameters;
DRIVER_ENTRY_POINTS(DECLARE_ENTRY_POINT)
OPTIONAL_DRIVER_ENTRY_POINTS(DECLARE_ENTRY_POINT)

enum { MULTIPROCESSORS = 4, MAX_BLOCK_THREADS = 1024, WARP_SIZE = 32 };

/* The words of OMP2PTX_SIM. */
struct options {
    long check, trace, stats, pageable;
    long block, warp, steps; /* what a trace shows; negative for all */
    long capability;
    long patience; /* seconds */
    long memory;   /* MiB */
};

bool parse_options(const char *words, struct options *, struct text *complaint);

struct limits {
    int capability;
    unsigned threads, blocks, shared_bytes; /* on one multiprocessor */
};

/* Null if there is no such architecture. */
const struct limits *find_limits(long capability);

/* A device. As on a GPU, a fault ends it: every later call returns the same result. */
struct CUctx_st {
    int number;
    struct options options;
    const struct limits *limits;
    size_t allocated, heap_used, heap_limit;
    CUstream default_stream;
    struct statistics *statistics;
    long steps_traced;
    CUresult fault;
    char *fault_report;
};

CUcontext current_context(void);
CUresult context_status(CUcontext);
void context_fault(CUcontext, CUresult, struct text *report);

/* Fails the calling thread's present call only. */
__attribute__((format(printf, 2, 3))) CUresult refuse(CUresult, const char *format, ...);

/* ---- Modules ---- */

struct shared_variable {
    const char *name;
    word begin, end;
};

struct CUfunc_st {
    CUmodule module;
    const struct kernel_entry *entry;
    word *symbols;
    struct shared_variable *shared; /* by address; the last is the dynamic memory */
    unsigned shared_count;
    unsigned static_shared_bytes, max_dynamic_bytes;
};

struct CUmod_st {
    CUcontext context;
    uint64_t serial; /* unlike its address, never used again */
    void *library;
    const struct module_entry *entry;
    word *addresses;
    struct CUfunc_st *kernels;
};

/* A dlopen handle on the translation of `ptx`; or null, with the reason in `complaint`. */
void *open_translation(const char *ptx, const struct options *, struct text *complaint);

/* ---- Streams ---- */

/* The head of a block from malloc, which the stream frees. `run` is called even on a device that
 * has faulted, so that it can let go of what it holds. */
struct operation {
    struct operation *next;
    void (*run)(struct operation *, CUcontext);
};

CUstream create_stream(CUcontext);
void destroy_stream(CUstream);
CUcontext stream_context(CUstream); /* null stands for the current context's default stream */
void enqueue(CUcontext, CUstream, struct operation *);

/* Counts work on any device, so that a waiting kernel can tell whether help may yet come. */
extern unsigned long device_activity;
static inline void note_activity(void)
{
    __atomic_add_fetch(&device_activity, 1, __ATOMIC_RELAXED);
}

void print_statistics(CUcontext);

#endif
