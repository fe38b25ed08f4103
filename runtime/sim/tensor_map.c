/* cuTensorMapEncodeTiled, with each requirement that cuda.h lays on its arguments. */
#include "tensor_map.h"

#include <string.h>

#include "memory.h"

enum { MAX_BOX = 256, MAX_STEP = 8, GRAIN = 16 };

static const unsigned char element_bytes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};

#define REQUIRE(condition, ...)                                                                    \
    if (!(condition))                                                                              \
    return refuse(CUDA_ERROR_INVALID_VALUE, "a tensor map's " __VA_ARGS__)

static CUresult check_axis(unsigned axis, word extent, word stride, unsigned box, unsigned step)
{
    REQUIRE(extent && extent <= (word)1 << 32, "extent %u must be from 1 to 2^32, not %lu", axis,
            extent);
    REQUIRE(!axis || (stride % GRAIN == 0 && stride < (word)1 << 40),
            "stride along axis %u must be a multiple of 16 below 2^40, not %lu", axis, stride);
    REQUIRE(box && box <= MAX_BOX, "box has 1 to 256 elements along axis %u, not %u", axis, box);
    REQUIRE(step && step <= MAX_STEP, "element stride %u must be from 1 to 8, not %u", axis, step);
    return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *result, CUtensorMapDataType type, uint32_t rank,
                                void *address, const uint64_t *extents, const uint64_t *strides,
                                const uint32_t *box, const uint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill)
{
    CUcontext context = current_context();
    CUresult status = context_status(context);
    if (status)
        return status;
    if (context->options.capability < 90)
        return refuse(SIM_ERROR_NOT_SUPPORTED, "tensor maps need sm_90, and the device is sm_%ld",
                      context->options.capability);
    REQUIRE(result && (word)result % TENSOR_MAP_ALIGNMENT == 0,
            "own address must be aligned to 64");
    REQUIRE(type < COUNT_OF(element_bytes), "data type %u is not modelled", type);
    REQUIRE(rank && rank <= MAX_RANK, "rank must be from 1 to 5, not %u", rank);
    REQUIRE(extents && strides && box && steps, "arrays must not be null");
    REQUIRE(address && (word)address % GRAIN == 0, "address, %p, must be aligned to 16", address);
    REQUIRE(interleave == CU_TENSOR_MAP_INTERLEAVE_NONE, "interleaved layouts are not modelled");
    REQUIRE(swizzle <= CU_TENSOR_MAP_SWIZZLE_128B, "swizzle %u is not modelled", swizzle);
    REQUIRE(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B, "L2 promotion cannot be %u",
            promotion);
    REQUIRE(fill <= (type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16), "data type has no fill %u", fill);

    struct tensor_map map = {.address = (word)address,
                             .seal = TENSOR_MAP_SEAL,
                             .rank = rank,
                             .type = type,
                             .swizzle_bytes = GRAIN << swizzle,
                             .fills_with_nan = fill};
    word box_bytes = element_bytes[type];
    for (unsigned axis = 0; axis < rank; axis++) {
        map.strides[axis] = axis ? strides[axis - 1] : element_bytes[type];
        if ((status = check_axis(axis, extents[axis], map.strides[axis], box[axis], steps[axis])))
            return status;
        map.extents[axis] = extents[axis];
        map.box[axis] = box[axis];
        map.steps[axis] = axis ? steps[axis] : 1;
        box_bytes *= (box[axis] + map.steps[axis] - 1) / map.steps[axis];
    }
    word row_bytes = box[0] * map.strides[0];
    REQUIRE(row_bytes % GRAIN == 0, "box has rows of %lu bytes, not a multiple of 16", row_bytes);
    REQUIRE(!swizzle || row_bytes <= map.swizzle_bytes,
            "box has rows of %lu bytes, which is more than its swizzle's %u", row_bytes,
            map.swizzle_bytes);
    REQUIRE(box_bytes <= context->limits->shared_bytes,
            "box has %lu bytes, which is more than shared memory", box_bytes);
    memcpy(memset(result, 0, sizeof *result), &map, sizeof map);
    return CUDA_SUCCESS;
}
