/* What the simulator keeps in a CUtensorMap. Axis 0 is the contiguous one. */
#ifndef SIM_TENSOR_MAP_H
#define SIM_TENSOR_MAP_H

#include "device.h"

enum { MAX_RANK = 5, TENSOR_MAP_SEAL = 0x70616d74, TENSOR_MAP_ALIGNMENT = 64 };

struct tensor_map {
    word address;
    word strides[MAX_RANK]; /* in bytes; the first is the size of an element */
    word extents[MAX_RANK];
    uint32_t seal;
    uint16_t box[MAX_RANK];
    uint8_t steps[MAX_RANK];
    uint8_t rank, type;
    uint8_t swizzle_bytes; /* 16 for none */
    bool fills_with_nan;
};

_Static_assert(sizeof(struct tensor_map) <= sizeof(CUtensorMap), "a tensor map has 128 bytes");

#endif
