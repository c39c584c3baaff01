/* facts.h: what reapd keeps of an object. Facts never change: an update replaces them, so hold a Uid, not a
 * pointer, across turns of the loop. Times are as the cluster wrote them, and 0 if absent. */
#pragma once

#include <string.h>
#include <sys/queue.h>

#include "base/atom.h"
#include "base/clock.h"
#include "base/selector.h"
#include "base/uid.h"
#include "model/kind.h"
#include "view/repair.h"

#define IGNORE_KEY "reapd/ignore"
#define IGNORE_UNTIL_KEY "reapd/ignore-until"
#define RESTART_THRESHOLD_KEY "reapd/restart-threshold"
#define DURATION_THRESHOLD_KEY "reapd/duration-threshold"
#define INTENT_KEY "reapd/intent"
#define OFF_KEY "reapd/off"       /* on a node that reapd tainted: "confirmed" or "fenced" */
#define OFF_AT_KEY "reapd/off-at" /* RFC 3339 */
#define MARK_REASON_KEY "crashloop-operator.lauger.de/scaled-down-reason"
#define MARK_AT_KEY "crashloop-operator.lauger.de/scaled-down-at"
#define MARK_BY_KEY "crashloop-operator.lauger.de/scaled-down-by"
#define MARK_REPLICAS_KEY "crashloop-operator.lauger.de/previous-replicas"
#define MARK_ADVICE_KEY "reapd/advice"
#define MARK_RETRIES_KEY "reapd/retries"
#define MARK_RETRY_STARTED_KEY "reapd/retry-started"
#define MARK_RETRY_FAILED_KEY "reapd/retry-failed"
#define RELEASED_AT_KEY "reapd/released-at" /* every hold from before that time is over */
#define REVISION_KEY "deployment.kubernetes.io/revision"
#define OUT_OF_SERVICE_TAINT "node.kubernetes.io/out-of-service"
#define MIRROR_KEY "kubernetes.io/config.mirror"
#define HOSTNAME_KEY "kubernetes.io/hostname"
#define KEDA_KEY "scaledobject.keda.sh/name"

/* Unix time, small enough to keep several for each pod. */
typedef uint32_t Seconds;
#define UNREADABLE_TIME UINT32_MAX

static inline Usec usec_of(Seconds seconds) {
    return seconds * SECOND;
}

static inline Seconds seconds_in(Usec time) {
    return (Seconds)MIN(MAX(time / SECOND, 0), UINT32_MAX);
}

typedef struct Object Object;

/* The controller that an object names. It need not exist, nor be of a kind that reapd reads. */
typedef struct Owner {
    Uid uid;
    Atom kind, name;
    LIST_HEAD(, Object) children;
} Owner;

struct Object {
    Uid uid;
    Atom namespace;
    const char *name; /* followed by the version */
    Labels labels;    /* kept for namespaces, nodes, workloads, and pods that have detail */
    Owner *owner;
    LIST_ENTRY(Object) siblings;
    Seconds created, deleted; /* deleted is deletionTimestamp */
    Seconds ignored_until;    /* reapd/ignore-until, or UNREADABLE_TIME */
    uint8_t kind;             /* Kind */
    uint8_t sweep;            /* the view's own */
    bool ignored;             /* reapd/ignore, as label or annotation */
    bool damaged;             /* only the metadata could be decoded, or only its identity; the rest is zero */
};

/* Its resourceVersion, which is kept wherever its labels are; else NULL. Takes NULL.
 * A pointer of its own would make the usual pod a tenth larger. */
static inline const char *object_version(const Object *object) {
    const char *version = object ? object->name + strlen(object->name) + 1 : "";
    return *version ? version : NULL;
}

static inline bool object_opts_out(const Object *object, Usec now) {
    return object->ignored || now < usec_of(object->ignored_until);
}

static inline bool same_opt_out(const Object *a, const Object *b) {
    return a->ignored == b->ignored && a->ignored_until == b->ignored_until;
}

/* Whether an update has left all that is kept of it as it was. It may miss that for facts that hold a list. */
bool facts_equal(const Object *a, const Object *b);

/* Each struct below starts with its Object. A ReplicaSet is a bare Object. */

/* The thresholds that a workload or namespace asks for. Each is 0 if it is absent, and -1 if it cannot be read. */
typedef struct Patience {
    int64_t restarts;
    Usec duration;
} Patience;

typedef struct Namespace {
    Object object;
    Patience patience;
} Namespace;

Patience object_patience(const Object *object); /* takes NULL, and any kind */

/* What other tools have written on an object, in words for a message. */
typedef struct ForeignMarks {
    Atom owner;      /* shows that another controller owns or manages it */
    Atom protection; /* is against eviction, disruption or remediation */
    bool offline;    /* that protection is for running on while cut off */
    bool busy;       /* a tool is rebooting, upgrading or repairing the node right now */
} ForeignMarks;

/* The nodes that a volume or a pod is limited to: those that match a term, or have one of the names. */
typedef struct Placement {
    Selector **terms;
    size_t n_terms;
    char **node_names;
} Placement;

