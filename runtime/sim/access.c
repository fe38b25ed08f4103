/* Loads and stores: finds the host memory behind an address, and checks the access. */
#include <sys/mman.h>
#include <unistd.h>

#include "checks.h"
#include "report.h"

/* The shared variable at or nearest to an offset, and its end. */
const struct shared_variable *find_shared(const struct launch *launch, word offset, word *end)
{
    const struct shared_variable *variable = launch->kernel->shared;
    const struct shared_variable *dynamic = variable + launch->kernel->shared_count - 1;
    const struct shared_variable *last = dynamic - (dynamic > variable && !launch->dynamic_bytes);
    while (variable < last && (int64_t)offset >= (int64_t)(variable->end + variable[1].begin) / 2)
        variable++;
    *end = variable == dynamic ? launch->shared_bytes : variable->end;
    return variable;
}

static bool host_can_reach(struct launch *launch, word address, word size)
{
    if (is_pinned(address, size))
        return true;
    if (!launch->context->options.pageable)
        return false;
    word page = address & -(word)getpagesize();
    if (page && (page == launch->valid_host_page || !msync((void *)page, 1, MS_ASYNC))) {
        launch->valid_host_page = page;
        return true;
    }
    return false;
}

static inline bool within(word offset, word size, word begin, word end)
{
    return offset >= begin && offset < end && size <= end - offset;
}

static inline bool try_resolve(struct thread *thread, word address, word size, struct place *place)
{
    struct launch *launch = thread->launch;
    word offset, end;
    place->allocation = NULL;
    place->block = NULL;
    switch (address >> TAG_SHIFT) {
    case TAG_SHARED:
        place->block = shared_owner(thread, address, &offset);
        place->space = SPACE_SHARED;
        place->storage = storage_at(&place->block->shared, offset);
        word begin = find_shared(launch, offset, &end)->begin;
        return within(offset, size, begin, end);
    case TAG_LOCAL:
        offset = address - thread->view[VIEW_LOCAL_WINDOW];
        place->space = SPACE_LOCAL;
        place->storage = storage_at(&thread->fiber->local, offset);
        return within(offset, size, LOCAL_START, thread->view[VIEW_LOCAL_TOP]);
    case TAG_PARAM:
        offset = address - thread->view[VIEW_PARAM_WINDOW];
        place->space = SPACE_PARAM;
        place->storage = (struct storage){.bytes = launch->parameters + offset};
        return within(offset, size, 0, launch->parameter_bytes);
    }
    place->space = SPACE_GLOBAL;
    if (is_host_address(address)) {
        place->storage = (struct storage){.bytes = (unsigned char *)address};
        return host_can_reach(launch, address, size);
    }
    struct allocation *allocation = place->allocation = slot_of(address);
    if (allocation->kind == CONSTANT)
        place->space = SPACE_CONST;
    place->storage = storage_at(&allocation->storage, address - allocation->begin);
    return allocation->context == launch->context &&
           (within(address, size, allocation->low, allocation->high) ||
            in_bounds(allocation, address, size));
}

/* The spaces that an instruction may reach, as bits, by the space that it names. */
static const unsigned char reachable[] = {
    [SPACE_GENERIC] = 0xff,           [SPACE_GLOBAL] = 1 << SPACE_GLOBAL | 1 << SPACE_CONST,
    [SPACE_CONST] = 1 << SPACE_CONST, [SPACE_SHARED] = 1 << SPACE_SHARED,
    [SPACE_LOCAL] = 1 << SPACE_LOCAL, [SPACE_PARAM] = 1 << SPACE_PARAM | 1 << SPACE_LOCAL,
    [SPACE_CLUSTER] = 1 << SPACE_SHARED,
};

static const unsigned char permitted[] = {
    [READ] = 0xff,
    [WRITE] = 1 << SPACE_GLOBAL | 1 << SPACE_SHARED | 1 << SPACE_LOCAL,
    [UPDATE] = 1 << SPACE_GLOBAL | 1 << SPACE_SHARED,
};

/* The word around a narrow atomic may stick out of its variable. */
static bool try_resolve_any_byte(struct thread *thread, word address, word size,
                                 struct place *place)
{
    for (word i = 0; i < size; i++)
        if (try_resolve(thread, address + i, 1, place)) {
            place->storage = storage_at(&place->storage, -i);
            return true;
        }
    return false;
}

