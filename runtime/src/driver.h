/* The part of the CUDA driver API that the runtime uses, declared here so that it builds with no
 * toolkit. libcuda.so.1 and the simulator both export every name in DRIVER_ENTRY_POINTS. */
#ifndef OMP2PTX_DRIVER_H
#define OMP2PTX_DRIVER_H

#include <stddef.h>
#include <stdint.h>

typedef int CUresult;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;

enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_DEINITIALIZED = 4,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_IMAGE = 200,
    CUDA_ERROR_INVALID_PTX = 218,
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222,
    CUDA_ERROR_INVALID_HANDLE = 400,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_NOT_READY = 600,
    CUDA_ERROR_ILLEGAL_ADDRESS = 700,
    CUDA_ERROR_ASSERT = 710,
    CUDA_ERROR_LAUNCH_FAILED = 719
};

enum {
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS = 88,
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
    CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES = 100
};

enum {
    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
};

enum { CU_LIMIT_STACK_SIZE = 0, CU_LIMIT_MALLOC_HEAP_SIZE = 2 };
enum { CU_JIT_ERROR_LOG_BUFFER = 5, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6 };
enum { CU_JIT_GENERATE_LINE_INFO = 13 };
enum { CU_STREAM_NON_BLOCKING = 1 };
enum { CU_MEMHOSTALLOC_PORTABLE = 1 };
enum { CU_MEMORYTYPE_HOST = 1, CU_MEMORYTYPE_DEVICE = 2 };
enum { CU_EVENT_DEFAULT = 0, CU_EVENT_BLOCKING_SYNC = 1, CU_EVENT_DISABLE_TIMING = 2 };

enum {
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,           /* CUcontext */
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,       /* unsigned */
    CU_POINTER_ATTRIBUTE_DEVICE_POINTER = 3,    /* CUdeviceptr */
    CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,        /* unsigned */
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,    /* int */
    CU_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11, /* CUdeviceptr */
    CU_POINTER_ATTRIBUTE_RANGE_SIZE = 12        /* size_t */
};

typedef struct CUtensorMap_st {
    _Alignas(64) uint64_t opaque[16];
} CUtensorMap;

typedef enum {
    CU_TENSOR_MAP_DATA_TYPE_UINT8,
    CU_TENSOR_MAP_DATA_TYPE_UINT16,
    CU_TENSOR_MAP_DATA_TYPE_UINT32,
    CU_TENSOR_MAP_DATA_TYPE_INT32,
    CU_TENSOR_MAP_DATA_TYPE_UINT64,
    CU_TENSOR_MAP_DATA_TYPE_INT64,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
    CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
    CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ,
    CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
    CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ
} CUtensorMapDataType;

typedef enum {
    CU_TENSOR_MAP_INTERLEAVE_NONE,
    CU_TENSOR_MAP_INTERLEAVE_16B,
    CU_TENSOR_MAP_INTERLEAVE_32B
} CUtensorMapInterleave;

typedef enum {
    CU_TENSOR_MAP_SWIZZLE_NONE,
    CU_TENSOR_MAP_SWIZZLE_32B,
    CU_TENSOR_MAP_SWIZZLE_64B,
    CU_TENSOR_MAP_SWIZZLE_128B
} CUtensorMapSwizzle;

typedef enum {
    CU_TENSOR_MAP_L2_PROMOTION_NONE,
    CU_TENSOR_MAP_L2_PROMOTION_L2_64B,
    CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
    CU_TENSOR_MAP_L2_PROMOTION_L2_256B
} CUtensorMapL2promotion;

typedef enum {
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
} CUtensorMapFloatOOBfill;

/* The runtime leaves the x, y and array fields zero. */
typedef struct {
    size_t srcXInBytes, srcY;
    int srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    void *srcArray;
    size_t srcPitch;
    size_t dstXInBytes, dstY;
    int dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    void *dstArray;
    size_t dstPitch;
    size_t WidthInBytes, Height;
} CUDA_MEMCPY2D;

