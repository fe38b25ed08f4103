/* Barriers in shared memory, which count arrivals and bytes.
 *
 * An mbarrier's state is kept beside its block, and its eight bytes hold only a seal. It has a
 * queue of the flights that will report to it, which land when a wait needs them.
 */
#include <stdlib.h>
#include <string.h>

#include "flight.h"
#include "report.h"

enum { MAX_COUNT = (1 << 20) - 1 };

static const word SEAL = 0x7265697272616221;

struct signal {
    struct flight flight;
    struct mbarrier *barrier;
    unsigned after; /* a kind of flight */
};

static struct place locate_mbarrier(SIM_AT, unsigned space, word address)
{
    struct place place = resolve_in(thread, site, space == SPACE_GENERIC ? SPACE_CLUSTER : space,
                                    address, sizeof SEAL, WRITE);
    require_aligned(thread, site, "mbarrier", address, sizeof SEAL);
    return place;
}

static struct mbarrier *mbarrier_at(struct block *block, word address)
{
    struct mbarrier *barrier = engines_of(block)->mbarriers;
    while (barrier && barrier->address != address)
        barrier = barrier->next;
    return barrier;
}

struct mbarrier *find_mbarrier(SIM_AT, unsigned space, word address)
{
    struct place place = locate_mbarrier(thread, site, space, address);
    struct mbarrier *barrier = mbarrier_at(place.block, address);
    if (!barrier || !barrier->valid)
        fail_at(thread, site, "this uses an mbarrier in %s that team %lu has not initialised",
                find_object(thread, address).title, place.block->index);
    if (memcmp(place.storage.bytes, &SEAL, sizeof SEAL))
        fail_at(thread, site, "this uses an mbarrier in %s that a store has overwritten",
                find_object(thread, address).title);
    struct witness witness = witness_now(thread, site);
    if (thread->launch->checked && !happened_before(&witness, barrier->stamp)) {
        struct text report = begin_report(
            thread, site, "data race: nothing orders this use of an mbarrier after its `init`");
        add_thread_note(&report, &place.block->threads[barrier->stamp.agent], barrier->site,
                        "initialises it");
        fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
    }
    return barrier;
}

static void require_count(SIM_AT, const char *what, word count, word least)
{
    if (count < least || count > MAX_COUNT)
        fail_at(thread, site, "an mbarrier counts %lu to %d %s, not %lu", least, MAX_COUNT, what,
                count);
}

void sim_mbarrier_init(SIM_AT, word address, word count)
{
    struct launch *launch = thread->launch;
    struct place place = locate_mbarrier(thread, site, SPACE_SHARED, address);
    require_count(thread, site, "arrivals", count, 1);
    struct engines *engines = engines_of(thread->block);
    struct mbarrier *barrier = mbarrier_at(thread->block, address);
    if (!barrier) {
        barrier = allocate_zeroed(sizeof *barrier);
        barrier->next = engines->mbarriers;
        barrier->block = thread->block;
        barrier->address = address;
        barrier->agent = mbarrier_agent(launch, address);
        engines->mbarriers = barrier;
    }
    if (barrier->valid && launch->checked)
        fail_at(thread, site, "this initialises an mbarrier again, with no `mbarrier.inval` first");
    land_before(&barrier->flights, UINT64_MAX);
    barrier->valid = true;
    barrier->unseen = false;
    barrier->phase = barrier->bytes = 0;
    barrier->expected = barrier->pending = count;
    barrier->site = site;
    memcpy(place.storage.bytes, &SEAL, sizeof SEAL);
    launch->progress++;
    if (launch->checked) {
        check_race(thread, site, address, sizeof SEAL, &place, WRITE);
        barrier->stamp = stamp_now(thread);
    }
}

void sim_mbarrier_inval(SIM_AT, word address)
{
    find_mbarrier(thread, site, SPACE_SHARED, address)->valid = false;
}

static void complete_if_due(struct mbarrier *barrier)
{
    barrier->block->threads->launch->progress++;
    if (barrier->pending || barrier->bytes)
        return;
    barrier->phase++;
    barrier->unseen = true;
    barrier->pending = barrier->expected;
    clock_join(&barrier->passed, barrier->gathered);
    clock_assign(&barrier->gathered, NULL);
}

/* Lands flights, if nothing else keeps the phase from its end, until it has ended. */
static void hasten(struct mbarrier *barrier)
{
    unsigned phase = barrier->phase;
    while (barrier->flights.first && barrier->phase == phase &&
           barrier->pending <= barrier->signals)
        land_first(&barrier->flights);
}

static void count_arrivals(SIM_AT, struct mbarrier *barrier, int count)
{
    if (count > barrier->pending) {
        struct text report =
            begin_report(thread, site, "an mbarrier gets more arrivals than its phase expects");
        add_mbarrier_note(&report, thread, barrier);
        fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
    }
    barrier->pending -= count;
}

static void expect_bytes(SIM_AT, struct mbarrier *barrier, word bytes)
{
    require_count(thread, site, "bytes", bytes, 0);
    barrier->bytes += bytes;
    if (barrier->bytes > MAX_COUNT)
        require_count(thread, site, "bytes", barrier->bytes, 0);
}