struct place resolve_in(SIM_AT, unsigned space, word address, word size, enum access access)
{
    struct place place;
    if (!try_resolve(thread, address, size, &place) &&
        !(site->flags & SITE_WIDENED && try_resolve_any_byte(thread, address, size, &place)))
        fail_out_of_bounds(thread, site, address, size, access);
    if (!((reachable[space] & permitted[access]) >> place.space & 1))
        fail_wrong_space(thread, site, address, place.space, access);
    if (place.block && place.block != thread->block &&
        (space == SPACE_SHARED || !place.block->live))
        fail_at_peer(thread, site, place.block, space);
    return place;
}

struct place resolve(SIM_AT, word address, word size, enum access access)
{
    return resolve_in(thread, site, site->space, address, size, access);
}

/* A vector load may be marked as ignoring some bytes; only the others need to exist. */
static void *read_with_gaps(SIM_AT, word address)
{
    unsigned char *bytes = NULL;
    for (unsigned begin = 0, end; begin < site->size; begin = end + 1) {
        for (end = begin; end < site->size && !(site->detail >> end & 1);)
            end++;
        if (end == begin)
            continue;
        struct place place = resolve(thread, site, address + begin, end - begin, READ);
        if (thread->launch->checked)
            check_read(thread, site, address + begin, end - begin, &place, begin);
        bytes = place.storage.bytes - begin;
    }
    return bytes;
}

__attribute__((noinline)) static void *read_slowly(SIM_AT, word address, bool has_gaps)
{
    if (thread->step)
        thread->step->address = address;
    if (thread->launch->checked)
        clear_loaded_shadow(thread);
    if (address & (site->size - 1))
        fail_misaligned(thread, site, address, READ);
    if (has_gaps)
        return read_with_gaps(thread, site, address);
    struct place place = resolve(thread, site, address, site->size, READ);
    if (site->flags & SITE_STRONG)
        note_poll(thread, address);
    if (thread->launch->checked)
        check_read(thread, site, address, site->size, &place, 0);
    return place.storage.bytes;
}

__attribute__((noinline)) static void *write_slowly(SIM_AT, word address)
{
    if (thread->step)
        thread->step->address = address;
    if (address & (site->size - 1))
        fail_misaligned(thread, site, address, WRITE);
    struct place place = resolve(thread, site, address, site->size, WRITE);
    thread->launch->progress += place.space != SPACE_LOCAL;
    if (thread->launch->checked)
        check_write(thread, site, address, &place);
    return place.storage.bytes;
}

/* Nearly every access is an aligned, unwatched one to the middle of an array or to the stack. */
static inline void *find_quickly(SIM_AT, word address, enum access access)
{
    struct launch *launch = thread->launch;
    word last = site->size - 1;
    if ((address & last) | (site->flags & SITE_STRONG) | launch->checked | launch->stepped)
        return NULL;
    const struct allocation *slot = slot_of(address);
    if (site->space <= SPACE_GLOBAL && address >= slot->low && address + last < slot->high &&
        slot->context == launch->context && slot->kind != CONSTANT) {
        launch->progress += access == WRITE;
        return slot->storage.bytes + (address - slot->begin);
    }
    word offset = address - thread->view[VIEW_LOCAL_WINDOW];
    if (offset >= LOCAL_START && offset + last < thread->view[VIEW_LOCAL_TOP] &&
        reachable[site->space] >> SPACE_LOCAL & 1)
        return thread->fiber->local.bytes + offset;
    return NULL;
}

void *sim_read(SIM_AT, word address)
{
    void *bytes = find_quickly(thread, site, address, READ);
    return bytes ? bytes : read_slowly(thread, site, address, site->detail);
}

const void *read_whole(SIM_AT, word address)
{
    return read_slowly(thread, site, address, false);
}

void *sim_write(SIM_AT, word address)
{
    void *bytes = find_quickly(thread, site, address, WRITE);
    return bytes ? bytes : write_slowly(thread, site, address);
}

word sim_space(struct thread *thread, word address)
{
    word offset;
    switch (address >> TAG_SHIFT) {
    case TAG_SHARED:
        return shared_owner(thread, address, &offset) == thread->block ? SPACE_SHARED
                                                                       : SPACE_CLUSTER;
    case TAG_LOCAL: return SPACE_LOCAL;
    case TAG_PARAM: return SPACE_PARAM;
    default: return slot_of(address)->kind == CONSTANT ? SPACE_CONST : SPACE_GLOBAL;
    }
}
