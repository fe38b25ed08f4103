/* The folder that omp2ptx/cache.py prefers for the cache. */
#ifndef OMP2PTX_CACHE_FOLDER_H
#define OMP2PTX_CACHE_FOLDER_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* False if the environment names none. The folder may not exist. */
static inline bool cache_folder(char *path, size_t size)
{
    const char *named = getenv("OMP2PTX_CACHE"), *base = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (named && *named)
        snprintf(path, size, "%s", named);
    else if (base && *base == '/')
        snprintf(path, size, "%s/omp2ptx", base);
    else if (home && *home)
        snprintf(path, size, "%s/.cache/omp2ptx", home);
    else
        return false;
    return true;
}

#endif