void sim_mbarrier_expect(SIM_AT, word address, word bytes)
{
    expect_bytes(thread, site, find_mbarrier(thread, site, site->space, address), bytes);
}

word sim_mbarrier_arrive(SIM_AT, word address, word count, word bytes, word may_complete)
{
    struct mbarrier *barrier = find_mbarrier(thread, site, site->space, address);
    require_count(thread, site, "arrivals", count, 1);
    if (!barrier->pending)
        hasten(barrier);
    if (barrier->unseen && thread->launch->checked) {
        struct text report = begin_report(
            thread, site, "this arrives at an mbarrier before any wait has seen its last phase end");
        add_mbarrier_note(&report, thread, barrier);
        fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
    }
    count_arrivals(thread, site, barrier, count);
    if (!barrier->pending && !may_complete)
        fail_at(thread, site, "an arrival that is .noComplete is the last of its phase");
    expect_bytes(thread, site, barrier, bytes);
    if (thread->launch->checked) {
        if (barrier->block != thread->block && site->flags & SITE_RELEASE)
            note_visit(thread, site, barrier->block);
        order_arrival(thread, site, &barrier->gathered);
    }
    unsigned phase = barrier->phase;
    complete_if_due(barrier);
    return phase;
}

word sim_mbarrier_wait(SIM_AT, word address, word parity)
{
    struct mbarrier *barrier = find_mbarrier(thread, site, SPACE_SHARED, address);
    if (parity > 1)
        fail_at(thread, site, "the parity of a phase is 0 or 1, not %lu", parity);
    if (barrier->phase % 2 == parity)
        hasten(barrier);
    if (barrier->phase % 2 == parity) {
        thread->awaited_at = barrier;
        wait_a_round(thread, site, "an mbarrier");
        return false;
    }
    barrier->unseen = false;
    if (thread->launch->checked)
        order_departure(thread, site, barrier->passed);
    return true;
}

void complete_bytes(struct mbarrier *barrier, const struct flight *flight, word bytes)
{
    const struct launch *launch = flight->issuer.thread->launch;
    if (launch->checked)
        clock_learn(launch, &barrier->gathered, flight->stamp);
    barrier->bytes -= bytes;
    complete_if_due(barrier);
}

static void land_signal(struct flight *flight)
{
    const struct signal *signal = (const struct signal *)flight;
    struct mbarrier *barrier = signal->barrier;
    struct thread *thread = flight->issuer.thread;
    struct launch *launch = thread->launch;
    land_before(&agenda_of(thread)->queues[signal->after], flight->serial);
    barrier->signals--;
    count_arrivals(thread, flight->issuer.site, barrier, 1);
    if (launch->checked) {
        clock_join(&barrier->gathered, flight->issuer.known);
        if (signal->after == FLIGHT_COPY)
            add_own_past(thread, &barrier->gathered);
        else
            clock_learn(launch, &barrier->gathered,
                        (struct stamp){flight->issuer.time, thread->block->index,
                                       product_agent(launch, thread->index / WARP_SIZE)});
    }
    complete_if_due(barrier);
}

void signal_after(SIM_AT, struct mbarrier *barrier, unsigned kind)
{
    struct signal *signal =
        start_flight(thread, site, &barrier->flights, FLIGHT_SIGNAL, sizeof *signal, land_signal);
    signal->barrier = barrier;
    signal->after = kind;
    barrier->signals++;
}

void add_mbarrier_note(struct text *report, const struct thread *thread,
                       const struct mbarrier *barrier)
{
    struct object object = find_object(thread, barrier->address);
    add_note(report, "phase %u of the mbarrier at byte %lu of %s lacks %d of its %d arrival%s",
             barrier->phase, barrier->address - object.begin, object.title, barrier->pending,
             barrier->expected, plural(barrier->expected));
    if (barrier->bytes > 0)
        text_add(report, ", and %d bytes", barrier->bytes);
    else if (barrier->bytes < 0)
        text_add(report, ", and got %d bytes more than it expects", -barrier->bytes);
}

void finish_mbarriers(struct thread *last)
{
    struct mbarrier *barrier = last->block->engines->mbarriers;
    for (; barrier && last->launch->checked; barrier = barrier->next)
        while (barrier->flights.first) {
            struct flight flight = *barrier->flights.first;
            land_first(&barrier->flights); /* a race is the better explanation */
            if (flight.kind == FLIGHT_BULK_LOAD)
                fail_at(flight.issuer.thread, flight.issuer.site,
                        "team %lu exits while this bulk load may still write its shared memory",
                        last->block->index);
        }
}

void free_mbarriers(struct engines *engines)
{
    for (struct mbarrier *barrier; (barrier = engines->mbarriers); free(barrier)) {
        engines->mbarriers = barrier->next;
        discard_flights(&barrier->flights);
        clock_assign(&barrier->gathered, NULL);
        clock_assign(&barrier->passed, NULL);
    }
}
