/* OMP2PTX_PROFILE: times what constructs do, for a summary at exit or for a trace. */
#ifndef OMP2PTX_PROFILE_H
#define OMP2PTX_PROFILE_H

#include "events.h"
#include "stream.h"

/* A stretch of time. Those of a construct's kernel and copies lie inside the construct's own. */
struct span {
    enum { SPAN_CONSTRUCT, SPAN_KERNEL, SPAN_COPY } kind;
    const struct omp2ptx_site *site; /* null in a routine such as omp_target_memcpy */
    const char *name;                /* of the directive, the kernel or the variables */
    int device;
    bool is_call; /* a construct, unless it is the end of `target data` */
    double start, seconds;
    size_t bytes_to, bytes_from, bytes_between;
};

/* Call these only where stream->profiled is set. profile_settle waits for the copies or the kernel
 * just queued, so that each is timed alone. */
void profile_begin(struct stream *, const char *name);
void profile_settle(void);
void profile_end(bool is_call);

void profile_event(const struct event *);

#endif
