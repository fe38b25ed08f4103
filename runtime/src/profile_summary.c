/* Names are copied, since the library that holds them may be unloaded before the end. */
#include "profile_summary.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver_table.h"
#include "list.h"

/* An array is pointed out once it has gone one way REPEATS times. Smaller things are mostly
 * scalars and parameter structures, which the host does use between regions. */
enum { REPEATS = 3, LEAST_ARRAY_BYTES = 256, MAX_ARRAYS = 1 << 16, SIZE_TEXT = 24 };

struct row {
    char *file, *function, *construct;
    int line;
    bool on_host;
    long calls;
    double seconds, kernel_seconds, copy_seconds;
    size_t bytes_to, bytes_from, bytes_between;
};

/* Host storage, under the name and at the construct that first copied it. */
struct array {
    struct node node; /* by address */
    char *name;
    const struct row *row;
    long copies_to, copies_from;
    size_t bytes;
};

static struct omp2ptx_list rows, arrays; /* of pointers, in the order first seen */
static struct tree arrays_by_address;

static char *joined(const char *first, const char *second)
{
    char *text = allocate_host(strlen(first) + strlen(second) + 1);
    return strcat(strcpy(text, first), second);
}

static struct row *row_for(const struct omp2ptx_site *site, bool on_host)
{
    static const struct omp2ptx_site routines = {"", "", 0};
    site = site ? site : &routines;
    LIST_EACH(struct row *, each, &rows) {
        struct row *row = *each;
        if (row->line == site->line && row->on_host == on_host &&
            strcmp(row->file, site->file) == 0 && strcmp(row->function, site->function) == 0)
            return row;
    }
    struct row *row = allocate_host(sizeof *row);
    *row = (struct row){.file = joined(site->file, ""),
                        .function = joined(site->function, ""),
                        .line = site->line,
                        .on_host = on_host};
    return *LIST_ADD(&rows, struct row *) = row;
}

void summary_add(const struct span *span)
{
    struct row *row = row_for(span->site, span->device == OMP2PTX_HOST);
    if (span->kind == SPAN_CONSTRUCT && !row->construct)
        row->construct = joined(span->name, "");
    *(span->kind == SPAN_CONSTRUCT ? &row->seconds
      : span->kind == SPAN_KERNEL  ? &row->kernel_seconds
                                   : &row->copy_seconds) += span->seconds;
    row->calls += span->is_call;
    row->bytes_to += span->bytes_to;
    row->bytes_from += span->bytes_from;
    row->bytes_between += span->bytes_between;
}

void summary_add_mapped_copy(const struct event *event)
{
    const struct omp2ptx_map *map = event->map;
    uintptr_t address = (uintptr_t)map->begin;
    if (event->bytes < LEAST_ARRAY_BYTES)
        return;
    struct array *array = OWNER(tree_at_most(&arrays_by_address, address), struct array, node);
    if (!array || array->node.key != address) {
        if (arrays.count == MAX_ARRAYS)
            return;
        /* A tile nest's derived section has only the name of its pointer. */
        bool lacks_section = map->container == map->base && !strchr(event->name, '[');
        array = allocate_host(sizeof *array);
        array->name = joined(event->name, lacks_section ? "[0:LENGTH]" : "");
        array->row = row_for(current_site, false);
        *LIST_ADD(&arrays, struct array *) = array;
        tree_insert(&arrays_by_address, &array->node, address);
    }
    ++*(event->kind == EVENT_COPY_TO ? &array->copies_to : &array->copies_from);
    array->bytes += event->bytes;
}

/* ---- The table ---- */

static const char *size_text(size_t bytes, char text[static SIZE_TEXT])
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    double size = (double)bytes;
    int unit = 0;
    for (; size >= 1000 && unit < 4; unit++)
        size /= 1000;
    snprintf(text, SIZE_TEXT, "%.*f %s", unit > 0, size, units[unit]);
    return text;
}

static int slowest_first(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return a->seconds != b->seconds ? (a->seconds < b->seconds ? 1 : -1) : a->line - b->line;
}

