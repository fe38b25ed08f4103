#include "profile.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "driver_table.h"
#include "profile_summary.h"
#include "profile_trace.h"
#include "settings.h"
#include "transfer.h"

/* The construct that this thread is in, and its kernel or copies that are not yet timed. */
static _Thread_local struct {
    struct stream *stream;
    struct span whole, part;
    bool has_part;
    char names[256];
} visit;

static pthread_mutex_t record_lock = PTHREAD_MUTEX_INITIALIZER;
static bool recorded; /* by this process, and not its parent */
static bool muted;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void record(const struct span *span)
{
    const char *path = settings()->trace_path;
    lock(&record_lock);
    if (!muted) {
        recorded = true;
        if (path)
            trace_add(path, span);
        else
            summary_add(span);
    }
    unlock(&record_lock);
}

static struct span start_span(int kind, const char *name, int device)
{
    return (struct span){
        .kind = kind, .site = current_site, .name = name, .device = device, .start = now()};
}

void profile_begin(struct stream *stream, const char *name)
{
    for (int i = 0; i < 2; i++)
        if (!stream->kernel_clock[i])
            DRIVER(cuEventCreate, &stream->kernel_clock[i], CU_EVENT_DEFAULT);
    visit.stream = stream;
    visit.has_part = false;
    visit.whole = start_span(SPAN_CONSTRUCT, name, stream->device->number);
}

void profile_settle(void)
{
    struct stream *stream = visit.stream;
    if (!visit.has_part)
        return;
    visit.has_part = false;
    if (visit.part.kind == SPAN_KERNEL)
        ON_STREAM(stream, cuEventRecord, stream->kernel_clock[1]);
    transfer_wait(stream);
    visit.part.seconds = now() - visit.part.start;
    if (visit.part.kind == SPAN_KERNEL) {
        float milliseconds;
        DRIVER(cuEventElapsedTime, &milliseconds, stream->kernel_clock[0], stream->kernel_clock[1]);
        if (1e-3 * milliseconds < visit.part.seconds) /* the two clocks may drift apart */
            visit.part.seconds = 1e-3 * milliseconds;
    }
    record(&visit.part);
}

void profile_end(bool is_call)
{
    profile_settle();
    visit.whole.is_call = is_call;
    visit.whole.seconds = now() - visit.whole.start;
    record(&visit.whole);
}

/* A region of several kernels is timed from its first. */
static void note_launch(const struct event *event)
{
    if (visit.has_part && visit.part.kind == SPAN_KERNEL)
        return;
    profile_settle();
    visit.part = start_span(SPAN_KERNEL, event->name, event->device);
    visit.has_part = true;
    ON_STREAM(visit.stream, cuEventRecord, visit.stream->kernel_clock[0]);
}

static void note_copy(const struct event *event)
{
    if (!visit.has_part) {
        visit.part = start_span(SPAN_COPY, visit.names, event->device);
        visit.has_part = true;
        visit.names[0] = '\0';
    }
    size_t length = strlen(visit.names);
    if (length + strlen(event->name) + sizeof ", " <= sizeof visit.names)
        snprintf(visit.names + length, sizeof visit.names - length, "%s%s", length ? ", " : "",
                 event->name);
    *(event->kind == EVENT_COPY_TO     ? &visit.part.bytes_to
      : event->kind == EVENT_COPY_FROM ? &visit.part.bytes_from
                                       : &visit.part.bytes_between) += event->bytes;
    /* `update` and `always` ask for their copies. */
    if (event->map && !(event->map->flags & OMP2PTX_MAP_ALWAYS) && !settings()->trace_path &&
        visit.stream->construct->kind != OMP2PTX_UPDATE) {
        lock(&record_lock);
        summary_add_mapped_copy(event);
        unlock(&record_lock);
    }
}

void profile_event(const struct event *event)
{
    switch (event->kind) {
    case EVENT_HOST_RUN: {
        struct span span = start_span(SPAN_CONSTRUCT, "on the host", OMP2PTX_HOST);
        span.is_call = true;
        record(&span);
        break;
    }
    case EVENT_LAUNCH:
        note_launch(event);
        break;
    case EVENT_COPY_TO:
    case EVENT_COPY_FROM:
    case EVENT_COPY_WITHIN:
    case EVENT_COPY_BETWEEN:
        note_copy(event);
        break;
    default:
        break;
    }
}

/* What the parent has recorded is the parent's to report, and its trace is not the child's. */
static void after_fork(void)
{
    pthread_mutex_init(&record_lock, NULL);
    muted |= recorded;
    recorded = false;
}

__attribute__((constructor)) static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}

/* The library is never unloaded, so this runs at exit, after the handler that finishes `nowait`
 * constructs. */
__attribute__((destructor)) static void report(void)
{
    lock(&record_lock);
    if (recorded && !settings()->trace_path)
        summary_print();
    unlock(&record_lock);
}
