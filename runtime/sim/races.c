/* Finds data races within a launch.
 *
 * Each word of memory, or each byte once a page has been used by the byte, remembers its last write
 * and two reads since. Keeping only two can miss a race, but never makes one up.
 */
#include <stdlib.h>

#include "checks.h"
#include "report.h"

enum { PAGE_BYTES = 256, WORD_BYTES = 4 };

struct record {
    uint32_t time; /* 0 for none */
    uint32_t block;
    uint32_t site; /* its index, for the source line */
    uint16_t thread;
    uint8_t access;
    bool strong;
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
    for (uint64_t keys = launch->block_count * (launch->thread_count + 1); keys; keys >>= 4)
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
static uint64_t page_key(const struct thread *thread, word address, const struct place *place)
{
    if (place->space == SPACE_SHARED)
        return (word)1 << 63 | (word)thread->block->place << 32 |
               (address - thread->view[VIEW_SHARED_WINDOW]) / PAGE_BYTES;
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

static _Noreturn void report_race(SIM_AT, word address, enum access access,
                                  const struct record *earlier)
{
    struct object object = find_object(thread, address);
    struct text report =
        begin_report(thread, site, "data race: %s of %s", access_names[access], object.title);
    const struct site *other = &thread->launch->kernel->module->entry->sites[earlier->site];
    add_note(&report, "nothing orders it with the %s by team %u, thread %u, at ",
             access_names[earlier->access], earlier->block, earlier->thread);
    add_location(&report, other);
    add_quotation(&report, other);
    if (object.begin)
        add_note(&report, "both touch byte %lu of %lu, in %s memory", address - object.begin,
                 object.end - object.begin,
                 address >> TAG_SHIFT == TAG_SHARED ? "shared" : "global");
    fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
}

/* Records from before `since` are those of another block's shared memory. */
static bool is_concurrent(const struct thread *thread, const struct record *record, uint32_t since)
{
    return record->time >= since &&
           !happened_before(thread, record->block, record->thread, record->time);
}

/* The record that conflicts with `own`; or null, having remembered `own`. */
static const struct record *visit(const struct thread *thread, struct cell *cell,
                                  const struct record *own, uint32_t since)
{
    struct record *reads = cell->reads;
    /* A thread may go on plainly from a value that it has polled for. Its own record of that may
     * have been displaced, so any thread's counts. */
    bool observed = cell->write.strong && (own->strong || reads[0].strong || reads[1].strong);
    if (!observed && is_concurrent(thread, &cell->write, since))
        return &cell->write;
    if (own->access != READ) {
        for (int i = 0; i < 2; i++)
            if (!(own->strong && reads[i].strong) && is_concurrent(thread, &reads[i], since))
                return &reads[i];
        *cell = (struct cell){.write = *own};
        return NULL;
    }
    int index = is_concurrent(thread, &reads[0], since);
    if (reads[index].strong && !own->strong && cell->write.strong && !reads[!index].strong)
        index = !index;
    reads[index] = *own;
    return NULL;
}

void check_race(SIM_AT, word address, word size, const struct place *place, enum access access)
{
    struct launch *launch = thread->launch;
    if (place->space != SPACE_GLOBAL && place->space != SPACE_SHARED)
        return;
    const struct record own = {launch->races->now,
                               thread->block->index,
                               located(thread, site) - launch->kernel->module->entry->sites,
                               thread->index,
                               access,
                               site->flags & SITE_STRONG};
    uint32_t since = place->space == SPACE_SHARED ? thread->block->start_time : 1;
    struct page *page = find_page(launch->races, page_key(thread, address, place),
                                  (address | size) % WORD_BYTES ? 1 : WORD_BYTES);
    word offset = address % PAGE_BYTES;
    struct cell *cell = &page->cells[page->cell_bytes == 1 ? offset : offset / WORD_BYTES];
    for (word at = address; at < address + size; at += page->cell_bytes, cell++) {
        const struct record *conflict = visit(thread, cell, &own, since);
        if (conflict)
            report_race(thread, site, at, access, conflict);
    }
}
