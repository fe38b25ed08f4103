/* The newer routines of the host's OpenMP runtime, found by name.
 *
 * A library may be opened in a process that has an old libgomp (PyTorch's) or libomp in its place
 * (conda's). Linked to these routines, it would not open there; or it would take them from a second
 * runtime, which knows nothing of the first one's threads. So its link sends gcc's calls here by
 * --wrap, and only a region that runs on the host needs them. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

#include "stubs.h"

static pthread_once_t searched = PTHREAD_ONCE_INIT;
static const char *runtime_path = "unknown";
static int (*max_teams)(void), (*teams_thread_limit)(void);
static bool (*teams)(unsigned, unsigned, unsigned, bool);
static void (*target)(int, void (*)(void *), size_t, void **, size_t *, unsigned short *, unsigned,
                      void **, void **);

/* In the runtime that the older routines are bound to. */
static void search(void)
{
    Dl_info bound;
    if (!dladdr((void *)omp_get_default_device_, &bound))
        return;
    void *runtime = dlopen(runtime_path = bound.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (!runtime)
        return;
    *(void **)&max_teams = dlsym(runtime, "omp_get_max_teams");
    *(void **)&teams_thread_limit = dlsym(runtime, "omp_get_teams_thread_limit");
    *(void **)&teams = dlsym(runtime, "GOMP_teams4");
    *(void **)&target = dlsym(runtime, "GOMP_target_ext");
    dlclose(runtime);
}

int __omp2ptx_max_teams(void)
{
    pthread_once(&searched, search);
    return max_teams ? max_teams() : 0;
}

int __omp2ptx_teams_thread_limit(void)
{
    pthread_once(&searched, search);
    return teams_thread_limit ? teams_thread_limit() : 0;
}

static void refuse(const char *lack)
{
    char text[4400];
    snprintf(text, sizeof text,
             "a region cannot run on the host, as this process's OpenMP runtime (%s) lacks %s; "
             "from Python, open the library with omp2ptx.load",
             runtime_path, lack);
    __omp2ptx_library()->fail(NULL, text);
}

void __wrap_GOMP_target_ext(int device, void (*body)(void *), size_t count, void **addresses,
                            size_t *sizes, unsigned short *kinds, unsigned flags,
                            void **dependences, void **arguments)
{
    pthread_once(&searched, search);
    if (target)
        target(device, body, count, addresses, sizes, kinds, flags, dependences, arguments);
    else
        refuse("GOMP_target_ext");
}

bool __wrap_GOMP_teams4(unsigned least, unsigned most, unsigned thread_limit, bool is_first)
{
    pthread_once(&searched, search);
    if (!teams)
        refuse("GOMP_teams4");
    return teams && teams(least, most, thread_limit, is_first);
}
