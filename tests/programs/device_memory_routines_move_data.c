/* Memory from omp_target_alloc is filled, copied, computed on and associated with a host array. */
#include <assert.h>
#include <omp.h>
#include <stdio.h>

enum { ROWS = 6, COLUMNS = 10, COUNT = ROWS * COLUMNS };

int main(void)
{
    int device = omp_get_default_device(), host = omp_get_initial_device();
    int grid[ROWS][COLUMNS], corner[2][3];
    int *first = omp_target_alloc(sizeof grid, device);
    int *second = omp_target_alloc(sizeof grid, device);
    assert(first && second);
    for (int i = 0; i < COUNT; i++)
        grid[i / COLUMNS][i % COLUMNS] = i;

    assert(omp_target_memcpy(first, grid, sizeof grid, 0, 0, device, host) == 0);
    assert(omp_target_memset(second, 0, sizeof grid, device) == second);
#pragma omp target teams distribute parallel for is_device_ptr(first, second)
    for (int i = 0; i < COUNT; i++)
        second[i] += 2 * first[i];

    size_t volume[] = {2, 3}, origin[] = {0, 0}, offsets[] = {4, 7}, whole[] = {ROWS, COLUMNS};
    assert(omp_target_memcpy_rect(corner, second, sizeof(int), 2, volume, origin, offsets, volume,
                                  whole, host, device) == 0);
    assert(corner[0][0] == 2 * 47 && corner[1][2] == 2 * 59);

    if (device != host) {
        assert(omp_target_associate_ptr(grid, second, sizeof grid, 0, device) == 0);
        assert(omp_get_mapped_ptr(grid[1], device) == second + COLUMNS);
#pragma omp target update from(grid)
        assert(grid[ROWS - 1][COLUMNS - 1] == 2 * 59);
        assert(omp_target_disassociate_ptr(grid, device) == 0);
        assert(!omp_target_is_present(grid, device));
    }
    omp_target_free(first, device);
    omp_target_free(second, device);
    puts("ok");
}
