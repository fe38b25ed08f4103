#define _GNU_SOURCE
#include "fake_driver.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "driver.h"

#define DECLARE(name, parameters) CUresult name parameters;
DRIVER_ENTRY_POINTS(DECLARE)

enum { HEADER = 256, QUEUE_LENGTH = 64, MAX_PINNED = 256 };
enum { INVALID_CONTEXT = 201, UNKNOWN_ERROR = 999 };

struct CUstream_st {
    CUDA_MEMCPY2D queue[QUEUE_LENGTH];
    int length;
    CUresult fault;
};

struct CUevent_st {
    double milliseconds;
};

struct fake_counters fake_counters;
static _Thread_local CUcontext current;
const char *_Atomic fake_failing;
_Atomic long fake_failing_call;
void (*fake_while_loading)(void);
static size_t memory_size;

static struct {
    _Atomic uintptr_t begin, end;
} pinned[MAX_PINNED];
static _Atomic int pinned_count;

/* Relaxed, so that it orders nothing that ThreadSanitizer should see as a race. */
static int fails(const char *name)
{
    const char *failing = atomic_load_explicit(&fake_failing, memory_order_relaxed);
    long call = atomic_fetch_add_explicit(&fake_counters.calls, 1, memory_order_relaxed) + 1;
    return (failing && strcmp(failing, name) == 0) ||
           call == atomic_load_explicit(&fake_failing_call, memory_order_relaxed);
}

static CUresult refuse(CUresult why)
{
    fake_counters.refusals++;
    return why;
}

#define MAY_FAIL         \
    if (fails(__func__)) \
    return UNKNOWN_ERROR
#define NEEDS_CONTEXT \
    MAY_FAIL;         \
    if (!current)     \
    return INVALID_CONTEXT

static long setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    return text ? atol(text) : otherwise;
}

int fake_current_device(void)
{
    return (int)(uintptr_t)current - 1;
}

