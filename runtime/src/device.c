#include "device.h"

#include <stdio.h>

#include "driver_table.h"
#include "failure.h"
#include "registry.h"
#include "settings.h"

static struct device devices[MAX_DEVICES];
static _Atomic int count;
static _Atomic bool searched;
static bool all_read_host_memory;
static bool forked;
static char why_none[2048];
static pthread_mutex_t setup_lock = PTHREAD_MUTEX_INITIALIZER;

static int attribute(const struct device *device, int which)
{
    int value;
    DRIVER(cuDeviceGetAttribute, &value, which, device->handle);
    return value;
}

static void examine(struct device *device, int number)
{
    device->number = number;
    DRIVER(cuDeviceGet, &device->handle, number);
    DRIVER(cuDeviceGetName, device->name, sizeof device->name, device->handle);
    device->capability = 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    device->multiprocessors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    device->reads_host_memory = attribute(device, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
    device->pool.exact = driver.simulated || !settings()->pool;
    pthread_mutex_init(&device->pool.lock, NULL);
    pthread_mutex_init(&device->table.lock, NULL);
    pthread_cond_init(&device->table.claims_released, NULL);
}

static bool host_was_asked_for(void)
{
    return settings()->offload == OFFLOAD_DISABLED || settings()->device == CHOOSE_HOST;
}

/* Says that regions will run on the host; under `mandatory` they fail instead, with the reason. */
static void announce_fallback(const char *why)
{
    if (settings()->offload == OFFLOAD_MANDATORY)
        return;
    const struct omp2ptx_site *site = current_site;
    current_site = NULL;
    warn_once("target regions run on the host: %s", why);
    current_site = site;
}

static int open_driver(const struct omp2ptx_image *image)
{
    if (host_was_asked_for()) {
        snprintf(why_none, sizeof why_none, "OMP2PTX_DEVICE is host");
        return 0;
    }
    enum device_choice choice = settings()->device;
    int found = choice == CHOOSE_SIMULATOR ? driver_open_simulator(image, why_none, sizeof why_none)
                                           : driver_open_cuda(why_none, sizeof why_none);
    if (found == 0 && choice != CHOOSE_ANY)
        fail("OMP2PTX_DEVICE is %s, but %s", choice == CHOOSE_CUDA ? "cuda" : "sim", why_none);
    if (found == 0)
        announce_fallback(why_none);
    return found < MAX_DEVICES ? found : MAX_DEVICES;
}

static void search(const struct omp2ptx_image *image)
{
    lock(&setup_lock);
    if (!searched) {
        int found = open_driver(image);
        all_read_host_memory = true;
        for (int number = 0; number < found; number++) {
            examine(&devices[number], number);
            all_read_host_memory &= devices[number].reads_host_memory;
        }
        count = found;
        searched = true;
    }
    unlock(&setup_lock);
}

/* Why a binary has no device, or null if it has. */
static const char *obstacle(const struct omp2ptx_binary *binary)
{
    if (!searched)
        search(binary->image);
    if (count == 0)
        return why_none;
    if (binary->requirements & OMP2PTX_REQUIRES_UNIFIED_MEMORY && !all_read_host_memory) {
        const char *why = "the program requires unified_shared_memory, and the device cannot "
                          "read the host's memory";
        announce_fallback(why);
        return why;
    }
    return NULL;
}

int device_count(struct omp2ptx_binary *binary)
{
    return obstacle(binary) ? 0 : count;
}

int devices_found(void)
{
    return count;
}

struct device *device_numbered(int number)
{
    return &devices[number];
}

int device_resolve(struct omp2ptx_binary *binary, long number)
{
    if (number == OMP2PTX_HOST)
        return OMP2PTX_HOST;
    int usable = device_count(binary);
    if (number >= 0 && number < usable)
        return (int)number;
    /* A program written for several devices can still be sent to the host. */
    if (number == usable || (number > 0 && host_was_asked_for()))
        return OMP2PTX_HOST;
    return OMP2PTX_INVALID_DEVICE;
}

/* OpenMP 5.2: where offloading is mandatory and impossible, the default device is invalid.
 * Otherwise, unless the program has set one, MPI ranks take the devices in turn. */
int device_default(struct omp2ptx_binary *binary, int host_icv)
{
    const struct settings *given = settings();
    if (host_icv != 0 && host_icv != OMP2PTX_CHOSEN_ZERO)
        return host_icv;
    if (given->offload == OFFLOAD_MANDATORY && device_count(binary) == 0)
        return OMP2PTX_INVALID_DEVICE;
    if (given->local_rank == 0 || host_icv == OMP2PTX_CHOSEN_ZERO)
        return 0;
    int usable = device_count(binary);
    return usable > 0 ? given->local_rank % usable : 0;
}

void device_fail_missing(struct omp2ptx_binary *binary, const char *title, long number)
{
    if (settings()->offload == OFFLOAD_MANDATORY && obstacle(binary))
        fail("OMP_TARGET_OFFLOAD is mandatory, but %s", obstacle(binary));
    int usable = device_count(binary);
    fail("%s %ld does not exist: there %s %d device%s, and the host is number %d", title, number,
         usable == 1 ? "is" : "are", usable, usable == 1 ? "" : "s", usable);
}

int device_select(struct omp2ptx_binary *binary, const struct omp2ptx_site *site, int has_clause,
                  long number)
{
    current_site = site;
    if (!has_clause)
        number = device_default(binary, (int)number);
    int device = device_resolve(binary, number);
    if (device == OMP2PTX_INVALID_DEVICE)
        device_fail_missing(binary, has_clause ? "device" : "the default device", number);
    current_site = NULL;
    return device;
}

static void restore_context(void *previous)
{
    device_leave(previous);
}

static void create_context(struct device *device, CUcontext previous)
{
    struct cleanup cleanup;
    cleanup_push(&cleanup, restore_context, previous);
    lock(&setup_lock);
    if (!device->context) {
        CUcontext context;
        size_t free_bytes, total_bytes;
        DRIVER(cuDevicePrimaryCtxRetain, &context, device->handle);
        DRIVER(cuCtxSetCurrent, context);
        DRIVER(cuMemGetInfo_v2, &free_bytes, &total_bytes);
        device->pool.idle_limit = total_bytes / 4;
        device->context = context;
    }
    unlock(&setup_lock);
    cleanup_pop(&cleanup);
}

CUcontext device_enter(struct device *device)
{
    if (forked)
        fail("this process was forked after its parent began to use the device, and the driver "
             "does not survive a fork; fork earlier, or exec");
    CUcontext previous;
    DRIVER(cuCtxGetCurrent, &previous);
    if (!device->context)
        create_context(device, previous);
    if (previous == device->context)
        return NULL;
    DRIVER(cuCtxSetCurrent, device->context);
    return previous;
}

void device_leave(CUcontext previous)
{
    if (!previous)
        return;
    CUresult result = driver.cuCtxSetCurrent(previous);
    if (!failure_in_progress())
        driver_check(result, "cuCtxSetCurrent");
}

struct block *device_allocate(struct device *device, size_t size, const char *name,
                              bool table_locked)
{
    struct block *block = pool_try_allocate(&device->pool, size);
    if (block)
        return block;
    char table[TABLE_TEXT_SIZE];
    size_t free_bytes, total_bytes;
    DRIVER(cuMemGetInfo_v2, &free_bytes, &total_bytes);
    if (!table_locked)
        lock(&device->table.lock);
    fail("out of device memory: '%s' needs %zu bytes, and %s %d has %zu free of %zu\n%s", name,
         size, driver.kind, device->number, free_bytes, total_bytes,
         table_describe(&device->table, table, sizeof table));
}

bool devices_lost_to_fork(void)
{
    return forked;
}

void devices_after_fork(void)
{
    pthread_mutex_init(&setup_lock, NULL);
    forked = count > 0;
}

const char *omp2ptx_device_kind(void)
{
    if (!searched)
        search(registry_latest_image());
    return count > 0 ? driver.kind : "host";
}
