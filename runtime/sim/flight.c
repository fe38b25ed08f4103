/* Queues of flights, and what becomes of them when their threads end. */
#include "flight.h"

#include <stdlib.h>
#include <string.h>

#include "report.h"

const struct flight_kind flight_kinds[FLIGHT_KINDS] = {
    [FLIGHT_COPY] = {"an asynchronous copy",
                     "its thread's `cp.async.wait_group`; other threads need a barrier after that"},
    [FLIGHT_BULK_LOAD] = {"a bulk load", "a wait for its mbarrier succeeds", .proxied = true},
    [FLIGHT_BULK_STORE] = {"a bulk store",
                           "its thread's `cp.async.bulk.wait_group.read`; other threads need a "
                           "barrier after that",
                           .proxied = true},
    [FLIGHT_BULK_WRITE] = {"a bulk store",
                           "its thread's `cp.async.bulk.wait_group`, without `.read`",
                           .proxied = true},
    [FLIGHT_WARPGROUP_PRODUCT] = {"a wgmma", "`wgmma.wait_group` covers its group", .proxied = true,
                                  .in_order = true},
    [FLIGHT_TENSOR_PRODUCT] = {"a tcgen05.mma",
                               "a wait succeeds for the mbarrier of a later `tcgen05.commit`",
                               .proxied = true, .in_order = true},
    [FLIGHT_TENSOR_LOAD] = {"a tcgen05.ld", "`tcgen05.wait::ld`"},
    [FLIGHT_TENSOR_STORE] = {"a tcgen05.st", "`tcgen05.wait::st`"},
};

struct engines *engines_of(struct block *block)
{
    if (!block->engines)
        block->engines = allocate_zeroed(sizeof *block->engines);
    return block->engines;
}

struct agenda *agenda_of(struct thread *thread)
{
    if (!thread->agenda) {
        engines_of(thread->block);
        thread->agenda = allocate_zeroed(sizeof *thread->agenda);
    }
    return thread->agenda;
}

void *start_flight(SIM_AT, struct queue *queue, unsigned kind, size_t size,
                   void (*land)(struct flight *))
{
    struct launch *launch = thread->launch;
    struct flight *flight = allocate_zeroed(size);
    *flight = (struct flight){.land = land,
                              .kind = kind,
                              .group = queue->committed + 1,
                              .serial = ++launch->flight_count,
                              .issuer = {thread, located(thread, site)}};
    if (launch->checked) {
        clock_assign(&flight->issuer.known, thread->clocks.of[KNOWN]);
        flight->issuer.time = tick(launch);
        flight->issuer.barrier_time = thread->block->barrier_time;
    }
    *(queue->first ? &queue->last->next : &queue->first) = flight;
    queue->last = flight;
    launch->progress++;
    return flight;
}

static void discard_first(struct queue *queue)
{
    struct flight *flight = queue->first;
    queue->first = flight->next;
    clock_assign(&flight->issuer.known, NULL);
    free(flight);
}

void land_first(struct queue *queue)
{
    queue->first->issuer.thread->launch->progress++;
    queue->first->land(queue->first);
    discard_first(queue);
}

void land_groups(struct queue *queue, unsigned last)
{
    while (queue->first && queue->first->group <= last)
        land_first(queue);
}

void land_before(struct queue *queue, uint64_t serial)
{
    while (queue->first && queue->first->serial < serial)
        land_first(queue);
}

void discard_flights(struct queue *queue)
{
    while (queue->first)
        discard_first(queue);
}

void sim_commit_group(SIM_AT, word kind)
{
    (void)site;
    agenda_of(thread)->queues[kind].committed++;
}

void sim_wait_group(SIM_AT, word kind, word pending)
{
    (void)site;
    struct queue *queues = agenda_of(thread)->queues;
    struct queue *first = &queues[kind == FLIGHT_BULK_WRITE ? FLIGHT_BULK_STORE : kind];
    if (first->committed <= pending)
        return;
    land_groups(first, first->committed - pending);
    land_groups(&queues[kind], first->committed - pending);
}

