/* Finds data races within a launch.
 *
 * Each word of memory, or each byte once a page has been used by the byte, remembers its last write
 * and two reads since. Keeping only two can miss a race, but never makes one up.
 *
 * An asynchronous access is checked when it lands, against what its thread knew when it began. So
 * one test finds both what was not ordered before it and what happened while it was in flight.
 */
#include <stdlib.h>

#include "flight.h"
#include "report.h"

enum { PAGE_BYTES = 256, WORD_BYTES = 4 };

struct record {
    uint32_t time; /* 0 for none */
    uint32_t block;
    uint32_t site; /* its index, for the source line */
    uint16_t thread; /* or agent */
    uint8_t flight; /* its kind */
    uint8_t access : 2;
    bool strong : 1;
};

struct cell {
    struct record write, reads[2];
};

struct page {
    unsigned cell_bytes;
    struct cell cells[];
};

void start_race_checks(struct launch *launch)
{
    struct races *races = launch->races = allocate_zeroed(sizeof *races);
    word capability = launch->kernel->module->entry->capability;
    races->keys_per_block = launch->thread_count + 1 + (capability >= 80 ? AGENTS : 0);
    races->height = capability >= 90; /* a digit for proxy fences */
    for (uint64_t keys = launch->block_count * races->keys_per_block; keys; keys >>= 4)
        races->height++;
}

void finish_race_checks(struct launch *launch)
{
    struct races *races = launch->races;
    for (size_t i = 0; i < races->pages.capacity; i++)
        free(races->pages.entries[i].value);
    free(races->pages.entries);
    forget_locations(races);
    free(races);
}

/* Shared memory goes by the block's place, so that later blocks reuse the pages. */
static uint64_t page_key(word address, const struct place *place)
{
    if (place->block)
        return (word)1 << 63 | (word)place->block->place << 32 | place->space << RANK_SHIFT |
               address % (1 << RANK_SHIFT) / PAGE_BYTES;
    if (!place->allocation)
        return (word)1 << 62 | address / PAGE_BYTES;
    return place->allocation->serial << 29 | (address - place->allocation->begin) / PAGE_BYTES;
}

static struct page *find_page(struct races *races, uint64_t key, unsigned cell_bytes)
{
    void **found = table_find(&races->pages, key, true);
    struct page *old = *found;
    if (old && old->cell_bytes <= cell_bytes)
        return old;
    struct page *page =
        allocate_zeroed(sizeof *page + PAGE_BYTES / cell_bytes * sizeof(struct cell));
    page->cell_bytes = cell_bytes;
    for (unsigned i = 0; old && i < PAGE_BYTES; i++)
        page->cells[i] = old->cells[i / WORD_BYTES];
    free(old);
    return *found = page;
}

static const struct site *site_of(const struct launch *launch, const struct record *record)
{
    return &launch->kernel->module->entry->sites[record->site];
}

static void add_access(struct text *report, const struct launch *launch,
                       const struct record *record)
{
    text_add(report, "the %s by ", access_names[record->access]);
    if (record->flight)
        text_add(report, "%s, at ", flight_kinds[record->flight].name);
    else
        text_add(report, "team %u, thread %u, at ", record->block, record->thread);
    add_location(report, site_of(launch, record));
    add_quotation(report, site_of(launch, record));
}

static void add_flight_note(struct text *report, unsigned kind)
{
    add_note(report, "%s is in flight until %s", flight_kinds[kind].name, flight_kinds[kind].end);
}

static _Noreturn void report_race(const struct witness *witness, word address,
                                  const struct record *own, const struct record *earlier)
{
    struct thread *thread = witness->thread;
    struct object object = find_object(thread, address);
    struct text report = begin_report(
        thread, witness->site, "data race: %s of %s%s%s", access_names[own->access], object.title,
        own->flight ? " by " : "", own->flight ? flight_kinds[own->flight].name : "");
    bool meanwhile = earlier->thread < thread->launch->thread_count && !earlier->flight &&
                     earlier->time >= witness->time;
    add_note(&report, meanwhile ? "it was still in flight at " : "nothing orders it with ");
    add_access(&report, thread->launch, earlier);
    if (object.begin)
        add_note(&report, "both touch byte %lu of %lu, in %s memory", address - object.begin,
                 object.end - object.begin,
                 address >> TAG_SHIFT == TAG_SHARED ? "shared" : "global");
    if (earlier->flight)
        add_flight_note(&report, earlier->flight);
    if (own->flight && own->flight != earlier->flight && (meanwhile || earlier->flight))
        add_flight_note(&report, own->flight);
    fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
}

static _Noreturn void report_unfenced(const struct witness *witness, word address,
                                      const struct record *own, const struct record *earlier)
{
    struct thread *thread = witness->thread;
    bool reads = own->access == READ;
    struct text report = begin_report(
        thread, witness->site, "%s %s %s with no `fence.proxy.async` since it was %s",
        flight_kinds[own->flight].name, reads ? "reads" : "overwrites",
        find_object(thread, address).title, reads ? "written" : "read");
    add_note(&report, reads ? "it may miss " : "it may overtake ");
    add_access(&report, thread->launch, earlier);
    add_note(&report, "each thread that %s needs the fence, before it arrives at a barrier",
             reads ? "writes" : "reads");
    fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
}

