#include "survey.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "conflict.h"
#include "list.h"
#include "registry.h"

/* Bytes from `begin` up to `end`, counted from an array's base. */
struct span {
    long begin, end;
};

struct place {
    struct span touched; /* by the accesses whose subscripts are known */
    struct span reach;   /* where the others may be */
    bool present, is_global;
};

struct survey {
    struct omp2ptx_construct *construct;
    struct omp2ptx_nest *nest;
    struct domain *domains; /* for each access */
    struct place *places;   /* for each array */
    bool in_doubt;          /* the accesses are not as described, for these arguments */
};

static const struct span no_span = {LONG_MAX, LONG_MIN}, everywhere = {LONG_MIN / 2, LONG_MAX / 2};

static bool is_empty(struct span span)
{
    return span.begin >= span.end;
}

static struct span joined(struct span a, struct span b)
{
    return (struct span){a.begin < b.begin ? a.begin : b.begin, a.end > b.end ? a.end : b.end};
}

/* Whether the array's section is made of the accesses to it. */
static bool is_derived(const struct omp2ptx_array *array)
{
    return (array->flags & (OMP2PTX_ARRAY_DERIVE | OMP2PTX_ARRAY_WHOLE)) == OMP2PTX_ARRAY_DERIVE;
}

static struct span span_of(const struct survey *survey, const struct domain *domain)
{
    const struct omp2ptx_access *access = domain->access;
    struct span reach = survey->places[access->array].reach;
    struct span span = {domain->first, domain->last + access->size};
    if (access->flags & OMP2PTX_ACCESS_ANYWHERE)
        return reach;
    if (!(access->flags & OMP2PTX_ACCESS_UNCERTAIN) ||
        is_derived(&survey->nest->arrays[access->array]))
        return span;
    return (struct span){span.begin > reach.begin ? span.begin : reach.begin,
                         span.end < reach.end ? span.end : reach.end};
}

/* The span of the accesses to an array that have any of the flags. */
static struct span hull(const struct survey *survey, unsigned array, unsigned flags)
{
    struct span span = no_span;
    for (unsigned i = 0; i < survey->nest->access_count; i++) {
        const struct domain *domain = &survey->domains[i];
        if (!domain->empty && domain->access->flags & flags && domain->access->array == array)
            span = joined(span, span_of(survey, domain));
    }
    return span;
}

/* ---- Where the arrays are ---- */

static void locate(struct survey *survey, struct device *device, unsigned number)
{
    struct omp2ptx_array *array = &survey->nest->arrays[number];
    struct place *place = &survey->places[number];
    uintptr_t base = array->address = (uintptr_t)array->base;
    long start = (long)((uintptr_t)array->begin - base);
    place->reach = array->size ? (struct span){start, start + (long)array->size} : everywhere;
    struct span known = hull(survey, number, OMP2PTX_ACCESS_READ | OMP2PTX_ACCESS_WRITE);
    array->first = is_empty(known) ? 0 : known.begin;
    array->end = is_empty(known) ? 0 : known.end;
    if (array->flags & OMP2PTX_ARRAY_ON_DEVICE) {
        CUdeviceptr begin, end;
        if (pool_find_lent(&device->pool, base, &begin, &end))
            place->reach = (struct span){(long)(begin - base), (long)(end - base)};
        return;
    }
    bool derived = is_derived(array);
    struct span span = derived ? known : (struct span){start, start + (long)array->size};
    place->touched = span;
    if (derived && is_empty(span))
        return;
    lock(&device->table.lock);
    const struct entry *entry =
        is_empty(span) ? table_pointee(&device->table, base + span.begin)
                       : table_overlapping(&device->table, base + span.begin, base + span.end);
    if (entry) {
        array->address = entry_translate(entry, base);
        place->reach = (struct span){(long)(entry->begin - base), (long)(entry->end - base)};
        place->present = entry_contains(entry, base + span.begin, base + span.end);
        place->is_global = entry->named_by_kernels;
    }
    unlock(&device->table.lock);
}

/* ---- Sections ---- */

struct section {
    struct omp2ptx_list *maps;
    const struct omp2ptx_array *array;
    unsigned flags;
};

/* Grows an item by a run that continues it: at its end, beside each piece, or as one more piece. */
static bool extend(struct omp2ptx_map *last, const struct omp2ptx_map *next)
{
    long gap = (char *)next->begin - (char *)last->begin;
    if (last->base != next->base || last->flags != next->flags || gap < 0)
        return false;
    if (last->count == next->count && (last->count == 1 || last->stride == next->stride) &&
        (size_t)gap <= last->size) {
        last->size = gap + next->size > last->size ? gap + next->size : last->size;
        return true;
    }
    if (next->count > 1 || last->size != next->size ||
        (last->count > 1 && (size_t)gap != last->count * last->stride))
        return false;
    last->stride = gap / last->count++;
    return true;
}

