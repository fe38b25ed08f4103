/* Clusters: their special registers, their barrier, and the shared memory of one's peers. */
#include "flight.h"
#include "report.h"

word cluster_special(const struct thread *thread, word which)
{
    const struct launch *launch = thread->launch;
    unsigned axis = (which - SPECIAL_CLUSTER_CTAID_X) % 3, across = launch->cluster_shape[axis];
    switch (which) {
    case SPECIAL_CLUSTER_CTARANK: return thread->block->rank;
    case SPECIAL_CLUSTER_NCTARANK: return launch->cluster_size;
    case SPECIAL_IS_EXPLICIT_CLUSTER: return launch->kernel->entry->cluster[0] != 0;
    }
    switch (which - axis) {
    case SPECIAL_CLUSTER_CTAID_X: return thread->block->position[axis] % across;
    case SPECIAL_CLUSTER_NCTAID_X: return across;
    case SPECIAL_CLUSTERID_X: return thread->block->position[axis] / across;
    default: return launch->grid[axis] / across;
    }
}

word in_rank(const struct thread *thread, word address, unsigned rank)
{
    word offset;
    shared_owner(thread, address, &offset);
    return thread->view[VIEW_SHARED_WINDOW] + ((word)rank << RANK_SHIFT) + offset;
}

void require_ranks(SIM_AT, word ranks)
{
    if (!ranks || ranks >> thread->launch->cluster_size)
        fail_at(thread, site, "the mask %#lx does not name blocks of this cluster of %u", ranks,
                thread->launch->cluster_size);
}

word sim_map_address(SIM_AT, word address, word rank)
{
    if (rank >= thread->launch->cluster_size)
        fail_at(thread, site, "a cluster of %u has no block of rank %lu",
                thread->launch->cluster_size, rank);
    return in_rank(thread, address, rank);
}

static void count_arrival(struct cluster *cluster)
{
    if (--cluster->missing)
        return;
    cluster->missing = cluster->live;
    cluster->phase++;
    clock_join(&cluster->passed, cluster->gathered);
    clock_assign(&cluster->gathered, NULL);
}

void sim_cluster_arrive(SIM_AT)
{
    struct agenda *agenda = agenda_of(thread);
    meet_live_lanes(thread, site);
    if (agenda->cluster_arrivals++ != agenda->cluster_waits)
        fail_at(thread, site, "the thread arrives at the cluster's barrier twice without waiting");
    if (thread->launch->checked)
        order_arrival(thread, site, &thread->block->cluster->gathered);
    count_arrival(thread->block->cluster);
    thread->launch->progress++;
}

void sim_cluster_wait(SIM_AT)
{
    struct agenda *agenda = agenda_of(thread);
    struct cluster *cluster = thread->block->cluster;
    if (agenda->cluster_arrivals != ++agenda->cluster_waits)
        fail_at(thread, site, "the thread waits at the cluster's barrier without having arrived");
    while (cluster->phase < agenda->cluster_waits)
        wait_a_round(thread, site, "the cluster's barrier");
    if (thread->launch->checked)
        order_departure(thread, site, cluster->passed);
}

void note_visit(SIM_AT, struct block *peer)
{
    engines_of(peer)->visits[thread->block->rank][thread->index / WARP_SIZE] =
        (struct visit){thread, located(thread, site), stamp_now(thread)};
}

/* A block may exit only when one of its threads knows each access from its peers to be done. */
static void check_visits(struct thread *thread)
{
    const struct launch *launch = thread->launch;
    struct engines *engines = engines_of(thread->block);
    clock_join(&engines->known_at_exit, thread->clocks.of[KNOWN]);
    for (unsigned rank = 0; thread->block->live == 1 && rank < launch->cluster_size; rank++)
        for (unsigned warp = 0; warp < launch->warp_count; warp++) {
            const struct visit *visit = &engines->visits[rank][warp];
            if (!visit->thread || clock_knows(launch, engines->known_at_exit, 0, visit->stamp))
                continue;
            struct text report =
                begin_report(visit->thread, visit->site,
                             "this touches the shared memory of team %lu, which may have exited",
                             thread->block->index);
            add_note(&report,
                     "the teams of a cluster can meet at `barrier.cluster` before they exit");
            fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
        }
}

/* The barrier waits for no thread that has exited. */
void leave_cluster(struct thread *thread)
{
    struct cluster *cluster = thread->block->cluster;
    if (thread->launch->checked && thread->launch->cluster_size > 1)
        check_visits(thread);
    cluster->live--;
    if (!thread->agenda || thread->agenda->cluster_arrivals <= cluster->phase)
        count_arrival(cluster);
}
