/* Modules: their variables, their kernels, and each kernel's shared memory. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launch.h"

enum {
    SHARED_START = 1024, /* as on a GPU, which some compilers count on for alignment */
    SHARED_GAP = 256,    /* between shared variables; a whole number of rows of banks */
    DEFAULT_SHARED_BYTES = 48 << 10
};

static unsigned char *variable_bytes(CUmodule module, word index)
{
    return find_allocation(module->addresses[index])->storage.bytes;
}

static bool create_variables(CUmodule module)
{
    const struct module_entry *entry = module->entry;
    for (word i = 0; i < entry->variable_count; i++) {
        const struct variable_entry *variable = &entry->variables[i];
        if (variable->space == SPACE_SHARED)
            continue;
        struct allocation *allocation = create_allocation(
            module->context, variable->size, variable->space == SPACE_CONST ? CONSTANT : VARIABLE);
        if (!allocation)
            return false;
        module->addresses[i] = allocation->begin;
        allocation->name = intern(variable->name);
        allocation->written = true;
        memset(allocation->storage.bytes, 0, variable->size);
        memcpy(allocation->storage.bytes, variable->initial, variable->initial_size);
        if (allocation->storage.defined)
            memset(allocation->storage.defined, 0xff, variable->size);
    }
    for (word i = 0; i < entry->relocation_count; i++) {
        const struct relocation_entry *relocation = &entry->relocations[i];
        unsigned char *place = variable_bytes(module, relocation->variable) + relocation->offset;
        word value;
        memcpy(&value, place, sizeof value);
        value += module->addresses[relocation->target];
        memcpy(place, &value, sizeof value);
    }
    return true;
}

static void lay_out_shared_memory(CUfunction kernel)
{
    const struct variable_entry *variables = kernel->module->entry->variables;
    const int64_t *reached = kernel->entry->shared;
    size_t count = 0;
    while (reached[count] >= 0)
        count++;
    kernel->shared = allocate_zeroed((count + 1) * sizeof *kernel->shared);
    struct shared_variable dynamic = {.name = "dynamic shared memory"};
    word end = SHARED_START - SHARED_GAP, dynamic_alignment = 16;
    for (size_t i = 0; i < count; i++) {
        const struct variable_entry *variable = &variables[reached[i]];
        if (variable->dynamic) {
            dynamic.name = variable->name;
            if (variable->alignment > dynamic_alignment)
                dynamic_alignment = variable->alignment;
            continue;
        }
        word begin = kernel->symbols[reached[i]] = round_up(end + SHARED_GAP, variable->alignment);
        end = begin + variable->size;
        kernel->shared[kernel->shared_count++] =
            (struct shared_variable){variable->name, begin, end};
        kernel->static_shared_bytes += variable->size;
    }
    dynamic.begin = dynamic.end = round_up(end + SHARED_GAP, dynamic_alignment);
    kernel->shared[kernel->shared_count++] = dynamic;
    for (size_t i = 0; i < count; i++)
        if (variables[reached[i]].dynamic)
            kernel->symbols[reached[i]] = dynamic.begin;
}

static CUresult prepare_kernel(CUmodule module, word index)
{
    CUfunction kernel = &module->kernels[index];
    size_t table_size = module->entry->variable_count * sizeof(word);
    kernel->module = module;
    kernel->entry = &module->entry->kernels[index];
    kernel->symbols = memcpy(allocate_zeroed(table_size), module->addresses, table_size);
    lay_out_shared_memory(kernel);
    if (kernel->static_shared_bytes > DEFAULT_SHARED_BYTES)
        return refuse(CUDA_ERROR_INVALID_PTX,
                      "%s uses %u bytes of static shared memory; a GPU has %d", kernel->entry->name,
                      kernel->static_shared_bytes, DEFAULT_SHARED_BYTES);
    kernel->max_dynamic_bytes = DEFAULT_SHARED_BYTES - kernel->static_shared_bytes;
    return CUDA_SUCCESS;
}

static CUresult instantiate(CUmodule module)
{
    const struct module_entry *entry = module->entry = dlsym(module->library, "sim_module");
    word capability = module->context->options.capability;
    module->addresses = allocate_zeroed(entry->variable_count * sizeof(word));
    module->kernels = allocate_zeroed(entry->kernel_count * sizeof *module->kernels);
    if (entry->exact ? entry->capability != capability : entry->capability > capability)
        return refuse(CUDA_ERROR_INVALID_PTX,
                      "the PTX is for sm_%lu%s and the simulated device is sm_%lu; add arch=sm_%lu "
                      "to its options",
                      entry->capability, entry->exact ? "a" : "", capability, entry->capability);
    if (!create_variables(module))
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = CUDA_SUCCESS;
    for (word i = 0; i < entry->kernel_count && !status; i++)
        status = prepare_kernel(module, i);
    return status;
}

