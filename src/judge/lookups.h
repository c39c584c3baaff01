/* lookups.h: what the guards read when an action is due, and reapd does not watch. The answers are kept and shared. */
#pragma once

#include "cluster/cluster.h"
#include "rules/rules.h"

typedef struct Lookups Lookups;

/* What one verdict has looked up. Times are on clock_boot(). */
typedef struct Reads {
    Usec since;   /* given: a read that began earlier is made again */
    Usec oldest;  /* when the oldest one that it rests on began, or 0 */
    bool awaited; /* one has no answer yet, so the verdict is not final */
} Reads;

/* ANSWERED runs for each object whose verdict has waited for a read. */
Lookups *lookups_new(const Cluster *cluster, void (*answered)(void *userdata, Kind kind, Uid uid), void *userdata);
void lookups_free(Lookups *lookups);

/* Without READS, it gives the last answer whatever its age, and reads nothing. */
Lookup lookups_get(Lookups *lookups, LookupQuery query, const Object *asker, Reads *reads);
bool lookups_idle(const Lookups *lookups);
const char *lookups_error(const Lookups *lookups); /* NULL unless the last read of something has failed */
void lookups_sweep(Lookups *lookups);              /* forgets the answers that nothing uses any more */
