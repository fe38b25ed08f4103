/* cp.async: one thread's copy of a few bytes from global to shared memory. */
#include "flight.h"
#include "report.h"

enum { WIDEST_COPY = 16 };

struct copy {
    struct flight flight;
    word to, from;
    unsigned size, source_size;
};

static void land_copy(struct flight *flight)
{
    const struct copy *copy = (const struct copy *)flight;
    uint32_t room[2 * WIDEST_COPY];
    struct storage staging = staging_at(flight->issuer.thread->launch, room, WIDEST_COPY);
    fill_staging(staging, copy->size);
    if (copy->source_size)
        read_in_flight(flight, SPACE_GLOBAL, copy->from, copy->source_size, staging);
    write_in_flight(flight, SPACE_SHARED, copy->to, copy->size, staging);
}

void sim_copy(SIM_AT, word to, word from, word source_size)
{
    if (source_size > site->size)
        fail_at(thread, site, "a copy of %u bytes cannot take %lu from its source", site->size,
                source_size);
    resolve_in(thread, site, SPACE_SHARED, to, site->size, WRITE);
    require_aligned(thread, site, "destination of a copy", to, site->size);
    if (source_size) {
        resolve_in(thread, site, SPACE_GLOBAL, from, source_size, READ);
        require_aligned(thread, site, "source of a copy", from, site->size);
    }
    if (thread->step && source_size)
        thread->step->address = from;
    struct copy *copy = start_flight(thread, site, &agenda_of(thread)->queues[FLIGHT_COPY],
                                     FLIGHT_COPY, sizeof *copy, land_copy);
    copy->to = to;
    copy->from = from;
    copy->size = site->size;
    copy->source_size = source_size;
}

void sim_copy_arrive(SIM_AT, word address, word increment)
{
    struct mbarrier *barrier = find_mbarrier(thread, site, SPACE_SHARED, address);
    barrier->pending += increment;
    signal_after(thread, site, barrier, FLIGHT_COPY);
}
