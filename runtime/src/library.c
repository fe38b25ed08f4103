/* The table of entry points, and what concerns the process as a whole.
 *
 * While a call from Python is in progress, each entry point that can fail catches its failure. */
#include "call.h"
#include "construct.h"
#include "deferred.h"
#include "device_memory.h"
#include "graph.h"
#include "list.h"
#include "loans.h"
#include "rectangle.h"
#include "registry.h"
#include "sections.h"
#include "survey.h"

#include <errno.h>

/* Defines guarded_NAME. It returns `failed` where the call cannot be left at once. */
#define GUARD(type, name, failed, parameters, arguments)       \
    static type guarded_##name parameters                      \
    {                                                          \
        if (!failure_has_embedders())                          \
            return name arguments;                             \
        jmp_buf catcher;                                       \
        if (setjmp(catcher)) {                                 \
            call_fail(failure_caught());                       \
            return failed;                                     \
        }                                                      \
        call_leave_if_failed();                                \
        failure_catch_at(&catcher);                            \
        type result = name arguments;                          \
        failure_catch_at(NULL);                                \
        return result;                                         \
    }

/* The same for work that has no result. False if it failed. */
static bool guard(void (*work)(void *), void *argument)
{
    if (!failure_has_embedders()) {
        work(argument);
        return true;
    }
    call_leave_if_failed();
    const char *message = failure_catch(work, argument);
    if (message)
        call_fail(message);
    return !message;
}

/* ---- Constructs ---- */

struct job {
    const struct omp2ptx_caller *caller;
    struct omp2ptx_construct *construct;
    struct omp2ptx_nest *nest;
    int in_parallel;
    void *deferred;
};

/* Arrays that are on a device choose it. */
static int choose_default(struct omp2ptx_binary *binary, int host_icv)
{
    bool chosen = current_call && current_call->device != OMP2PTX_HOST;
    return chosen ? current_call->device : device_default(binary, host_icv);
}

static int choose(struct omp2ptx_binary *binary, const struct omp2ptx_site *site, int has_clause,
                  long number)
{
    if (!has_clause && current_call && current_call->device != OMP2PTX_HOST)
        return device_select(binary, site, 1, current_call->device);
    int device = device_select(binary, site, has_clause, number);
    return device == OMP2PTX_HOST && current_call ? OMP2PTX_HOST_WITH_MAPS : device;
}

GUARD(int, choose_default, 0, (struct omp2ptx_binary *binary, int icv), (binary, icv))
GUARD(int, choose, OMP2PTX_HOST,
      (struct omp2ptx_binary *binary, const struct omp2ptx_site *site, int has_clause, long number),
      (binary, site, has_clause, number))

static void admit(const struct job *job)
{
    struct omp2ptx_construct *construct = job->construct;
    if (construct->device < 0)
        construct->device = OMP2PTX_HOST;
    if (!failure_has_embedders())
        return;
    current_site = construct->site;
    call_require_usable(construct->device);
    sections_check(construct);
    if (current_call)
        holdings_note(&current_call->holdings, job->caller, construct);
}

static void run_job(void *argument)
{
    struct job *job = argument;
    admit(job);
    construct_run(job->caller, job->construct);
    if (current_call && job->construct->kind == OMP2PTX_DATA)
        holdings_open_region(&current_call->holdings, job->caller, job->construct);
}

static void run(const struct omp2ptx_caller *caller, struct omp2ptx_construct *construct)
{
    if (!guard(run_job, &(struct job){.caller = caller, .construct = construct}))
        construct->device = OMP2PTX_HOST; /* the end of `target data` has nothing to undo */
}

static void end_job(void *argument)
{
    struct job *job = argument;
    if (current_call)
        holdings_forget_region(&current_call->holdings, job->construct);
    construct_end_data(job->caller, job->construct);
}

static void end_data(const struct omp2ptx_caller *caller, struct omp2ptx_construct *construct)
{
    guard(end_job, &(struct job){.caller = caller, .construct = construct});
}

static void defer_job(void *argument)
{
    struct job *job = argument;
    admit(job);
    job->deferred = deferred_create(job->caller, job->construct, job->in_parallel);
}

static void *defer(const struct omp2ptx_caller *caller, struct omp2ptx_construct *construct,
                   int in_parallel)
{
    struct job job = {.caller = caller, .construct = construct, .in_parallel = in_parallel};
    guard(defer_job, &job);
    return job.deferred;
}

static void finish(void *deferred)
{
    guard(deferred_finish, deferred);
}

static void wait_job(void *dependences)
{
    graph_wait(dependences);
}

static void wait_for(struct omp2ptx_list *dependences)
{
    guard(wait_job, dependences);
}