/* What a pod, and so its node, does for the control plane. */
typedef enum Role {
    ROLE_ETCD,
    ROLE_API_SERVER,
    ROLE_CONTROLLERS, /* the scheduler or the controller manager */
    ROLE_COUNT,
} Role;

/* Why an image could not be pulled. Each says less against the workload than the one before. */
typedef enum PullFailure {
    PULL_UNEXPLAINED, /* before 1.32, a kubelet leaves the cause out of a back-off's message */
    PULL_NO_SUCH_IMAGE,
    PULL_DENIED,
    PULL_NO_ANSWER, /* or any other fault of the registry, the network or the node */
} PullFailure;

static inline bool is_pull_failure(const char *wait_reason) {
    return wait_reason && (strcmp(wait_reason, "ErrImagePull") == 0 || strcmp(wait_reason, "ImagePullBackOff") == 0 ||
                           strcmp(wait_reason, "RegistryUnavailable") == 0);
}

typedef enum RunState {
    RUN_NONE,
    RUN_WAITING,
    RUN_RUNNING,
    RUN_TERMINATED,
} RunState;

typedef struct Run {
    RunState state;
    Atom reason, message; /* the message is cut at 1 KiB */
    int32_t exit_code;
    Seconds started, finished;
} Run;

typedef enum RestartPolicy {
    RESTART_ALWAYS,
    RESTART_ON_FAILURE,
    RESTART_NEVER,
} RestartPolicy;

typedef struct Container {
    Atom name, image; /* the image as the spec names it */
    Run now, last;
    int32_t restarts;
    RestartPolicy restart_policy; /* only if has_policy; else the pod's applies */
    PullFailure pull_failure;
    bool has_policy;
    bool init, sidecar; /* a sidecar is also init */
    bool starting;      /* `started` is present and false */
    bool ready;
    bool liveness_probe, startup_probe;
    bool restart_rules; /* some exits restart it, or the whole pod, whatever its policy */
} Container;

/* Only for a pod that is terminating, is unfinished and not ready, is a Job's and has failed, or has a container that
 * waits or has restarted. */
typedef struct PodDetail {
    Container *containers; /* those with a status: regular ones, then init containers */
    size_t n_containers;
    RestartPolicy restart_policy;
    char **finalizers;
    Atom unscheduled; /* why the scheduler gives it no node */
} PodDetail;

/* What most pods have none of. */
typedef struct PodExtras {
    PodDetail *detail;
    char **claims;              /* the names of its PersistentVolumeClaims */
    Atom host_data;             /* a host path to which it writes, and which may hold data */
    const char *storage_system; /* that it keeps data for on its node, such as "Longhorn" */
    ForeignMarks foreign;
    Placement placement; /* only while it is unbound */
} PodExtras;

typedef struct Pod {
    Object object;
    Atom node; /* where it is bound */
    LIST_ENTRY(Pod) neighbours;
    PodExtras *extras; /* read it through pod_extras() and pod_detail() */
    /* From ContainersReady if that is False, else Ready if that is False, else whichever is True. */
    Seconds ready_changed;
    uint8_t roles; /* of Role */
    bool ready : 1;
    bool finished : 1;                 /* phase Succeeded or Failed, so evicted too */
    bool exited : 1;                   /* its kubelet reports that each of its containers has ended */
    bool mirror : 1;                   /* of a static pod */
    bool daemon : 1;                   /* any owner reference is a DaemonSet */
    bool persistent : 1;               /* has a claim, or an inline volume on the network */
    bool ephemeral_claim : 1;          /* has a generic ephemeral volume, whose claim goes with the pod */
    bool ephemeral_csi : 1;            /* has an inline CSI volume, whose data may go with the pod */
    bool csi_controller : 1;           /* provisions or attaches volumes */
    bool tolerates_out_of_service : 1; /* for ever, so that taint does not evict it */
} Pod;

static inline const PodExtras *pod_extras(const Pod *pod) {
    static const PodExtras none;
    return pod->extras ? pod->extras : &none;
}

static inline const PodDetail *pod_detail(const Pod *pod) {
    return pod_extras(pod)->detail;
}

/* It is unbound, and can run only on certain nodes. */
static inline bool pod_waits_for_certain_nodes(const Pod *pod) {
    return pod_extras(pod)->placement.terms || pod_extras(pod)->placement.node_names;
}

/* The annotations of a scale-down, by reapd or by crashloop-operator. */
typedef struct Marks {
    Atom reason, at, by, intent;
    Atom advice;               /* for the team that owns the workload */
    int32_t previous_replicas; /* -1 if absent or not a count */
    int32_t retries;
    Seconds retry_started, retry_failed; /* of the latest; the second is 0 while that runs */
} Marks;

/* When a CronJob runs. */
typedef struct Timetable {
    Atom schedule, zone;
    Usec deadline; /* startingDeadlineSeconds, or NEVER */
    Seconds last_scheduled, last_succeeded;
    bool forbids_overlap;
} Timetable;

/* What can name a later change of a pod template. Many workloads share the names, which take most of the room. */
typedef struct TemplateParts {
    Atom names;  /* one on each line */
    Atom hashes; /* a few digits for each */
} TemplateParts;

