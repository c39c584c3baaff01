/* member.h: one cluster with all that runs for it, and the fleet that it belongs to. */
#pragma once

#include "agenda/agenda.h"

/* Only configure and free are required. The others are called only while the state is not NULL. To add
 * one, list it in fleet/modes.c. */
typedef struct ClusterPart {
    /* When the cluster is made, and after each reload. *STATE is NULL at first, and may stay or become so. */
    void (*configure)(Cluster *cluster, void **state);
    /* Adds to cluster->policies with APPEND. A part whose policies change calls member_update_policies. */
    void (*add_policies)(void *state);
    /* The state of the view, the store or the pauses has changed. */
    void (*review)(void *state);
    void (*warn)(const void *state, char ***warnings);
    /* reapd is about to exit, and waits a little for idle. So does --once, without a limit. */
    void (*stop)(void *state);
    bool (*idle)(const void *state);
    void (*free)(void *state); /* after the cluster's actions, before its client */
} ClusterPart;

/* What is wired into each cluster. fleet/modes.c has the four of them. */
typedef struct RunMode {
    const CaseHandler *handler;
    const ClusterPart *parts[6]; /* up to a NULL */
    bool connects;               /* to API servers */
    bool automatic;              /* it follows its clusters and acts by itself */
    bool watches;                /* and goes on after the first pass */
} RunMode;

typedef struct Endpoint Endpoint;

typedef struct Fleet {
    const RunMode *mode;
    bool read_only, stopping;
    Config *config;
    Store *store;
    Reporter *reporter;
    Pauses *pauses;
    Endpoint *endpoint; /* only the daemon has one */
    Cluster **clusters; /* in name order; a reload may end any of them, so keep names across turns */
    size_t n_clusters;
    char *reload_error; /* why the last reload was refused, or NULL */
    Usec configured_at;
    Timer pause_timer;
    ClusterConfig replay_config; /* for a recorded cluster that has no section */
} Fleet;

typedef struct Member {
    Cluster cluster;
    Fleet *fleet;
    Judge judge;
    Remedies remedies;
    Agenda *agenda;
    void *parts[6]; /* the states of the mode's */
    bool following, stopped;
    bool knows_namespaces, has_tried_namespaces; /* as the other clusters were last told */
} Member;

static inline Member *member_of(const Cluster *cluster) {
    return CONTAINER_OF(cluster, Member, cluster);
}

/* Calls METHOD of each part that is present and has it, with the part's state and any further arguments. */
#define CALL_PARTS(cluster, method, ...)                                                                               \
    for (size_t i = 0; member_of(cluster)->fleet->mode->parts[i]; i++)                                                 \
        if (member_of(cluster)->parts[i] && member_of(cluster)->fleet->mode->parts[i]->method)                         \
    member_of(cluster)->fleet->mode->parts[i]->method(member_of(cluster)->parts[i], ##__VA_ARGS__)

void *cluster_part(const Cluster *cluster, const ClusterPart *part); /* its state, or NULL */
void member_update_policies(Cluster *cluster);
void member_review_parts(Cluster *cluster);

/* Each makes a record with the pause's scope, and SAVED (see report.h) tells when that and the change are on disk. */
void fleet_pause(Fleet *fleet, const Pause *pause, ReportSaved saved, void *userdata);
void fleet_resume(Fleet *fleet, const Pause *pause, const char *actor, ReportSaved saved, void *userdata);
/* After any other change to fleet->pauses. */
void fleet_pauses_changed(Fleet *fleet);
void fleet_expire_pauses(void *userdata);
Record *record_of_scope(ActionType action, const PauseScope *scope, const char *actor);
Record *record_of_pause(const Pause *pause);
