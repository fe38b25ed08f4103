/* Follows values that come from memory that nothing wrote.
 *
 * Every register and byte has a mask of undefined bits and an origin, the read that first met
 * them. Reading or copying such bits is no error, since padding and speculative loads do it. It is
 * one when they decide a branch or an address; and when they reach the host after arithmetic
 * (ORIGIN_COMPUTED), or out of an allocation that had nothing in it at all (ORIGIN_UNTOUCHED).
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "../include/omp2ptx_abi.h"
#include "checks.h"
#include "report.h"

enum { ORIGIN_FLAGS = ORIGIN_UNTOUCHED | ORIGIN_COMPUTED, VIEW_BYTES = 32 };

/* The first read of unwritten memory by one instruction from one variable. It outlives modules. */
struct origin {
    struct object object;
    word offset, team;
    unsigned thread;
    struct site site;
    const char *file, *instruction;
};

static pthread_mutex_t origin_lock = PTHREAD_MUTEX_INITIALIZER;
static struct origin *origins;
static uint32_t origin_count;
static struct table origin_numbers;

static uint32_t find_origin(SIM_AT, word address, const struct place *place)
{
    word end, key[4] = {(word)located(thread, site), thread->launch->kernel->module->serial};
    if (place->allocation) {
        struct section section = nearest_section(place->allocation, address);
        key[2] = (word)section.name;
        key[3] = section.line;
    } else if (place->space == SPACE_SHARED) {
        key[2] = (word)find_shared(thread->launch, address % (1 << RANK_SHIFT), &end);
    }
    pthread_mutex_lock(&origin_lock);
    void **number = table_find(&origin_numbers, hash_bytes(0, key, sizeof key) | 1, true);
    if (!*number) {
        struct object object = find_object(thread, address);
        site = located(thread, site);
        origins = reallocate(origins, ++origin_count * sizeof *origins);
        origins[origin_count - 1] = (struct origin){object,
                                                    address - object.begin,
                                                    thread->block->index,
                                                    thread->index,
                                                    *site,
                                                    intern(site_text(site, site->file)),
                                                    intern(site_text(site, site->text))};
        *number = (void *)(uintptr_t)origin_count;
    }
    uint32_t origin = (uintptr_t)*number;
    pthread_mutex_unlock(&origin_lock);
    return place->allocation && !place->allocation->written ? origin | ORIGIN_UNTOUCHED : origin;
}

static struct origin origin_of(uint32_t number)
{
    pthread_mutex_lock(&origin_lock);
    struct origin origin = origins[(number & ~ORIGIN_FLAGS) - 1];
    pthread_mutex_unlock(&origin_lock);
    return origin;
}

static void add_origin_location(struct text *report, const struct origin *origin)
{
    if (origin->site.line)
        text_add(report, "%s:%u", origin->file, origin->site.line);
    else
        text_add(report, "PTX line %u", origin->site.ptx_line);
}

static void add_origin_quotation(struct text *report, const struct origin *origin)
{
    if (origin->site.line)
        add_source_line(report, origin->file, origin->site.line);
    else
        text_add(report, "\n%5u | %s", origin->site.ptx_line, origin->instruction);
}

static void add_remedy(struct text *report, const struct object *object)
{
    const struct section *section = &object->section;
    add_mapping_note(report, object);
    if (section->file && section->host && !(section->flags & OMP2PTX_MAP_TO))
        text_add(report,
                 ", which copies nothing to the device; to start from the host's values, "
                 "use `map(%s: %s)`",
                 section->flags & OMP2PTX_MAP_FROM ? "tofrom" : "to", section->name);
}

static _Noreturn void fail_undefined(SIM_AT, uint32_t number, const char *what)
{
    struct origin origin = origin_of(number);
    struct text report =
        begin_report(thread, site, "%s depends on a value from %s that nothing wrote", what,
                     origin.object.title);
    add_note(&report, "it was read at ");
    add_origin_location(&report, &origin);
    if (origin.site.line != located(thread, site)->line || !origin.site.line)
        add_origin_quotation(&report, &origin);
    add_remedy(&report, &origin.object);
    fail_thread(thread, CUDA_ERROR_LAUNCH_FAILED, &report);
}