/* A Deployment, StatefulSet or CronJob. */
typedef struct Workload {
    Object object;
    int64_t generation;
    uint64_t template;     /* a hash of the pod (or job) template as it was encoded */
    Atom images;           /* "app=web:2 proxy=envoy:1", init containers last */
    TemplateParts parts;   /* the rest of that template */
    Atom revision;         /* of that template, once its controller tells: a number, or a ControllerRevision's name */
    Atom selector;         /* of its pods, as a labelSelector; NULL for a CronJob */
    Atom template_manager; /* the field manager that last wrote to its pod template, if that is clear */
    Atom replicas_manager; /* the field manager that last set replicas, or suspend */
    Marks *marks;          /* NULL unless it has a reason annotation */
    Timetable *timetable;  /* only of a CronJob */
    ForeignMarks foreign;
    Patience patience;
    Seconds released_at;
    int32_t partition;     /* a StatefulSet updates its pods from this ordinal up */
    int32_t replicas;      /* 1 if unset, and for a CronJob */
    bool stopped;          /* no replicas, or suspended */
    bool stopped_by_reapd; /* "reapd" is among the managers of that field */
    bool applied_by_other; /* so is someone else, who has applied the same value */
    bool rolled_out;       /* its controller reports every pod on this template, or has never reported */
    bool deletes_volumes;  /* whenScaled: Delete, and it has claim templates */
    bool ordered_ready;    /* a StatefulSet that removes its pods one by one */
    bool critical;         /* its priority class is system-*-critical */
    bool keda;             /* KEDA's label, annotation or field manager is on it */
} Workload;

/* Names what differs between two templates, such as "variable DB_HOST of app". Either may be unknown. */
char **template_changes(TemplateParts old, TemplateParts new);

typedef struct Job {
    Object object;
    Seconds finished;
    bool succeeded, failed;
} Job;

typedef struct Autoscaler {
    Object object;
    Atom target_name;
    Kind target_kind;
    bool keda; /* owned by a ScaledObject, or labelled or named as KEDA does */
} Autoscaler;

typedef enum Readiness {
    READY_ABSENT,
    READY_TRUE,
    READY_FALSE,
    READY_UNKNOWN,
} Readiness;

typedef struct Taint {
    Atom key, value, effect;
    Seconds added;
} Taint;

typedef struct NodeCondition {
    Atom type, status;
    Seconds changed, heartbeat;
} NodeCondition;

typedef struct Node {
    Object object;
    Labels annotations;
    Taint *taints;
    size_t n_taints;
    char **finalizers, **pod_cidrs;
    Atom provider_id;
    Atom system_uuid, machine_id, boot_id;
    NodeCondition *conditions;
    size_t n_conditions;
    Repair repair;
    char **addresses; /* IP addresses and host names */
    ForeignMarks foreign;
    Atom ready_reason, ready_message;
    Readiness ready;
    Seconds ready_changed, heartbeat;
    bool cordoned;
    bool cordoned_by_others; /* by the field managers, and only while it is under repair */
} Node;

/* A PersistentVolume. */
typedef struct Volume {
    Object object;
    bool bound;
    Placement placement;
    Atom host_claim; /* "namespace/name" of its claim, if it is a host path on whichever node the pod runs */
} Volume;

/* A VolumeAttachment. */
typedef struct Attachment {
    Object object;
    Atom node;
} Attachment;

typedef struct LonghornReplica {
    Object object;
    Atom node, volume;
    bool filled; /* it has had all of the volume's data */
    bool failed; /* since */
} LonghornReplica;

/* Rook's. */
typedef struct CephCluster {
    Object object;
    Atom health;
    Seconds checked;
} CephCluster;

typedef struct Lease {
    Object object;
    Seconds renewed, duration;
} Lease;

typedef struct Service {
    Object object;
    Labels selector;
    bool external; /* only another name for a host */
} Service;

/* A PersistentVolumeClaim. */
typedef struct Claim {
    Object object;
    Uid pod; /* that owns it, so that it is deleted with that pod; or zero */
} Claim;

typedef struct Event {
    Object object;
    Uid about;
    Seconds time;
    PullFailure pull_failure;
} Event;

/* One of CALLER_KINDS. */
typedef struct ApiCaller {
    Object object;
    char **services; /* "namespace/name" of each that the API server calls for it */
} ApiCaller;

/* Each gives NULL for NULL or another kind. */
#define DEFINE_CAST(function, type, kinds)                                                                             \
    static inline const type *function(const Object *object) {                                                         \
        return object && (BIT(object->kind) & (kinds)) ? (const type *)object : NULL;                                  \
    }
DEFINE_CAST(as_pod, Pod, BIT(KIND_POD))
DEFINE_CAST(as_workload, Workload, WORKLOAD_KINDS)
DEFINE_CAST(as_job, Job, BIT(KIND_JOB))
DEFINE_CAST(as_node, Node, BIT(KIND_NODE))
DEFINE_CAST(as_volume, Volume, BIT(KIND_VOLUME))
DEFINE_CAST(as_lease, Lease, BIT(KIND_LEASE))
