/* fleet.h: every configured cluster, made, reconfigured and ended together. One cluster's trouble is its own. */
#pragma once

#include "act/act.h"
#include "act/agenda.h"
#include "base/loop.h"

typedef struct Endpoint Endpoint;

struct Fleet {
    RunMode mode;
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
};

typedef struct FleetOptions {
    RunMode mode;
    bool read_only;
} FleetOptions;

/* Takes CONFIG over, and borrows STORE. Under MODE_MANUAL nothing is read until fleet_follow or an order, and a
 * store opened with STORE_READ will do for explain. Under MODE_REPLAY there is no cluster until fleet_add_replay. */
int fleet_new(Config *config, Store *store, FleetOptions options, Fleet **ret, char **error);
void fleet_free(Fleet *fleet);
DEFINE_CLEANUP(Fleet *, fleet_free)

/* Reads the configuration again and applies it, telling the service manager; or changes nothing. Clusters whose
 * connection is unchanged are not listed again. */
int fleet_reload(Fleet *fleet, const char *actor, char **error);
/* The configuration that a reload would apply now, or why it would be refused. */
int fleet_load_config(const Fleet *fleet, Config **ret, char **error);
/* The settings that were last in force, as config_describe gives them; and phrases for how CONFIG differs. */
json_object *fleet_last_settings(const Fleet *fleet);
char **settings_changes(json_object *before, const Config *config);
void fleet_stop(Fleet *fleet);       /* begins nothing more */
bool fleet_idle(const Fleet *fleet); /* nothing is left to judge, write or report */

/* Whether a section is in force for that cluster. */
bool policy_applies(const Policy *policy, const ClusterConfig *cluster);

KubeClient *client_for_cluster(const ClusterConfig *config, bool read_only);

Cluster *fleet_find(const Fleet *fleet, const char *name);
/* MODE_MANUAL: lists the cluster, so that judge works once agenda_idle. Otherwise it does nothing. */
void fleet_follow(Cluster *cluster);
/* MODE_REPLAY: a cluster with the settings of that name, or the defaults. Set replay_time before each view_put,
 * view_remove and agenda_run; actions become `dry-run` records in the store. */
int fleet_add_replay(Fleet *fleet, const char *name, Cluster **ret);

/* Each makes a record with the pause's scope, and SAVED (see report.h) tells when that and the change are on disk. */
void fleet_pause(Fleet *fleet, const Pause *pause, ReportSaved saved, void *userdata);
void fleet_resume(Fleet *fleet, const Pause *pause, const char *actor, ReportSaved saved, void *userdata);
/* After any other change to fleet->pauses. */
void fleet_pauses_changed(Fleet *fleet);

/* Takes the cluster that the name now points to as the right one. Needs its namespaces to have been read. */
int fleet_accept(Cluster *cluster, const char *actor, char **error);
