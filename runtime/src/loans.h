/* Device memory that a call from Python borrows from CuPy, PyTorch or the like. For the length of
 * the call it is present at its own address, so maps of it move nothing. */
#ifndef OMP2PTX_LOANS_H
#define OMP2PTX_LOANS_H

#include "call.h"

/* Waits for the streams of a struct call's device arrays, and makes them present. */
void loans_take(void *call);
void loans_return(struct call *);

/* The device of an address that the call has borrowed. */
int loans_device(const struct call *, uintptr_t address);

void loans_after_fork(void);

#endif
