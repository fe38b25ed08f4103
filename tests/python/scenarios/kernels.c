/* What the scenarios beside this file call. */
#include <assert.h>
#include <omp.h>
#include <stdint.h>
#include <unistd.h>

void axpy(int n, float a, const float *x, float *y)
{
#pragma omp target teams distribute parallel for map(to: x[0:n]) map(tofrom: y[0:n])
    for (int i = 0; i < n; i++)
        y[i] += a * x[i];
}

void shift(int n, const float *x, float *y)
{
#pragma tile
    for (int i = 0; i < n; i++)
        y[i] = x[i + 1];
}

void fill(int first, int count, float value, float *y)
{
    if (count > 1000)
        return;
#pragma omp target teams distribute parallel for map(from: y[first:count])
    for (int i = first; i < first + count; i++)
        y[i] = value;
}

/* Every way to ask for a copy, and a pointer with no map. */
void double_insistently(int n, float *y)
{
#pragma omp target data map(always, tofrom: y[0:n])
    {
#pragma omp target update to(y[0:n])
#pragma omp target teams distribute parallel for
        for (int i = 0; i < n; i++)
            y[i] *= 2;
#pragma omp target update from(y[0:n])
    }
}

void axpy_in_regions(int n, const float *x, float *y, float *entered)
{
#pragma omp target enter data map(to: entered[0:1])
#pragma omp target data map(tofrom: y[0:1])
    axpy(1, 1, x, y), axpy(n, 1, x, entered);
#pragma omp target exit data map(from: entered[0:1])
}

void axpy_by_threads(int n, const float *x, float *y)
{
#pragma omp parallel for num_threads(3)
    for (int part = 0; part < 3; part++)
        axpy(n, 1, x, y + part * n);
}

void axpy_later(int n, const float *x, float *y)
{
#pragma omp target teams distribute parallel for map(to: x[0:n]) map(tofrom: y[0:n]) nowait
    for (int i = 0; i < n; i++)
        y[i] += x[i];
}

void require_present(const float *x, int later)
{
#pragma omp target update to(present: x[0:1]) nowait(later)
}

void store(uintptr_t address)
{
#pragma omp target
    *(volatile int *)address = 1;
}

void insist(int value)
{
#pragma omp target
    assert(value > 0);
}

int is_present(const void *p)
{
    return omp_target_is_present(p, omp_get_default_device());
}

int device_used(float *y)
{
    int number;
#pragma omp target map(from: number, y[0:1])
    y[0] = number = omp_get_device_num();
    return number;
}

void store_on(int number, float *y)
{
#pragma omp target device(number) map(from: y[0:1])
    y[0] = 1;
}

float read_on_host(const float *x)
{
    return x[1];
}

/* Returns only if another thread runs Python meanwhile. */
int await_flag(volatile int *flags)
{
    flags[0] = 1;
    for (int tries = 0; tries < 60000 && !flags[1]; tries++)
        usleep(1000);
    return flags[1];
}

/* ---- For arrays in device memory ---- */

void *allocate(long size, int device)
{
    return omp_target_alloc(size, device);
}

void copy(void *to, const void *from, long size, int to_device, int from_device)
{
    omp_target_memcpy(to, from, size, 0, 0, to_device, from_device);
}

/* ---- Arrays in structures ---- */

struct vector {
    int n;
    float *d;
};

struct operands {
    struct vector from[2];
};

void add_members(float *scale, const struct operands *in, struct vector out)
{
    const float *a = in->from[0].d;
    struct vector b = in->from[1];
#pragma omp target teams loop map(to: scale[0:1], a[0:out.n], b.d[0:out.n]) \
    map(from: out.d[0:out.n])
    for (int i = 0; i < out.n; i++)
        out.d[i] = *scale * (a[i] + b.d[i]);
}

void fill_member(struct vector v)
{
#pragma tile
    for (int i = 0; i < v.n; i++)
        v.d[i] = 7;
}
