#include "matrix.h"

#include <math.h>
#include <string.h>

#include "report.h"

enum { CORE_ROWS = 8, QUAD = 4, TF32_DROPPED = 0x1fff, GPU_NAN = 0x7fffffff };

unsigned element_size(unsigned type)
{
    static const unsigned char sizes[] = {[TYPE_U8] = 1,   [TYPE_S8] = 1,   [TYPE_F16] = 2,
                                          [TYPE_BF16] = 2, [TYPE_TF32] = 4, [TYPE_F64] = 8};
    return sizes[type];
}

static inline double element_value(unsigned type, const unsigned char *bytes)
{
    uint16_t half;
    uint32_t single;
    double value;
    switch (type) {
    case TYPE_U8: return *bytes;
    case TYPE_S8: return (int8_t)*bytes;
    case TYPE_F64: return memcpy(&value, bytes, sizeof value), value;
    case TYPE_TF32:
        memcpy(&single, bytes, sizeof single);
        return widen(TYPE_F32, single & ~TF32_DROPPED, false);
    default: return memcpy(&half, bytes, sizeof half), widen(type, half, false);
    }
}

void start_operand(struct operand *operand, unsigned type, unsigned count, unsigned depth)
{
    operand->type = type;
    operand->count = count;
    operand->depth = depth;
    memset(operand->origins, 0, count * sizeof *operand->origins);
}

static inline uint32_t worse(uint32_t origin, uint32_t other)
{
    return origin > other ? origin : other;
}

/* Each register holds neighbours along k, and a quad of lanes holds a run of those in one row. A
 * lane's registers step through the groups of eight rows first, and then along k. */
unsigned gather_operand(struct operand *operand, const struct warp *warp, unsigned first)
{
    unsigned size = element_size(operand->type), packed = size < 4 ? 4 / size : 1;
    unsigned groups = operand->count / CORE_ROWS, count = groups * operand->depth / (QUAD * packed);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        for (unsigned i = 0; i < count; i++) {
            const struct fragment *fragment = &fragments_of(warp, lane)[first + i];
            unsigned row = lane / QUAD + CORE_ROWS * (i % groups);
            unsigned k = (i / groups * QUAD + lane % QUAD) * packed;
            for (unsigned j = 0; j < packed; j++)
                operand->values[(k + j) * operand->count + row] =
                    element_value(operand->type, (const unsigned char *)&fragment->bits + j * size);
            if (warp->lanes->launch->checked)
                operand->origins[row] = worse(operand->origins[row], fragment->origin);
        }
    return first + count;
}

static unsigned descriptor_field(word descriptor, unsigned shift)
{
    return (descriptor >> shift & 0x3fff) * CHUNK_BYTES;
}

struct layout describe_layout(SIM_AT, word descriptor, unsigned swizzle_bytes, unsigned type,
                              bool transposed)
{
    if (descriptor >> 49 & 7)
        fail_at(thread, site, "the simulator does not model the base offset in descriptor %#lx",
                descriptor);
    word base = thread->view[VIEW_SHARED_WINDOW] + thread->view[VIEW_SHARED_BASE];
    return (struct layout){base + descriptor_field(descriptor, 0),
                           descriptor_field(descriptor, 16),
                           descriptor_field(descriptor, 32),
                           swizzle_bytes,
                           type,
                           transposed};
}

/* A matrix is made of lines, each a run of chunks along its contiguous axis. Eight lines of one
 * swizzle's width lie together; the two offsets step from one such atom to the next. */
static word chunk_address(const struct layout *layout, unsigned line, unsigned chunk)
{
    unsigned width = layout->swizzle_bytes, chunks = width / CHUNK_BYTES;
    bool swapped = layout->transposed && width == CHUNK_BYTES;
    word offset = line % CORE_ROWS * width + chunk % chunks * CHUNK_BYTES +
                  line / CORE_ROWS * (swapped ? layout->leading : layout->stride) +
                  chunk / chunks * (swapped ? layout->stride : layout->leading);
    return swizzled(layout->start + offset, width);
}

/* The chunks that hold `count` rows or columns from `first`. */
struct span {
    unsigned first_line, end_line, first_chunk, end_chunk, packed;
};

static struct span span_of(const struct layout *layout, unsigned first, unsigned count)
{
    unsigned size = element_size(layout->type), packed = CHUNK_BYTES / size;
    if (layout->transposed)
        return (struct span){0, DEPTH_BYTES / size, first / packed,
                             (first + count + packed - 1) / packed, packed};
    return (struct span){first, first + count, 0, DEPTH_BYTES / CHUNK_BYTES, packed};
}

