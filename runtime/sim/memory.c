#include "memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "../include/omp2ptx_sim.h"

enum {
    QUARANTINE = 4096,         /* freed slots wait this long, so that stale pointers are caught */
    LARGEST_FILLED = 64 << 20, /* larger allocations stay untouched, and so read as zero */
    SMALLEST_PAGED = 256 << 10,
    SLACK = 32 /* a vector load may ignore, but still fetch, bytes past the end */
};

struct pinned {
    struct pinned *next;
    word begin, end;
    CUcontext context;
};

struct allocation *slots;

static pthread_mutex_t memory_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned unused_slot = FIRST_SLOT, oldest_free, newest_free, free_count;
static uint64_t allocation_count;
static struct pinned *pinned_ranges;

void lock_memory(void)
{
    pthread_mutex_lock(&memory_lock);
}
void unlock_memory(void)
{
    pthread_mutex_unlock(&memory_lock);
}

/* Present in a program built with -fsanitize=address, whose leak check skips mapped pages. */
__attribute__((weak, visibility("default"))) void __lsan_register_root_region(const void *, size_t);

CUresult start_memory(void)
{
    size_t size = SLOT_COUNT * sizeof *slots;
    lock_memory();
    if (!slots && (slots = reserve_pages(size)) && __lsan_register_root_region)
        __lsan_register_root_region(slots, size);
    unlock_memory();
    return slots ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void *obtain(size_t size)
{
    return size < SMALLEST_PAGED ? calloc(1, size) : reserve_pages(size);
}

static void give_back(void *memory, size_t size)
{
    if (size < SMALLEST_PAGED)
        free(memory);
    else if (memory)
        release_pages(memory, size);
}

static void release_storage(struct storage *storage, word size)
{
    give_back(storage->bytes, size + SLACK);
    give_back(storage->defined, size + SLACK);
    give_back(storage->origins, (size + SLACK) * sizeof *storage->origins);
    *storage = (struct storage){0};
}

static bool obtain_storage(struct storage *storage, word size, bool checked)
{
    *storage = (struct storage){.bytes = obtain(size + SLACK)};
    if (checked) {
        storage->defined = obtain(size + SLACK);
        storage->origins = obtain((size + SLACK) * sizeof *storage->origins);
    }
    if (!storage->bytes || (checked && !(storage->defined && storage->origins))) {
        release_storage(storage, size);
        return false;
    }
    if (size <= LARGEST_FILLED)
        memset(storage->bytes, POISON, size);
    return true;
}

static struct allocation *take_slot(void)
{
    if (free_count <= QUARANTINE && unused_slot < SLOT_COUNT)
        return &slots[unused_slot++];
    if (!free_count)
        return NULL;
    struct allocation *slot = &slots[oldest_free];
    oldest_free = slot->next_free;
    free_count--;
    free(slot->sections);
    return slot;
}

static size_t *usage_of(CUcontext context, enum allocation_kind kind)
{
    return kind == ALLOCATED_BY_KERNEL ? &context->heap_used : &context->allocated;
}

struct allocation *create_allocation(CUcontext context, word size, enum allocation_kind kind)
{
    size_t limit =
        kind == ALLOCATED_BY_KERNEL ? context->heap_limit : (size_t)context->options.memory << 20;
    word half_slot = (word)1 << (SLOT_SHIFT - 1);
    struct storage storage;
    if (size > limit || size >= half_slot ||
        !obtain_storage(&storage, size, context->options.check))
        return NULL;
    lock_memory();
    size_t *usage = usage_of(context, kind);
    struct allocation *slot = *usage + size <= limit ? take_slot() : NULL;
    if (slot) {
        word begin = ((word)(slot - slots) << SLOT_SHIFT) + half_slot;
        *usage += size;
        *slot = (struct allocation){.low = begin,
                                    .high = begin + size,
                                    .begin = begin,
                                    .size = size,
                                    .context = context,
                                    .storage = storage,
                                    .kind = kind,
                                    .live = true,
                                    .serial = ++allocation_count};
    }
    unlock_memory();
    if (!slot)
        release_storage(&storage, size);
    return slot;
}

void release_allocation(struct allocation *allocation)
{
    lock_memory();
    struct storage storage = allocation->storage;
    word size = allocation->size;
    *usage_of(allocation->context, allocation->kind) -= size;
    allocation->live = false;
    allocation->high = 0;
    unsigned number = allocation - slots;
    if (free_count++)
        slots[newest_free].next_free = number;
    else
        oldest_free = number;
    newest_free = number;
    unlock_memory();
    release_storage(&storage, size);
}

struct allocation *slots_end(void)
{
    return &slots[__atomic_load_n(&unused_slot, __ATOMIC_RELAXED)];
}

void release_all_allocations(CUcontext context)
{
    for (struct allocation *slot = &slots[FIRST_SLOT]; slot < slots_end(); slot++)
        if (slot->live && slot->context == context)
            release_allocation(slot);
}

struct allocation *find_allocation(word address)
{
    struct allocation *slot = slot_of(address);
    return slot->serial && slot->begin >> SLOT_SHIFT == address >> SLOT_SHIFT ? slot : NULL;
}

/* The end of the run of sections that covers the address; the address itself if none does. */
static word covered_until(const struct allocation *allocation, word address, word needed)
{
    for (bool moved = true; moved && address < needed;) {
        moved = false;
        for (unsigned i = 0; i < allocation->section_count; i++) {
            const struct section *section = &allocation->sections[i];
            if (section->begin <= address && address < section->end) {
                address = section->end;
                moved = true;
            }
        }
    }
    return address;
}

bool in_bounds(struct allocation *allocation, word address, word size)
{
    word offset = address - allocation->begin;
    if (!allocation->live || offset >= allocation->size || size > allocation->size - offset)
        return false;
    lock_memory();
    bool inside = !allocation->section_count ||
                  covered_until(allocation, address, address + size) >= address + size;
    unlock_memory();
    return inside;
}

struct section nearest_section(const struct allocation *allocation, word address)
{
    struct section nearest = {.begin = allocation->begin,
                              .end = allocation->begin + allocation->size,
                              .name = allocation->name};
    word least = UINT64_MAX;
    lock_memory();
    for (unsigned i = 0; i < allocation->section_count; i++) {
        const struct section *section = &allocation->sections[i];
        word distance = address < section->begin ? section->begin - address
                        : address < section->end ? 0
                                                 : address - section->end + 1;
        if (distance < least) {
            least = distance;
            nearest = *section;
        }
    }
    unlock_memory();
    return nearest;
}

EXPORT omp2ptx_sim_describe_memory omp2ptxSimDescribeMemory;

void omp2ptxSimDescribeMemory(uint64_t device, size_t size, const void *host, const char *name,
                              unsigned flags, const struct omp2ptx_site *site)
{
    struct allocation *allocation = find_allocation(device);
    if (!allocation || !allocation->live || device < allocation->begin ||
        device + size > allocation->begin + allocation->size)
        return;
    struct section section = {device,
                              device + size,
                              host,
                              intern(name),
                              intern(site ? site->file : NULL),
                              site ? site->line : 0,
                              flags};
    lock_memory();
    unsigned index = 0;
    while (index < allocation->section_count && (allocation->sections[index].begin != device ||
                                                 allocation->sections[index].end != section.end))
        index++;
    if (index == allocation->section_count)
        allocation->sections =
            reallocate(allocation->sections, ++allocation->section_count * sizeof section);
    allocation->sections[index] = section;
    if (allocation->section_count == 1 || size > allocation->high - allocation->low) {
        allocation->low = section.begin;
        allocation->high = section.end;
    }
    unlock_memory();
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    CUcontext context = current_context();
    CUresult status = context_status(context);
    if (status)
        return status;
    if (!size)
        return refuse(CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
    struct allocation *allocation = create_allocation(context, size, ALLOCATED_BY_HOST);
    if (!allocation)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *address = allocation->begin;
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    CUresult status = context_status(current_context());
    if (status || !address)
        return status;
    struct allocation *allocation = find_allocation(address);
    if (!allocation || !allocation->live || allocation->begin != address ||
        allocation->kind != ALLOCATED_BY_HOST)
        return refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not a live device allocation", address);
    release_allocation(allocation);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    CUcontext context = current_context();
    CUresult status = context_status(context);
    if (status)
        return status;
    lock_memory();
    *total_bytes = (size_t)context->options.memory << 20;
    *free_bytes = *total_bytes - context->allocated;
    unlock_memory();
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
    (void)flags; /* all of it is portable and mapped */
    CUresult status = context_status(current_context());
    if (status)
        return status;
    if (!(*address = reserve_pages(size)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    struct pinned *range = allocate_zeroed(sizeof *range);
    lock_memory();
    *range = (struct pinned){pinned_ranges, (word)*address, (word)*address + size,
                             current_context()};
    __atomic_store_n(&pinned_ranges, range, __ATOMIC_RELEASE);
    unlock_memory();
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *address)
{
    lock_memory();
    struct pinned *range = pinned_ranges;
    while (range && (range->begin != (word)address || range->end == range->begin))
        range = range->next;
    if (range) {
        release_pages(address, range->end - range->begin);
        range->end = range->begin; /* it stays listed, since readers take no lock */
    }
    unlock_memory();
    return range ? CUDA_SUCCESS : refuse(CUDA_ERROR_INVALID_VALUE, "%p is not pinned", address);
}

static const struct pinned *find_pinned(word address, word size)
{
    const struct pinned *range = __atomic_load_n(&pinned_ranges, __ATOMIC_ACQUIRE);
    for (; range; range = range->next)
        if (range->begin <= address && address < range->end && size <= range->end - address)
            break;
    return range;
}

bool is_pinned(word address, word size)
{
    return find_pinned(address, size);
}

/* Null for pageable memory. */
static CUcontext find_owner(word address, word *begin, word *size)
{
    const struct allocation *allocation = find_allocation(address);
    const struct pinned *range = find_pinned(address, 1);
    if (range) {
        *size = range->end - (*begin = range->begin);
        return range->context;
    }
    if (!allocation || !allocation->live || address - allocation->begin >= allocation->size)
        return NULL;
    *begin = allocation->begin;
    *size = allocation->size;
    return allocation->context;
}

static CUresult describe_pointer(void *value, int attribute, word address)
{
    word begin = 0, size = 0;
    CUcontext context = find_owner(address, &begin, &size);
    int type = is_host_address(address) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    const struct {
        int attribute;
        size_t size;
        word value;
    } answers[] = {
        {CU_POINTER_ATTRIBUTE_CONTEXT, 8, (word)context},
        {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 4, context ? type : 0},
        {CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 8, context ? address : 0},
        {CU_POINTER_ATTRIBUTE_IS_MANAGED, 4, 0},
        {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 4, context ? context->number : -2},
        {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 8, begin},
        {CU_POINTER_ATTRIBUTE_RANGE_SIZE, 8, size},
    };
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        if (answers[i].attribute == attribute) {
            memcpy(value, &answers[i].value, answers[i].size);
            return CUDA_SUCCESS;
        }
    return refuse(CUDA_ERROR_INVALID_VALUE, "the simulator has no pointer attribute %d", attribute);
}

/* As in CUDA, a pointer to pageable memory is an error here, but not in the plural. */
CUresult cuPointerGetAttribute(void *value, int attribute, CUdeviceptr address)
{
    word begin, size;
    return find_owner(address, &begin, &size) ? describe_pointer(value, attribute, address)
                                              : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttributes(unsigned count, int *attributes, void **values, CUdeviceptr address)
{
    CUresult status = CUDA_SUCCESS;
    for (unsigned i = 0; i < count && !status; i++)
        status = describe_pointer(values[i], attributes[i], address);
    return status;
}
