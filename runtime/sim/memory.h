/* Global memory.
 *
 * A device address is no host address. Its upper bits number a slot, which holds one allocation in
 * the middle of 128 GiB of nothing. So finding an allocation takes a shift, an access that misses
 * by gigabytes is still laid at the right variable's door, and the host faults on device pointers
 * as it does with a GPU.
 */
#ifndef SIM_MEMORY_H
#define SIM_MEMORY_H

#include "device.h"

enum { SLOT_SHIFT = 37, SLOT_COUNT = 1 << 20, FIRST_SLOT = 1 << (48 - SLOT_SHIFT) };

/* What unwritten memory holds: absurd as an integer, a float or a pointer. */
enum { POISON = 0xcd };

/* Bytes, and when checking, for each one its defined bits and the origin of the others. */
struct storage {
    unsigned char *bytes, *defined;
    uint32_t *origins;
};

/* A list item, as the runtime described it. */
struct section {
    word begin, end;
    const char *host;
    const char *name, *file;
    unsigned line, flags;
};

enum allocation_kind { ALLOCATED_BY_HOST, ALLOCATED_BY_KERNEL, VARIABLE, CONSTANT };

struct allocation {
    word low, high; /* a range that is all in bounds: the whole, or the largest section */
    word begin, size;
    CUcontext context;
    struct storage storage;
    enum allocation_kind kind;
    bool live, written;
    uint64_t serial;
    const char *name; /* of a variable */
    struct section *sections;
    unsigned section_count;
    unsigned next_free;
};

extern struct allocation *slots;

static inline struct allocation *slot_of(word address)
{
    return &slots[(address >> SLOT_SHIFT) % SLOT_COUNT];
}

static inline bool is_host_address(word address)
{
    return address >> SLOT_SHIFT < FIRST_SLOT;
}

CUresult start_memory(void);
struct allocation *create_allocation(CUcontext, word size, enum allocation_kind);
void release_allocation(struct allocation *);
void release_all_allocations(CUcontext);

/* The allocation, live or lately freed, whose slot holds the address; or null. */
struct allocation *find_allocation(word address);
struct allocation *slots_end(void);

/* Whether a kernel may touch all of the range. */
bool in_bounds(struct allocation *, word address, word size);

/* A copy of the section nearest to the address; the whole allocation if it has none. */
struct section nearest_section(const struct allocation *, word address);

/* Whether the range is page-locked host memory, which kernels can reach. */
bool is_pinned(word address, word size);

/* Held while sections are read or changed. */
void lock_memory(void);
void unlock_memory(void);

#endif
