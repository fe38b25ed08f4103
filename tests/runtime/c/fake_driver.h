/* A libcuda.so.1 for testing the runtime alone. Device memory is host memory that starts as
 * garbage; copies happen as late as is legal; a module's kernels and globals are the symbols
 * `device_NAME` of the test program. Environment variables set its properties:
 *
 *   FAKE_DEVICES, FAKE_CAPABILITY, FAKE_MEMORY, FAKE_UNIFIED    numbers
 *   FAKE_PINNED=N         no more than N bytes can be pinned
 *   FAKE_LIMITS=N         the stack and the heap have N bytes to begin with
 *   FAKE_FAIL=cuName      that entry point fails
 *   FAKE_TRACE=1          loads, limits and unloads are printed
 */
#ifndef FAKE_DRIVER_H
#define FAKE_DRIVER_H

#include <stddef.h>

enum { FAKE_MULTIPROCESSORS = 10, FAKE_RESIDENT_THREADS = 2048, FAKE_MAX_THREADS = 512 };

/* Returns a CUresult, which the next wait on the stream reports. */
typedef int fake_kernel(void **parameters);

struct fake_global {
    void *address;
    size_t size;
};

struct fake_counters {
    _Atomic long allocations, copies, waits, streams, calls, modules;
    _Atomic long refusals; /* of symbols and pointers, which compute-sanitizer would report */
    _Atomic size_t bytes_in_use, pinned_bytes;
    _Atomic size_t pageable_bytes; /* copied to or from memory that is not pinned */
};

extern struct fake_counters fake_counters;
extern const char *_Atomic fake_failing; /* starts as FAKE_FAIL */
extern _Atomic long fake_failing_call;   /* the call fails that brings `calls` to this */
extern void (*fake_while_loading)(void); /* runs inside cuModuleLoadDataEx */

/* The device whose context is current, or -1. */
int fake_current_device(void);

#endif
