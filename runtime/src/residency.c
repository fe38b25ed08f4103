/* Data directives that Python asks for: `omp2ptx.target_data` and `target_update`. */
#include <stdlib.h>

#include "call.h"
#include "list.h"
#include "registry.h"

struct kept_text {
    struct kept_text *next;
    char text[];
};

struct kept_site {
    struct kept_site *next;
    struct omp2ptx_site site;
};

/* The mapping table and the profile refer to names and sites, even after Python has ended. */
static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;
static struct kept_text *texts;
static struct kept_site *sites;
static struct omp2ptx_binary python;

static const char *keep_text(const char *text)
{
    struct kept_text *kept = texts;
    while (kept && strcmp(kept->text, text) != 0)
        kept = kept->next;
    if (!kept) {
        kept = allocate_host(sizeof *kept + strlen(text) + 1);
        strcpy(kept->text, text);
        kept->next = texts;
        texts = kept;
    }
    return kept->text;
}

static const struct omp2ptx_site *keep_site(const struct omp2ptx_move *move)
{
    struct omp2ptx_site site = {keep_text(move->file), keep_text(move->function), (int)move->line};
    struct kept_site *kept = sites;
    while (kept && (kept->site.file != site.file || kept->site.line != site.line))
        kept = kept->next;
    if (!kept) {
        kept = allocate_host(sizeof *kept);
        *kept = (struct kept_site){sites, site};
        sites = kept;
    }
    return &kept->site;
}

/* The search for devices learns from an image where the simulator is. */
static struct omp2ptx_binary searcher(void)
{
    return (struct omp2ptx_binary){.image = registry_latest_image()};
}

void omp2ptx_move_arrays(void (*unused)(void), const char *frame, void *result)
{
    (void)unused;
    const struct omp2ptx_move *move = (const struct omp2ptx_move *)frame;
    struct omp2ptx_construct construct = {.size = sizeof construct, .kind = (unsigned)move->kind};
    lock(&kept_lock);
    construct.site = keep_site(move);
    unlock(&kept_lock);
    struct omp2ptx_binary binary = searcher();
    construct.device =
        omp2ptx_library.select(&binary, construct.site, (int)move->has_clause, move->device);
    *(long *)result = construct.device < 0 ? OMP2PTX_HOST : construct.device;

    lock(&kept_lock);
    for (size_t i = 0; i < move->count; i++) {
        const struct omp2ptx_moved_array *array = &move->arrays[i];
        *LIST_ADD(&construct.maps, struct omp2ptx_map) =
            (struct omp2ptx_map){.name = keep_text(array->name),
                                 .begin = array->address,
                                 .size = array->size,
                                 .base = array->address,
                                 .count = 1,
                                 .flags = (unsigned)array->flags};
    }
    unlock(&kept_lock);
    omp2ptx_library.run(&(struct omp2ptx_caller){.binary = &python}, &construct);
}

void omp2ptx_count_devices(void (*unused)(void), const char *frame, void *result)
{
    (void)unused;
    (void)frame;
    struct omp2ptx_binary binary = searcher();
    *(long *)result = omp2ptx_library.device_count(&binary);
}
