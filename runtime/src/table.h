/* A device's mapping table: which host storage has a copy there, and where.
 *
 * Every function here needs the table's lock. Copies run without it: a thread first claims the
 * entries that it is filling, emptying or patching, and other threads wait for those. */
#ifndef OMP2PTX_TABLE_H
#define OMP2PTX_TABLE_H

#include <pthread.h>
#include <stdbool.h>

#include "omp2ptx_library.h"
#include "pool.h"
#include "tree.h"

enum entry_kind {
    ENTRY_MAPPED,    /* lives as long as it has references */
    ENTRY_GLOBAL,    /* `declare target` */
    ENTRY_ASSOCIATED /* omp_target_associate_ptr */
};

/* A pointer inside an entry whose device copy holds a device address. */
struct attachment {
    struct node node; /* by the pointer's host address */
    CUdeviceptr value;
};

struct entry {
    struct node by_address, by_base;
    uintptr_t begin, end; /* on the host */
    uintptr_t base;       /* a base pointer that lies outside, as p does for p[10:20]; or 0 */
    CUdeviceptr device;   /* of `begin` */
    struct block *block;  /* null unless ENTRY_MAPPED */
    enum entry_kind kind;
    bool named_by_kernels; /* a global, with or without `link` */
    bool was_filled;       /* from the host, in whole, so that its pointers hold no leftovers */
    bool claimed;
    size_t references;
    struct tree attachments;

    /* The last steps that created and counted it. A step is one hold of the lock. */
    unsigned long created_in, counted_in;

    const char *name;
    const struct omp2ptx_site *site;     /* may be null */
    const struct omp2ptx_binary *binary; /* holds the name and the site */
};

/* A `declare target link` variable, and the device pointer through which kernels reach it. */
struct link {
    uintptr_t begin, end;
    CUdeviceptr pointer;
    CUdeviceptr unmapped_value;
    const struct omp2ptx_binary *binary;
};

struct table {
    pthread_mutex_t lock;
    pthread_cond_t claims_released;
    struct tree by_address, by_base;
    struct omp2ptx_list links; /* of struct link */
    struct node *spare_entries, *spare_attachments; /* so that mapping again allocates nothing */
    size_t claim_count;
    unsigned long step;
};

static inline CUdeviceptr entry_translate(const struct entry *entry, uintptr_t host)
{
    return entry->device + (host - entry->begin);
}

static inline bool entry_contains(const struct entry *entry, uintptr_t begin, uintptr_t end)
{
    return entry->begin <= begin && end <= entry->end;
}

/* The lowest entry that overlaps a range, or null. */
struct entry *table_overlapping(const struct table *, uintptr_t begin, uintptr_t end);
/* The entry that a pointer points into, else is the base of, else points just past, else points
 * between it and its base; or null. */
struct entry *table_pointee(const struct table *, uintptr_t pointer);

/* Adds a copy of an entry, which must overlap none. */
struct entry *table_insert(struct table *, const struct entry *);
/* Adds an attachment, with no value yet, for the pointer at a host address. */
struct attachment *table_attach(struct table *, struct entry *, uintptr_t pointer);
/* Removes an entry, and leaves its block alone. */
void table_remove(struct table *, struct entry *);

/* Drops the globals of a binary that is being unloaded, and all pointers into it. */
void table_forget_binary(struct table *, const struct omp2ptx_binary *);

/* For messages: "a[0:n] (400 bytes at 0x..., mapped at x.c:3)", and a line for each entry. */
const char *entry_describe(const struct entry *, char *text, size_t size);
const char *table_describe(const struct table *, char *text, size_t size);

enum { ENTRY_TEXT_SIZE = 512, TABLE_TEXT_SIZE = 8192 };

#endif