void sim_undefined(SIM_AT, word origin, word use)
{
    fail_undefined(thread, site, origin, use == DECIDES_BRANCH ? "a branch" : "an address");
}

void check_copy_back(CUcontext context, word address, word size)
{
    const struct allocation *allocation = find_allocation(address);
    struct storage storage = storage_at(&allocation->storage, address - allocation->begin);
    word at = 0;
    while (at < size && (storage.defined[at] == 0xff || !(storage.origins[at] & ORIGIN_FLAGS)))
        at++;
    if (at == size)
        return;
    struct origin origin = origin_of(storage.origins[at]);
    struct object result = find_object(NULL, address + at);
    struct text report = {0};
    add_origin_location(&report, &origin);
    text_add(&report, ": error: a result depends on a value from %s that nothing wrote",
             origin.object.title);
    add_origin_quotation(&report, &origin);
    text_add(&report, "\n  first in team %lu, thread %u, which read byte %lu", origin.team,
             origin.thread, origin.offset);
    add_note(&report, "the result was copied back from byte %lu of %s", address + at - result.begin,
             result.title);
    add_remedy(&report, &origin.object);
    context_fault(context, CUDA_ERROR_LAUNCH_FAILED, &report);
}

void mark_unwritten(struct storage storage, word size)
{
    memset(storage.defined, 0, size);
    memset(storage.origins, 0, size * sizeof *storage.origins);
}

static unsigned char *view_bits(struct thread *thread)
{
    return (unsigned char *)&thread->view[VIEW_UNDEFINED];
}

void clear_loaded_shadow(struct thread *thread)
{
    thread->view[VIEW_ORIGIN] = 0;
    memset(view_bits(thread), 0, VIEW_BYTES);
}

static inline bool is_all_defined(const unsigned char *defined, word size)
{
    uint32_t all = UINT32_MAX, part;
    for (word i = 0; i + sizeof part <= size; i += sizeof part) {
        memcpy(&part, defined + i, sizeof part);
        all &= part;
    }
    return size % sizeof part == 0 && all == UINT32_MAX;
}

static void load_shadow(SIM_AT, word address, word size, const struct place *place, word skipped)
{
    const struct storage *storage = &place->storage;
    if (!storage->defined || is_all_defined(storage->defined, size))
        return;
    uint32_t fresh = 0;
    for (word i = 0; i < size; i++) {
        if (!(view_bits(thread)[skipped + i] = ~storage->defined[i]))
            continue;
        uint32_t origin = storage->origins[i];
        if (!origin)
            origin = fresh ? fresh : (fresh = find_origin(thread, site, address + i, place));
        if (origin > thread->view[VIEW_ORIGIN])
            thread->view[VIEW_ORIGIN] = origin;
    }
}

static void store_shadow(SIM_AT, const struct place *place, const unsigned char *undefined,
                         uint32_t origin)
{
    const struct storage *storage = &place->storage;
    if (place->allocation)
        place->allocation->written = true;
    if (!storage->defined && origin & ORIGIN_FLAGS)
        fail_undefined(thread, site, origin, "a result in host memory");
    for (word i = 0; storage->defined && i < site->size; i++) {
        storage->defined[i] = ~undefined[i];
        if (undefined[i])
            storage->origins[i] = origin;
    }
}

void fetch_bytes(SIM_AT, word address, word size, const struct place *place, struct storage into)
{
    const struct storage *from = &place->storage;
    memcpy(into.bytes, from->bytes, size);
    if (!into.defined)
        return;
    if (!from->defined || is_all_defined(from->defined, size)) {
        memset(into.defined, 0xff, size);
        return;
    }
    uint32_t fresh = 0;
    for (word i = 0; i < size; i++) {
        into.origins[i] = from->origins[i];
        if ((into.defined[i] = from->defined[i]) != 0xff && !into.origins[i])
            into.origins[i] =
                fresh ? fresh : (fresh = find_origin(thread, site, address + i, place));
    }
}

