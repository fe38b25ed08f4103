/* What libomp2ptx.so exports: one table for the stubs, and a few functions for embedders. */
#ifndef OMP2PTX_LIBRARY_H
#define OMP2PTX_LIBRARY_H

#include <stddef.h>

#include "omp2ptx_abi.h"
#include "omp2ptx_image.h"

#define OMP2PTX_SONAME "libomp2ptx.so.1"

/* OpenMP's omp_initial_device and omp_invalid_device. */
enum { OMP2PTX_HOST = -1, OMP2PTX_INVALID_DEVICE = -4 };

/* What the host's runtime keeps for a default device that was set to 0, where an unset one is the
 * MPI rank's own. */
enum { OMP2PTX_CHOSEN_ZERO = 0x7ffffffe };

/* From `select`, in a call from Python: the host, and the shim is asked to list the construct's
 * maps all the same, so that they can be held against the arrays that were passed. */
enum { OMP2PTX_HOST_WITH_MAPS = -2 };

/* An executable or shared library. Its stubs define one, and name it in their calls. */
struct omp2ptx_binary {
    const struct omp2ptx_image *image; /* null if it has no device code */
    unsigned requirements;             /* of all its units */
    void *loaded;                      /* the runtime's own; null at first */
};

/* Who runs a construct, and the host runtime's ICVs at that moment (0 where unset). */
struct omp2ptx_caller {
    struct omp2ptx_binary *binary;
    int max_teams;
    int teams_thread_limit;
};

enum { OMP2PTX_MAX_DIMENSIONS = 16 };

/* One side of a copy. A linear copy is a rectangle of one dimension. */
struct omp2ptx_region {
    void *address;
    int device;
    size_t offsets[OMP2PTX_MAX_DIMENSIONS];
    size_t dimensions[OMP2PTX_MAX_DIMENSIONS];
};

/* The work of omp_target_memcpy, omp_target_memset or one of their relatives. */
struct omp2ptx_copy {
    struct omp2ptx_region to, from; /* with a null `from.address`, `to` is filled with `value` */
    int value;
    int rank;
    size_t element_size;
    size_t volume[OMP2PTX_MAX_DIMENSIONS];
};

/* New members go at the end. Stubs accept any table of their own version, and look at its size
 * before they use a member that follows `survey`. */
struct omp2ptx_library {
    unsigned abi_version;
    unsigned size;

    void (*register_unit)(struct omp2ptx_binary *, const struct omp2ptx_unit *);
    void (*unregister)(struct omp2ptx_binary *);
    int (*select)(struct omp2ptx_binary *, const struct omp2ptx_site *, int has_clause,
                  long device);
    void *(*append)(struct omp2ptx_list *, unsigned long item_size);
    void (*run)(const struct omp2ptx_caller *, struct omp2ptx_construct *);
    void (*end_data)(const struct omp2ptx_caller *, struct omp2ptx_construct *);
    void *(*defer)(const struct omp2ptx_caller *, struct omp2ptx_construct *, int in_parallel);
    void (*finish)(void *deferred);
    void (*wait)(struct omp2ptx_list *dependences);
    void *(*translate)(int device, const void *host);
    void (*warn)(const struct omp2ptx_site *, const char *);
    void (*fail)(const struct omp2ptx_site *, const char *);

    int (*device_count)(struct omp2ptx_binary *);
    int (*default_device)(struct omp2ptx_binary *, int host_icv);
    void *(*allocate)(struct omp2ptx_binary *, size_t size, int device);
    void (*release)(struct omp2ptx_binary *, void *address, int device);
    void *(*mapped_pointer)(struct omp2ptx_binary *, const void *host, int device);
    int (*is_accessible)(struct omp2ptx_binary *, int device);
    int (*associate)(struct omp2ptx_binary *, const void *host, const void *address, size_t size,
                     int device);
    int (*disassociate)(struct omp2ptx_binary *, const void *host, int device);
    int (*copy)(struct omp2ptx_binary *, const struct omp2ptx_copy *);
    int (*copy_later)(struct omp2ptx_binary *, const struct omp2ptx_copy *, int depobj_count,
                      const void *depobjs);
    int (*pause)(struct omp2ptx_binary *, int device);
    void (*survey)(struct omp2ptx_construct *, struct omp2ptx_nest *);
    unsigned (*family)(struct omp2ptx_binary *, const struct omp2ptx_construct *);
};

#define OMP2PTX_EXPORT __attribute__((visibility("default")))

OMP2PTX_EXPORT extern const struct omp2ptx_library omp2ptx_library;

/* Receives the whole message of a failure, on the thread that ran or waited for the construct,
 * with the runtime's locks released and the construct undone. It leaves by longjmp; if it
 * returns, the process ends. The message lasts until that thread's next failure. */
typedef void omp2ptx_failure_handler(const char *message);

/* Installs a handler, or with null the default, which prints and exits. Returns the previous. */
OMP2PTX_EXPORT omp2ptx_failure_handler *omp2ptx_set_failure_handler(omp2ptx_failure_handler *);

/* "cuda", "sim" or "host". Looks for devices if nothing has yet. */
OMP2PTX_EXPORT const char *omp2ptx_device_kind(void);

#endif
