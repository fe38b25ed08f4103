#include "sections.h"

#include "call.h"
#include "domain.h"
#include "list.h"
#include "loans.h"

struct section {
    const struct omp2ptx_construct *construct;
    struct omp2ptx_map *map;
    uintptr_t begin, end;
};

static const char *name_of(const struct section *section)
{
    return section->map->name ? section->map->name : "a section";
}

static bool fits(struct call *call, void *context)
{
    const struct section *section = context;
    const struct omp2ptx_construct *construct = section->construct;
    for (size_t i = 0; i < call->signature->array_count; i++) {
        struct omp2ptx_passed_array array = call_array(call, i);
        if (array.home == OMP2PTX_HOME_UNKNOWN || section->begin < array.address ||
            section->end > array.address + array.size)
            continue;
        if (array.home == OMP2PTX_HOME_HOST || construct->device < 0)
            return true;
        int device = loans_device(call, section->begin);
        if (device != construct->device)
            call_refuse(call, (long)i, "is on device %d, but %s:%d uses it on device %d", device,
                        construct->site->file, construct->site->line, construct->device);
        section->map->flags &= ~(unsigned)(OMP2PTX_MAP_TO | OMP2PTX_MAP_FROM);
        return true;
    }
    return false;
}

static _Noreturn void refuse(struct call *call, size_t index, const struct section *section)
{
    struct omp2ptx_passed_array array = call_array(call, index);
    const struct omp2ptx_site *site = section->construct->site;
    size_t each = call->signature->arrays[index].element_size;
    const char *unit = each > 1 ? "elements" : "bytes";
    if (section->begin < array.address)
        call_refuse(call, (long)index, "does not hold '%s' at %s:%d, which starts %zu %s before it",
                    name_of(section), site->file, site->line,
                    (array.address - section->begin + each - 1) / each, unit);
    call_refuse(call, (long)index, "is too short: '%s' at %s:%d needs %zu %s, and it has %zu",
                name_of(section), site->file, site->line,
                (section->end - array.address + each - 1) / each, unit, array.size / each);
}

static bool refuse_by_base(struct call *call, void *context)
{
    const struct section *section = context;
    for (size_t i = 0; i < call->signature->array_count; i++) {
        struct omp2ptx_passed_array array = call_array(call, i);
        if (array.home != OMP2PTX_HOME_UNKNOWN && array.address == (uintptr_t)section->map->base)
            refuse(call, i, section);
    }
    return false;
}

static bool refuse_by_start(struct call *call, void *context)
{
    const struct section *section = context;
    for (size_t i = 0; i < call->signature->array_count; i++) {
        struct omp2ptx_passed_array array = call_array(call, i);
        if (array.home != OMP2PTX_HOME_UNKNOWN && section->begin - array.address < array.size)
            refuse(call, i, section);
    }
    return false;
}

void sections_check(struct omp2ptx_construct *construct)
{
    LIST_EACH(struct omp2ptx_map, map, &construct->maps) {
        size_t span = map->size + (map->count > 1 ? (map->count - 1) * map->stride : 0);
        if (map->size == 0 || span > PTRDIFF_MAX) /* a negative length has a message of its own */
            continue;
        struct section section = {construct, map, (uintptr_t)map->begin,
                                  (uintptr_t)map->begin + span};
        if (!calls_visit(fits, &section)) {
            calls_visit(refuse_by_base, &section);
            calls_visit(refuse_by_start, &section);
        }
    }
}

void sections_of_nest(struct omp2ptx_construct *construct, const struct omp2ptx_nest *nest)
{
    unsigned unsure = OMP2PTX_ACCESS_UNCERTAIN | OMP2PTX_ACCESS_ANYWHERE | OMP2PTX_ACCESS_RANGE;
    for (unsigned i = 0; i < nest->access_count; i++) {
        const struct omp2ptx_access *access = &nest->accesses[i];
        if (access->flags & unsure)
            continue;
        const struct omp2ptx_array *array = &nest->arrays[access->array];
        struct domain domain = {0};
        domain_measure(&domain, access, nest->numbers);
        if (!domain.empty)
            *LIST_ADD(&construct->maps, struct omp2ptx_map) = (struct omp2ptx_map){
                .name = access->text,
                .begin = (void *)((uintptr_t)array->base + (uintptr_t)domain.first),
                .size = (size_t)(domain.last - domain.first) + access->size,
                .base = array->base};
    }
}