/* Landing what was never waited for shows any race that it has. */
static void finish_agenda(struct thread *thread)
{
    struct queue *queues = thread->agenda->queues;
    const struct flight *store = queues[FLIGHT_BULK_STORE].first;
    const struct site *unread = store && thread->launch->checked ? store->issuer.site : NULL;
    for (unsigned kind = 0; kind < FLIGHT_KINDS; kind++)
        if (kind != FLIGHT_TENSOR_PRODUCT) /* those outlive their thread */
            land_before(&queues[kind], UINT64_MAX);
    if (unread)
        fail_at(thread, unread,
                "the thread exits while this bulk store may still read shared memory; commit it, "
                "and wait with `cp.async.bulk.wait_group.read`");
}

void land_tensor_products(struct block *block)
{
    for (unsigned i = 0; i < block->threads->launch->thread_count; i++)
        if (block->threads[i].agenda)
            land_before(&block->threads[i].agenda->queues[FLIGHT_TENSOR_PRODUCT], UINT64_MAX);
}

void finish_flights(struct thread *thread)
{
    struct block *block = thread->block;
    if (thread->agenda)
        finish_agenda(thread);
    if (block->live > 1)
        return;
    for (unsigned i = 0; i < thread->launch->warp_count; i++)
        land_before(&block->engines->warps[i].products, UINT64_MAX);
    land_tensor_products(block);
    finish_mbarriers(thread);
    finish_tensor_memory(thread);
}

void free_engines(struct block *block)
{
    struct engines *engines = block->engines;
    for (unsigned i = 0; i < block->threads->launch->thread_count; i++) {
        struct thread *thread = &block->threads[i];
        for (unsigned kind = 0; thread->agenda && kind < FLIGHT_KINDS; kind++)
            discard_flights(&thread->agenda->queues[kind]);
        free(thread->agenda);
        thread->agenda = NULL;
        thread->view[VIEW_PRODUCTS_DONE] = thread->view[VIEW_PRODUCT_FENCES] = 0;
    }
    for (unsigned i = 0; i < MAX_WARPS; i++)
        discard_flights(&engines->warps[i].products);
    free_mbarriers(engines);
    free_tensor_memory(engines->tensor_memory);
    clock_assign(&engines->known_at_exit, NULL);
    free(engines);
    block->engines = NULL;
}

size_t staging_bytes(const struct launch *launch, word size)
{
    return launch->checked ? size * (2 + sizeof(uint32_t)) : size;
}

struct storage staging_at(const struct launch *launch, void *memory, word size)
{
    unsigned char *bytes = memory;
    if (!launch->checked)
        return (struct storage){.bytes = bytes};
    return (struct storage){bytes, bytes + size, (uint32_t *)(bytes + 2 * size)};
}

/* With zeros, which count as written. */
void fill_staging(struct storage staging, word size)
{
    memset(staging.bytes, 0, size);
    if (staging.defined)
        memset(staging.defined, 0xff, size);
}

static struct place reach(const struct flight *flight, unsigned space, word address, word size,
                          enum access access)
{
    struct thread *thread = flight->issuer.thread;
    struct place place = resolve_in(thread, flight->issuer.site, space, address, size, access);
    if (thread->launch->checked)
        check_flight(flight, address, size, &place, access);
    return place;
}

void read_in_flight(const struct flight *flight, unsigned space, word address, word size,
                    struct storage into)
{
    struct place place = reach(flight, space, address, size, READ);
    fetch_bytes(flight->issuer.thread, flight->issuer.site, address, size, &place, into);
}

void write_in_flight(const struct flight *flight, unsigned space, word address, word size,
                     struct storage from)
{
    struct place place = reach(flight, space, address, size, WRITE);
    deposit_bytes(&place, size, from);
}
