#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "module.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "driver_table.h"
#include "settings.h"
#include "transfer.h"

enum { DEFAULT_STACK_SIZE = 8 << 10, DEFAULT_HEAP_SIZE = 1 << 30, JIT_LOG_SIZE = 8192 };

static const char *code_bytes(const struct omp2ptx_image *image, const struct omp2ptx_code *code)
{
    return (const char *)image + code->offset;
}

static void check_image(const struct omp2ptx_image *image)
{
    if (!image)
        fail("this program has no device code; link it with omp2ptx, not the host's linker");
    if (memcmp(image->magic, OMP2PTX_IMAGE_MAGIC, sizeof image->magic) != 0)
        fail("the device image is damaged; build the program again");
    if (image->version != OMP2PTX_IMAGE_VERSION)
        fail("the device image has format %u, and this runtime reads format %d; build all parts "
             "of the program with one version of omp2ptx",
             image->version, OMP2PTX_IMAGE_VERSION);
}

/* How well a code suits a device: higher is better, and 0 means that it cannot run there. */
static int suitability(const struct omp2ptx_code *code, int capability)
{
    if (code->exact ? code->capability != capability : code->capability > capability)
        return 0;
    int newness = 2 * code->capability + (code->exact != 0);
    if (code->kind == OMP2PTX_CODE_PTX)
        return newness;
    bool compatible = code->kind == OMP2PTX_CODE_CUBIN && !driver.simulated &&
                      code->capability / 10 == capability / 10;
    return compatible ? 4 * UINT16_MAX + newness : 0;
}

/* The best code that is less suitable than `ceiling`, or null. */
static const struct omp2ptx_code *best_code(const struct omp2ptx_image *image, int capability,
                                            int ceiling)
{
    const struct omp2ptx_code *best = NULL;
    int best_score = 0;
    for (size_t i = 0; i < image->code_count; i++) {
        int score = suitability(&image->codes[i], capability);
        if (score > best_score && score < ceiling) {
            best = &image->codes[i];
            best_score = score;
        }
    }
    return best;
}

static const char *code_name(const struct omp2ptx_code *code, char *text, size_t size)
{
    snprintf(text, size, "sm_%u%s %s", code->capability, code->exact ? "a" : "",
             code->kind == OMP2PTX_CODE_PTX ? "PTX" : "cubin");
    return text;
}

static _Noreturn void fail_without_code(const struct omp2ptx_image *image,
                                        const struct device *device)
{
    char gpu[256], name[32], held[512] = "";
    for (size_t i = 0, length = 0; i < image->code_count && length + 40 < sizeof held; i++)
        length += (size_t)snprintf(held + length, sizeof held - length, "%s%s", i ? ", " : "",
                                   code_name(&image->codes[i], name, sizeof name));
    DRIVER(cuDeviceGetName, gpu, sizeof gpu, device->handle);
    fail("%s %d (%s, sm_%d) can run none of this program's device code, which is: %s", driver.kind,
         device->number, gpu, device->capability, held);
}

static CUresult try_load(struct device *device, CUmodule *module, const char *code, bool with_lines,
                         char *log)
{
    int options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                     CU_JIT_GENERATE_LINE_INFO};
    for (bool trimmed = false;; trimmed = true) {
        void *values[] = {log, (void *)(uintptr_t)JIT_LOG_SIZE, (void *)(uintptr_t)1};
        log[0] = '\0';
        CUresult result = driver.cuModuleLoadDataEx(module, code, 2 + with_lines, options, values);
        if (result != CUDA_ERROR_OUT_OF_MEMORY || trimmed)
            return result;
        pool_trim(&device->pool);
    }
}

/* As omp2ptx/families.py has it. */
static unsigned family_of(const struct omp2ptx_code *code)
{
    if (code->capability < 80)
        return OMP2PTX_FAMILY_TURING;
    if (code->capability == 90)
        return OMP2PTX_FAMILY_HOPPER;
    return code->capability == 100 && code->exact ? OMP2PTX_FAMILY_BLACKWELL
                                                  : OMP2PTX_FAMILY_AMPERE;
}

