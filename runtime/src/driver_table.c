#include "driver_table.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "failure.h"

struct driver driver;

const char *driver_explain(CUresult result, char *text, size_t size)
{
    const char *name = NULL, *words = NULL;
    if (driver.cuGetErrorName(result, &name) == CUDA_SUCCESS && name &&
        driver.cuGetErrorString(result, &words) == CUDA_SUCCESS && words)
        snprintf(text, size, "%s (%s)", words, name);
    else
        snprintf(text, size, "error %d", result);
    return text;
}

void driver_fail(CUresult result, const char *what, const char *detail)
{
    char text[256];
    const char *report = driver.report ? driver.report() : NULL;
    if (report && *report)
        detail = report;
    int length = (int)strlen(detail);
    while (length > 0 && detail[length - 1] == '\n')
        length--;
    fail("%s failed: %s%s%.*s", what, driver_explain(result, text, sizeof text),
         length > 0 ? "\n" : "", length, detail);
}

/* Returns the name of an entry point that the library lacks, or null. */
static const char *bind_entry_points(void *library)
{
#define BIND_ENTRY_POINT(name, parameters)                              \
    if (!(driver.name = (CUresult(*) parameters)dlsym(library, #name))) \
        return #name;
    DRIVER_ENTRY_POINTS(BIND_ENTRY_POINT)
#undef BIND_ENTRY_POINT
#define BIND_IF_THERE(name, parameters) driver.name = (CUresult(*) parameters)dlsym(library, #name);
    OPTIONAL_DRIVER_ENTRY_POINTS(BIND_IF_THERE)
#undef BIND_IF_THERE
    return NULL;
}

static int start(void *library, const char *title, char *why, size_t why_size)
{
    const char *missing = bind_entry_points(library);
    if (missing) {
        snprintf(why, why_size, "%s is too old: it lacks %s", title, missing);
        return 0;
    }
    int count = 0;
    CUresult result = driver.cuInit(0);
    if (result == CUDA_SUCCESS)
        result = driver.cuDeviceGetCount(&count);
    if (result != CUDA_SUCCESS) {
        char text[256];
        const char *report = driver.report ? driver.report() : NULL;
        snprintf(why, why_size, "%s did not start: %s", title,
                 report && *report ? report : driver_explain(result, text, sizeof text));
        return 0;
    }
    if (count == 0)
        snprintf(why, why_size, "%s found no device", title);
    return count;
}

int driver_open_cuda(char *why, size_t why_size)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        snprintf(why, why_size, "there is no NVIDIA driver (%s)", dlerror());
        return 0;
    }
    driver.kind = "cuda";
    return start(library, "the NVIDIA driver", why, why_size);
}

int driver_open_simulator(const struct omp2ptx_image *image, char *why, size_t why_size)
{
    void *library = omp2ptx_open_simulator(image, why, why_size);
    if (!library)
        return 0;
    driver.kind = "sim";
    driver.simulated = true;
    driver.describe_memory =
        (omp2ptx_sim_describe_memory *)dlsym(library, "omp2ptxSimDescribeMemory");
    driver.describe_launch =
        (omp2ptx_sim_describe_launch *)dlsym(library, "omp2ptxSimDescribeLaunch");
    driver.report = (omp2ptx_sim_report *)dlsym(library, "omp2ptxSimReport");
    return start(library, "the simulator", why, why_size);
}
