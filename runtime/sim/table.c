/* An open-addressed hash table. */
#include <stdlib.h>

#include "checks.h"

static struct table_entry *probe(const struct table *table, uint64_t key)
{
    size_t index = (key ^ key >> 32) * 0x9e3779b97f4a7c15 >> 32;
    for (;; index++) {
        struct table_entry *entry = &table->entries[index & (table->capacity - 1)];
        if (entry->key == key || !entry->key)
            return entry;
    }
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 64;
    table->entries = allocate_zeroed(table->capacity * sizeof *table->entries);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].key)
            *probe(table, old.entries[i].key) = old.entries[i];
    free(old.entries);
}

void **table_find(struct table *table, uint64_t key, bool create)
{
    if (2 * table->count >= table->capacity)
        grow(table);
    struct table_entry *entry = probe(table, key);
    if (!entry->key) {
        if (!create)
            return NULL;
        entry->key = key;
        table->count++;
    }
    return &entry->value;
}