static void close_gaps(struct omp2ptx_map *map)
{
    if (map->count > 1 && map->stride <= map->size) {
        map->size += (map->count - 1) * map->stride;
        map->count = 1;
    }
}

static void add_run(void *context, long offset, long size, long count, long stride)
{
    const struct section *section = context;
    const struct omp2ptx_array *array = section->array;
    struct omp2ptx_map map = {.name = array->name,
                              .begin = (void *)((uintptr_t)array->base + offset),
                              .size = size,
                              .base = array->base,
                              .container = array->base,
                              .count = count,
                              .stride = stride,
                              .alignment = array->alignment,
                              .flags = section->flags};
    close_gaps(&map);
    struct omp2ptx_list *maps = section->maps;
    struct omp2ptx_map *items = maps->items;
    if (maps->count > array->map && extend(&items[maps->count - 1], &map))
        close_gaps(&items[maps->count - 1]);
    else
        *LIST_ADD(maps, struct omp2ptx_map) = map;
}

static void add_span(struct section section, struct span span, unsigned flags)
{
    section.flags = flags;
    if (!is_empty(span))
        add_run(&section, span.begin, span.end - span.begin, 1, 0);
}

static bool may_be_written(const struct survey *survey, unsigned array)
{
    const struct omp2ptx_access *accesses = survey->nest->accesses;
    for (unsigned i = 0; survey->in_doubt && i < survey->nest->access_count; i++)
        if (accesses[i].flags & OMP2PTX_ACCESS_WRITE && accesses[i].array == array)
            return true;
    return !is_empty(hull(survey, array, OMP2PTX_ACCESS_WRITE));
}

static void add_sections(struct survey *survey, unsigned number)
{
    struct omp2ptx_nest *nest = survey->nest;
    struct omp2ptx_array *array = &nest->arrays[number];
    const struct place *place = &survey->places[number];
    struct section section = {&survey->construct->maps, array, OMP2PTX_MAP_FROM};
    array->map = is_empty(place->touched) ? UINT_MAX : (unsigned)section.maps->count;
    if (!array->base && !is_empty(place->touched))
        fail("the nest uses '%s', which is a null pointer", array->name);

    /* What is present now stays so, unless the construct has to wait for others. */
    if (array->flags & OMP2PTX_ARRAY_WHOLE ||
        (place->present && !(nest->flags & OMP2PTX_NEST_WAITS))) {
        add_span(section, place->touched,
                 OMP2PTX_MAP_TO | (may_be_written(survey, number) ? OMP2PTX_MAP_FROM : 0));
        return;
    }
    add_span(section, hull(survey, number, OMP2PTX_ACCESS_READ | OMP2PTX_ACCESS_UNCERTAIN),
             OMP2PTX_MAP_TO);
    for (unsigned i = 0; i < nest->access_count; i++) {
        const struct domain *domain = &survey->domains[i];
        if (!domain->empty && domain->access->flags & OMP2PTX_ACCESS_WRITE &&
            domain->access->array == number)
            domain_visit_runs(domain, add_run, &section);
    }
}

/* ---- Checks ---- */

static bool takes_part(const struct domain *domain, const struct omp2ptx_check *check,
                       unsigned flags)
{
    return !domain->empty && domain->access->flags & flags &&
           domain->access->position >= check->first_position &&
           domain->access->position < check->end_position;
}

static bool conflict(const struct survey *survey, const struct domain *write,
                     const struct domain *other, const struct omp2ptx_check *check)
{
    const struct omp2ptx_array *arrays = survey->nest->arrays;
    if (check->loop == OMP2PTX_BETWEEN_ARRAYS && write->access->array == other->access->array)
        return false;
    long distance =
        (long)(arrays[other->access->array].address - arrays[write->access->array].address);
    struct span first = span_of(survey, write), second = span_of(survey, other);
    if (first.end <= second.begin + distance || second.end + distance <= first.begin)
        return false;
    return (write->access->flags | other->access->flags) & OMP2PTX_ACCESS_ANYWHERE ||
           may_conflict(write, other, distance, check);
}

static void report(const struct omp2ptx_check *check, const char *write, const char *other)
{
    if (check->fact == OMP2PTX_FACT_PARALLEL)
        warn_once(
            "this tile nest runs in source order on one thread: with these arguments, '%s' in "
            "one iteration may be the same memory as '%s' in another",
            write, other);
}

