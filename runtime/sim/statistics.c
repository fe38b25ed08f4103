/* `OMP2PTX_SIM=stats`: what each source line would cost a GPU in memory traffic and divergence. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "checks.h"

enum { SECTOR_BYTES = 32, BANKS = 32, BANK_BYTES = 4, ROW_BYTES = BANKS * BANK_BYTES };

struct line_counts {
    const char *file;
    unsigned line;
    uint64_t steps, lanes, divergences;
    uint64_t global_requests, sectors;
    uint64_t shared_requests, conflicts;
};

struct statistics {
    struct table lines;
};

static pthread_mutex_t statistics_lock = PTHREAD_MUTEX_INITIALIZER;

/* Without source lines, each line of PTX is counted by itself. */
static struct line_counts *find_line(CUcontext context, const struct site *site)
{
    const char *file = site->line ? site_text(site, site->file) : "PTX";
    unsigned line = site->line ? site->line : site->ptx_line;
    if (!context->statistics)
        context->statistics = allocate_zeroed(sizeof *context->statistics);
    uint64_t key = hash_bytes(hash_bytes(0, file, strlen(file)), &line, sizeof line);
    void **found = table_find(&context->statistics->lines, key ? key : 1, true);
    if (!*found) {
        struct line_counts *counts = *found = allocate_zeroed(sizeof *counts);
        counts->file = intern(file);
        counts->line = line;
    }
    return *found;
}

static bool add_if_new(word *set, unsigned *count, word value)
{
    for (unsigned i = 0; i < *count; i++)
        if (set[i] == value)
            return false;
    set[(*count)++] = value;
    return true;
}

/* An aligned access of up to 32 bytes lies in one sector. */
static unsigned count_sectors(const struct warp *warp, lane_mask lanes)
{
    word sectors[WARP_SIZE];
    unsigned count = 0;
    FOR_EACH_LANE (lane, lanes)
        add_if_new(sectors, &count, warp->lanes[lane].step->address / SECTOR_BYTES);
    return count;
}

/* Wide accesses are served a half or a quarter of a warp at a time. Within each such phase, every
 * further word wanted from the busiest bank costs one more pass. */
static unsigned count_conflicts(const struct warp *warp, lane_mask lanes, unsigned size)
{
    unsigned phase_lanes = size <= BANK_BYTES ? WARP_SIZE : ROW_BYTES / size, conflicts = 0;
    for (unsigned first = 0; first < WARP_SIZE; first += phase_lanes) {
        word words[WARP_SIZE];
        unsigned count = 0, wanted[BANKS] = {0}, passes = 1;
        FOR_EACH_LANE (lane, lanes & (lane_mask)((((word)1 << phase_lanes) - 1) << first)) {
            word index = warp->lanes[lane].step->address / BANK_BYTES;
            if (add_if_new(words, &count, index) && ++wanted[index % BANKS] > passes)
                passes++;
        }
        conflicts += passes - 1;
    }
    return conflicts;
}

static bool diverged(const struct warp *warp, lane_mask lanes)
{
    const struct thread *first = &warp->lanes[__builtin_ctz(lanes)];
    FOR_EACH_LANE (lane, lanes)
        if (warp->lanes[lane].site != first->site)
            return true;
    return false;
}

void count_step(struct warp *warp, lane_mask lanes, const struct site *site)
{
    lane_mask global = 0, shared = 0;
    FOR_EACH_LANE (lane, lanes) {
        word address = warp->lanes[lane].step->address;
        if (address >> TAG_SHIFT == TAG_SHARED)
            shared |= 1u << lane;
        else if (address && address >> TAG_SHIFT < TAG_SHARED && site->space != SPACE_CONST)
            global |= 1u << lane;
    }
    const struct thread *first = &warp->lanes[__builtin_ctz(lanes)];
    pthread_mutex_lock(&statistics_lock);
    struct line_counts *counts = find_line(first->launch->context, located(first, site));
    counts->steps++;
    counts->lanes += __builtin_popcount(lanes);
    counts->divergences += site->flags & SITE_BRANCH && diverged(warp, lanes);
    counts->global_requests += global != 0;
    counts->sectors += count_sectors(warp, global);
    counts->shared_requests += shared != 0;
    counts->conflicts += shared ? count_conflicts(warp, shared, site->size) : 0;
    pthread_mutex_unlock(&statistics_lock);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_counts *a = ((const struct table_entry *)left)->value;
    const struct line_counts *b = ((const struct table_entry *)right)->value;
    if (!a || !b)
        return !a - !b;
    int order = strcmp(a->file, b->file);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static void add_ratio(struct text *text, uint64_t requests, uint64_t total)
{
    if (requests)
        text_add(text, " %9lu %9.1f", requests, (double)total / requests);
    else
        text_add(text, " %9s %9s", "-", "-");
}

static void add_row(struct text *text, const struct line_counts *counts)
{
    text_add(text, "%5u %9lu %6.1f %9lu", counts->line, counts->steps,
             (double)counts->lanes / counts->steps, counts->divergences);
    add_ratio(text, counts->global_requests, counts->sectors);
    add_ratio(text, counts->shared_requests, counts->conflicts);
    struct text source = {0};
    if (text_add_source(&source, counts->file, counts->line))
        text_add(text, "  %s", source.data);
    text_add(text, "\n");
    free(source.data);
}

void print_statistics(CUcontext context)
{
    pthread_mutex_lock(&statistics_lock);
    struct statistics *statistics = context->statistics;
    context->statistics = NULL;
    pthread_mutex_unlock(&statistics_lock);
    if (!statistics)
        return;
    struct table *lines = &statistics->lines;
    qsort(lines->entries, lines->capacity, sizeof *lines->entries, compare_lines);
    struct text text = {0};
    const char *file = NULL;
    for (size_t i = 0; i < lines->count; i++) {
        struct line_counts *counts = lines->entries[i].value;
        if (counts->file != file)
            text_add(&text,
                     "%s, on simulated device %d\n"
                     "           warp active divergent    global   sectors    shared conflicts\n"
                     " line     steps  lanes  branches  requests  /request  requests  /request\n",
                     file = counts->file, context->number);
        add_row(&text, counts);
        free(counts);
    }
    fputs(text.data, stderr);
    free(text.data);
    free(lines->entries);
    free(statistics);
}
