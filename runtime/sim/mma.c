/* The matrix instructions of one warp: mma.sync, ldmatrix and stmatrix. */
#include <string.h>

#include "matrix.h"

enum { SIDE = 8, ROW_FRAGMENTS = 4, MMA_COLUMNS = 8 };

static void multiply_warp(struct warp *warp, lane_mask lanes, const struct site *site)
{
    (void)lanes;
    struct operand a, b;
    unsigned form = site->detail, depth = mode_operation(form);
    start_operand(&a, mode_type(form), 8 * (form >> SHIFT_EXTENT & EXTENT_MASK), depth);
    start_operand(&b, form >> SHIFT_SOURCE & 0xf, MMA_COLUMNS, depth);
    unsigned accumulators = gather_operand(&b, warp, gather_operand(&a, warp, 0));
    multiply_in_registers(&a, &b, form, true, warp, accumulators);
}

void sim_mma(SIM_AT, struct fragment *fragments)
{
    meet_whole_warp(thread, site, multiply_warp, fragments);
}

/* What a lane brings to ldmatrix or stmatrix. Lane 8i + j moves row j of matrix i. */
struct matrix_lane {
    struct fragment *registers;
    struct fragment row[ROW_FRAGMENTS];
};

static void copy_half(struct fragment *to, unsigned to_half, const struct fragment *from,
                      unsigned from_half)
{
    uint32_t undefined = from->undefined >> 16 * from_half & 0xffff;
    to->bits |= (from->bits >> 16 * from_half & 0xffff) << 16 * to_half;
    to->undefined |= undefined << 16 * to_half;
    if (undefined && from->origin > to->origin)
        to->origin = from->origin;
}

/* A quad of lanes holds a row of each matrix, or a column if it is transposed. */
static void exchange_rows(struct warp *warp, const struct site *site, bool loading)
{
    bool transposed = site->detail & PRODUCT_TRANSPOSE_A;
    for (unsigned matrix = 0; matrix < mode_operation(site->detail); matrix++)
        for (unsigned element = 0; element < SIDE * SIDE; element++) {
            unsigned row = transposed ? element % SIDE : element / SIDE;
            unsigned column = transposed ? element / SIDE : element % SIDE;
            struct matrix_lane *holder = (void *)warp->lanes[element / 2].values;
            struct matrix_lane *mover = (void *)warp->lanes[matrix * SIDE + row].values;
            struct fragment *held = &holder->registers[matrix], *moved = &mover->row[column / 2];
            if (loading)
                copy_half(held, element % 2, moved, column % 2);
            else
                copy_half(moved, column % 2, held, element % 2);
        }
}

static void scatter_rows(struct warp *warp, lane_mask lanes, const struct site *site)
{
    (void)lanes;
    exchange_rows(warp, site, true);
}

static void gather_rows(struct warp *warp, lane_mask lanes, const struct site *site)
{
    (void)lanes;
    exchange_rows(warp, site, false);
}

static bool moves_a_row(SIM_AT)
{
    return lane_of(thread) < SIDE * mode_operation(site->detail);
}

void sim_load_matrices(SIM_AT, word address, struct fragment *fragments)
{
    struct matrix_lane own = {.registers = fragments};
    memset(fragments, 0, mode_operation(site->detail) * sizeof *fragments);
    if (moves_a_row(thread, site)) {
        const uint32_t *row = read_whole(thread, site, address);
        uint32_t undefined[ROW_FRAGMENTS] = {0};
        if (thread->launch->checked)
            memcpy(undefined, &thread->view[VIEW_UNDEFINED], sizeof undefined);
        for (unsigned i = 0; i < ROW_FRAGMENTS; i++)
            own.row[i] = (struct fragment){row[i], undefined[i], thread->view[VIEW_ORIGIN]};
    } else if (thread->launch->kernel->module->entry->capability < 80) {
        resolve(thread, site, address, site->size, READ); /* Turing needs every lane's to be valid */
    }
    meet_whole_warp(thread, site, scatter_rows, &own);
}

void sim_store_matrices(SIM_AT, word address, struct fragment *fragments)
{
    struct matrix_lane own = {.registers = fragments};
    meet_whole_warp(thread, site, gather_rows, &own);
    if (!moves_a_row(thread, site))
        return;
    uint32_t row[ROW_FRAGMENTS], undefined[ROW_FRAGMENTS], origin = 0;
    for (unsigned i = 0; i < ROW_FRAGMENTS; i++) {
        row[i] = own.row[i].bits;
        undefined[i] = own.row[i].undefined;
        origin = own.row[i].origin > origin ? own.row[i].origin : origin;
    }
    memcpy(&thread->view[VIEW_UNDEFINED], undefined, sizeof undefined);
    thread->view[VIEW_ORIGIN] = origin;
    memcpy(sim_write(thread, site, address), row, sizeof row);
}
