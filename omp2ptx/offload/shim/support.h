/* Pasted, after omp2ptx_abi.h, at the top of each file that omp2ptx rewrites. */

/* A file whose only need is to wait for `nowait` regions also links without the runtime. */
extern void __omp2ptx_wait_if_linked(struct omp2ptx_list *) __asm__("__omp2ptx_wait")
    __attribute__((weak));
extern void *__omp2ptx_append_if_linked(struct omp2ptx_list *, unsigned long)
    __asm__("__omp2ptx_append") __attribute__((weak));
extern int __omp2ptx_device_count(void) __asm__("omp_get_num_devices");
extern int __omp2ptx_default_device(void) __asm__("omp_get_default_device");
extern int __omp2ptx_thread_limit(void) __asm__("omp_get_thread_limit");
extern void __omp2ptx_set_default_device(int) __asm__("omp_set_default_device");

static __inline__ void __omp2ptx_add_map(struct omp2ptx_list *list, const char *name,
                                         const volatile void *begin, unsigned long size,
                                         const volatile void *base, const volatile void *pointer,
                                         const volatile void *container, unsigned long count,
                                         unsigned long stride, unsigned alignment, unsigned flags)
{
    struct omp2ptx_map *map = (struct omp2ptx_map *)__omp2ptx_append(list, sizeof *map);
    int contiguous = count < 2 || stride == size;
    map->name = name;
    map->begin = (void *)begin;
    map->size = contiguous ? count * size : size;
    map->base = (void *)base;
    map->pointer = (void **)pointer;
    map->container = (void *)container;
    map->count = contiguous ? 1 : count;
    map->stride = stride;
    map->alignment = alignment;
    map->flags = flags;
}

static __inline__ void __omp2ptx_add_dependence(struct omp2ptx_list *list,
                                                const volatile void *address, int kind)
{
    struct omp2ptx_dependence *dependence =
        (struct omp2ptx_dependence *)__omp2ptx_append_if_linked(list, sizeof *dependence);
    dependence->address = (const void *)address;
    dependence->kind = kind;
}

static __inline__ int __omp2ptx_taskwait(void)
{
    if (__omp2ptx_wait_if_linked)
        __omp2ptx_wait_if_linked(0);
    return 0;
}

/* Ends a `target data` region, however control leaves it. */
static __inline__ void __omp2ptx_leave_data(struct omp2ptx_construct **construct)
{
    __omp2ptx_taskwait();
    __omp2ptx_end_data(*construct);
}
