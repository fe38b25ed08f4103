#include "tuning_records.h"

#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cache_folder.h"
#include "failure.h"

#define RECORD_FORMAT "omp2ptx tuning %" SCNx64 " variant %u check %" SCNx64 "\n"

/* Records are only ever added, so that a repeated launch can read them without a lock. */
struct record {
    struct record *next;
    uint64_t key;
    unsigned winner;
};

static struct record *_Atomic records;

/* FNV-1a */
static uint64_t mixed(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

uint64_t record_key(const struct device *device, const struct omp2ptx_launch *launch)
{
    const long sizes[] = {launch->trips[0], launch->trips[1], launch->trips[2],
                          launch->tuning->depth};
    uint64_t hash = mixed(launch->tuning->identity, device->name, strlen(device->name));
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        char magnitude = (char)__builtin_clzl((unsigned long)sizes[i] | 1);
        hash = mixed(hash, &magnitude, 1);
    }
    return hash;
}

static void remember(uint64_t key, unsigned winner)
{
    struct record *record = allocate_host(sizeof *record);
    *record = (struct record){records, key, winner};
    while (!atomic_compare_exchange_weak(&records, &record->next, record))
        continue;
}

static bool record_path(uint64_t key, char *path, size_t size)
{
    if (!cache_folder(path, size))
        return false;
    size_t length = strlen(path);
    return (size_t)snprintf(path + length, size - length, "/tuning/%016" PRIx64, key) <
           size - length;
}

int record_find(uint64_t key, unsigned count, bool from_disk)
{
    for (const struct record *record = records; record; record = record->next)
        if (record->key == key && record->winner < count)
            return (int)record->winner;
    char path[PATH_MAX];
    FILE *file = from_disk && record_path(key, path, sizeof path) ? fopen(path, "re") : NULL;
    if (!file)
        return -1;
    uint64_t named, check;
    unsigned winner;
    bool sound = fscanf(file, RECORD_FORMAT, &named, &winner, &check) == 3 && named == key &&
                 winner < count && check == mixed(key, &winner, sizeof winner);
    fclose(file);
    if (!sound)
        return -1;
    remember(key, winner);
    return (int)winner;
}

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

/* Renamed into place, so that another process never reads half of it. */
static bool write_record(char *path, uint64_t key, unsigned winner)
{
    char draft[PATH_MAX + 8];
    make_folders(path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int file = mkstemp(draft);
    if (file < 0)
        return false;
    bool written =
        dprintf(file, RECORD_FORMAT, key, winner, mixed(key, &winner, sizeof winner)) > 0;
    if (close(file) == 0 && written && rename(draft, path) == 0)
        return true;
    unlink(draft);
    return false;
}

void record_save(uint64_t key, unsigned winner)
{
    char path[PATH_MAX];
    remember(key, winner);
    if (!record_path(key, path, sizeof path) || !write_record(path, key, winner))
        warn_once("cannot save the result of tuning, so each run will tune again; set "
                  "OMP2PTX_CACHE to a folder that can be written");
}
