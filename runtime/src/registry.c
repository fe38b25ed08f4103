#include "registry.h"

#include <stdlib.h>

#include "driver_table.h"
#include "globals.h"
#include "module.h"

/* A unit that has globals. */
struct unit {
    struct unit *next;
    struct omp2ptx_binary *binary;
    const struct omp2ptx_unit *description;
    uint64_t declared_on; /* a bit for each device */
};

/* What variant->cache points to. */
struct kernel_set {
    struct kernel_set *next;
    struct omp2ptx_variant *variant;
    struct kernel on_device[];
};

/* What binary->loaded points to. */
struct loaded {
    struct loaded *next_orphan;
    struct kernel_set *kernel_sets;
    struct module modules[]; /* by device */
};

/* Constructors and destructors hold the dynamic loader's lock, and the driver takes that lock while
 * it loads code. So they have a lock of their own, never held for long. */
static pthread_mutex_t units_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t loading_lock = PTHREAD_MUTEX_INITIALIZER;
static struct unit *units;
static const struct omp2ptx_binary *declaring;
static struct loaded *orphans; /* of binaries that were closed while other code was being loaded */
static _Atomic unsigned long units_added;
static _Atomic bool exiting;
static const struct omp2ptx_image *_Atomic latest_image;

void registry_add_unit(struct omp2ptx_binary *binary, const struct omp2ptx_unit *description)
{
    if (description->abi_version != OMP2PTX_ABI_VERSION)
        fail("%s was compiled for runtime interface %u, and this runtime has %d; compile it again",
             description->file, description->abi_version, OMP2PTX_ABI_VERSION);
    binary->requirements |= description->requirements;
    if (binary->image)
        latest_image = binary->image;
    if (description->global_count == 0 || !binary->image)
        return;
    struct unit *unit = allocate_host(sizeof *unit);
    lock(&units_lock);
    *unit = (struct unit){units, binary, description, 0};
    units = unit;
    units_added++;
    unlock(&units_lock);
}

const struct omp2ptx_image *registry_latest_image(void)
{
    return latest_image;
}

static void note_exit(void)
{
    exiting = true;
}

/* The caller holds loading_lock. */
static void unload_orphans(void)
{
    lock(&units_lock);
    struct loaded *loaded = orphans;
    orphans = NULL;
    unlock(&units_lock);
    for (struct loaded *next; loaded; loaded = next) {
        next = loaded->next_orphan;
        for (int number = 0; number < devices_found(); number++)
            if (loaded->modules[number].handle)
                module_unload(device_numbered(number), loaded->modules[number].handle);
        free(loaded);
    }
}

static const struct module *module_for(struct stream *stream, struct omp2ptx_binary *binary)
{
    static bool watching_exit;
    if (!watching_exit)
        watching_exit = atexit(note_exit) == 0;
    if (!binary->loaded)
        binary->loaded = allocate_host(sizeof(struct loaded) +
                                       (size_t)devices_found() * sizeof(struct module));
    struct module *module = &((struct loaded *)binary->loaded)->modules[stream->device->number];
    if (!module->handle) {
        unload_orphans();
        *module = module_load(stream, binary->image);
    }
    return module;
}

/* Null once the device has them all. */
static struct unit *next_to_declare(struct device *device)
{
    lock(&units_lock);
    struct unit *unit = units;
    while (unit && unit->declared_on >> device->number & 1)
        unit = unit->next;
    declaring = unit ? unit->binary : NULL;
    if (!unit)
        device->units_declared = units_added;
    unlock(&units_lock);
    return unit;
}

static void declare_new_units(struct stream *stream)
{
    lock(&loading_lock);
    for (struct unit *unit; (unit = next_to_declare(stream->device));) {
        globals_declare(stream, module_for(stream, unit->binary), unit->binary, unit->description);
        unit->declared_on |= (uint64_t)1 << stream->device->number;
    }
    unlock(&loading_lock);
}

struct stream *registry_open_device(int number)
{
    struct stream *stream = stream_open(device_numbered(number));
    if (stream->device->units_declared != units_added)
        declare_new_units(stream);
    return stream;
}