static struct module load_best_code(struct device *device, const struct omp2ptx_image *image)
{
    const struct omp2ptx_code *code = best_code(image, device->capability, INT_MAX);
    if (!code)
        fail_without_code(image, device);
    for (;;) {
        struct module module = {NULL, code_bytes(image, code), code->size, family_of(code), false};
        char log[JIT_LOG_SIZE + 1] = "", what[64], name[32], next_name[32], why[256];
        bool with_lines = code->kind == OMP2PTX_CODE_PTX && image->flags & OMP2PTX_IMAGE_HAS_LINES;
        CUresult result = try_load(device, &module.handle, module.code, with_lines, log);
        if (result == CUDA_SUCCESS)
            return module;
        if (result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
            snprintf(log, sizeof log, "the NVIDIA driver is too old for this code; update it");
        snprintf(what, sizeof what, "loading the %s", code_name(code, name, sizeof name));
        code = best_code(image, device->capability, suitability(code, device->capability));
        if (!code || driver.simulated)
            driver_fail(result, what, log);
        warn_once("%s failed: %s; trying the %s%s%s", what, driver_explain(result, why, sizeof why),
                  code_name(code, next_name, sizeof next_name), log[0] ? "\n" : "", log);
    }
}

/* The driver refuses once a kernel has used the heap. What it has may be enough, so go on. Another
 * library may have asked for more, which only the user's own `setting` takes away. */
static void raise_limit(struct device *device, int limit, size_t setting, size_t usual,
                        const char *name)
{
    char why[256];
    size_t size = setting ? setting : usual, present = 0;
    if (!setting && driver.cuCtxGetLimit && !driver.cuCtxGetLimit(&present, limit) &&
        present >= size)
        return;
    pool_trim(&device->pool);
    CUresult result = driver.cuCtxSetLimit(limit, size);
    if (result != CUDA_SUCCESS)
        warn_once("cannot set the device's %s to %zu bytes: %s", name, size,
                  driver_explain(result, why, sizeof why));
}

/* Both take memory from the program, the stack for every resident thread, so only on demand. */
static void raise_limits(struct device *device, unsigned image_flags)
{
    unsigned wanted = image_flags & ~device->raised_limits;
    if (wanted & OMP2PTX_IMAGE_USES_HEAP) {
        size_t free_bytes, total_bytes;
        DRIVER(cuMemGetInfo_v2, &free_bytes, &total_bytes);
        size_t size = total_bytes / 8 < DEFAULT_HEAP_SIZE ? total_bytes / 8 : DEFAULT_HEAP_SIZE;
        raise_limit(device, CU_LIMIT_MALLOC_HEAP_SIZE, settings()->heap_size, size, "heap");
    }
    if (wanted & OMP2PTX_IMAGE_USES_STACK)
        raise_limit(device, CU_LIMIT_STACK_SIZE, settings()->stack_size, DEFAULT_STACK_SIZE,
                    "stack");
    device->raised_limits |= wanted;
}

/* PTX and cubins both spell their symbols out. Asking the driver for an absent one is harmless,
 * but compute-sanitizer would count it among the program's errors. */
static bool mentions(const struct module *module, const char *symbol)
{
    size_t length = strlen(symbol);
    const char *next = module->code, *end = next + module->code_size;
    while ((next = memmem(next, (size_t)(end - next), symbol, length)))
        if ((next += length) == end || !(isalnum((unsigned char)*next) || *next == '_'))
            return true;
    return false;
}

bool module_find_global(const struct module *module, const char *symbol, CUdeviceptr *address,
                        size_t *size)
{
    if (!mentions(module, symbol))
        return false;
    CUresult result = driver.cuModuleGetGlobal_v2(address, size, module->handle, symbol);
    if (result == CUDA_ERROR_NOT_FOUND)
        return false;
    driver_check(result, "cuModuleGetGlobal");
    return true;
}

static void store_device_facts(struct stream *stream, const struct module *module)
{
    const struct device *device = stream->device;
    struct omp2ptx_device_facts facts = {device->number, devices_found(), device->multiprocessors};
    struct transfer transfer = {.host = (uintptr_t)&facts};
    if (!module_find_global(module, "__omp2ptx_device", &transfer.device, &transfer.size))
        return;
    if (transfer.size > sizeof facts)
        transfer.size = sizeof facts;
    transfer_queue(stream, TO_DEVICE, &transfer);
    transfer_wait(stream);
}

/* Stores the initial values that PTX cannot state, such as a variable's own address. */
static void run_initializers(struct stream *stream, const struct module *module)
{
    static const char symbol[] = "__omp2ptx_initialize";
    if (!mentions(module, symbol))
        return;
    CUfunction kernel;
    CUresult result = driver.cuModuleGetFunction(&kernel, module->handle, symbol);
    if (result == CUDA_ERROR_NOT_FOUND)
        return;
    driver_check(result, "cuModuleGetFunction");
    DRIVER(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, stream->handle, NULL, NULL);
    stream->ran_kernel = true;
    stream_synchronize(stream);
}

struct module module_load(struct stream *stream, const struct omp2ptx_image *image)
{
    check_image(image);
    raise_limits(stream->device, image->flags);
    struct module module = load_best_code(stream->device, image);
    module.prints = mentions(&module, "vprintf");
    store_device_facts(stream, &module);
    run_initializers(stream, &module);
    return module;
}

/* A context that has faulted refuses everything, and that fault has been reported. */
void module_unload(struct device *device, CUmodule module)
{
    CUcontext previous = NULL;
    driver.cuCtxGetCurrent(&previous);
    driver.cuCtxSetCurrent(device->context);
    driver.cuModuleUnload(module);
    driver.cuCtxSetCurrent(previous);
}
