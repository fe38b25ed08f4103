#include "construct.h"

#include "arguments.h"
#include "claims.h"
#include "copies.h"
#include "events.h"
#include "graph.h"
#include "launch.h"
#include "list.h"
#include "map.h"
#include "profile.h"
#include "registry.h"

typedef void map_step(struct stream *);

static pthread_mutex_t *table_lock(const struct stream *stream)
{
    return &stream->device->table.lock;
}

static void release_claims(struct stream *stream)
{
    if (stream->claims.count == 0)
        return;
    lock(table_lock(stream));
    claims_release(stream);
    unlock(table_lock(stream));
}

static void move_data(struct stream *stream, map_step *step)
{
    lock(table_lock(stream));
    step(stream);
    unlock(table_lock(stream));
    if (copies_are_planned(stream)) {
        copies_queue(stream);
        transfer_wait(stream);
    }
    release_claims(stream);
}

/* Data that the region alone maps goes in, is computed on and comes back with a single wait. Its
 * entries stay claimed throughout, which would hold up another thread that wants the same data;
 * so where that is likely and matters, there is a wait before the kernel too. */
static void run_region(struct stream *stream, const struct omp2ptx_caller *caller, bool deferred)
{
    const struct omp2ptx_launch *launch = stream->construct->launch;
    lock(table_lock(stream));
    map_enter(stream);
    arguments_translate(stream, launch);
    bool claims_are_private = map_claims_are_private(stream);
    unlock(table_lock(stream));

    size_t bytes = copies_queue(stream);
    if (stream->profiled)
        profile_settle();
    bool others_may_wait = stream->device->stream_count > 1 && (deferred || bytes > SMALL_TRANSFER);
    if (stream->claims.count > 0 && (!claims_are_private || others_may_wait)) {
        transfer_wait(stream);
        release_claims(stream);
    }

    launch_queue(stream, caller, launch);
    if (stream->profiled)
        profile_settle();

    if (stream->claims.count > 0) {
        lock(table_lock(stream));
        map_exit_private(stream);
        unlock(table_lock(stream));
        copies_queue(stream);
    }
    transfer_wait(stream);
    release_claims(stream);
    if (stream->items.count > 0)
        move_data(stream, map_exit);
}

static void abandon(void *argument)
{
    struct stream *stream = argument;
    stream_abandon_work(stream);
    lock(table_lock(stream));
    map_abandon(stream);
    unlock(table_lock(stream));
}

static void run_on_device(const struct omp2ptx_caller *caller,
                          const struct omp2ptx_construct *construct, unsigned kind, bool deferred)
{
    static map_step *const steps[] = {[OMP2PTX_ENTER_DATA] = map_enter,
                                      [OMP2PTX_EXIT_DATA] = map_exit,
                                      [OMP2PTX_UPDATE] = map_update,
                                      [OMP2PTX_DATA] = map_enter};
    static const char *const directives[] = {[OMP2PTX_TARGET] = "region",
                                             [OMP2PTX_ENTER_DATA] = "target enter data",
                                             [OMP2PTX_EXIT_DATA] = "target exit data",
                                             [OMP2PTX_UPDATE] = "target update",
                                             [OMP2PTX_DATA] = "target data"};
    struct stream *stream = registry_open_device(construct->device);
    if (stream->profiled)
        profile_begin(stream, directives[construct->kind]);
    stream->construct = construct;
    stream->binary = caller->binary;
    items_prepare(stream, &construct->maps);

    struct cleanup cleanup;
    cleanup_push(&cleanup, abandon, stream);
    if (kind == OMP2PTX_TARGET)
        run_region(stream, caller, deferred);
    else
        move_data(stream, steps[kind]);
    cleanup_pop(&cleanup);
    if (stream->profiled)
        profile_end(kind == construct->kind);
    stream_close(stream);
}

static void free_maps(void *construct)
{
    list_free(&((struct omp2ptx_construct *)construct)->maps);
}

/* `kind` is the construct's own, or OMP2PTX_EXIT_DATA for the end of `target data`. */
static void perform(const struct omp2ptx_caller *caller, struct omp2ptx_construct *construct,
                    unsigned kind, bool deferred)
{
    current_site = construct->site;
    if (kind > OMP2PTX_DATA)
        fail("this runtime does not know constructs of kind %u", kind);
    struct cleanup cleanup;
    cleanup_push(&cleanup, free_maps, construct);
    if (construct->device != OMP2PTX_HOST)
        run_on_device(caller, construct, kind, deferred);
    else if (kind == OMP2PTX_TARGET)
        event_record(&(struct event){.kind = EVENT_HOST_RUN});
    cleanup_pop(&cleanup);
    if (kind != OMP2PTX_DATA)
        free_maps(construct);
    current_site = NULL;
}

void construct_run(const struct omp2ptx_caller *caller, struct omp2ptx_construct *construct)
{
    current_site = construct->site;
    if (construct->dependences.count > 0)
        graph_wait(&construct->dependences);
    perform(caller, construct, construct->kind, false);
}

void construct_end_data(const struct omp2ptx_caller *caller, struct omp2ptx_construct *construct)
{
    perform(caller, construct, OMP2PTX_EXIT_DATA, false);
}

void construct_run_deferred(const struct omp2ptx_caller *caller,
                            struct omp2ptx_construct *construct)
{
    perform(caller, construct, construct->kind, true);
}
