/* The tasks that `nowait` makes outside parallel regions, where the host runtime would run them
 * inline. Worker threads run them, each on its own streams, as their dependences allow.
 * Dependences hold only among tasks that one thread submitted. */
#ifndef OMP2PTX_GRAPH_H
#define OMP2PTX_GRAPH_H

#include "omp2ptx_abi.h"

/* Takes over `argument`, which must come from malloc, and frees the list of dependences. */
void graph_submit(void (*run)(void *), void *argument, struct omp2ptx_list *dependences);

/* As __omp2ptx_wait. */
void graph_wait(struct omp2ptx_list *dependences);

/* Waits for the tasks of all threads. */
void graph_drain(void);

void graph_after_fork(void);

#endif
