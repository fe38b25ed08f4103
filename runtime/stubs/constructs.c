/* The entry points of omp2ptx_abi.h, which generated host code calls. */
#include <limits.h>

#include "stubs.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

extern const struct omp2ptx_image __omp2ptx_image __attribute__((weak, visibility("hidden")));

struct omp2ptx_binary __omp2ptx_binary = {.image = &__omp2ptx_image};

/* The lowest priority runs last, after the user's destructors, which may still offload. */
__attribute__((destructor(101))) static void unregister(void)
{
    const struct omp2ptx_library *library = __omp2ptx_library_if_used();
    if (library)
        library->unregister(&__omp2ptx_binary);
}

static struct omp2ptx_caller current_caller(void)
{
    return (struct omp2ptx_caller){
        .binary = &__omp2ptx_binary,
        .max_teams = __omp2ptx_max_teams(),
        .teams_thread_limit = __omp2ptx_teams_thread_limit(),
    };
}

/* The runtime can read only libgomp's depend objects. */
static struct omp2ptx_list *resolved(struct omp2ptx_list *dependences)
{
#ifdef __clang__
    for (unsigned long i = 0; dependences && i < dependences->count; i++) {
        struct omp2ptx_dependence *each = (struct omp2ptx_dependence *)dependences->items + i;
        if (each->kind == OMP2PTX_DEPEND_OBJECT) {
            host_depobj object = *(const host_depobj *)each->address;
            each->address = object->address;
            each->kind = object->flags == 1 ? OMP2PTX_DEPEND_IN
                         : object->address  ? OMP2PTX_DEPEND_OUT
                                            : OMP2PTX_DEPEND_ALL_MEMORY;
        }
    }
#endif
    return dependences;
}

int __omp2ptx_default_device(void)
{
    /* Under OMP_TARGET_OFFLOAD=mandatory a newer libgomp, seeing no device of its own, starts
     * with an invalid number. */
    int device = omp_get_default_device_();
    if (__omp2ptx_unmarked_device)
        device = __omp2ptx_unmarked_device(device);
    return device == OMP2PTX_INVALID_DEVICE || device == INT_MIN ? 0 : device;
}

void __omp2ptx_register(const struct omp2ptx_unit *unit)
{
    __omp2ptx_library()->register_unit(&__omp2ptx_binary, unit);
}

int __omp2ptx_select(const struct omp2ptx_site *site, int condition, int has_clause, long device)
{
    if (!condition)
        return OMP2PTX_HOST;
    return __omp2ptx_library()->select(&__omp2ptx_binary, site, has_clause,
                                       has_clause ? device : __omp2ptx_default_device());
}

void *__omp2ptx_append(struct omp2ptx_list *list, unsigned long item_size)
{
    return __omp2ptx_library()->append(list, item_size);
}

void __omp2ptx_add_map(struct omp2ptx_list *list, const char *name, const volatile void *begin,
                       unsigned long size, const volatile void *base, const volatile void *pointer,
                       const volatile void *container, unsigned long count, unsigned long stride,
                       unsigned alignment, unsigned flags)
{
    struct omp2ptx_map *map = __omp2ptx_append(list, sizeof *map);
    int contiguous = count < 2 || stride == size;
    *map = (struct omp2ptx_map){
        .name = name,
        .begin = (void *)begin,
        .size = contiguous ? count * size : size,
        .base = (void *)base,
        .pointer = (void **)pointer,
        .container = (void *)container,
        .count = contiguous ? 1 : count,
        .stride = stride,
        .alignment = alignment,
        .flags = flags,
    };
}

void __omp2ptx_add_dependence(struct omp2ptx_list *list, const volatile void *address, int kind)
{
    struct omp2ptx_dependence *dependence = __omp2ptx_append(list, sizeof *dependence);
    *dependence = (struct omp2ptx_dependence){.address = (const void *)address, .kind = kind};
}

void __omp2ptx_run(struct omp2ptx_construct *construct)
{
    struct omp2ptx_caller caller = current_caller();
    resolved(&construct->dependences);
    __omp2ptx_library()->run(&caller, construct);
}

void __omp2ptx_end_data(struct omp2ptx_construct *construct)
{
    struct omp2ptx_caller caller = current_caller();
    __omp2ptx_library()->end_data(&caller, construct);
}

void __omp2ptx_leave_data(struct omp2ptx_construct **construct)
{
    __omp2ptx_wait(NULL);
    __omp2ptx_end_data(*construct);
}

void __omp2ptx_survey(struct omp2ptx_construct *construct, struct omp2ptx_nest *nest)
{
    __omp2ptx_library()->survey(construct, nest);
}

unsigned __omp2ptx_family(const struct omp2ptx_construct *construct)
{
    const struct omp2ptx_library *library = __omp2ptx_library();
    if (library->size <= offsetof(struct omp2ptx_library, family))
        library->fail(construct->site, "a library that an older omp2ptx built has loaded its "
                                       "runtime first; load that library later, or build it again");
    return library->family(&__omp2ptx_binary, construct);
}

void *__omp2ptx_defer(struct omp2ptx_construct *construct)
{
    struct omp2ptx_caller caller = current_caller();
    resolved(&construct->dependences);
    return __omp2ptx_library()->defer(&caller, construct, omp_get_level() > 0);
}

void __omp2ptx_finish(void *deferred)
{
    __omp2ptx_library()->finish(deferred);
}

void __omp2ptx_wait(struct omp2ptx_list *dependences)
{
    __omp2ptx_library()->wait(resolved(dependences));
}

void *__omp2ptx_translate(int device, const void *host)
{
    return __omp2ptx_library()->translate(device, host);
}

/* The kernel compares a word there, moves no waiter, and reports a fault as an error. */
int __omp2ptx_is_readable(const volatile void *host)
{
    int unused = 0, saved = errno;
    uintptr_t word = (uintptr_t)host & -sizeof unused;
    long result = syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, &unused, 0);
    int is_readable = result >= 0 || errno == EAGAIN;
    errno = saved;
    return is_readable;
}

void __omp2ptx_warn(const struct omp2ptx_site *site, const char *text)
{
    __omp2ptx_library()->warn(site, text);
}

void __omp2ptx_fail(const struct omp2ptx_site *site, const char *text)
{
    __omp2ptx_library()->fail(site, text);
}
