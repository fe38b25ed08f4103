/* The device image that the link step embeds, one for each executable or shared library. */
#ifndef OMP2PTX_IMAGE_H
#define OMP2PTX_IMAGE_H

#include <stdint.h>

#define OMP2PTX_IMAGE_MAGIC "OMP2PTXI"
enum { OMP2PTX_IMAGE_VERSION = 1 };

enum {
    OMP2PTX_IMAGE_USES_HEAP = 1,  /* device code calls malloc */
    OMP2PTX_IMAGE_USES_STACK = 2, /* recursion or indirect calls: ptxas cannot size the stack */
    OMP2PTX_IMAGE_HAS_LINES = 4   /* -g: the driver is to keep line numbers when it assembles PTX */
};

enum { OMP2PTX_CODE_PTX, OMP2PTX_CODE_CUBIN };

/* Offsets count from the start of the image. Texts end in a zero byte, which `size` includes. */
struct omp2ptx_code {
    uint32_t kind;
    uint16_t capability; /* 75 for sm_75 */
    uint16_t exact;      /* runs on that capability alone, as sm_90a does */
    uint64_t offset;
    uint64_t size;
};

struct omp2ptx_image {
    char magic[8];
    uint32_t version;
    uint32_t flags;
    uint64_t size;
    uint64_t python_offset;  /* the interpreter that built it: a last resort for the simulator */
    uint64_t package_offset; /* the folder that held the omp2ptx package then */
    uint64_t code_count;
    struct omp2ptx_code codes[];
};

/* The value of the device global `__omp2ptx_device`, set when an image that has one loads. */
struct omp2ptx_device_facts {
    int32_t device_number;
    int32_t device_count;
    int32_t multiprocessors;
};

#endif