void deposit_bytes(const struct place *place, word size, struct storage from)
{
    const struct storage *to = &place->storage;
    memcpy(to->bytes, from.bytes, size);
    if (place->allocation)
        place->allocation->written = true;
    if (!to->defined)
        return;
    memcpy(to->defined, from.defined, size);
    if (!is_all_defined(from.defined, size))
        memcpy(to->origins, from.origins, size * sizeof *to->origins);
}

/* A loop that swaps the word around a narrow atomic compares all of it, but makes no use of the
 * neighbours. */
static void excuse_neighbours(SIM_AT)
{
    if (site->flags & SITE_WIDENED && (uint32_t)thread->view[VIEW_UNDEFINED] != UINT32_MAX)
        clear_loaded_shadow(thread);
}

void check_read(SIM_AT, word address, word size, const struct place *place, word skipped)
{
    load_shadow(thread, site, address, size, place, skipped);
    excuse_neighbours(thread, site);
    if (!(site->flags & SITE_WIDENED))
        check_race(thread, site, address, size, place, READ);
    if (site->flags & SITE_STRONG)
        order_strong_read(thread, site, address);
}

void check_write(SIM_AT, word address, const struct place *place)
{
    store_shadow(thread, site, place, view_bits(thread), thread->view[VIEW_ORIGIN]);
    check_race(thread, site, address, site->size, place, WRITE);
    if (site->flags & SITE_STRONG)
        order_strong_write(thread, site, address, false);
}

/* The view holds the shadow of the value offered, and is left with that of the old one. */
void check_update(SIM_AT, word address, const struct place *place, word changed_bits, bool wrote)
{
    word offered = thread->view[VIEW_UNDEFINED];
    uint32_t origin = thread->view[VIEW_ORIGIN];
    clear_loaded_shadow(thread);
    load_shadow(thread, site, address, site->size, place, 0);
    unsigned operation = mode_operation(site->detail);
    if (operation != ATOMIC_EXCH && operation != ATOMIC_CAS) {
        bool bitwise = operation >= ATOMIC_AND && operation <= ATOMIC_XOR;
        if (thread->view[VIEW_ORIGIN] > origin)
            origin = thread->view[VIEW_ORIGIN];
        offered |= thread->view[VIEW_UNDEFINED];
        if (origin && !bitwise) {
            offered = ~(word)0;
            origin |= ORIGIN_COMPUTED;
        }
    }
    if (wrote)
        store_shadow(thread, site, place, (const unsigned char *)&offered, origin);
    excuse_neighbours(thread, site);
    order_strong_read(thread, site, address);
    if (!(site->flags & SITE_WIDENED))
        check_race(thread, site, address, site->size, place, wrote ? UPDATE : READ);
    for (unsigned i = 0; site->flags & SITE_WIDENED && i < site->size; i++)
        if (changed_bits >> 8 * i & 0xff)
            check_race(thread, site, address + i, 1, place, UPDATE);
    if (wrote)
        order_strong_write(thread, site, address, true);
}

/* The undefined bits of a result. Operands and masks are extended as their type is, and the
 * operands of RULE_ORDER are biased so that they compare as unsigned. */
word sim_propagate(word rule, word a, word b, word a_undefined, word b_undefined)
{
    word either = a_undefined | b_undefined;
    word a_least = a & ~a_undefined, a_most = a | a_undefined;
    word b_least = b & ~b_undefined, b_most = b | b_undefined;
    switch (rule) {
    case RULE_AND: return either & a_most & b_most;
    case RULE_OR: return either & ~a_least & ~b_least;
    case RULE_ADD: return either | ((a_least + b_least) ^ (a_most + b_most));
    case RULE_SUB: return either | ((a_least - b_most) ^ (a_most - b_least));
    case RULE_EQUAL: return either && !((a ^ b) & ~either);
    default:
        return (a_least < b_most) != (a_most < b_least) || (a_least > b_most) != (a_most > b_least);
    }
}