unsigned registry_family(struct omp2ptx_binary *binary, const struct omp2ptx_construct *construct)
{
    current_site = construct->site;
    struct stream *stream = registry_open_device(construct->device);
    lock(&loading_lock);
    unsigned family = module_for(stream, binary)->family;
    unlock(&loading_lock);
    stream_close(stream);
    current_site = NULL;
    return family;
}

static void find_kernel(struct kernel *kernel, CUmodule module,
                        const struct omp2ptx_variant *variant)
{
    CUfunction function;
    CUresult result = driver.cuModuleGetFunction(&function, module, variant->symbol);
    if (result == CUDA_ERROR_NOT_FOUND)
        fail("the device image lacks the kernel %s; link the program again with omp2ptx",
             variant->symbol);
    driver_check(result, "cuModuleGetFunction");
    int max_threads;
    DRIVER(cuFuncGetAttribute, &max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
    /* The default limit counts static shared memory too, so any request may need it raised. */
    if (variant->shared_bytes > 0)
        DRIVER(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
               (int)variant->shared_bytes);
    kernel->max_threads = max_threads < MAX_BLOCK_THREADS ? max_threads : MAX_BLOCK_THREADS;
    kernel->function = function;
}

static struct kernel *load_kernel(struct stream *stream, struct omp2ptx_binary *binary,
                                  struct omp2ptx_variant *variant)
{
    lock(&loading_lock);
    const struct module *module = module_for(stream, binary);
    struct loaded *loaded = binary->loaded;
    struct kernel_set *set = variant->cache;
    if (!set) {
        set = allocate_host(sizeof *set + (size_t)devices_found() * sizeof(struct kernel));
        set->next = loaded->kernel_sets;
        set->variant = variant;
        loaded->kernel_sets = set;
        __atomic_store_n(&variant->cache, set, __ATOMIC_RELEASE);
    }
    struct kernel *kernel = &set->on_device[stream->device->number];
    if (!kernel->function) {
        kernel->prints = module->prints;
        find_kernel(kernel, module->handle, variant);
    }
    unlock(&loading_lock);
    return kernel;
}

struct kernel *registry_kernel(struct stream *stream, struct omp2ptx_binary *binary,
                               struct omp2ptx_variant *variant)
{
    struct kernel_set *set = __atomic_load_n(&variant->cache, __ATOMIC_ACQUIRE);
    if (set && set->on_device[stream->device->number].function)
        return &set->on_device[stream->device->number];
    return load_kernel(stream, binary, variant);
}

/* False, with nothing done, if another thread may be loading the binary's code for its globals. */
static bool remove_units(const struct omp2ptx_binary *binary, bool holds_loading_lock)
{
    lock(&units_lock);
    bool is_free = holds_loading_lock || declaring != binary;
    for (struct unit **place = &units, *unit; is_free && (unit = *place);) {
        if (unit->binary == binary) {
            *place = unit->next;
            free(unit);
        } else {
            place = &unit->next;
        }
    }
    unlock(&units_lock);
    return is_free;
}

static void orphan(struct loaded *loaded)
{
    for (struct kernel_set *set = loaded->kernel_sets, *next; set; set = next) {
        next = set->next;
        set->variant->cache = NULL;
        free(set);
    }
    lock(&units_lock);
    loaded->next_orphan = orphans;
    orphans = loaded;
    unlock(&units_lock);
}

void registry_remove(struct omp2ptx_binary *binary)
{
    if (latest_image == binary->image)
        latest_image = NULL;
    /* At exit the driver has shut down, and other threads may still be running. */
    if (exiting || devices_lost_to_fork())
        return;
    if (!remove_units(binary, false)) {
        lock(&loading_lock);
        remove_units(binary, true);
        unlock(&loading_lock);
    }
    for (int number = 0; number < devices_found(); number++) {
        struct table *table = &device_numbered(number)->table;
        lock(&table->lock);
        table_forget_binary(table, binary);
        unlock(&table->lock);
    }
    if (binary->loaded)
        orphan(binary->loaded);
    binary->loaded = NULL;
    if (pthread_mutex_trylock(&loading_lock) == 0) {
        unload_orphans();
        pthread_mutex_unlock(&loading_lock);
    }
}

void registry_after_fork(void)
{
    pthread_mutex_init(&units_lock, NULL);
    pthread_mutex_init(&loading_lock, NULL);
}
