/* tcgen05.mma: products that one thread starts, from shared memory into tensor memory. */
#include <string.h>

#include "matrix.h"
#include "report.h"

enum { RESERVED_BITS = 1 << 2 | 1 << 6 | 1 << 23 | 1 << 29, DESCRIPTOR_VERSION = 1 };

struct tensor_product {
    struct flight flight;
    struct layout a, b;
    struct block *blocks[2];
    unsigned block_count;
    unsigned rows, columns; /* each block's rows of D; all of its columns */
    unsigned form;
    word d;
    bool accumulates;
};

static unsigned bits_at(word value, unsigned first, unsigned count)
{
    return value >> first & ((1u << count) - 1);
}

static struct layout layout_in(const struct tensor_product *product, struct layout layout,
                               unsigned index)
{
    layout.start =
        in_rank(product->flight.issuer.thread, layout.start, product->blocks[index]->rank);
    return layout;
}

/* With 128 rows, a row is a lane. One block alone puts 64 rows in the first half of each warp's
 * lanes. A block of a pair splits them, with the later columns in lanes 64 and up. */
static struct place locate_run(const struct tensor_product *product, unsigned index, unsigned row,
                               unsigned run, unsigned length, word *address)
{
    const struct witness *issuer = &product->flight.issuer;
    unsigned lane = product->rows == 64 && product->block_count == 1 ? row / 16 * 32 + row % 16
                                                                     : row + 64 * run;
    return locate_cells(issuer->thread, issuer->site, product->blocks[index],
                        (product->d >> 16) + lane, product->d & 0xffff, length, address);
}

static unsigned run_count(const struct tensor_product *product)
{
    return product->rows == 64 ? product->block_count : 1;
}

static void update_row(const struct tensor_product *product, unsigned index, unsigned row,
                       const struct operand *a, const struct operand *b)
{
    const struct witness *issuer = &product->flight.issuer;
    unsigned length = product->columns / run_count(product);
    struct fragment sums[MAX_COLUMNS];
    struct place places[2];
    memset(sums, 0, product->columns * sizeof *sums);
    for (unsigned run = 0; run < run_count(product); run++) {
        word address;
        places[run] = locate_run(product, index, row, run, length, &address);
        if (issuer->thread->launch->checked)
            check_flight(&product->flight, address, length * sizeof(uint32_t), &places[run], WRITE);
        if (product->accumulates)
            load_cells(issuer->thread, issuer->site, address, &places[run], length,
                       sums + run * length);
    }
    multiply_row(a, row, b, product->form, sums);
    for (unsigned run = 0; run < run_count(product); run++)
        store_cells(&places[run], length, sums + run * length);
}

static void read_share(const struct flight *flight, struct layout layout, unsigned count,
                       struct operand *operand, unsigned at)
{
    if (flight->issuer.thread->launch->checked)
        check_matrix(flight, &layout, 0, count);
    read_matrix(flight->issuer.thread, flight->issuer.site, &layout, 0, count, operand, at);
}

/* Each block of a pair holds its own rows of A and of D, and half of the columns of B. */
static void land_product(struct flight *flight)
{
    const struct tensor_product *product = (const struct tensor_product *)flight;
    unsigned depth = DEPTH_BYTES / element_size(product->a.type);
    unsigned share = product->columns / product->block_count;
    struct operand a, b;
    start_operand(&b, product->b.type, product->columns, depth);
    for (unsigned i = 0; i < product->block_count; i++)
        read_share(flight, layout_in(product, product->b, i), share, &b, i * share);
    for (unsigned i = 0; i < product->block_count; i++) {
        start_operand(&a, product->a.type, product->rows, depth);
        read_share(flight, layout_in(product, product->a, i), product->rows, &a, 0);
        for (unsigned row = 0; row < product->rows; row++)
            update_row(product, i, row, &a, &b);
    }
}

