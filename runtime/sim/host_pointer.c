/* Works out which of the user's pointers still held a host address, and the clause that mends it.
 *
 * Such a pointer reached the kernel as an argument, or lay in mapped memory. Of all those, the
 * one whose value is nearest to the faulting address is taken to be the culprit.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "../include/omp2ptx_abi.h"
#include "report.h"

enum { LOWEST_POINTER = 1 << 16, SEARCHED_BYTES = 64 << 20 };

struct suspect {
    word distance;
    const char *argument;  /* its name, if it is an argument */
    unsigned kind;         /* and its OMP2PTX_ARG_ kind */
    struct section holder; /* otherwise, what it lies in */
    word offset;
};

static bool is_nearer(struct suspect *suspect, word pointer, word address)
{
    if (pointer < LOWEST_POINTER || !is_host_address(pointer))
        return false;
    /* Negative subscripts are rarer than positive ones. */
    word distance = address >= pointer ? address - pointer : (pointer - address) << 12;
    if (distance >= suspect->distance)
        return false;
    *suspect = (struct suspect){.distance = distance};
    return true;
}

static void search_arguments(const struct launch *launch, word address, struct suspect *suspect)
{
    const struct kernel_entry *entry = launch->kernel->entry;
    for (word i = 0; i < entry->parameter_count; i++) {
        const struct argument_name *argument = &launch->arguments[i];
        for (int64_t at = 0; argument->name && at + 8 <= entry->parameters[2 * i + 1]; at += 8) {
            word pointer;
            memcpy(&pointer, launch->parameters + entry->parameters[2 * i] + at, sizeof pointer);
            if (is_nearer(suspect, pointer, address)) {
                suspect->argument = argument->name;
                suspect->kind = argument->kind;
            }
        }
    }
}

static void search_memory(CUcontext context, word address, struct suspect *suspect)
{
    word holder = 0;
    lock_memory();
    for (const struct allocation *slot = &slots[FIRST_SLOT]; slot < slots_end(); slot++) {
        if (!slot->live || slot->context != context)
            continue;
        for (word at = 0; at + 8 <= slot->size && at < SEARCHED_BYTES; at += 8)
            if (is_nearer(suspect, *(const word *)(slot->storage.bytes + at), address))
                holder = slot->begin + at;
    }
    unlock_memory();
    if (holder) {
        suspect->holder = nearest_section(find_allocation(holder), holder);
        suspect->offset = holder - suspect->holder.begin;
    }
}

/* The mapped section whose host copy holds the address, if there is one. */
static struct section find_original(CUcontext context, word address)
{
    struct section found = {0};
    lock_memory();
    for (const struct allocation *slot = &slots[FIRST_SLOT]; slot < slots_end(); slot++)
        for (unsigned i = 0; slot->live && slot->context == context && i < slot->section_count;
             i++) {
            const struct section *section = &slot->sections[i];
            if (section->host && address - (word)section->host < section->end - section->begin)
                found = *section;
        }
    unlock_memory();
    return found;
}

/* Whether two C expressions begin with the same variable. */
static bool same_root(const char *a, const char *b)
{
    a += strspn(a, "(*");
    b += strspn(b, "(*");
    for (; isalnum((unsigned char)*a) || *a == '_'; a++, b++)
        if (*a != *b)
            return false;
    return !isalnum((unsigned char)*b) && *b != '_';
}

/* Whether a section such as `pointer[0:n]` is mapped. */
static bool has_section(CUcontext context, const char *pointer, int length)
{
    bool found = false;
    lock_memory();
    for (const struct allocation *slot = &slots[FIRST_SLOT]; slot < slots_end(); slot++)
        for (unsigned i = 0; slot->live && i < slot->section_count; i++) {
            const char *name = slot->sections[i].name;
            found |= slot->context == context && name && !strncmp(name, pointer, length) &&
                     name[length] == '[' && !strpbrk(name + length + 1, "[.>");
        }
    unlock_memory();
    return found;
}

/* Adds to `found`, one to a line, the expressions on the faulting line. If they must be `likely`,
 * only those that begin with `root` and have no section mapped. */
static void find_expressions(SIM_AT, bool likely, const char *root, struct text *found)
{
    site = located(thread, site);
    for (const char *next = site_text(site, site->pointers); *next;) {
        int length = strcspn(next, "\n");
        if (!likely || ((!root || same_root(next, root)) &&
                        !has_section(thread->launch->context, next, length)))
            text_add(found, "%.*s\n", length, next);
        next += length + (next[length] != 0);
    }
}

static void advise(struct text *report, const char *pointer, enum access access)
{
    const char *type = access == READ ? "to" : "tofrom";
    if (strchr(pointer, '['))
        add_note(report,
                 "for each such pointer, add `#pragma omp target enter data map(to: "
                 "%s[0:N])` once what holds it is mapped",
                 pointer);
    else
        add_note(report, *pointer == '*' ? "add `map(%s: (%s)[0:N])`" : "add `map(%s: %s[0:N])`",
                 type, pointer);
    text_add(report, ", where N is the number of elements");
}

static struct text report_argument(SIM_AT, const struct suspect *suspect, enum access access)
{
    struct text report = begin_report(thread, site, "%s through '%s', which is a host pointer",
                                      access_names[access], suspect->argument);
    if (suspect->kind == OMP2PTX_ARG_DEVICE)
        add_note(&report, "it was passed as a device address, which it is not");
    advise(&report, suspect->argument, access);
    return report;
}

static struct text report_expressions(SIM_AT, char *expressions, enum access access)
{
    struct text names = {0};
    for (const char *next = expressions; *next; next = strchr(next, '\n') + 1)
        text_add(&names, "%s'%.*s'", names.length ? " or " : "", (int)strcspn(next, "\n"), next);
    struct text report = begin_report(thread, site, "%s through %s, which is a host pointer",
                                      access_names[access], names.data);
    free(names.data);
    for (char *next; (next = strsep(&expressions, "\n")) && *next;)
        advise(&report, next, access);
    return report;
}

struct text report_host_pointer(SIM_AT, word address, enum access access)
{
    CUcontext context = thread->launch->context;
    struct suspect suspect = {.distance = (word)1 << 36};
    search_arguments(thread->launch, address, &suspect);
    search_memory(context, address, &suspect);

    struct text expressions = {0}, report;
    const char *root = suspect.argument ? suspect.argument : suspect.holder.name;
    bool plain_argument = suspect.argument && suspect.kind != OMP2PTX_ARG_VALUE;
    if (!plain_argument)
        find_expressions(thread, site, true, root, &expressions);
    if (!suspect.argument && !expressions.length)
        find_expressions(thread, site, false, NULL, &expressions);

    if (expressions.length) {
        report = report_expressions(thread, site, expressions.data, access);
    } else if (suspect.argument) {
        report = report_argument(thread, site, &suspect, access);
    } else {
        report = begin_report(thread, site, "%s through a host pointer (%#lx)",
                              access_names[access], address);
        add_note(&report, "map what it points to, as in `map(tofrom: pointer[0:N])`");
    }
    if (suspect.holder.name)
        add_note(&report,
                 "the pointer lies at byte %lu of '%s'; mapping that does not map what "
                 "it points to",
                 suspect.offset, suspect.holder.name);
    struct section original = find_original(context, address);
    if (original.name)
        add_note(&report,
                 "it points to the host's copy of '%s', which is mapped, but was not "
                 "attached to the device's copy",
                 original.name);
    free(expressions.data);
    return report;
}
