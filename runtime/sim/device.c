/* Devices, their contexts and their errors. */
#include "device.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "memory.h"

enum { MAX_DEVICES = 16, DEFAULT_HEAP_BYTES = 8 << 20 };

static struct CUctx_st devices[MAX_DEVICES];
static int device_count;
static struct text start_complaint;
static pthread_mutex_t fault_lock = PTHREAD_MUTEX_INITIALIZER;

static __thread CUcontext current;
static __thread char refusal[4096];

unsigned long device_activity;

static const struct error {
    CUresult result;
    const char *name, *text;
} errors[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {SIM_ERROR_INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {CUDA_ERROR_INVALID_IMAGE, "CUDA_ERROR_INVALID_IMAGE", "device kernel image is invalid"},
    {SIM_ERROR_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {CUDA_ERROR_INVALID_PTX, "CUDA_ERROR_INVALID_PTX", "the PTX could not be translated"},
    {CUDA_ERROR_INVALID_HANDLE, "CUDA_ERROR_INVALID_HANDLE", "invalid resource handle"},
    {CUDA_ERROR_NOT_READY, "CUDA_ERROR_NOT_READY", "device not ready"},
    {CUDA_ERROR_NOT_FOUND, "CUDA_ERROR_NOT_FOUND", "named symbol not found"},
    {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access"},
    {SIM_ERROR_OUT_OF_RESOURCES, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", "too many resources"},
    {CUDA_ERROR_ASSERT, "CUDA_ERROR_ASSERT", "device-side assert triggered"},
    {SIM_ERROR_MISALIGNED_ADDRESS, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
    {CUDA_ERROR_LAUNCH_FAILED, "CUDA_ERROR_LAUNCH_FAILED", "the kernel failed"},
    {SIM_ERROR_NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
    {SIM_ERROR_INVALID_CLUSTER_SIZE, "CUDA_ERROR_INVALID_CLUSTER_SIZE", "invalid cluster size"},
};

static const struct error *find_error(CUresult result)
{
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].result == result)
            return &errors[i];
    return NULL;
}

CUresult cuGetErrorName(CUresult result, const char **name)
{
    const struct error *error = find_error(result);
    *name = error ? error->name : NULL;
    return error ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult result, const char **text)
{
    const struct error *error = find_error(result);
    *text = error ? error->text : NULL;
    return error ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult refuse(CUresult result, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(refusal, sizeof refusal, format, arguments);
    va_end(arguments);
    return result;
}

void context_fault(CUcontext context, CUresult result, struct text *report)
{
    pthread_mutex_lock(&fault_lock);
    if (context->fault) {
        free(report->data);
    } else {
        context->fault_report = report->data;
        __atomic_store_n(&context->fault, result, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&fault_lock);
}

CUresult context_status(CUcontext context)
{
    refusal[0] = 0;
    if (!context)
        return SIM_ERROR_INVALID_CONTEXT;
    return __atomic_load_n(&context->fault, __ATOMIC_ACQUIRE);
}

EXPORT const char *omp2ptxSimReport(void)
{
    if (current && __atomic_load_n(&current->fault, __ATOMIC_ACQUIRE))
        return current->fault_report;
    return refusal[0] ? refusal : NULL;
}

static void start_context(CUcontext context, int number, const struct options *options)
{
    context->number = number;
    context->options = *options;
    context->limits = find_limits(options->capability);
    context->heap_limit = DEFAULT_HEAP_BYTES;
    context->default_stream = create_stream(context);
}

static void print_all_statistics(void)
{
    for (int i = 0; i < device_count; i++)
        print_statistics(&devices[i]);
}

static void start_devices(void)
{
    const char *words = getenv("OMP2PTX_SIM"), *count_text = getenv("OMP2PTX_SIM_DEVICES");
    struct options options;
    struct text complaint = {0};
    if (!parse_options(words ? words : "", &options, &complaint)) {
        text_add(&start_complaint, "OMP2PTX_SIM: %s", complaint.data);
        free(complaint.data);
        return;
    }
    char *end = "";
    long count = count_text && *count_text ? strtol(count_text, &end, 10) : 1;
    if (*end || count < 1 || count > MAX_DEVICES) {
        text_add(&start_complaint, "OMP2PTX_SIM_DEVICES is '%s'; it must be from 1 to %d",
                 count_text, MAX_DEVICES);
        return;
    }
    for (int i = 0; i < count; i++)
        start_context(&devices[i], i, &options);
    device_count = count;
    if (options.stats)
        atexit(print_all_statistics);
}

CUresult cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    pthread_once(&once, start_devices);
    if (start_complaint.data)
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s", start_complaint.data);
    return start_memory();
}

/* A device of the caller's own, with its own options: what the Python API runs on. */
EXPORT CUresult omp2ptxSimCreateDevice(CUcontext *context, const char *words)
{
    struct options options;
    struct text complaint = {0};
    current = NULL;
    if (!parse_options(words, &options, &complaint)) {
        refuse(CUDA_ERROR_INVALID_VALUE, "%s", complaint.data);
        free(complaint.data);
        return CUDA_ERROR_INVALID_VALUE;
    }
    *context = allocate_zeroed(sizeof **context);
    start_context(*context, 0, &options);
    return start_memory();
}

EXPORT CUresult omp2ptxSimDestroyDevice(CUcontext context)
{
    destroy_stream(context->default_stream);
    print_statistics(context);
    release_all_allocations(context);
    if (current == context)
        current = NULL;
    free(context->fault_report);
    free(context);
    return CUDA_SUCCESS;
}

static bool is_device(CUdevice device)
{
    return device >= 0 && device < device_count;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return is_device(ordinal) ? CUDA_SUCCESS : SIM_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    if (!is_device(device))
        return SIM_ERROR_INVALID_DEVICE;
    snprintf(name, size, "omp2ptx PTX simulator");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, int attribute, CUdevice device)
{
    if (!is_device(device))
        return SIM_ERROR_INVALID_DEVICE;
    const struct options *options = &devices[device].options;
    const long attributes[][2] = {
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, MULTIPROCESSORS},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, options->capability / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, options->capability % 10},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, options->pageable},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
         devices[device].limits->shared_bytes},
    };
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        if (attributes[i][0] == attribute) {
            *value = attributes[i][1];
            return CUDA_SUCCESS;
        }
    return refuse(CUDA_ERROR_INVALID_VALUE, "the simulator has no device attribute %d", attribute);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (!is_device(device))
        return SIM_ERROR_INVALID_DEVICE;
    *context = &devices[device];
    return CUDA_SUCCESS;
}

CUcontext current_context(void)
{
    return current;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, int limit)
{
    CUresult status = context_status(current);
    if (status)
        return status;
    if (limit != CU_LIMIT_MALLOC_HEAP_SIZE && limit != CU_LIMIT_STACK_SIZE)
        return refuse(CUDA_ERROR_INVALID_VALUE, "the simulator has no limit %d", limit);
    *value = limit == CU_LIMIT_STACK_SIZE ? 512 << 10 : current->heap_limit;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(int limit, size_t value)
{
    CUresult status = context_status(current);
    if (status)
        return status;
    if (limit == CU_LIMIT_MALLOC_HEAP_SIZE)
        current->heap_limit = value;
    else if (limit != CU_LIMIT_STACK_SIZE) /* threads always have a GPU's largest stack */
        return refuse(CUDA_ERROR_INVALID_VALUE, "the simulator has no limit %d", limit);
    return CUDA_SUCCESS;
}
