/* omp_target_memcpy_async and a nowait region form one chain through a depend object, from serial
   code and from inside a parallel region. */
#include <assert.h>
#include <omp.h>
#include <stdio.h>

enum { COUNT = 5000 };

static void double_on_the_device(void)
{
    int device = omp_get_default_device(), host = omp_get_initial_device();
    int in[COUNT], out[COUNT], *buffer = omp_target_alloc(sizeof in, device);
    for (int i = 0; i < COUNT; i++)
        in[i] = i;
    omp_depend_t chain;
#pragma omp depobj(chain) depend(inout : buffer)

    assert(omp_target_memcpy_async(buffer, in, sizeof in, 0, 0, device, host, 1, &chain) == 0);
#pragma omp target teams loop is_device_ptr(buffer) nowait depend(depobj : chain)
    for (int i = 0; i < COUNT; i++)
        buffer[i] *= 2;
    assert(omp_target_memcpy_async(out, buffer, sizeof out, 0, 0, host, device, 1, &chain) == 0);
#pragma omp taskwait depend(in : buffer)

    for (int i = 0; i < COUNT; i++)
        assert(out[i] == 2 * i);
#pragma omp depobj(chain) destroy
    omp_target_free(buffer, device);
}

int main(void)
{
    double_on_the_device();
#pragma omp parallel num_threads(2)
#pragma omp single
    double_on_the_device();
    puts("ok");
}