CUresult cuInit(unsigned flags)
{
    fake_failing = getenv("FAKE_FAIL");
    memory_size = setting("FAKE_MEMORY", 16L << 30);
    MAY_FAIL;
    return setting("FAKE_DEVICES", 1) > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    *name = error == CUDA_ERROR_NO_DEVICE         ? "CUDA_ERROR_NO_DEVICE"
            : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
                                                  : "CUDA_ERROR_UNKNOWN";
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = "a fake error";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    MAY_FAIL;
    *count = setting("FAKE_DEVICES", 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    MAY_FAIL;
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    snprintf(name, size, "Fake GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device)
{
    MAY_FAIL;
    int capability = setting("FAKE_CAPABILITY", 90);
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = capability / 10;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        *value = capability % 10;
    else if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *value = FAKE_MULTIPROCESSORS;
    else if (attribute == CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        *value = 227 << 10;
    else
        *value = setting("FAKE_UNIFIED", 0);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    MAY_FAIL;
    *context = (CUcontext)(uintptr_t)(device + 1);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    MAY_FAIL;
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    MAY_FAIL;
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(int limit, size_t value)
{
    NEEDS_CONTEXT;
    if (setting("FAKE_TRACE", 0))
        printf("%s %zu\n", limit == CU_LIMIT_STACK_SIZE ? "stack" : "heap", value);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, int limit)
{
    NEEDS_CONTEXT;
    *value = setting("FAKE_LIMITS", 0);
    return CUDA_SUCCESS;
}

/* Code that begins with "bad" or "late" is rejected. */
CUresult cuModuleLoadDataEx(CUmodule *module, const void *code, unsigned option_count, int *options,
                            void **values)
{
    NEEDS_CONTEXT;
    if (setting("FAKE_TRACE", 0))
        printf("load %s\n", (const char *)code);
    if (strncmp(code, "bad", 3) == 0) {
        snprintf(values[0], (size_t)values[1], "line 1: the JIT objects");
        return CUDA_ERROR_INVALID_PTX;
    }
    if (strncmp(code, "late", 4) == 0)
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (fake_while_loading)
        fake_while_loading();
    *module = (CUmodule)current;
    fake_counters.modules++;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module)
{
    NEEDS_CONTEXT;
    if (setting("FAKE_TRACE", 0))
        printf("unload\n");
    fake_counters.modules--;
    return CUDA_SUCCESS;
}

static void *device_symbol(const char *name)
{
    char symbol[256];
    snprintf(symbol, sizeof symbol, "device_%s", name);
    return dlsym(RTLD_DEFAULT, symbol);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    NEEDS_CONTEXT;
    return (*function = device_symbol(name)) ? CUDA_SUCCESS : refuse(CUDA_ERROR_NOT_FOUND);
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    NEEDS_CONTEXT;
    const struct fake_global *global = device_symbol(name);
    if (!global)
        return refuse(CUDA_ERROR_NOT_FOUND);
    *address = (uintptr_t)global->address;
    *size = global->size;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, int attribute, CUfunction function)
{
    NEEDS_CONTEXT;
    *value = FAKE_MAX_THREADS;
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, int attribute, int value)
{
    NEEDS_CONTEXT;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes)
{
    NEEDS_CONTEXT;
    *blocks = FAKE_RESIDENT_THREADS / threads;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    NEEDS_CONTEXT;
    *total_bytes = memory_size;
    *free_bytes = memory_size - fake_counters.bytes_in_use;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    NEEDS_CONTEXT;
    void *memory;
    if (fake_counters.bytes_in_use + size > memory_size ||
        posix_memalign(&memory, HEADER, HEADER + size) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memset(memory, 0xa5, HEADER + (size < 1 << 20 ? size : 1 << 20));
    *(size_t *)memory = size;
    *address = (uintptr_t)memory + HEADER;
    fake_counters.bytes_in_use += size;
    fake_counters.allocations++;
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    NEEDS_CONTEXT;
    fake_counters.bytes_in_use -= *(size_t *)(address - HEADER);
    free((void *)(address - HEADER));
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *address)
{
    free(address);
    return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
    NEEDS_CONTEXT;
    if (fake_counters.pinned_bytes + size > (size_t)setting("FAKE_PINNED", 1L << 40) ||
        posix_memalign(address, 4096, size) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    int slot = pinned_count++ % MAX_PINNED;
    pinned[slot].begin = (uintptr_t)*address;
    pinned[slot].end = (uintptr_t)*address + size;
    fake_counters.pinned_bytes += size;
    return CUDA_SUCCESS;
}

static int is_pinned(uintptr_t address)
{
    for (int i = 0; i < pinned_count && i < MAX_PINNED; i++)
        if (pinned[i].begin <= address && address < pinned[i].end)
            return 1;
    return 0;
}

static void note_host_end(const void *address, size_t size)
{
    if (!is_pinned((uintptr_t)address))
        fake_counters.pageable_bytes += size;
}

static void run_queue(CUstream stream)
{
    for (const CUDA_MEMCPY2D *copy = stream->queue; copy < stream->queue + stream->length; copy++) {
        char *to =
            copy->dstMemoryType == CU_MEMORYTYPE_HOST ? copy->dstHost : (void *)copy->dstDevice;
        const char *from =
            copy->srcMemoryType == CU_MEMORYTYPE_HOST ? copy->srcHost : (void *)copy->srcDevice;
        for (size_t row = 0; row < copy->Height; row++)
            memcpy(to + row * copy->dstPitch, from + row * copy->srcPitch, copy->WidthInBytes);
    }
    stream->length = 0;
}

static CUresult enqueue(CUstream stream, CUDA_MEMCPY2D copy)
{
    if (stream->length == QUEUE_LENGTH)
        run_queue(stream);
    stream->queue[stream->length++] = copy;
    fake_counters.copies++;
    return CUDA_SUCCESS;
}

static CUresult enqueue_linear(CUstream stream, CUdeviceptr to, CUdeviceptr from, size_t size)
{
    return enqueue(stream, (CUDA_MEMCPY2D){.dstDevice = to, .srcDevice = from,
                                           .WidthInBytes = size, .Height = 1});
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
    NEEDS_CONTEXT;
    note_host_end(from, size);
    return enqueue_linear(stream, to, (uintptr_t)from, size);
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    NEEDS_CONTEXT;
    note_host_end(to, size);
    return enqueue_linear(stream, (uintptr_t)to, from, size);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    NEEDS_CONTEXT;
    return enqueue_linear(stream, to, from, size);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size, CUstream stream)
{
    NEEDS_CONTEXT;
    return enqueue_linear(stream, to, from, size);
}

/* It knows only the type of pinned memory; CUDA too knows nothing of pageable memory. */
CUresult cuPointerGetAttribute(void *value, int attribute, CUdeviceptr address)
{
    if (attribute != CU_POINTER_ATTRIBUTE_MEMORY_TYPE || !is_pinned(address))
        return refuse(CUDA_ERROR_INVALID_VALUE);
    *(unsigned *)value = CU_MEMORYTYPE_HOST;
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, int *attributes, void **values, CUdeviceptr address)
{
    int asks_type = attributes[0] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    *(unsigned *)values[0] = asks_type && is_pinned(address) ? CU_MEMORYTYPE_HOST : 0;
    return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream)
{
    NEEDS_CONTEXT;
    if (copy->srcPitch < copy->WidthInBytes || copy->dstPitch < copy->WidthInBytes)
        return CUDA_ERROR_INVALID_VALUE;
    note_host_end(copy->srcHost ? copy->srcHost : copy->dstHost, copy->WidthInBytes * copy->Height);
    return enqueue(stream, *copy);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream)
{
    NEEDS_CONTEXT;
    run_queue(stream);
    memset((void *)to, value, size);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    NEEDS_CONTEXT;
    *stream = calloc(1, sizeof **stream);
    fake_counters.streams++;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    NEEDS_CONTEXT;
    run_queue(stream);
    fake_counters.waits++;
    CUresult fault = stream->fault;
    stream->fault = CUDA_SUCCESS;
    return fault;
}

CUresult cuStreamQuery(CUstream stream)
{
    NEEDS_CONTEXT;
    run_queue(stream);
    return stream->fault;
}

/* An event happens as it is recorded, so nothing ever waits for one. */
CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    NEEDS_CONTEXT;
    *event = calloc(1, sizeof **event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    NEEDS_CONTEXT;
    struct timespec now;
    run_queue(stream);
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->milliseconds = now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    MAY_FAIL;
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    MAY_FAIL;
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    NEEDS_CONTEXT;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    MAY_FAIL;
    *milliseconds = end->milliseconds - start->milliseconds;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    free(event);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **parameters, void **extra)
{
    NEEDS_CONTEXT;
    unsigned threads = block_x * block_y * block_z;
    if (!grid_x || !grid_y || !grid_z || grid_y > 65535 || grid_z > 65535 || block_z > 64 ||
        threads == 0 || threads > FAKE_MAX_THREADS)
        return CUDA_ERROR_INVALID_VALUE;
    run_queue(stream);
    stream->fault = ((fake_kernel *)function)(parameters);
    return CUDA_SUCCESS;
}
