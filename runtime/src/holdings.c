#include "holdings.h"

#include <stdlib.h>

#include "construct.h"
#include "device_memory.h"
#include "failure.h"
#include "list.h"

struct region {
    struct omp2ptx_caller caller;
    struct omp2ptx_construct *construct;
};

struct entered {
    struct node node;
    struct omp2ptx_caller caller;
    const struct omp2ptx_site *site;
    int device;
};

static struct entered *find_entered(struct holdings *holdings, const void *begin)
{
    struct node *node = tree_at_most(&holdings->entered, (uintptr_t)begin);
    return node && node->key == (uintptr_t)begin ? OWNER(node, struct entered, node) : NULL;
}

static void forget(struct holdings *holdings, struct entered *entered)
{
    tree_remove(&holdings->entered, &entered->node);
    free(entered);
}

void holdings_note(struct holdings *holdings, const struct omp2ptx_caller *caller,
                   const struct omp2ptx_construct *construct)
{
    bool enters = construct->kind == OMP2PTX_ENTER_DATA;
    if (construct->device < 0 || (!enters && construct->kind != OMP2PTX_EXIT_DATA))
        return;
    LIST_EACH(struct omp2ptx_map, map, &construct->maps) {
        struct entered *entered = find_entered(holdings, map->begin);
        if (entered && !enters)
            forget(holdings, entered);
        if (entered || !enters || map->size == 0 ||
            memory_mapped_pointer(caller->binary, map->begin, construct->device))
            continue;
        entered = allocate_host(sizeof *entered);
        *entered = (struct entered){
            .caller = *caller, .site = construct->site, .device = construct->device};
        tree_insert(&holdings->entered, &entered->node, (uintptr_t)map->begin);
    }
}

void holdings_open_region(struct holdings *holdings, const struct omp2ptx_caller *caller,
                          struct omp2ptx_construct *construct)
{
    *LIST_ADD(&holdings->regions, struct region) = (struct region){*caller, construct};
}

void holdings_forget_region(struct holdings *holdings, const struct omp2ptx_construct *construct)
{
    struct region *regions = holdings->regions.items;
    if (holdings->regions.count > 0 && regions[holdings->regions.count - 1].construct == construct)
        holdings->regions.count--;
}

static void close_region(void *argument)
{
    struct region *region = argument;
    LIST_EACH(struct omp2ptx_map, map, &region->construct->maps)
        map->flags &= ~(unsigned)OMP2PTX_MAP_FROM;
    construct_end_data(&region->caller, region->construct);
}

void holdings_close_regions(struct holdings *holdings)
{
    struct region *regions = holdings->regions.items;
    while (holdings->regions.count > 0)
        failure_catch(close_region, &regions[--holdings->regions.count]);
}

static void unmap_entered(void *argument)
{
    struct entered *entered = argument;
    struct omp2ptx_map map = {.begin = (void *)entered->node.key, .flags = OMP2PTX_MAP_DELETE};
    struct omp2ptx_construct construct = {.size = sizeof construct,
                                          .kind = OMP2PTX_EXIT_DATA,
                                          .site = entered->site,
                                          .device = entered->device,
                                          .maps = {&map, 1, 1, 0}};
    construct_run(&entered->caller, &construct);
}

void holdings_end(struct holdings *holdings, bool unmap)
{
    while (holdings->entered.root) {
        struct entered *entered = OWNER(holdings->entered.root, struct entered, node);
        if (unmap)
            failure_catch(unmap_entered, entered);
        forget(holdings, entered);
    }
    list_free(&holdings->regions);
}
