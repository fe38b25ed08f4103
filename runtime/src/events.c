#include "events.h"

#include <stdio.h>

#include "driver_table.h"
#include "failure.h"
#include "profile.h"
#include "settings.h"

static const struct {
    const char *verb, *preposition, *remark;
} wording[] = {
    [EVENT_MAP_NEW] = {"map", "on", ""},
    [EVENT_MAP_PRESENT] = {"map", "on", ", already present"},
    [EVENT_UNMAP] = {"unmap", "on", ""},
    [EVENT_COPY_TO] = {"copy", "to", ""},
    [EVENT_COPY_FROM] = {"copy", "from", ""},
    [EVENT_COPY_WITHIN] = {"copy", "within", ""},
    [EVENT_COPY_BETWEEN] = {"copy", "to", ", from another device"},
};

static void log_event(const struct event *event)
{
    char place[1024] = "";
    if (current_site)
        snprintf(place, sizeof place, "%s:%d: ", current_site->file, current_site->line);
    if (event->kind == EVENT_HOST_RUN)
        fprintf(stderr, "omp2ptx: %srun on the host\n", place);
    else if (event->kind == EVENT_LAUNCH)
        fprintf(stderr, "omp2ptx: %slaunch on %s %d: grid %ux%ux%u, block %ux%ux%u, %s\n", place,
                driver.kind, event->device, event->grid[0], event->grid[1], event->grid[2],
                event->block[0], event->block[1], event->block[2], event->name);
    else
        fprintf(stderr, "omp2ptx: %s%s %s (%zu bytes) %s %s %d%s\n", place,
                wording[event->kind].verb, event->name, event->bytes,
                wording[event->kind].preposition, driver.kind, event->device,
                wording[event->kind].remark);
}

void event_record(const struct event *event)
{
    if (!settings()->records_events)
        return;
    if (settings()->log)
        log_event(event);
    if (settings()->profile)
        profile_event(event);
}
