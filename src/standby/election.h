/* election.h: one host's part in a Lease, by the rules of client-go's leader election. Whether a Lease has run out is
 * told by how long it has stayed the same on this host's steady clock, so the hosts' wall clocks need not agree. */
#pragma once

#include "kube/client.h"

typedef struct Election Election;

/* Runs from the loop. ERROR is NULL if the step was taken, whoever now holds the Lease. */
typedef void (*ElectionDone)(void *userdata, const char *error);

Election *election_new(KubeClient *client, const char *cluster, const char *namespace, ElectionDone done,
                       void *userdata);
void election_free(Election *election); /* takes NULL; gives nothing up */

/* If WANTED, renews the Lease, or takes it if it is free. If not, gives it up. One step at a time. */
void election_step(Election *election, bool wanted);

/* Until when, on clock_boot(), no other host can hold the Lease, less a margin. 0 unless this one holds it. */
Usec election_held_until(const Election *election);
/* The Lease may name this host, so that others would wait for it to run out. */
bool election_is_claimed(const Election *election);

const char *election_holder(const Election *election);   /* as last seen; NULL if there is none */
Usec election_runs_out(const Election *election);        /* on clock_boot(), unless its holder renews it */
bool election_rival_lives(const Election *election);     /* another holder has been seen to renew it */
const char *election_identity(const Election *election); /* this host's, as HOST_UUID */
bool election_is_forbidden(const Election *election);    /* the last request was */
