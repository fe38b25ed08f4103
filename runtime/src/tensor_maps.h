/* The descriptions of arrays that the copy engine works from. */
#ifndef OMP2PTX_TENSOR_MAPS_H
#define OMP2PTX_TENSOR_MAPS_H

#include "driver.h"
#include "omp2ptx_abi.h"

enum { TILE_ROW_BYTES = 128 };

/* For swizzled copies of `box_rows` rows of a view that starts at `address`. Recent ones are kept. */
void tensor_map_encode(CUtensorMap *, const struct omp2ptx_view *, CUdeviceptr address,
                       unsigned box_rows);

/* Undoes a fault of the driver in the map of a small view, on a GPU of that capability. */
void tensor_map_mend(CUtensorMap *, const struct omp2ptx_view *, int capability);

#endif
