#include "graph.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "list.h"
#include "threads.h"

/* Dependences are found by comparing tasks in pairs, so a submitter that is far ahead waits. */
enum { MAX_WORKERS = 8, MAX_TASKS = 256 };

/* libgomp's omp_depend_t. */
struct depobj {
    const void *address;
    uintptr_t kind;
};

enum { GOMP_DEPEND_IN = 1, GOMP_DEPEND_INOUTSET = 5 };

struct dependences {
    const struct omp2ptx_dependence *items; /* none is an OMP2PTX_DEPEND_OBJECT */
    size_t count;
};

struct task {
    struct task *next;
    unsigned long submitter;
    size_t blockers; /* earlier tasks that it conflicts with */
    bool started;
    void (*run)(void *);
    void *argument;
    struct dependences dependences;
    struct omp2ptx_dependence storage[];
};

static struct graph {
    pthread_mutex_t lock;
    pthread_cond_t task_ready, task_ended;
    struct task *tasks; /* oldest first */
    int task_count, ready_count;
    int worker_count, busy_count;
    bool failed; /* a task did, and no wait has raised it yet */
} graph = {.lock = PTHREAD_MUTEX_INITIALIZER,
           .task_ready = PTHREAD_COND_INITIALIZER,
           .task_ended = PTHREAD_COND_INITIALIZER};

static char first_failure[MESSAGE_SIZE];
static unsigned long submitter_count;
static _Thread_local unsigned long submitter; /* 0 until this thread submits */
static _Thread_local bool is_worker;

/* ---- Dependences ---- */

/* Reads the depend objects, which may change once the construct has been met. */
static struct dependences resolve(struct omp2ptx_list *list)
{
    LIST_EACH(struct omp2ptx_dependence, dependence, list) {
        if (dependence->kind != OMP2PTX_DEPEND_OBJECT)
            continue;
        struct depobj object;
        memcpy(&object, dependence->address, sizeof object);
        if (object.kind < GOMP_DEPEND_IN || object.kind > GOMP_DEPEND_INOUTSET)
            fail("a depend object is uninitialised or has been destroyed");
        dependence->address = object.address;
        dependence->kind = object.kind == GOMP_DEPEND_IN ? OMP2PTX_DEPEND_IN
                           : object.address              ? OMP2PTX_DEPEND_OUT
                                                         : OMP2PTX_DEPEND_ALL_MEMORY;
    }
    return (struct dependences){list->items, list->count};
}

static bool conflict(struct dependences first, struct dependences second)
{
    for (size_t i = 0; i < first.count; i++) {
        for (size_t j = 0; j < second.count; j++) {
            const struct omp2ptx_dependence *a = &first.items[i], *b = &second.items[j];
            if (a->kind == OMP2PTX_DEPEND_ALL_MEMORY || b->kind == OMP2PTX_DEPEND_ALL_MEMORY)
                return true;
            if (a->address == b->address &&
                (a->kind != OMP2PTX_DEPEND_IN || b->kind != OMP2PTX_DEPEND_IN))
                return true;
        }
    }
    return false;
}

static bool blocks(const struct task *earlier, const struct task *later)
{
    return earlier->submitter == later->submitter &&
           conflict(earlier->dependences, later->dependences);
}

/* ---- Workers ---- */

static void *work(void *);

static int start_worker(void)
{
    int error = thread_start(work, NULL);
    graph.worker_count += error == 0;
    return error;
}

static void make_ready(void)
{
    graph.ready_count++;
    /* If no thread can be had, the task waits for one of those that exist. */
    if (graph.ready_count + graph.busy_count > graph.worker_count &&
        graph.worker_count < MAX_WORKERS)
        start_worker();
    pthread_cond_signal(&graph.task_ready);
}