static void print_row(const struct row *row)
{
    char to[SIZE_TEXT], from[SIZE_TEXT];
    size_t bytes = row->bytes_to + row->bytes_from + row->bytes_between;
    fprintf(stderr, "%8ld ", row->calls);
    if (row->on_host)
        fprintf(stderr, "%10s %10s %10s %10s %12s ", "-", "-", "-", "-", "-");
    else
        fprintf(stderr, "%10.3f %10.3f %10.3f %10s %12s ", 1e3 * row->seconds,
                1e3 * row->kernel_seconds, 1e3 * row->copy_seconds, size_text(row->bytes_to, to),
                size_text(row->bytes_from, from));
    if (bytes > 0 && row->copy_seconds > 0)
        fprintf(stderr, "%7.2f  ", 1e-9 * (double)bytes / row->copy_seconds);
    else
        fprintf(stderr, "%7s  ", "-");
    if (row->line > 0)
        fprintf(stderr, "%s:%d in %s: ", row->file, row->line, row->function);
    fprintf(stderr, "%s", row->construct ? row->construct : "unfinished");
    if (row->bytes_between > 0)
        fprintf(stderr, ", with %s device to device", size_text(row->bytes_between, to));
    fprintf(stderr, "\n");
}

/* ---- Advice ---- */

static bool is_repeated(const struct array *array)
{
    return array->copies_to >= REPEATS || array->copies_from >= REPEATS;
}

static bool is_beside(const struct array *array, const struct array *other)
{
    return strcmp(array->row->file, other->row->file) == 0 &&
           strcmp(array->row->function, other->row->function) == 0;
}

/* One name may stand for several arrays, as in a function that is called on each in turn. */
static void merge_namesakes(struct array **all, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_repeated(all[i]))
            continue;
        for (size_t j = i + 1; j < count; j++) {
            if (!is_repeated(all[j]) || !is_beside(all[i], all[j]) ||
                strcmp(all[i]->name, all[j]->name) != 0)
                continue;
            all[i]->copies_to += all[j]->copies_to;
            all[i]->copies_from += all[j]->copies_from;
            all[i]->bytes += all[j]->bytes;
            all[j]->copies_to = all[j]->copies_from = 0;
        }
    }
}

/* For the repeated arrays in the function of the first, which it then clears. */
static void advise(struct array **first, struct array **end)
{
    char size[SIZE_TEXT];
    for (struct array **each = first; each < end; each++) {
        const struct array *array = *each;
        if (is_repeated(array) && is_beside(array, *first))
            fprintf(stderr,
                    "omp2ptx: %s:%d: note: '%s' was copied %ld times to the device and %ld times "
                    "back, %s in all\n",
                    array->row->file, array->row->line, array->name, array->copies_to,
                    array->copies_from, size_text(array->bytes, size));
    }
    fprintf(stderr, "  if the host does not use that data in between, put this around the loop "
                    "that repeats the region:\n  #pragma omp target data");
    for (struct array **each = first; each < end; each++) {
        struct array *array = *each;
        if (!is_repeated(array) || !is_beside(array, *first))
            continue;
        fprintf(stderr, " map(%s%s: %s)", array->copies_to ? "to" : "",
                array->copies_from ? "from" : "", array->name);
        array->copies_to = array->copies_from = 0;
    }
    fprintf(stderr, "\n");
}

void summary_print(void)
{
    fflush(stdout);
    flockfile(stderr);
    qsort(rows.items, rows.count, sizeof(struct row *), slowest_first);
    fprintf(stderr, "omp2ptx: profile%s%s\n", devices_found() > 0 ? " on " : "",
            devices_found() > 0 ? driver.kind : "");
    fprintf(stderr, "%8s %10s %10s %10s %10s %12s %7s  %s\n", "calls", "total ms", "kernel ms",
            "copy ms", "to device", "from device", "GB/s", "where");
    LIST_EACH(struct row *, row, &rows)
        print_row(*row);
    struct array **all = arrays.items;
    merge_namesakes(all, arrays.count);
    for (size_t i = 0; i < arrays.count; i++)
        if (is_repeated(all[i]))
            advise(all + i, all + arrays.count);
    funlockfile(stderr);
}
