/* OpenMP's device memory routines. Being hidden, they win over libgomp's. */
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "stubs.h"

void *omp_target_alloc(size_t size, int device)
{
    return __omp2ptx_library()->allocate(&__omp2ptx_binary, size, device);
}

void omp_target_free(void *address, int device)
{
    __omp2ptx_library()->release(&__omp2ptx_binary, address, device);
}

void *omp_get_mapped_ptr(const void *host, int device)
{
    return __omp2ptx_library()->mapped_pointer(&__omp2ptx_binary, host, device);
}

int omp_target_is_present(const void *host, int device)
{
    return omp_get_mapped_ptr(host, device) != NULL;
}

int omp_target_is_accessible(const void *host, size_t size, int device)
{
    (void)host; /* a device reaches all of the host's memory, or none */
    (void)size;
    return __omp2ptx_library()->is_accessible(&__omp2ptx_binary, device);
}

int omp_target_associate_ptr(const void *host, const void *address, size_t size, size_t offset,
                             int device)
{
    if (!address)
        return EINVAL;
    return __omp2ptx_library()->associate(&__omp2ptx_binary, host, (const char *)address + offset,
                                          size, device);
}

int omp_target_disassociate_ptr(const void *host, int device)
{
    return __omp2ptx_library()->disassociate(&__omp2ptx_binary, host, device);
}

static int copy_now(const struct omp2ptx_copy *copy)
{
    return __omp2ptx_library()->copy(&__omp2ptx_binary, copy);
}

/* In a parallel region the dependences are on host tasks: wait for those, and copy at once. */
static int copy_after(const struct omp2ptx_copy *copy, int count, host_depobj *depobjs)
{
    if (count < 0 || (count > 0 && !depobjs))
        return EINVAL;
    void *objects[count + 1][2]; /* as in libgomp: an address, and 1 for `in` or 2 for `out` */
    for (int i = 0; i < count; i++) {
#ifdef __clang__
        objects[i][0] = (void *)depobjs[i]->address;
        objects[i][1] = (void *)(uintptr_t)(depobjs[i]->flags == 1 ? 1 : 2);
#else
        memcpy(objects[i], &depobjs[i], sizeof objects[i]);
#endif
    }
    if (omp_get_level() == 0)
        return __omp2ptx_library()->copy_later(&__omp2ptx_binary, copy, count, objects);
    for (int i = 0; i < count; i++) {
        /* libgomp's list: 0, the total, how many are out, mutexinoutset and in, the objects. */
        void *list[] = {NULL, (void *)(uintptr_t)1, NULL, NULL, NULL, objects[i]};
        GOMP_taskwait_depend(list);
    }
    return copy_now(copy);
}

static struct omp2ptx_copy linear_copy(void *to, const void *from, size_t size, size_t to_offset,
                                       size_t from_offset, int to_device, int from_device)
{
    return (struct omp2ptx_copy){
        .to = {to, to_device, {to_offset}, {SIZE_MAX}},
        .from = {(void *)from, from_device, {from_offset}, {SIZE_MAX}},
        .rank = 1,
        .element_size = 1,
        .volume = {size},
    };
}

int omp_target_memcpy(void *to, const void *from, size_t size, size_t to_offset,
                      size_t from_offset, int to_device, int from_device)
{
    struct omp2ptx_copy copy =
        linear_copy(to, from, size, to_offset, from_offset, to_device, from_device);
    return from || size == 0 ? copy_now(&copy) : EINVAL;
}

int omp_target_memcpy_async(void *to, const void *from, size_t size, size_t to_offset,
                            size_t from_offset, int to_device, int from_device, int depobj_count,
                            host_depobj *depobjs)
{
    struct omp2ptx_copy copy =
        linear_copy(to, from, size, to_offset, from_offset, to_device, from_device);
    return from || size == 0 ? copy_after(&copy, depobj_count, depobjs) : EINVAL;
}

static struct omp2ptx_copy fill(void *to, int value, size_t size, int device)
{
    struct omp2ptx_copy copy = linear_copy(to, NULL, size, 0, 0, device, device);
    copy.value = value;
    return copy;
}

void *omp_target_memset(void *to, int value, size_t size, int device)
{
    struct omp2ptx_copy copy = fill(to, value, size, device);
    return copy_now(&copy) == 0 ? to : NULL;
}

void *omp_target_memset_async(void *to, int value, size_t size, int device, int depobj_count,
                              host_depobj *depobjs)
{
    struct omp2ptx_copy copy = fill(to, value, size, device);
    return copy_after(&copy, depobj_count, depobjs) == 0 ? to : NULL;
}

/* False if the arguments describe no copy. */
static bool describe_rectangle(struct omp2ptx_copy *copy, void *to, const void *from,
                               size_t element_size, int rank, const size_t *volume,
                               const size_t *to_offsets, const size_t *from_offsets,
                               const size_t *to_dimensions, const size_t *from_dimensions,
                               int to_device, int from_device)
{
    if (!to || !from || rank < 1 || rank > OMP2PTX_MAX_DIMENSIONS || !volume || !to_offsets ||
        !from_offsets || !to_dimensions || !from_dimensions)
        return false;
    *copy = (struct omp2ptx_copy){.to = {.address = to, .device = to_device},
                                  .from = {.address = (void *)from, .device = from_device},
                                  .rank = rank,
                                  .element_size = element_size};
    for (int i = 0; i < rank; i++) {
        copy->volume[i] = volume[i];
        copy->to.offsets[i] = to_offsets[i];
        copy->to.dimensions[i] = to_dimensions[i];
        copy->from.offsets[i] = from_offsets[i];
        copy->from.dimensions[i] = from_dimensions[i];
    }
    return true;
}

int omp_target_memcpy_rect(void *to, const void *from, size_t element_size, int rank,
                           const size_t *volume, const size_t *to_offsets,
                           const size_t *from_offsets, const size_t *to_dimensions,
                           const size_t *from_dimensions, int to_device, int from_device)
{
    if (!to && !from)
        return OMP2PTX_MAX_DIMENSIONS;
    struct omp2ptx_copy copy;
    if (!describe_rectangle(&copy, to, from, element_size, rank, volume, to_offsets, from_offsets,
                            to_dimensions, from_dimensions, to_device, from_device))
        return EINVAL;
    return copy_now(&copy);
}

int omp_target_memcpy_rect_async(void *to, const void *from, size_t element_size, int rank,
                                 const size_t *volume, const size_t *to_offsets,
                                 const size_t *from_offsets, const size_t *to_dimensions,
                                 const size_t *from_dimensions, int to_device, int from_device,
                                 int depobj_count, host_depobj *depobjs)
{
    if (!to && !from)
        return OMP2PTX_MAX_DIMENSIONS;
    struct omp2ptx_copy copy;
    if (!describe_rectangle(&copy, to, from, element_size, rank, volume, to_offsets, from_offsets,
                            to_dimensions, from_dimensions, to_device, from_device))
        return EINVAL;
    return copy_after(&copy, depobj_count, depobjs);
}