/* X(name, parameters); each returns a CUresult. */
#define DRIVER_ENTRY_POINTS(X)                                                                    \
    X(cuInit, (unsigned flags))                                                                   \
    X(cuGetErrorName, (CUresult error, const char **name))                                        \
    X(cuGetErrorString, (CUresult error, const char **text))                                      \
    X(cuDeviceGetCount, (int *count))                                                             \
    X(cuDeviceGet, (CUdevice *device, int ordinal))                                               \
    X(cuDeviceGetName, (char *name, int size, CUdevice device))                                   \
    X(cuDeviceGetAttribute, (int *value, int attribute, CUdevice device))                         \
    X(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device))                            \
    X(cuCtxGetCurrent, (CUcontext *context))                                                      \
    X(cuCtxSetCurrent, (CUcontext context))                                                       \
    X(cuCtxSetLimit, (int limit, size_t value))                                                   \
    X(cuModuleLoadDataEx,                                                                         \
      (CUmodule *module, const void *code, unsigned option_count, int *options, void **values))   \
    X(cuModuleUnload, (CUmodule module))                                                          \
    X(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name))             \
    X(cuModuleGetGlobal_v2,                                                                       \
      (CUdeviceptr *address, size_t *size, CUmodule module, const char *name))                    \
    X(cuFuncGetAttribute, (int *value, int attribute, CUfunction function))                       \
    X(cuFuncSetAttribute, (CUfunction function, int attribute, int value))                        \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor,                                                \
      (int *blocks, CUfunction function, int threads, size_t shared_bytes))                       \
    X(cuMemGetInfo_v2, (size_t *free_bytes, size_t *total_bytes))                                 \
    X(cuMemAlloc_v2, (CUdeviceptr *address, size_t size))                                         \
    X(cuMemFree_v2, (CUdeviceptr address))                                                        \
    X(cuMemFreeHost, (void *address))                                                             \
    X(cuMemHostAlloc, (void **address, size_t size, unsigned flags))                              \
    X(cuPointerGetAttribute, (void *value, int attribute, CUdeviceptr address))                   \
    X(cuPointerGetAttributes,                                                                     \
      (unsigned count, int *attributes, void **values, CUdeviceptr address))                      \
    X(cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t size, CUstream stream))     \
    X(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size, CUstream stream))           \
    X(cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream))     \
    X(cuMemcpyPeerAsync,                                                                          \
      (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,            \
       size_t size, CUstream stream))                                                             \
    X(cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy, CUstream stream))                           \
    X(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t size, CUstream stream))       \
    X(cuStreamCreate, (CUstream *stream, unsigned flags))                                         \
    X(cuStreamSynchronize, (CUstream stream))                                                     \
    X(cuStreamQuery, (CUstream stream))                                                           \
    X(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags))                        \
    X(cuEventCreate, (CUevent *event, unsigned flags))                                            \
    X(cuEventRecord, (CUevent event, CUstream stream))                                            \
    X(cuEventQuery, (CUevent event))                                                              \
    X(cuEventSynchronize, (CUevent event))                                                        \
    X(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end))                      \
    X(cuEventDestroy_v2, (CUevent event))                                                         \
    X(cuLaunchKernel,                                                                             \
      (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,  \
       unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream,                \
       void **parameters, void **extra))

/* The simulator lacks the first, and drivers before CUDA 12 the second. Its `strides` are in bytes,
 * for all axes but the first. */
#define OPTIONAL_DRIVER_ENTRY_POINTS(X)                                                           \
    X(cuCtxGetLimit, (size_t *value, int limit))                                                  \
    X(cuTensorMapEncodeTiled,                                                                     \
      (CUtensorMap *map, CUtensorMapDataType type, uint32_t rank, void *address,                  \
       const uint64_t *extents, const uint64_t *strides, const uint32_t *box,                     \
       const uint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,       \
       CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill))

#endif
