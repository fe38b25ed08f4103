#include "tensor_maps.h"

#include <string.h>

#include "driver_table.h"
#include "failure.h"

enum { KEPT_MAPS = 16 };

/* It has no padding, so that it compares as bytes. */
struct description {
    CUdeviceptr address;
    uint64_t extents[OMP2PTX_MAX_RANK], strides[OMP2PTX_MAX_RANK];
    uint32_t type, rank, box[OMP2PTX_MAX_RANK + 1];
};

static _Thread_local struct {
    struct description description;
    unsigned char map[sizeof(CUtensorMap)];
} kept[KEPT_MAPS];
static _Thread_local unsigned oldest;

static CUtensorMapDataType type_of(const struct omp2ptx_view *view)
{
    static const CUtensorMapDataType by_size[] = {[1] = CU_TENSOR_MAP_DATA_TYPE_UINT8,
                                                  [2] = CU_TENSOR_MAP_DATA_TYPE_UINT16,
                                                  [4] = CU_TENSOR_MAP_DATA_TYPE_UINT32,
                                                  [8] = CU_TENSOR_MAP_DATA_TYPE_UINT64};
    return view->flags & OMP2PTX_VIEW_TF32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                                           : by_size[view->element_size];
}

void tensor_map_encode(CUtensorMap *map, const struct omp2ptx_view *view, CUdeviceptr address,
                       unsigned box_rows)
{
    static const uint32_t steps[OMP2PTX_MAX_RANK] = {1, 1, 1, 1, 1};
    struct description wanted = {.address = address,
                                 .type = type_of(view),
                                 .rank = view->rank,
                                 .box = {TILE_ROW_BYTES / view->element_size, box_rows, 1, 1, 1}};
    for (unsigned d = 0; d < view->rank; d++) {
        wanted.extents[d] = (uint64_t)view->counts[d];
        wanted.strides[d] = (uint64_t)view->strides[d];
    }
    for (unsigned i = 0; i < KEPT_MAPS; i++)
        if (memcmp(&kept[i].description, &wanted, sizeof wanted) == 0) {
            memcpy(map, kept[i].map, sizeof *map);
            return;
        }
    if (!driver.cuTensorMapEncodeTiled)
        fail("this kernel needs a driver for CUDA 12 or later");
    DRIVER(cuTensorMapEncodeTiled, map, (CUtensorMapDataType)wanted.type, wanted.rank,
           (void *)(uintptr_t)address, wanted.extents, wanted.strides + 1, wanted.box, steps,
           CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
           CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    kept[oldest].description = wanted;
    memcpy(kept[oldest].map, map, sizeof *map);
    oldest = (oldest + 1) % KEPT_MAPS;
}

/* On Blackwell the driver sets a bit that can make copies fault if the allocation is under 128 KiB.
 * NVIDIA's release notes, as of driver 595, say to clear it. */
void tensor_map_mend(CUtensorMap *map, const struct omp2ptx_view *view, int capability)
{
    long span = view->element_size;
    for (unsigned d = 0; d < view->rank; d++)
        span += (view->counts[d] - 1) * view->strides[d];
    if (capability / 10 == 10 && span < 128 << 10)
        map->opaque[1] &= ~(UINT64_C(1) << 21);
}
