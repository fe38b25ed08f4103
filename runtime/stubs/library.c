/* Embeds libomp2ptx, and loads it unless the process has a copy already. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stubs.h"

__asm__(".pushsection .rodata.omp2ptx_library, \"a\"\n"
        "__omp2ptx_library_begin:\n"
        ".incbin \"" OMP2PTX_LIBRARY_PATH "\"\n"
        "__omp2ptx_library_end:\n"
        ".popsection");

extern const char __omp2ptx_library_begin[] __attribute__((visibility("hidden")));
extern const char __omp2ptx_library_end[] __attribute__((visibility("hidden")));

static const struct omp2ptx_library *_Atomic library;

static bool write_library(int file)
{
    const char *next = __omp2ptx_library_begin;
    while (next < __omp2ptx_library_end) {
        ssize_t written = write(file, next, (size_t)(__omp2ptx_library_end - next));
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            next += written;
    }
    return true;
}

/* The dynamic loader matches by soname, so every binary finds the first copy that was loaded. */
static const struct omp2ptx_library *find_loaded(void)
{
    void *handle = dlopen(OMP2PTX_SONAME, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    return handle ? dlsym(handle, "omp2ptx_library") : NULL;
}

static const struct omp2ptx_library *load(int file, const char *path, char *why, size_t why_size)
{
    if (file < 0 || !write_library(file)) {
        snprintf(why, why_size, "%s: %s", path, strerror(errno));
        return NULL;
    }
    if (!dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)) {
        snprintf(why, why_size, "%s", dlerror());
        return NULL;
    }
    return find_loaded();
}

static const struct omp2ptx_library *load_from_memory(char *why, size_t why_size)
{
    /* A debugger opens this path too, and under "self" it would read a file of its own. */
    char path[64], process[24] = "";
    bool numbered = readlink("/proc/self", process, sizeof process - 1) > 0;
    int file = memfd_create(OMP2PTX_SONAME, MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/%s/fd/%d", numbered ? process : "self", file);
    const struct omp2ptx_library *found = load(file, path, why, why_size);
    /* It stays open: the loader would take a later file with this number for the same library. */
    if (!found && file >= 0)
        close(file);
    return found;
}

static const struct omp2ptx_library *load_from_temporary_file(char *why, size_t why_size)
{
    char path[PATH_MAX];
    const char *folder = secure_getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/libomp2ptx-XXXXXX", folder && *folder ? folder : "/tmp");
    int file = mkostemp(path, O_CLOEXEC);
    const struct omp2ptx_library *found = load(file, path, why, why_size);
    if (file >= 0) {
        unlink(path);
        close(file);
    }
    return found;
}

static const struct omp2ptx_library *open_library(void)
{
    char why[PATH_MAX + 256] = "it lacks its table of entry points";
    const struct omp2ptx_library *found = find_loaded();
    if (!found)
        found = load_from_memory(why, sizeof why);
    if (!found)
        found = load_from_temporary_file(why, sizeof why);
    if (!found) {
        fprintf(stderr, "omp2ptx: error: cannot load the runtime library: %s\n", why);
        exit(EXIT_FAILURE);
    }
    if (found->abi_version != OMP2PTX_ABI_VERSION ||
        found->size < offsetof(struct omp2ptx_library, family)) {
        fprintf(stderr,
                "omp2ptx: error: this process has loaded a runtime with interface %u.%u, and this "
                "code needs %u.%zu; build all its parts with one version of omp2ptx\n",
                found->abi_version, found->size, (unsigned)OMP2PTX_ABI_VERSION, sizeof *found);
        exit(EXIT_FAILURE);
    }
    return found;
}

const struct omp2ptx_library *__omp2ptx_library_if_used(void)
{
    return library;
}

/* Threads that race here find the same table, so there is no lock to order with the loader's. */
const struct omp2ptx_library *__omp2ptx_library(void)
{
    const struct omp2ptx_library *found = library;
    if (!found) {
        int saved_errno = errno;
        library = found = open_library();
        errno = saved_errno;
    }
    return found;
}