static void survey_job(void *argument)
{
    struct job *job = argument;
    current_site = job->construct->site;
    call_require_usable(job->construct->device);
    if (job->construct->device < 0)
        sections_of_nest(job->construct, job->nest);
    else
        survey_nest(job->construct, job->nest);
}

static void survey(struct omp2ptx_construct *construct, struct omp2ptx_nest *nest)
{
    if (!guard(survey_job, &(struct job){.construct = construct, .nest = nest}))
        construct->device = OMP2PTX_HOST; /* so that nothing is launched */
}

static unsigned family(struct omp2ptx_binary *binary, const struct omp2ptx_construct *construct)
{
    return construct->device < 0 ? 0 : registry_family(binary, construct);
}

GUARD(unsigned, family, 0,
      (struct omp2ptx_binary *binary, const struct omp2ptx_construct *construct),
      (binary, construct))

static void *translate(int device, const void *host)
{
    return memory_translate(device < 0 ? OMP2PTX_HOST : device, host);
}

GUARD(void *, translate, NULL, (int device, const void *host), (device, host))

/* ---- The `error` directive ---- */

static void warn_at(const struct omp2ptx_site *site, const char *text)
{
    current_site = site;
    warn_once("%s", text);
    current_site = NULL;
}

static void fail_with(void *text)
{
    fail("%s", (const char *)text);
}

static void fail_at(const struct omp2ptx_site *site, const char *text)
{
    current_site = site;
    guard(fail_with, (void *)text);
}

/* ---- Routines ---- */

static int free_memory(struct omp2ptx_binary *binary, void *address, int device)
{
    memory_release(binary, address, device);
    return 0;
}

GUARD(int, device_count, 0, (struct omp2ptx_binary *binary), (binary))
GUARD(void *, memory_allocate, NULL, (struct omp2ptx_binary *binary, size_t size, int device),
      (binary, size, device))
GUARD(int, free_memory, 0, (struct omp2ptx_binary *binary, void *address, int device),
      (binary, address, device))
GUARD(void *, memory_mapped_pointer, NULL,
      (struct omp2ptx_binary *binary, const void *host, int device), (binary, host, device))
GUARD(int, memory_is_accessible, 0, (struct omp2ptx_binary *binary, int device), (binary, device))
GUARD(int, memory_associate, EINVAL,
      (struct omp2ptx_binary *binary, const void *host, const void *to, size_t size, int device),
      (binary, host, to, size, device))
GUARD(int, memory_disassociate, EINVAL,
      (struct omp2ptx_binary *binary, const void *host, int device), (binary, host, device))
GUARD(int, rectangle_copy, EINVAL, (struct omp2ptx_binary *binary, const struct omp2ptx_copy *copy),
      (binary, copy))
GUARD(int, rectangle_copy_later, EINVAL,
      (struct omp2ptx_binary *binary, const struct omp2ptx_copy *copy, int count, const void *list),
      (binary, copy, count, list))
GUARD(int, memory_pause, EINVAL, (struct omp2ptx_binary *binary, int device), (binary, device))

static void release(struct omp2ptx_binary *binary, void *address, int device)
{
    guarded_free_memory(binary, address, device);
}

/* ---- The process ---- */

static void unregister(struct omp2ptx_binary *binary)
{
    graph_drain();
    registry_remove(binary);
}

/* Threads that held locks do not exist in the child. */
static void after_fork(void)
{
    failure_after_fork();
    devices_after_fork();
    registry_after_fork();
    graph_after_fork();
    calls_after_fork();
    loans_after_fork();
}

__attribute__((constructor)) static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}

const struct omp2ptx_library omp2ptx_library = {
    .abi_version = OMP2PTX_ABI_VERSION,
    .size = sizeof omp2ptx_library,

    .register_unit = registry_add_unit,
    .unregister = unregister,
    .select = guarded_choose,
    .append = list_append,
    .run = run,
    .end_data = end_data,
    .defer = defer,
    .finish = finish,
    .wait = wait_for,
    .translate = guarded_translate,
    .warn = warn_at,
    .fail = fail_at,

    .device_count = guarded_device_count,
    .default_device = guarded_choose_default,
    .allocate = guarded_memory_allocate,
    .release = release,
    .mapped_pointer = guarded_memory_mapped_pointer,
    .is_accessible = guarded_memory_is_accessible,
    .associate = guarded_memory_associate,
    .disassociate = guarded_memory_disassociate,
    .copy = guarded_rectangle_copy,
    .copy_later = guarded_rectangle_copy_later,
    .pause = guarded_memory_pause,
    .survey = survey,
    .family = guarded_family,
};
