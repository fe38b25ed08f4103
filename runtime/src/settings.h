/* The environment variables that the runtime reads. docs/runtime.md has the table. */
#ifndef OMP2PTX_SETTINGS_H
#define OMP2PTX_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

enum device_choice { CHOOSE_ANY, CHOOSE_CUDA, CHOOSE_SIMULATOR, CHOOSE_HOST };
enum offload_policy { OFFLOAD_DEFAULT, OFFLOAD_MANDATORY, OFFLOAD_DISABLED };
enum tuning_policy { TUNE_ONCE, TUNE_NEVER, TUNE_AGAIN };

struct settings {
    enum device_choice device;
    enum offload_policy offload;
    enum tuning_policy tune;
    bool pool;
    bool log, profile;
    bool records_events;    /* either of those */
    const char *trace_path; /* null if the profile is a summary */
    int copy_threads; /* -1 where unset */
    int local_rank;   /* among the MPI processes on this machine; 0 if the user chose a device */
    size_t heap_size; /* 0 where unset */
    size_t stack_size;
};

/* Read at the first call, and fixed from then on. A bad value is a failure. */
const struct settings *settings(void);

#endif
