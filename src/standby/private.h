/* private.h: shared by LeaderElect's rounds (standby_rounds.c), this host's role in them (standby_role.c) and
 * what the rest of reapd asks of it (standby.c). */
#pragma once

#include "base/text.h"
#include "member/member.h"
#include "standby/election.h"
#include "standby/ledger.h"
#include "standby/standby.h"

/* Times are on clock_boot(). */
typedef struct Standby {
    Cluster *cluster;
    char *namespace; /* of the election and the ledger; NULL while there are none */
    Election *election;
    Ledger *ledger;
    Timer timer;

    bool elects; /* reapctl by itself only exchanges pauses, and only when a command asks */
    bool busy, wanted, stopping, decided;
    Usec asked_at, round_began;
    Usec exchanged_at; /* when the last round began that got as far as the ledger */
    Usec confirmed_at; /* the same for one on which this host leads */
    Usec fit_at, leads_until;
    char *lease_error, *ledger_error;
    char *unfit; /* why this host cannot act; NULL too while the cluster is being listed */
    char *told;  /* the role that was last logged */
    bool led, vacant;
} Standby;

bool standby_is_leading(const Standby *standby);
bool standby_is_outdated(const Standby *standby); /* a reload has turned the election off, or moved it */
bool standby_wants_lease(Standby *standby);
void standby_note_role(Standby *standby); /* logs a new role, and has everything judged again */

void standby_begin_round(void *userdata);
void standby_ask_for_round(Standby *standby, Usec since); /* one that begins no earlier than that */
void standby_leave(Standby *standby);                     /* gives nothing up */