/* The instruction's kind is the type of its site: f16, tf32 or s8. */
static unsigned operand_type(SIM_AT, word form, unsigned code)
{
    static const struct {
        unsigned kind, accumulator, code, type;
    } types[] = {{TYPE_F16, 1, 0, TYPE_F16},
                 {TYPE_F16, 1, 1, TYPE_BF16},
                 {TYPE_TF32, 1, 2, TYPE_TF32},
                 {TYPE_S8, 2, 0, TYPE_U8},
                 {TYPE_S8, 2, 1, TYPE_S8}};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].kind == mode_type(site->detail) && types[i].code == code &&
            types[i].accumulator == bits_at(form, 4, 2))
            return types[i].type;
    fail_at(thread, site,
            "the types in the instruction descriptor %#lx do not suit this .kind, or do not "
            "accumulate in 32 bits",
            form);
}

static struct layout tensor_layout(SIM_AT, word descriptor, unsigned type, bool transposed)
{
    static const unsigned swizzles[] = {CHUNK_BYTES, 128, 64, 32};
    if (bits_at(descriptor, 46, 3) != DESCRIPTOR_VERSION)
        fail_at(thread, site, "bits 46 to 48 of the descriptor %#lx must hold 1", descriptor);
    if (bits_at(descriptor, 52, 10) || (transposed && type == TYPE_TF32))
        fail_at(thread, site, "the simulator does not model the layout in descriptor %#lx%s",
                descriptor, transposed ? ", transposed" : "");
    return describe_layout(thread, site, descriptor, swizzles[descriptor >> 62], type, transposed);
}

static void require_shape(SIM_AT, const struct tensor_product *product, unsigned m)
{
    unsigned n = product->columns, step = 8 * product->block_count;
    if (product->a.type < TYPE_F16 && (product->block_count == 2 || n > 32))
        step *= 2;
    if ((m != 64 * product->block_count && m != 128 * product->block_count) || !n ||
        n > MAX_COLUMNS || n % step)
        fail_at(thread, site, "this tcgen05.mma cannot have m = %u and n = %u", m, n);
}

void sim_tensor_product(SIM_AT, word d, word a, word b, word form, word accumulates)
{
    struct block *own = thread->block, *peer = paired_block(thread, site);
    if (form & RESERVED_BITS)
        fail_at(thread, site, "the instruction descriptor %#lx is sparse, or sets reserved bits",
                form);
    struct tensor_product *product =
        start_flight(thread, site, &agenda_of(thread)->queues[FLIGHT_TENSOR_PRODUCT],
                     FLIGHT_TENSOR_PRODUCT, sizeof *product, land_product);
    product->flight.stamp =
        (struct stamp){product->flight.issuer.time, own->index,
                       product_agent(thread->launch, thread->index / WARP_SIZE)};
    product->a =
        tensor_layout(thread, site, a, operand_type(thread, site, form, bits_at(form, 7, 3)),
                      bits_at(form, 15, 1));
    product->b =
        tensor_layout(thread, site, b, operand_type(thread, site, form, bits_at(form, 10, 3)),
                      bits_at(form, 16, 1));
    product->block_count = peer ? 2 : 1;
    product->blocks[peer && own->rank % 2] = own;
    product->blocks[!(peer && own->rank % 2)] = peer;
    product->rows = 16 * bits_at(form, 24, 5) / product->block_count;
    product->columns = 8 * bits_at(form, 17, 6);
    product->form = (bits_at(form, 3, 1) ? PRODUCT_SATURATE : 0) |
                    (bits_at(form, 13, 1) != bits_at(form, 14, 1) ? PRODUCT_NEGATE : 0);
    product->d = d;
    product->accumulates = accumulates;
    require_shape(thread, site, product, 16 * bits_at(form, 24, 5));
    word address;
    for (unsigned i = 0; i < product->block_count; i++)
        locate_run(product, i, product->rows - 1, 0, product->columns / run_count(product),
                   &address);
}

void sim_tensor_commit(SIM_AT, word address, word ranks)
{
    word offset;
    paired_block(thread, site);
    if (!(site->detail & DETAIL_MULTICAST))
        ranks = 1 << shared_owner(thread, address, &offset)->rank;
    require_ranks(thread, site, ranks);
    FOR_EACH_LANE (rank, ranks) {
        word there = in_rank(thread, address, rank);
        signal_after(thread, site, find_mbarrier(thread, site, SPACE_CLUSTER, there),
                     FLIGHT_TENSOR_PRODUCT);
    }
}