static bool holds(const struct survey *survey, const struct omp2ptx_check *check)
{
    const struct domain *domains = survey->domains, *end = domains + survey->nest->access_count;
    for (const struct domain *write = domains; write < end; write++) {
        if (!takes_part(write, check, OMP2PTX_ACCESS_WRITE))
            continue;
        if (survey->nest->flags & OMP2PTX_NEST_READS_GLOBALS &&
            survey->places[write->access->array].is_global) {
            report(check, write->access->text, "a global that a called function reads");
            return false;
        }
        for (const struct domain *other = domains; other < end; other++) {
            if (takes_part(other, check, OMP2PTX_ACCESS_READ | OMP2PTX_ACCESS_WRITE) &&
                conflict(survey, write, other, check)) {
                report(check, write->access->text, other->access->text);
                return false;
            }
        }
    }
    return true;
}

/* ---- The whole ---- */

static bool may_wrap(const struct domain *domain)
{
    for (int i = 0; i < domain->indices; i++)
        if (domain->access->loops[i] == OMP2PTX_WRAPS &&
            (domain->box.low[i] || domain->box.high[i]))
            return true;
    return false;
}

/* An entry that is ANYWHERE and nothing else is no access, but arguments for which the others do
 * not hold. Its text says why, and its array, if there is one, then has no known section. */
static void heed_doubt(struct survey *survey, const struct omp2ptx_access *doubt)
{
    struct omp2ptx_nest *nest = survey->nest;
    if (doubt->array < nest->array_count)
        fail("cannot derive which part of '%s' is used: with these arguments, %s; list it in a "
             "'map' clause",
             nest->arrays[doubt->array].name, doubt->text);
    if (*doubt->text)
        warn_once("this tile nest runs in source order on one thread: with these arguments, %s",
                  doubt->text);
    survey->in_doubt = true;
    nest->facts = 0;
}

/* The data may keep an access within an array whose extent is known otherwise. */
static void check_reach(const struct omp2ptx_nest *nest, const struct domain *domain)
{
    const struct omp2ptx_access *access = domain->access;
    bool is_far = domain->last >= everywhere.end || domain->first <= -everywhere.end;
    if (is_far &&
        (!(access->flags & OMP2PTX_ACCESS_UNCERTAIN) || is_derived(&nest->arrays[access->array])))
        fail("'%s' reaches impossibly far for these arguments", access->text);
}

static void measure_accesses(struct survey *survey)
{
    struct omp2ptx_nest *nest = survey->nest;
    for (unsigned i = 0; i < nest->access_count; i++) {
        struct domain *domain = &survey->domains[i];
        domain_measure(domain, &nest->accesses[i], nest->numbers);
        if (domain->empty)
            continue;
        check_reach(nest, domain);
        if (domain->access->flags == OMP2PTX_ACCESS_ANYWHERE)
            heed_doubt(survey, domain->access);
        if (may_wrap(domain))
            nest->facts &= ~(unsigned long)OMP2PTX_FACT_UNWRAPPED;
        if (!(domain->access->flags & OMP2PTX_ACCESS_RANGE))
            continue;
        struct omp2ptx_range *range = &nest->ranges[domain->access->array];
        struct span span = {domain->first, domain->last + 1};
        if (range->count)
            span = joined(span, (struct span){range->first, range->first + range->count});
        *range = (struct omp2ptx_range){span.begin, span.end - span.begin};
    }
}

void survey_nest(struct omp2ptx_construct *construct, struct omp2ptx_nest *nest)
{
    current_site = construct->site;
    struct stream *stream = registry_open_device(construct->device);
    size_t size = nest->access_count * sizeof(struct domain) +
                  (nest->array_count + 1) * sizeof(struct place);
    struct domain *domains = memset(list_reserve(&stream->survey, size, 1), 0, size);
    struct survey survey = {construct, nest, domains,
                            (struct place *)(domains + nest->access_count), false};
    nest->facts = ~0ul;
    measure_accesses(&survey);
    for (unsigned i = 0; i < nest->array_count; i++)
        locate(&survey, stream->device, i);
    stream_close(stream);

    for (unsigned i = 0; i < nest->array_count; i++)
        if (nest->arrays[i].flags & OMP2PTX_ARRAY_DERIVE)
            add_sections(&survey, i);
    for (const struct omp2ptx_check *check = nest->checks; check < nest->checks + nest->check_count;
         check++)
        if (nest->facts & check->fact && !holds(&survey, check))
            nest->facts &= ~check->fact;
    current_site = NULL;
}
