/* Which variant won each tuning: in memory, and in a small file of the cache for later runs. */
#ifndef OMP2PTX_TUNING_RECORDS_H
#define OMP2PTX_TUNING_RECORDS_H

#include <stdint.h>

#include "device.h"

/* Stands for a kernel, a class of sizes and a model of GPU. */
uint64_t record_key(const struct device *, const struct omp2ptx_launch *);

/* The number of the winner among `count` variants; or -1 if there is no record, or a damaged one.
 * Without `from_disk`, only what this process has found counts. */
int record_find(uint64_t key, unsigned count, bool from_disk);
void record_save(uint64_t key, unsigned winner);

#endif
