/* A profile in the Trace Event format, which Perfetto opens. The caller serialises its calls. */
#ifndef OMP2PTX_PROFILE_TRACE_H
#define OMP2PTX_PROFILE_TRACE_H

#include "profile.h"

/* Creates the file at the first call. `%p` in the path stands for the process's id. */
void trace_add(const char *path, const struct span *);

#endif
