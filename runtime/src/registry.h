/* The executables and libraries of this process, and what each has loaded on each device. */
#ifndef OMP2PTX_REGISTRY_H
#define OMP2PTX_REGISTRY_H

#include "stream.h"

enum { WARP_SIZE = 32, MAX_BLOCK_THREADS = 1024 };

/* A variant as loaded on one device. */
struct kernel {
    CUfunction _Atomic function; /* set last */
    unsigned max_threads;
    bool prints;
    /* By the number of warps in a block, less one; 0 until first needed. */
    _Atomic unsigned blocks_per_multiprocessor[MAX_BLOCK_THREADS / WARP_SIZE];
};

void registry_add_unit(struct omp2ptx_binary *, const struct omp2ptx_unit *);
/* Unloads a binary's device code and globals. Nothing of it may still be running. */
void registry_remove(struct omp2ptx_binary *);

/* The image that was registered last, if it is still loaded. */
const struct omp2ptx_image *registry_latest_image(void);

/* stream_open, with every registered global present on the device. */
struct stream *registry_open_device(int number);

unsigned registry_family(struct omp2ptx_binary *, const struct omp2ptx_construct *);

/* Loads it at the first call; later ones only follow variant->cache. */
struct kernel *registry_kernel(struct stream *, struct omp2ptx_binary *, struct omp2ptx_variant *);

void registry_after_fork(void);

#endif
