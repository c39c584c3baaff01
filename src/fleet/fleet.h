/* fleet.h: every configured cluster, made, reconfigured and ended together. One cluster's trouble is its own. */
#pragma once

#include "member/member.h"

extern const RunMode mode_daemon;
extern const RunMode mode_once;   /* lists, acts on what is due, and watches nothing */
extern const RunMode mode_manual; /* reapctl without the daemon: only what the operator orders */
extern const RunMode mode_replay; /* no server: the view is fed from a recording, and actions are only recorded */

typedef struct FleetOptions {
    const RunMode *mode;
    bool read_only;
} FleetOptions;

/* Takes CONFIG over, and borrows STORE. Under mode_manual nothing is read until fleet_follow or an order, and a
 * store opened with STORE_READ will do for explain. Under mode_replay there is no cluster until fleet_add_replay. */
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
void fleet_end_cluster(Fleet *fleet, const char *name); /* if it has one of that name; until the next reload */
void fleet_stop(Fleet *fleet);                          /* begins nothing more */
bool fleet_idle(const Fleet *fleet);                    /* nothing is left to judge, write or report */

KubeClient *client_for_cluster(const ClusterConfig *config, bool read_only);

Cluster *fleet_find(const Fleet *fleet, const char *name);
/* mode_manual: lists the cluster, so that judge works once agenda_idle. Otherwise it does nothing. */
void fleet_follow(Cluster *cluster);
/* mode_replay: a cluster with the settings of that name, or the defaults. Set replay_time before each view_put,
 * view_remove and agenda_run; actions become `dry-run` records in the store. */
int fleet_add_replay(Fleet *fleet, const char *name, Cluster **ret);

/* Takes the cluster that the name now points to as the right one. Needs its namespaces to have been read. */
int fleet_accept(Cluster *cluster, const char *actor, char **error);
