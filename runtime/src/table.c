#include "table.h"

#include <stdio.h>

#include "failure.h"
#include "list.h"

enum { MAX_DESCRIBED_ENTRIES = 24 };

static struct entry *entry_at_most(const struct table *table, uintptr_t address)
{
    return OWNER(tree_at_most(&table->by_address, address), struct entry, by_address);
}

static struct entry *entry_at_least(const struct table *table, uintptr_t address)
{
    return OWNER(tree_at_least(&table->by_address, address), struct entry, by_address);
}

struct entry *table_overlapping(const struct table *table, uintptr_t begin, uintptr_t end)
{
    if (begin >= end)
        return NULL;
    struct entry *entry = entry_at_most(table, begin);
    if (entry && begin < entry->end)
        return entry;
    entry = entry_at_least(table, begin);
    return entry && entry->begin < end ? entry : NULL;
}

/* OpenMP's extended address range: what lies between a section and its base. */
static bool is_on_the_way(const struct entry *entry, uintptr_t pointer)
{
    return entry && entry->base &&
           (pointer < entry->begin ? entry->base <= pointer : pointer <= entry->base);
}

struct entry *table_pointee(const struct table *table, uintptr_t pointer)
{
    struct entry *below = entry_at_most(table, pointer);
    if (below && pointer < below->end)
        return below;
    struct entry *based = OWNER(tree_at_most(&table->by_base, pointer), struct entry, by_base);
    if (based && based->base == pointer)
        return based;
    if (below && (pointer == below->end || is_on_the_way(below, pointer)))
        return below;
    struct entry *above = entry_at_least(table, pointer);
    return is_on_the_way(above, pointer) ? above : is_on_the_way(based, pointer) ? based : NULL;
}

/* Spares are chained through the node that each begins with. */
static void *take_spare(struct node **spares, size_t size)
{
    struct node *spare = *spares;
    if (!spare)
        return allocate_host(size);
    *spares = spare->children[0];
    return spare;
}

static void keep_spare(struct node **spares, struct node *node)
{
    node->children[0] = *spares;
    *spares = node;
}

struct entry *table_insert(struct table *table, const struct entry *model)
{
    struct entry *entry = take_spare(&table->spare_entries, sizeof *entry);
    *entry = *model;
    tree_insert(&table->by_address, &entry->by_address, entry->begin);
    if (entry->base)
        tree_insert(&table->by_base, &entry->by_base, entry->base);
    return entry;
}

struct attachment *table_attach(struct table *table, struct entry *entry, uintptr_t pointer)
{
    struct attachment *attachment = take_spare(&table->spare_attachments, sizeof *attachment);
    tree_insert(&entry->attachments, &attachment->node, pointer);
    return attachment;
}

static void drop_attachments(struct table *table, struct node *node)
{
    if (node) {
        drop_attachments(table, node->children[0]);
        drop_attachments(table, node->children[1]);
        keep_spare(&table->spare_attachments, node);
    }
}

void table_remove(struct table *table, struct entry *entry)
{
    tree_remove(&table->by_address, &entry->by_address);
    if (entry->base)
        tree_remove(&table->by_base, &entry->by_base);
    drop_attachments(table, entry->attachments.root);
    keep_spare(&table->spare_entries, &entry->by_address);
}

void table_forget_binary(struct table *table, const struct omp2ptx_binary *binary)
{
    struct entry *next;
    for (struct entry *entry = entry_at_least(table, 0); entry; entry = next) {
        next = entry_at_least(table, entry->end);
        if (entry->binary != binary)
            continue;
        if (entry->kind == ENTRY_GLOBAL) {
            table_remove(table, entry);
        } else {
            entry->name = "data of an unloaded library";
            entry->site = NULL;
            entry->binary = NULL;
        }
    }
    struct link *kept = table->links.items;
    size_t count = 0;
    LIST_EACH(struct link, link, &table->links)
        if (link->binary != binary)
            kept[count++] = *link;
    table->links.count = count;
}

const char *entry_describe(const struct entry *entry, char *text, size_t size)
{
    char origin[384];
    if (entry->site)
        snprintf(origin, sizeof origin, "mapped at %s:%d", entry->site->file, entry->site->line);
    else
        snprintf(origin, sizeof origin, "%s",
                 entry->kind == ENTRY_GLOBAL       ? "declare target"
                 : entry->kind == ENTRY_ASSOCIATED ? "omp_target_associate_ptr"
                                                   : "mapped");
    snprintf(text, size, "'%s' (%zu bytes at %p, %s)", entry->name, entry->end - entry->begin,
             (void *)entry->begin, origin);
    return text;
}

const char *table_describe(const struct table *table, char *text, size_t size)
{
    const struct entry *entry = entry_at_least(table, 0);
    size_t length = (size_t)snprintf(text, size, "%s",
                                     entry ? "mapped on the device:"
                                           : "nothing is mapped on the device");
    size_t described = 0, left_out = 0;
    for (; entry; entry = entry_at_least(table, entry->end)) {
        char line[ENTRY_TEXT_SIZE];
        if (described == MAX_DESCRIBED_ENTRIES || length + 2 * sizeof line > size) {
            left_out++;
            continue;
        }
        described++;
        length += (size_t)snprintf(text + length, size - length, "\n  %s at device address %#llx",
                                   entry_describe(entry, line, sizeof line), entry->device);
        if (entry->kind == ENTRY_MAPPED)
            length += (size_t)snprintf(text + length, size - length, ", reference count %zu",
                                       entry->references);
    }
    if (left_out > 0)
        snprintf(text + length, size - length, "\n  and %zu more", left_out);
    return text;
}