static struct task *take_task(void)
{
    while (graph.ready_count == 0)
        pthread_cond_wait(&graph.task_ready, &graph.lock);
    struct task *task = graph.tasks;
    while (task->started || task->blockers > 0)
        task = task->next;
    task->started = true;
    graph.ready_count--;
    graph.busy_count++;
    return task;
}

static void end_task(struct task *task)
{
    struct task **place = &graph.tasks;
    while (*place != task)
        place = &(*place)->next;
    *place = task->next;
    graph.task_count--;
    graph.busy_count--;
    for (struct task *later = task->next; later; later = later->next)
        if (blocks(task, later) && --later->blockers == 0)
            make_ready();
    pthread_cond_broadcast(&graph.task_ended);
    free(task->argument);
    free(task);
}

static void *work(void *unused)
{
    is_worker = true;
    lock(&graph.lock);
    for (;;) {
        struct task *task = take_task();
        unlock(&graph.lock);
        const char *failure = failure_catch(task->run, task->argument);
        lock(&graph.lock);
        if (failure && !graph.failed)
            snprintf(first_failure, sizeof first_failure, "%s", failure);
        graph.failed |= failure != NULL;
        end_task(task);
    }
    return unused;
}

/* ---- Submitting and waiting ---- */

void graph_drain(void)
{
    if (is_worker) /* its own task is calling exit */
        return;
    lock(&graph.lock);
    while (graph.tasks)
        pthread_cond_wait(&graph.task_ended, &graph.lock);
    unlock(&graph.lock);
}

static void drain_at_exit(void)
{
    graph_drain();
    if (graph.failed)
        fprintf(stderr, "%s\n", first_failure);
}

void graph_submit(void (*run)(void *), void *argument, struct omp2ptx_list *list)
{
    struct dependences dependences = resolve(list);
    size_t size = dependences.count * sizeof *dependences.items;
    struct task *task = allocate_host(sizeof *task + size);
    task->run = run;
    task->argument = argument;
    task->dependences = (struct dependences){task->storage, dependences.count};
    if (size > 0)
        memcpy(task->storage, dependences.items, size);
    list_free(list);

    lock(&graph.lock);
    if (graph.worker_count == 0) {
        int error = start_worker();
        if (error)
            fail("cannot start a thread for nowait: %s", strerror(error));
        atexit(drain_at_exit); /* after the driver's own handlers, so that it runs before them */
    }
    while (graph.task_count == MAX_TASKS)
        pthread_cond_wait(&graph.task_ended, &graph.lock);
    if (!submitter)
        submitter = ++submitter_count;
    task->submitter = submitter;
    struct task **place = &graph.tasks;
    for (; *place; place = &(*place)->next)
        task->blockers += blocks(*place, task);
    *place = task;
    graph.task_count++;
    if (task->blockers == 0)
        make_ready();
    unlock(&graph.lock);
}

/* Whether this thread has a task that conflicts with the dependences or, given none, any task. */
static bool has_task(const struct dependences *dependences)
{
    for (const struct task *task = graph.tasks; task; task = task->next)
        if (task->submitter == submitter &&
            (!dependences || conflict(task->dependences, *dependences)))
            return true;
    return false;
}

void graph_wait(struct omp2ptx_list *list)
{
    if (submitter) {
        struct dependences dependences = list ? resolve(list) : (struct dependences){0};
        lock(&graph.lock);
        while (has_task(list ? &dependences : NULL))
            pthread_cond_wait(&graph.task_ended, &graph.lock);
        if (graph.failed) {
            graph.failed = false;
            fail_again(first_failure);
        }
        unlock(&graph.lock);
    }
    if (list)
        list_free(list);
}

/* The child has none of the workers, and the parent's tasks are not its to wait for. */
void graph_after_fork(void)
{
    graph = (struct graph){.lock = PTHREAD_MUTEX_INITIALIZER,
                           .task_ready = PTHREAD_COND_INITIALIZER,
                           .task_ended = PTHREAD_COND_INITIALIZER};
}
