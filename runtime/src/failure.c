#include "failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_NESTED_LOCKS = 8 };

struct warning {
    struct warning *next;
    char text[];
};

_Thread_local const struct omp2ptx_site *current_site;

static _Thread_local struct {
    pthread_mutex_t *locks[MAX_NESTED_LOCKS];
    int lock_count;
    struct cleanup *cleanups;
    bool cleaning;
    jmp_buf *catcher;
    char message[MESSAGE_SIZE];
} self;

static omp2ptx_failure_handler *_Atomic handler;
static _Atomic int embedders;
static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;
static struct warning *warnings;

omp2ptx_failure_handler *omp2ptx_set_failure_handler(omp2ptx_failure_handler *replacement)
{
    omp2ptx_failure_handler *previous = handler;
    handler = replacement;
    return previous;
}

void lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    self.locks[self.lock_count++] = mutex;
}

void unlock(pthread_mutex_t *mutex)
{
    self.lock_count--;
    pthread_mutex_unlock(mutex);
}

void cleanup_push(struct cleanup *cleanup, void (*run)(void *), void *argument)
{
    *cleanup = (struct cleanup){run, argument, self.cleanups};
    self.cleanups = cleanup;
}

void cleanup_pop(struct cleanup *cleanup)
{
    self.cleanups = cleanup->outer;
}

bool failure_in_progress(void)
{
    return self.cleaning;
}

static void compose(char *text, size_t size, const char *severity, const char *format,
                    va_list arguments)
{
    int length = current_site ? snprintf(text, size, "omp2ptx: %s:%d: %s: ", current_site->file,
                                         current_site->line, severity)
                              : snprintf(text, size, "omp2ptx: %s: ", severity);
    if ((size_t)length < size)
        vsnprintf(text + length, size - (size_t)length, format, arguments);
}

/* Not exit(): its handlers would tear the driver down under threads that still use it. The lock
 * is kept, so that of several failing threads only one speaks. */
static _Noreturn void end_process(void)
{
    pthread_mutex_lock(&output_lock);
    fflush(NULL);
    fprintf(stderr, "%s\n", self.message);
    fflush(stderr);
    _exit(EXIT_FAILURE);
}

static void unwind(void)
{
    while (self.lock_count > 0)
        unlock(self.locks[self.lock_count - 1]);
    self.cleaning = true;
    while (self.cleanups) {
        struct cleanup *cleanup = self.cleanups;
        cleanup_pop(cleanup);
        cleanup->run(cleanup->argument);
    }
    self.cleaning = false;
    current_site = NULL;
}

static _Noreturn void raise_message(void)
{
    omp2ptx_failure_handler *replacement = handler;
    if (self.catcher && (replacement || embedders)) {
        unwind();
        longjmp(*self.catcher, 1);
    }
    if (replacement) {
        unwind();
        replacement(self.message);
    }
    end_process();
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(self.message, sizeof self.message, "error", format, arguments);
    va_end(arguments);
    raise_message();
}

void fail_again(const char *message)
{
    snprintf(self.message, sizeof self.message, "%s", message);
    raise_message();
}

void failure_count_embedders(int change)
{
    embedders += change;
}

bool failure_has_embedders(void)
{
    return embedders > 0;
}

void failure_catch_at(jmp_buf *catcher)
{
    self.catcher = catcher;
}

const char *failure_caught(void)
{
    self.catcher = NULL;
    return self.message;
}

const char *failure_catch(void (*work)(void *), void *argument)
{
    jmp_buf catcher;
    if (setjmp(catcher))
        return failure_caught();
    self.catcher = &catcher;
    work(argument);
    self.catcher = NULL;
    return NULL;
}

void warn_once(const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    compose(text, sizeof text, "warning", format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&output_lock);
    struct warning *warning = warnings;
    while (warning && strcmp(warning->text, text) != 0)
        warning = warning->next;
    if (!warning) {
        fprintf(stderr, "%s\n", text);
        warning = malloc(sizeof *warning + strlen(text) + 1);
        if (warning) {
            strcpy(warning->text, text);
            warning->next = warnings;
            warnings = warning;
        }
    }
    pthread_mutex_unlock(&output_lock);
}

void *allocate_host(size_t size)
{
    void *memory = calloc(1, size ? size : 1);
    if (!memory)
        fail("out of host memory: cannot allocate %zu bytes", size);
    return memory;
}

void failure_after_fork(void)
{
    pthread_mutex_init(&output_lock, NULL);
}
