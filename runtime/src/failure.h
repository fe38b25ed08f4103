/* Errors and warnings, and what an error must undo before a handler may take over. */
#ifndef OMP2PTX_FAILURE_H
#define OMP2PTX_FAILURE_H

#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stddef.h>

#include "omp2ptx_library.h"

#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

enum { MESSAGE_SIZE = 16384 };

/* The construct that this thread is running, or null. Messages and log lines name it. */
extern _Thread_local const struct omp2ptx_site *current_site;

_Noreturn void fail(const char *format, ...) PRINTF_LIKE;
/* Raises on this thread a failure that failure_catch caught on another. */
_Noreturn void fail_again(const char *message);
/* Prints each distinct line once. */
void warn_once(const char *format, ...) PRINTF_LIKE;

/* Runs work that has no caller to unwind to. A failure ends the process as usual, unless there is
 * a handler or an embedder; then its message is returned. Null means success. */
const char *failure_catch(void (*work)(void *), void *argument);

/* The same in steps: a failure jumps to `catcher`, where failure_caught gives its message. */
void failure_catch_at(jmp_buf *catcher);
const char *failure_caught(void);

/* Embedders are the calls from Python that are in progress. */
void failure_count_embedders(int change);
bool failure_has_embedders(void);

/* True while cleanups run, when further errors are to be ignored. */
bool failure_in_progress(void);

/* Mutexes taken this way are released by a failure. They nest, and unlock in reverse order. */
void lock(pthread_mutex_t *);
void unlock(pthread_mutex_t *);

/* Runs, after the locks are released, if a failure comes between the push and the pop. */
struct cleanup {
    void (*run)(void *);
    void *argument;
    struct cleanup *outer;
};

void cleanup_push(struct cleanup *, void (*run)(void *), void *argument);
void cleanup_pop(struct cleanup *);

/* Zeroed host memory; never null. */
void *allocate_host(size_t size);

void failure_after_fork(void);

#endif
