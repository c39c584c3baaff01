/* private.h: what the files of this module share. */
#pragma once

#include "base/text.h"
#include "standby/election.h"
#include "standby/standby.h"

typedef struct ConfigMap ConfigMap;

/* Times are on clock_boot(). */
typedef struct Standby {
    Cluster *cluster;
    char *namespace; /* of the election and the ConfigMap; NULL while there are none */
    Election *election;
    ConfigMap *config_map;
    Timer timer;

    bool elects; /* reapctl by itself only exchanges pauses, and only when a command asks */
    bool busy, wanted, stopping, decided;
    Usec asked_at, round_began;
    Usec exchanged_at; /* when the last round began that got as far as the ConfigMap */
    Usec confirmed_at; /* the same for one on which this host leads */
    Usec fit_at, leads_until;
    char *lease_error, *config_map_error;
    char *obstacle; /* why this host cannot act; NULL too while the cluster is being listed */
    char *told;     /* the role that was last logged */
    bool told_of_lease_error, led, vacant;
} Standby;

bool standby_is_leading(const Standby *standby);
bool standby_is_outdated(const Standby *standby); /* a reload has turned the election off, or moved it */
bool standby_wants_lease(Standby *standby);
void standby_note_role(Standby *standby); /* logs a new role, and has everything judged again */

void standby_begin_round(void *userdata);
void standby_ask_for_round(Standby *standby, Usec since); /* one that begins no earlier than that */
void standby_leave(Standby *standby);                     /* gives nothing up */

ConfigMap *config_map_new(Cluster *cluster, const char *namespace, StepDone done, void *userdata);
void config_map_free(ConfigMap *map); /* takes NULL */
/* Adopts what others have changed, then writes what this host has. One at a time. This host holds the Lease until
 * HOLDS_UNTIL, and TAKES_OVER if it has not been acting, so that another may have. */
void config_map_sync(ConfigMap *map, Usec holds_until, bool takes_over);

/* Applies to this host what has changed from AGREED (which may be NULL) to THEIRS. Where both sides changed, the
 * longer pause stands. Returns the list for the cluster to keep, or NULL if THEIRS is right. */
json_object *shared_pauses_merge(Cluster *cluster, json_object *agreed, json_object *theirs);

/* Each gives NULL with LeaderElect, and lends its text. */
const char *lease_reader_holder(const Cluster *cluster); /* another host, whose Lease has not run out */
const char *lease_reader_error(const Cluster *cluster);  /* why a write could not be checked */
