/* What a worker needs of the device, besides the kernels. It follows preprocessed text, which may
 * hold any header already, so it includes none. */
int omp_get_num_devices(void);
int omp_get_default_device(void);
void omp_set_default_device(int);
void *omp_target_alloc(__SIZE_TYPE__, int);
void omp_target_free(void *, int);
int omp_target_memcpy_rect(void *, const void *, __SIZE_TYPE__, int, const __SIZE_TYPE__ *,
                           const __SIZE_TYPE__ *, const __SIZE_TYPE__ *, const __SIZE_TYPE__ *,
                           const __SIZE_TYPE__ *, int, int);

int omp2ptx_block_count(void)
{
    return omp_get_num_devices();
}

int omp2ptx_block_current(void)
{
    return omp_get_default_device();
}

void omp2ptx_block_choose(int device)
{
    omp_set_default_device(device);
}

unsigned long omp2ptx_block_allocate(unsigned long size)
{
    return (unsigned long)omp_target_alloc(size, omp_get_default_device());
}

void omp2ptx_block_free(unsigned long address)
{
    omp_target_free((void *)address, omp_get_default_device());
}

/* `sizes` has three rows: the volume, and the dimensions on the device and on the host. */
int omp2ptx_block_copy(int to_device, unsigned long device, unsigned long host, int rank,
                       const unsigned long *sizes)
{
    static const unsigned long corner[16];
    const unsigned long *on_device = sizes + rank, *on_host = sizes + 2 * rank;
    if (to_device)
        return omp_target_memcpy_rect((void *)device, (void *)host, 1, rank, sizes, corner, corner,
                                      on_device, on_host, omp_get_default_device(),
                                      omp_get_num_devices());
    return omp_target_memcpy_rect((void *)host, (void *)device, 1, rank, sizes, corner, corner,
                                  on_host, on_device, omp_get_num_devices(),
                                  omp_get_default_device());
}
