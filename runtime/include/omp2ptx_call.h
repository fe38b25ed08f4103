/* Calls from Python: a failure comes back as a result, and arrays say how long they are and where.
 * omp2ptx/runtime/native.py mirrors this file. A process may hold an older runtime than its
 * Python package, so nothing here changes without a new name. */
#ifndef OMP2PTX_CALL_H
#define OMP2PTX_CALL_H

#include <stdint.h>

#include "omp2ptx_library.h"

enum {
    OMP2PTX_HOME_UNKNOWN, /* a bare pointer, with no size */
    OMP2PTX_HOME_HOST,
    OMP2PTX_HOME_DEVICE,
    OMP2PTX_HOME_STREAM /* on a device, and ready once the work on `stream` has finished */
};

/* A pointer argument, as it lies in a frame. */
struct omp2ptx_passed_array {
    uintptr_t address;
    size_t size;
    long home;
    uintptr_t stream; /* 1 and 2 are CUDA's legacy and per-thread default streams */
};

struct omp2ptx_array_parameter {
    size_t offset; /* in the frame */
    size_t element_size;
};

/* Unpacks a frame of arguments, calls `function` with them, and stores its result. */
typedef void omp2ptx_thunk(void (*function)(void), const char *frame, void *result);

struct omp2ptx_signature {
    omp2ptx_thunk *thunk;
    void (*function)(void);
    size_t array_count;
    const struct omp2ptx_array_parameter *arrays;
};

enum { OMP2PTX_DEVICE_FAILED = -1, OMP2PTX_SOME_ARRAY = -2 };

struct omp2ptx_outcome {
    long culprit; /* one of those, or an index of `arrays` whose name `message` should follow */
    const char *message;
};

/* Runs the thunk, and waits for its `nowait` work. Returns null, or what went wrong; that lasts
 * until this thread's next failure. A call that fails unmaps what it mapped. */
OMP2PTX_EXPORT const struct omp2ptx_outcome *omp2ptx_call(const struct omp2ptx_signature *,
                                                          const char *frame, void *result);

struct omp2ptx_moved_array {
    const char *name;
    void *address;
    size_t size;
    unsigned long flags; /* OMP2PTX_MAP_TO, OMP2PTX_MAP_FROM */
};

struct omp2ptx_move {
    long kind; /* OMP2PTX_ENTER_DATA, OMP2PTX_EXIT_DATA or OMP2PTX_UPDATE */
    long has_clause, device;
    const char *file, *function;
    long line;
    size_t count;
    const struct omp2ptx_moved_array *arrays;
};

/* Thunks that need no function, and whose result is a long. The first runs the data directive that
 * its frame, a struct omp2ptx_move, describes, and gives the device that it used. */
OMP2PTX_EXPORT omp2ptx_thunk omp2ptx_move_arrays;
OMP2PTX_EXPORT omp2ptx_thunk omp2ptx_count_devices;

#endif
