/* election.h: one host's part in a Lease, by the rules of client-go's leader election. Whether a Lease has run out is
 * told by how long it has stayed the same on this host's steady clock, so the hosts' wall clocks need not agree. */
#pragma once

#include "standby/shared_object.h"

/* Runs from the loop. ERROR is NULL if the step was taken, whoever now holds the Lease. */
typedef void (*StepDone)(void *userdata, const char *error);

/* Times are on clock_boot(). Only election.c changes any of this. */
typedef struct Election {
    SharedObject lease;
    char *identity;    /* this host's, as HOST_UUID */
    char *holder;      /* as last seen; NULL if there is none */
    Usec held_until;   /* no other host can hold the Lease before then; 0 unless this one holds it */
    Usec runs_out;     /* unless its holder renews it */
    bool other_renews; /* another holder has been seen to renew it */

    char *spec;
    bool wanted;
    bool in_doubt; /* a write may have landed unanswered */
    unsigned conflicts;
    Usec sent_at;
    StepDone done;
    void *userdata;
} Election;

Election *election_new(KubeClient *client, const char *cluster, const char *namespace, StepDone done, void *userdata);
void election_free(Election *election); /* takes NULL; gives nothing up */

/* If WANTED, renews the Lease, or takes it if it is free. If not, gives it up. One step at a time. */
void election_step(Election *election, bool wanted);

/* The Lease may name this host, so that others would wait for it to run out. */
bool election_is_claimed(const Election *election);
