/* Launches of kernels on tensor cores: packs their operands, and shares out their tiles. */
#ifndef OMP2PTX_PRODUCT_H
#define OMP2PTX_PRODUCT_H

#include "plan.h"

/* The launch's product, or null. */
const struct omp2ptx_product *product_of(const struct omp2ptx_launch *);

/* Queues copies of the operands that kernels cannot read in place. Returns the product with those
 * for its views. */
struct omp2ptx_product product_pack(struct stream *, const struct request *);

/* How long a variant should take, in clock cycles. */
size_t product_cost(const struct request *, const struct omp2ptx_variant *);

/* Queues the request's kernel. A trial is not recorded. */
void product_start(struct stream *, const struct request *, bool is_trial);

#endif