static _Noreturn void report_stale(const struct witness *witness, word address,
                                   const struct record *write)
{
    struct thread *thread = witness->thread;
    struct text report = begin_report(
        thread, witness->site, "this reads %s through the read-only cache, after the kernel wrote it",
        find_object(thread, address).title);
    add_note(&report, "it may miss ");
    add_access(&report, thread->launch, write);
    add_note(&report, "a pointer that is `restrict` must be the only way to what it points to");
    fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
}

static inline struct stamp stamp_of(const struct record *record)
{
    return (struct stamp){record->time, record->block, record->thread};
}

/* Records from before `since` are those of another block's shared memory. One tensor core's
 * products run in order. */
static inline bool is_concurrent(const struct witness *witness, const struct record *own,
                                 const struct record *record, uint32_t since)
{
    if (record->time < since)
        return false;
    if (own->flight && flight_kinds[own->flight].in_order && own->thread == record->thread &&
        own->block == record->block)
        return false;
    return !happened_before(witness, stamp_of(record));
}

/* The record that conflicts with `own`; or null, having remembered `own`. */
static const struct record *visit(const struct witness *witness, struct cell *cell,
                                  const struct record *own, uint32_t since)
{
    struct record *reads = cell->reads;
    /* A thread may go on plainly from a value that it has polled for. Its own record of that may
     * have been displaced, so any thread's counts. */
    bool observed = cell->write.strong && (own->strong || reads[0].strong || reads[1].strong);
    if (!observed && is_concurrent(witness, own, &cell->write, since))
        return &cell->write;
    if (own->access != READ) {
        for (int i = 0; i < 2; i++)
            if (!(own->strong && reads[i].strong) && is_concurrent(witness, own, &reads[i], since))
                return &reads[i];
        *cell = (struct cell){.write = *own};
        return NULL;
    }
    int index = is_concurrent(witness, own, &reads[0], since);
    if (reads[index].strong && !own->strong && cell->write.strong && !reads[!index].strong)
        index = !index;
    reads[index] = *own;
    return NULL;
}

static bool lacks_proxy_fence(const struct witness *witness, const struct place *place,
                              const struct record *earlier, uint32_t since)
{
    return place->space != SPACE_TENSOR && earlier->time >= since &&
           !flight_kinds[earlier->flight].proxied &&
           !clock_knows(witness->thread->launch, witness->known,
                        place->block ? PROXY_SHARED : PROXY_GLOBAL, stamp_of(earlier));
}

/* An arrival at an mbarrier does not wait for its thread's loads, as a block's barrier does. */
static void check_overtaking(const struct witness *witness, const struct record *own, word address,
                             const struct place *place, const struct cell *before)
{
    for (const struct record *read = before->reads; read < before->reads + 2; read++)
        if (read->time >= place->block->barrier_time &&
            lacks_proxy_fence(witness, place, read, place->block->start_time))
            report_unfenced(witness, address, own, read);
}

/* The range lies within one page. */
static void check_cells(const struct witness *witness, const struct record *own, word address,
                        word size, const struct place *place)
{
    uint32_t since = place->block ? place->block->start_time : 1;
    bool needs_fence = own->flight && own->access == READ && flight_kinds[own->flight].proxied;
    bool may_overtake = own->flight == FLIGHT_BULK_LOAD && own->access != READ;
    struct page *page = find_page(witness->thread->launch->races, page_key(address, place),
                                  (address | size) % WORD_BYTES ? 1 : WORD_BYTES);
    word offset = address % PAGE_BYTES;
    struct cell *cell = &page->cells[page->cell_bytes == 1 ? offset : offset / WORD_BYTES];
    for (word at = address; at < address + size; at += page->cell_bytes, cell++) {
        struct cell before;
        if (may_overtake)
            before = *cell;
        const struct record *conflict = visit(witness, cell, own, since);
        if (conflict)
            report_race(witness, at, own, conflict);
        if (may_overtake)
            check_overtaking(witness, own, at, place, &before);
        if (witness->site->flags & SITE_READ_ONLY && cell->write.time)
            report_stale(witness, at, &cell->write);
        if (needs_fence && lacks_proxy_fence(witness, place, &cell->write, since))
            report_unfenced(witness, at, own, &cell->write);
    }
}

static inline void check_range(const struct witness *witness, struct stamp stamp, unsigned flight,
                               word address, word size, const struct place *place,
                               enum access access)
{
    const struct thread *thread = witness->thread;
    if (place->space != SPACE_GLOBAL && !place->block)
        return;
    const struct record own = {
        stamp.time,
        stamp.block,
        located(thread, witness->site) - thread->launch->kernel->module->entry->sites,
        stamp.agent,
        flight,
        access,
        witness->site->flags & SITE_STRONG};
    for (word end = address + size, part; address < end; address += part) {
        part = PAGE_BYTES - address % PAGE_BYTES;
        check_cells(witness, &own, address, part < end - address ? part : end - address, place);
    }
}

void check_race(SIM_AT, word address, word size, const struct place *place, enum access access)
{
    struct witness witness = witness_now(thread, site);
    if (place->block && place->block != thread->block)
        note_visit(thread, site, place->block);
    check_range(&witness, stamp_now(thread), FLIGHT_NONE, address, size, place, access);
}

void check_flight(const struct flight *flight, word address, word size, const struct place *place,
                  enum access access)
{
    struct stamp stamp = flight->stamp.time ? flight->stamp : stamp_now(flight->issuer.thread);
    check_range(&flight->issuer, stamp, flight->kind, address, size, place, access);
}
