/* A profile as a table by construct, with advice. The caller serialises its calls. */
#ifndef OMP2PTX_PROFILE_SUMMARY_H
#define OMP2PTX_PROFILE_SUMMARY_H

#include "profile.h"

void summary_add(const struct span *);
/* A copy that was made because its item was not on the device, or was leaving it. */
void summary_add_mapped_copy(const struct event *);
void summary_print(void);

#endif
