/* The table of entry points, and what concerns the process as a whole. */
#include "construct.h"
#include "deferred.h"
#include "graph.h"
#include "list.h"
#include "device_memory.h"
#include "rectangle.h"
#include "registry.h"
#include "survey.h"

static void unregister(struct omp2ptx_binary *binary)
{
    graph_drain();
    registry_remove(binary);
}

static void warn_at(const struct omp2ptx_site *site, const char *text)
{
    current_site = site;
    warn_once("%s", text);
    current_site = NULL;
}

static void fail_at(const struct omp2ptx_site *site, const char *text)
{
    current_site = site;
    fail("%s", text);
}

/* Threads that held locks do not exist in the child. */
static void after_fork(void)
{
    failure_after_fork();
    devices_after_fork();
    registry_after_fork();
    graph_after_fork();
}

__attribute__((constructor)) static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}

const struct omp2ptx_library omp2ptx_library = {
    .abi_version = OMP2PTX_ABI_VERSION,
    .size = sizeof omp2ptx_library,

    .register_unit = registry_add_unit,
    .unregister = unregister,
    .select = device_select,
    .append = list_append,
    .run = construct_run,
    .end_data = construct_end_data,
    .defer = deferred_create,
    .finish = deferred_finish,
    .wait = graph_wait,
    .translate = memory_translate,
    .warn = warn_at,
    .fail = fail_at,

    .device_count = device_count,
    .default_device = device_default,
    .allocate = memory_allocate,
    .release = memory_release,
    .mapped_pointer = memory_mapped_pointer,
    .is_accessible = memory_is_accessible,
    .associate = memory_associate,
    .disassociate = memory_disassociate,
    .copy = rectangle_copy,
    .copy_later = rectangle_copy_later,
    .pause = memory_pause,
    .survey = survey_nest,
    .family = registry_family,
};
