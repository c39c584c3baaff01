/* cluster.h: what is known about one cluster: its settings, its view and its memory. */
#pragma once

#include "config/crd.h"
#include "report/report.h"
#include "track/episodes.h"
#include "track/identity.h"
#include "track/pause.h"
#include "track/quota.h"
#include "track/tracker.h"
#include "view/feed.h"

#define POLICY_COLLECTION "/apis/" POLICY_API_VERSION "/" POLICY_RESOURCE

/* Where policies come from that the cluster itself holds: those with an object_uid. */
typedef struct PolicySource PolicySource;
struct PolicySource {
    bool settled; /* they have been read, or that has failed, at least once */
    ReflectorState (*state)(const PolicySource *source);
    void (*judged)(PolicySource *source); /* a workload has been, or everything */
    /* The policy UID was read anew: OBJECT has its name now, or is NULL. */
    int (*correct)(PolicySource *source, const char *uid, json_object *object);
    void (*stopped)(PolicySource *source, const Record *hold);
};

typedef struct Cluster {
    char *name;
    bool read_only; /* reapd --dry-run */
    bool remembers; /* its memory follows the view, as it does unless reapctl runs by itself */
    Usec made_at;   /* on clock_boot() */

    /* Replaced on reload: keep none of these across turns of the loop. */
    const Config *settings;
    const ClusterConfig *config;
    const Policy **policies; /* those that are enabled and apply here */
    size_t n_policies;
    PolicySource *policy_source; /* or NULL */

    Store *store;
    Reporter *reporter;
    Pauses *pauses;

    KubeClient *client; /* NULL in a replay, as is feed */
    Feed *feed;
    View *view;
    Tracker *tracker;
    Quotas *quotas;
    Episodes *episodes;
    Identity *identity;

    NodeCounts node_counts; /* zero while the nodes cannot be read */
    char *wrong_cluster;    /* why the name is refused: it points to another cluster, or is a second one */
    Usec replay_time;       /* the clock of a cluster that has no client */
    /* Optional: whether this host may act by itself at this instant. Asked before each automatic write. */
    bool (*leads)(const struct Cluster *cluster);
    /* The fleet's clusters, this one too, and then NULL. */
    const struct Cluster *(*sibling)(const struct Cluster *cluster, size_t index);
} Cluster;

Usec cluster_now(const Cluster *cluster);        /* the API server's time, for thresholds; 0 before its first reply */
Usec cluster_wall(const Cluster *cluster);       /* this host's time, for records and pauses */
Usec cluster_clock_skew(const Cluster *cluster); /* this host's less the server's; 0 before its first reply */
bool cluster_leads(const Cluster *cluster);
bool cluster_dry_run(const Cluster *cluster, const Policy *policy);
bool cluster_is_live(const Cluster *cluster); /* one of its policies is no dry run */
bool cluster_has_policy(const Cluster *cluster, PolicyType type);
bool cluster_has_devices(const Cluster *cluster); /* a [Fence] section applies to it */
/* It is a [Repair] rule with no way to reboot a machine, as the shipped one is. That needs no watch and no right. */
bool policy_is_idle(const Cluster *cluster, const Policy *policy);
bool cluster_repairs(const Cluster *cluster);
bool cluster_fences(const Cluster *cluster); /* it repairs, or one of its policies has FenceAfter */
bool policy_applies(const Policy *policy, const ClusterConfig *cluster);

extern const Policy any_policy_object; /* as much as a CrashLoopPolicy can ask for */
/* The kinds that its policies need to follow. */
Mask cluster_kinds(const Cluster *cluster);
/* Every kind that it follows has been read, or has failed. */
bool cluster_settled(const Cluster *cluster);
/* NULL if KINDS are current in NAMESPACE (NULL is everywhere); else why not. Lent for this turn. */
const char *cluster_stale(const Cluster *cluster, Mask kinds, const char *namespace);
const char *cluster_stale_policies(const Cluster *cluster); /* the same for its policy source */
/* With Namespaces set, reapd does without nodes that it may not read; mass-failure is then off. */
bool cluster_lacks_nodes(const Cluster *cluster);
Mask cluster_needs(const Cluster *cluster, Mask kinds); /* KINDS, but for nodes if it does without them */
/* The view would show an object of that kind and namespace, if it existed. A TrackerSees. */
bool cluster_sees(void *cluster, Kind kind, const char *namespace);
char *cluster_mismatch(const Cluster *cluster, const View *view); /* the wrong-cluster message, or NULL */
UnhealthyLimit cluster_unhealthy_limit(const Cluster *cluster);

/* Names the cluster and the time in RECORD, and reports it. */
void cluster_report(Cluster *cluster, Record *record);