static uint64_t module_count;

static CUresult load_module(CUmodule *result, const char *code)
{
    CUcontext context = current_context();
    CUresult status = context_status(context);
    if (status)
        return status;
    if (!strncmp(code, "\177ELF", 4))
        return refuse(CUDA_ERROR_INVALID_IMAGE, "the simulator runs PTX, not cubins");
    struct text complaint = {0};
    void *library = open_translation(code, &context->options, &complaint);
    if (!library)
        status = refuse(CUDA_ERROR_INVALID_PTX, "%s", complaint.data);
    free(complaint.data);
    if (status)
        return status;
    CUmodule module = allocate_zeroed(sizeof *module);
    module->context = context;
    module->serial = __atomic_add_fetch(&module_count, 1, __ATOMIC_RELAXED);
    module->library = library;
    if ((status = instantiate(module)))
        cuModuleUnload(module);
    else
        *result = module;
    return status;
}

EXPORT const char *omp2ptxSimReport(void);

CUresult cuModuleLoadDataEx(CUmodule *module, const void *code, unsigned option_count, int *options,
                            void **values)
{
    CUresult status = load_module(module, code);
    char *log = NULL;
    size_t log_size = 0;
    for (unsigned i = 0; i < option_count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
            log = values[i];
        else if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            log_size = (unsigned)(size_t)values[i];
    }
    if (log && log_size)
        snprintf(log, log_size, "%s", status && omp2ptxSimReport() ? omp2ptxSimReport() : "");
    return status;
}

CUresult cuModuleUnload(CUmodule module)
{
    for (word i = 0; i < module->entry->variable_count; i++)
        if (module->addresses[i])
            release_allocation(find_allocation(module->addresses[i]));
    for (word i = 0; i < module->entry->kernel_count; i++) {
        free(module->kernels[i].symbols);
        free(module->kernels[i].shared);
    }
    dlclose(module->library);
    free(module->kernels);
    free(module->addresses);
    free(module);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    for (word i = 0; i < module->entry->kernel_count; i++)
        if (!strcmp(module->entry->kernels[i].name, name)) {
            *function = &module->kernels[i];
            return CUDA_SUCCESS;
        }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    for (word i = 0; i < module->entry->variable_count; i++) {
        const struct variable_entry *variable = &module->entry->variables[i];
        if (variable->space == SPACE_SHARED || strcmp(variable->symbol, name))
            continue;
        if (address)
            *address = module->addresses[i];
        if (size)
            *size = variable->size;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

unsigned max_block_threads(CUfunction kernel)
{
    word bound = kernel->entry->max_threads;
    return bound && bound < MAX_BLOCK_THREADS ? bound : MAX_BLOCK_THREADS;
}

CUresult cuFuncGetAttribute(int *value, int attribute, CUfunction kernel)
{
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
        *value = max_block_threads(kernel);
    else if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        *value = kernel->max_dynamic_bytes;
    else
        return refuse(CUDA_ERROR_INVALID_VALUE, "the simulator has no attribute %d", attribute);
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction kernel, int attribute, int value)
{
    unsigned available = kernel->module->context->limits->shared_bytes;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        return refuse(CUDA_ERROR_INVALID_VALUE, "the simulator cannot set attribute %d", attribute);
    if (value < 0 || value + kernel->static_shared_bytes > available)
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s asks for %d bytes of shared memory, of %u",
                      kernel->entry->name, value + kernel->static_shared_bytes, available);
    kernel->max_dynamic_bytes = value;
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction kernel, int threads,
                                                     size_t shared_bytes)
{
    const struct limits *limits = kernel->module->context->limits;
    if (threads <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    size_t shared = shared_bytes + kernel->static_shared_bytes;
    size_t count = limits->threads / round_up(threads, WARP_SIZE);
    if (count > limits->blocks)
        count = limits->blocks;
    if (shared && count > limits->shared_bytes / shared)
        count = limits->shared_bytes / shared;
    *blocks = (unsigned)threads > max_block_threads(kernel) ? 0 : count;
    return CUDA_SUCCESS;
}