void read_matrix(SIM_AT, const struct layout *layout, unsigned first, unsigned count,
                 struct operand *operand, unsigned at)
{
    struct span span = span_of(layout, first, count);
    unsigned size = element_size(layout->type);
    uint32_t room[2 * CHUNK_BYTES];
    struct storage staging = staging_at(thread->launch, room, CHUNK_BYTES);
    for (unsigned line = span.first_line; line < span.end_line; line++)
        for (unsigned chunk = span.first_chunk; chunk < span.end_chunk; chunk++) {
            word address = chunk_address(layout, line, chunk);
            struct place place =
                resolve_in(thread, site, SPACE_CLUSTER, address, CHUNK_BYTES, READ);
            fetch_bytes(thread, site, address, CHUNK_BYTES, &place, staging);
            for (unsigned i = 0; i < span.packed; i++) {
                unsigned along = chunk * span.packed + i, k = layout->transposed ? line : along;
                unsigned index = (layout->transposed ? along : line) - first;
                if (index >= count)
                    break;
                operand->values[k * operand->count + at + index] =
                    element_value(layout->type, staging.bytes + i * size);
                uint32_t *origin = &operand->origins[at + index];
                for (unsigned byte = i * size; staging.defined && byte < (i + 1) * size; byte++)
                    if (staging.defined[byte] != 0xff)
                        *origin = worse(*origin, staging.origins[byte]);
            }
        }
}

void check_matrix(const struct flight *flight, const struct layout *layout, unsigned first,
                  unsigned count)
{
    struct span span = span_of(layout, first, count);
    for (unsigned line = span.first_line; line < span.end_line; line++)
        for (unsigned chunk = span.first_chunk; chunk < span.end_chunk; chunk++) {
            word address = chunk_address(layout, line, chunk);
            struct place place = resolve_in(flight->issuer.thread, flight->issuer.site,
                                            SPACE_CLUSTER, address, CHUNK_BYTES, READ);
            check_flight(flight, address, CHUNK_BYTES, &place, READ);
        }
}

static word add_to_integer(word bits, double sum, bool saturates)
{
    int64_t total = (int32_t)bits + (int64_t)sum;
    if (saturates)
        total = total < INT32_MIN ? INT32_MIN : total > INT32_MAX ? INT32_MAX : total;
    return (uint32_t)total;
}

static word add_to_float(uint32_t bits, double sum)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    value += sum;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? GPU_NAN : bits;
}

static word fuse_doubles(const struct operand *a, unsigned row, const struct operand *b,
                         unsigned column, word bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    for (unsigned k = 0; k < a->depth; k++)
        value = fma(a->values[k * a->count + row], b->values[k * b->count + column], value);
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Eight columns at a time: every n is a multiple of that. */
static void dot_products(const struct operand *a, unsigned row, const struct operand *b,
                         double *sums)
{
    typedef double pair __attribute__((vector_size(16), aligned(8)));
    for (unsigned column = 0; column < b->count; column += 8) {
        pair first = {0}, second = {0}, third = {0}, fourth = {0};
        for (unsigned k = 0; k < a->depth; k++) {
            double left = a->values[k * a->count + row];
            const pair *right = (const pair *)&b->values[k * b->count + column];
            first += left * right[0];
            second += left * right[1];
            third += left * right[2];
            fourth += left * right[3];
        }
        memcpy(sums + column, (pair[]){first, second, third, fourth}, 8 * sizeof *sums);
    }
}

void multiply_row(const struct operand *a, unsigned row, const struct operand *b, unsigned form,
                  struct fragment *sums)
{
    double products[MAX_COLUMNS];
    if (a->type != TYPE_F64)
        dot_products(a, row, b, products);
    for (unsigned column = 0; column < b->count; column++) {
        struct fragment *sum = &sums[column];
        if (a->type == TYPE_F64)
            sum->bits = fuse_doubles(a, row, b, column, sum->bits);
        else if (a->type < TYPE_F16)
            sum->bits = add_to_integer(sum->bits, products[column], form & PRODUCT_SATURATE);
        else
            sum->bits = add_to_float(sum->bits,
                                     form & PRODUCT_NEGATE ? -products[column] : products[column]);
        uint32_t origin = worse(sum->origin, worse(a->origins[row], b->origins[column]));
        sum->origin = origin ? origin | ORIGIN_COMPUTED : 0;
        sum->undefined = origin ? UINT32_MAX : 0;
    }
}

/* A quad of lanes holds eight columns of a row, two each. A lane's pairs step through the groups
 * of eight rows first, and then along the row. */
static inline struct fragment *accumulator(const struct warp *warp, unsigned rows, unsigned row,
                                           unsigned column)
{
    unsigned pair = column / 8 * (rows / CORE_ROWS) + row / CORE_ROWS;
    return &fragments_of(warp, row % CORE_ROWS * QUAD + column % 8 / 2)[2 * pair + column % 2];
}

void multiply_in_registers(const struct operand *a, const struct operand *b, unsigned form,
                           bool accumulates, const struct warp *warp, unsigned first)
{
    struct fragment sums[MAX_COLUMNS];
    for (unsigned row = 0; row < a->count; row++) {
        for (unsigned column = 0; column < b->count; column++)
            sums[column] = accumulates ? accumulator(warp, a->count, row, column)[first]
                                       : (struct fragment){0};
        multiply_row(a, row, b, form, sums);
        for (unsigned column = 0; column < b->count; column++)
            accumulator(warp, a->count, row, column)[first] = sums[column];
    }
}
