/* Lets tile.py give the kernels arrays that PyTorch holds on the GPU. */
#include <omp.h>
#include <stddef.h>

int attach(const void *host, size_t address, size_t size)
{
    #pragma omp target
    {
        /* A region makes this library load the runtime. */
    }
    return omp_target_associate_ptr(host, (const void *)address, size, 0, 0);
}

int detach(const void *host)
{
    return omp_target_disassociate_ptr(host, 0);
}
