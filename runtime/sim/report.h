/* Reports of bugs, in the user's terms:
 *
 *     saxpy.c:9: error: read of 4 bytes past the end of 'x[0:n]'
 *         9 | y[i] += a * x[i + 1];
 *       in team 3, thread 231, of the region at saxpy.c:7
 *       note: ...
 */
#ifndef SIM_REPORT_H
#define SIM_REPORT_H

#include "launch.h"

#define FORMATS(index) __attribute__((format(printf, index, index + 1)))

/* report.c */
FORMATS(3) struct text begin_report(const struct thread *, const struct site *, const char *, ...);
FORMATS(4)
struct text begin_report_at(const struct thread *, const char *file, unsigned line, const char *,
                            ...);
FORMATS(2) void add_note(struct text *, const char *format, ...);
void add_location(struct text *, const struct site *);
void add_source_line(struct text *, const char *file, unsigned line);
void add_quotation(struct text *, const struct site *);
void add_thread_note(struct text *, const struct thread *, const struct site *, const char *does);
void add_lanes(struct text *, lane_mask);

void fail_launch(struct launch *, CUresult, struct text *);
_Noreturn void fail_thread(struct thread *, CUresult, struct text *);
/* Ends the launch with a report of one line. */
FORMATS(3) _Noreturn void fail_at(SIM_AT, const char *format, ...);

/* faults.c */
struct object {
    const char *title; /* "'a[0:n]'", or "memory from malloc" */
    const char *name;  /* null if it has none */
    word begin, end;   /* generic addresses */
    struct section section;
};

/* The variable at or nearest to a generic address. `thread` may be null for global memory. */
struct object find_object(const struct thread *, word address);
void add_mapping_note(struct text *, const struct object *);
extern const char *const access_names[];

_Noreturn void fail_out_of_bounds(SIM_AT, word address, word size, enum access);
_Noreturn void fail_misaligned(SIM_AT, word address, enum access);
_Noreturn void fail_wrong_space(SIM_AT, word address, unsigned space, enum access);
_Noreturn void fail_at_peer(SIM_AT, const struct block *peer, unsigned space);
void require_aligned(SIM_AT, const char *what, word address, unsigned alignment);

/* mbarrier.c */
void add_mbarrier_note(struct text *, const struct thread *, const struct mbarrier *);

/* host_pointer.c */
struct text report_host_pointer(SIM_AT, word address, enum access);

#endif
