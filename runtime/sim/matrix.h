/* What the three generations of tensor core share: operands, their layouts and the arithmetic. */
#ifndef SIM_MATRIX_H
#define SIM_MATRIX_H

#include "flight.h"

enum { CHUNK_BYTES = 16, DEPTH_BYTES = 32, MAX_COLUMNS = 256 };

/* Rows of A or columns of B, each of `depth` elements along k. A double holds every type exactly.
 */
struct operand {
    unsigned type, count, depth;
    uint32_t origins[MAX_COLUMNS]; /* of any undefined bits in each row or column */
    double values[DEPTH_BYTES * MAX_COLUMNS]; /* by k, and then by row or column */
};

/* A matrix in shared memory, as a descriptor gives it. */
struct layout {
    word start; /* a generic address */
    unsigned leading, stride, swizzle_bytes;
    unsigned type;
    bool transposed; /* m or n is contiguous, rather than k */
};

/* Bits 7 and up of an address choose among the chunks of its row. 16 bytes is no swizzle. */
static inline word swizzled(word address, unsigned swizzle_bytes)
{
    return address ^ (address >> 3 & (swizzle_bytes - CHUNK_BYTES));
}

static inline struct fragment *fragments_of(const struct warp *warp, unsigned lane)
{
    return (struct fragment *)warp->lanes[lane].values;
}

unsigned element_size(unsigned type);
void start_operand(struct operand *, unsigned type, unsigned count, unsigned depth);

/* Fills an operand from each lane's fragments, starting at `first`. Returns the next fragment. */
unsigned gather_operand(struct operand *, const struct warp *, unsigned first);

struct layout describe_layout(SIM_AT, word descriptor, unsigned swizzle_bytes, unsigned type,
                              bool transposed);

/* Reads `count` rows or columns from `first`, into the operand from `at`. */
void read_matrix(SIM_AT, const struct layout *, unsigned first, unsigned count, struct operand *,
                 unsigned at);
void check_matrix(const struct flight *, const struct layout *, unsigned first, unsigned count);

/* Adds one row of A times B to `sums`. `form` holds the PRODUCT_ flags. */
void multiply_row(const struct operand *a, unsigned row, const struct operand *b, unsigned form,
                  struct fragment *sums);

/* The same for all rows, on the accumulators in each lane's fragments from `first`. */
void multiply_in_registers(const struct operand *a, const struct operand *b, unsigned form,
                           bool accumulates, const struct warp *, unsigned first);

/* tensor_memory.c: a run of cells in one lane, which must be allocated. It sets `address`. */
struct place locate_cells(SIM_AT, struct block *, word lane, word column, word count,
                          word *address);
void load_cells(SIM_AT, word address, const struct place *, unsigned count, struct fragment *);
void store_cells(const struct place *, unsigned count, const struct fragment *);
/* The other block of the pair, if the instruction is .cta_group::2; or null. */
struct block *paired_block(SIM_AT);

#endif
