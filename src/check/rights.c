#include "check/rights.h"

#include "base/text.h"
#include "cluster/cluster.h"
#include "rules/guards.h"

#define READ "get list watch"
#define HOLD_ANNOTATIONS                                                                                               \
    "annotation:reapd/* annotation:" MARK_REASON_KEY " annotation:" MARK_AT_KEY " annotation:" MARK_BY_KEY             \
    " annotation:" MARK_REPLICAS_KEY
/* A restore overwrites nothing. */
#define WHAT_A_NODE_HAD                                                                                                \
    "annotation:reapd/* +label:* +annotation:* +taint:* +spec.providerID +spec.podCIDR +spec.podCIDRs "                \
    "+spec.unschedulable"

typedef struct Builder {
    Rights rights;
    const ClusterConfig *cluster;
} Builder;

static bool same_right(const Right *a, const Right *b) {
    return streq(a->group, b->group) && streq(a->resource, b->resource) && streq(a->verb, b->verb) &&
           streq(a->namespace, b->namespace) && streq(a->name, b->name);
}

/* Of two reasons for one right, the more pressing stands. */
static void add_one(Rights *rights, Right right) {
    ARRAY_FOREACH(known, rights->items, rights->count)
        if (same_right(known, &right)) {
            if (right.need < known->need)
                *known = right;
            return;
        }
    *APPEND(rights->items, rights->count) = right;
}

/* Here RIGHT's verb is a list. */
static void add(Builder *builder, Right right) {
    static const char *const verbs[] = { "get", "list", "watch", "create", "update", "patch", "delete" };
    const char *wanted = right.verb;
    ARRAY_FOREACH(verb, verbs, ELEMENTSOF(verbs))
        if (word_in(*verb, wanted)) {
            right.verb = *verb;
            add_one(&builder->rights, right);
        }
}

static void allow(Builder *builder, const char *operation, const char *resource, const char *changes) {
    CLEANUP_FREE char *key = xasprintf("%s %s", operation, resource);
    CLEANUP_STRV char **list = strv_split(changes, " ");
    CLEANUP_STRV char **all = NULL;
    json_object *known = NULL;
    JSON_FOREACH(known, json_get_array(builder->rights.changes, key))
        strv_add(&all, json_object_get_string(known));
    STRV_FOREACH(change, list)
        strv_add_new(&all, *change);
    json_set(builder->rights.changes, key, json_new_strv(all));
}

static void add_where_watched(Builder *builder, Right right) {
    if (!builder->cluster->namespaces)
        add(builder, right);
    STRV_FOREACH(namespace, builder->cluster->namespaces) {
        right.namespace = *namespace;
        add(builder, right);
    }
}

static Right on_kind(Kind kind, const char *verbs, Need need, const char *purpose) {
    return (Right){ kind_info(kind)->group, kind_info(kind)->resource, verbs, .purpose = purpose, .need = need };
}

/* Each action names its own verb and changes, so a new one is granted with those that share its traits. */
static void add_actions(Builder *builder, Mask actions, Kind kind, Need need, const char *purpose) {
    for (ActionType action = 0; action < ACTION_COUNT; action++) {
        const ActionInfo *info = action_info(action);
        if ((actions & BIT(action)) && info->permission)
            add_where_watched(builder, on_kind(kind, info->permission, need, purpose));
        if ((actions & BIT(action)) && info->changes && kind == KIND_NODE)
            allow(builder, "UPDATE", "nodes", info->changes);
    }
}

static void add_node_leases(Builder *builder, const char *verbs, Need need, const char *purpose) {
    Right leases = on_kind(KIND_LEASE, verbs, need, purpose);
    leases.namespace = NODE_LEASE_NAMESPACE;
    add(builder, leases);
}

/* With Namespaces set, an account gets nothing that is cluster-wide. */
static void add_kinds(Builder *builder, Mask kinds, const char *verbs, const char *purpose) {
    KIND_FOREACH(kind, kinds) {
        Right right = on_kind(kind, verbs, NEED_TO_READ, purpose);
        right.namespace = kind_info(kind)->only_in;
        if (right.namespace)
            add(builder, right);
        else if (kind_info(kind)->namespaced || !builder->cluster->namespaces)
            add_where_watched(builder, right);
    }
}

static void add_reading(Builder *builder, Mask kinds) {
    add_kinds(builder, kinds & BIT(KIND_LEASE), READ, "tell whether a kubelet is silent");
    add_kinds(builder, kinds & ~BIT(KIND_LEASE), READ, "see the cluster");

    /* A request for a Namespace counts as one within it, so a Role there is enough. */
    STRV_FOREACH(name, builder->cluster->namespaces)
        add(builder, (Right){ "", "namespaces", "get", *name, *name, "tell which cluster it is", NEED_TO_READ });
}

/* What the guards read when an action is due. A dry run needs it too. */
static void add_lookups(Builder *builder, const Policy *policy) {
    GUARD_FOREACH(row)
        if (guard_binds(row, policy))
            add_kinds(builder, row->reads.kinds, row->reads.verb, row->reads.purpose);
}

static void add_workloads(Builder *builder, Mask targets, Need need, bool capture_logs) {
    KIND_FOREACH(kind, targets) {
        CLEANUP_FREE char *changes = xasprintf("spec.%s " HOLD_ANNOTATIONS, kind_info(kind)->stop_key);
        add_actions(builder, actions_that(STOPS_WORKLOAD | BRINGS_BACK), kind, need, "stop and restore workloads");
        allow(builder, "UPDATE", kind_info(kind)->resource, changes);
    }
    if (targets & BIT(KIND_STATEFUL_SET)) {
        add_where_watched(builder, on_kind(KIND_POD, "delete", NEED_SOMETIMES, "replace an outdated pod"));
        add_where_watched(builder, (Right){ "apps", "controllerrevisions", "get",
                                            .purpose = "name the last healthy revision", .need = NEED_SOMETIMES });
    }
    if (targets & BIT(KIND_CRON_JOB))
        add_where_watched(builder, on_kind(KIND_JOB, "delete", NEED_SOMETIMES, "delete a Job that blocks its CronJob"));
    if (capture_logs)
        add_where_watched(builder, (Right){ "", "pods/log", "get", .purpose = "capture logs", .need = NEED_SOMETIMES });
}

/* The out-of-service taint, and taking it away again. */
static void add_tainting(Builder *builder, Need need, const char *purpose) {
    add_node_leases(builder, "get", need, purpose);
    add_actions(builder, actions_that(DECLARES_OFF | CUTS_POWER), KIND_NODE, need, purpose);
    add(builder, on_kind(KIND_ATTACHMENT, "list", need, purpose));
}

static void add_nodes(Builder *builder, const NodesSettings *settings, Need need) {
    if (settings->reap) {
        Mask removals =
            actions_that(TAKES_NODE_AWAY) & ~actions_that(CUTS_POWER | FINISHES_DELETION | LEADS_TO_REBOOT | GIVES_UP);
        add_actions(builder, removals, KIND_NODE, need, "remove nodes");
        add(builder, on_kind(KIND_NODE, "create patch", NEED_SOMETIMES, "restore a node"));
        allow(builder, "UPDATE", "nodes", WHAT_A_NODE_HAD);
        /* The server fills these in. With an address, a Node would make the API server call it as a kubelet. */
        allow(builder, "CREATE", "nodes", WHAT_A_NODE_HAD " status.daemonEndpoints status.nodeInfo status.phase");
    }
    if (settings->enable_finalizer_cleanup && settings->removable_finalizers)
        add_actions(builder, actions_that(FINISHES_DELETION), KIND_NODE, need, "remove finalizers");
    STRV_FOREACH(finalizer, settings->enable_finalizer_cleanup ? settings->removable_finalizers : NULL) {
        CLEANUP_FREE char *change = xasprintf("-finalizer:%s", *finalizer);
        allow(builder, "UPDATE", "nodes", change);
    }
    if (settings->fence_after != NEVER)
        add_tainting(builder, need, "fence nodes");
}

static void add_repair(Builder *builder, Need need) {
    add_tainting(builder, need, "repair nodes");
    add_actions(builder, actions_that(LEADS_TO_REBOOT | GIVES_UP), KIND_NODE, need, "repair nodes");
    add(builder, (Right){ "", "pods/eviction", "create", .purpose = "drain nodes", .need = need });
    add_actions(builder, actions_that(DELETES_POD), KIND_POD, need, "free the pods of a node that is off");
}

static void add_policy(Builder *builder, const Config *config, const Policy *policy) {
    Need need = policy->dry_run || builder->cluster->dry_run ? NEED_WHEN_LIVE : NEED_NOW;
    add_lookups(builder, policy);
    if (policy->type == POLICY_CRASH_LOOP)
        add_workloads(builder, policy->crash_loop.targets, need, config->daemon.capture_logs);
    else if (policy->type == POLICY_STUCK_PODS)
        add_actions(builder, actions_that(DELETES_POD), KIND_POD, need, "force-delete pods");
    else if (policy->type == POLICY_REPAIR)
        add_repair(builder, need);
    else
        add_nodes(builder, &policy->nodes, need);

    /* Both rules have a guard that only confirm-off lifts. */
    if (policy->type != POLICY_CRASH_LOOP && !builder->cluster->namespaces)
        add_tainting(builder, NEED_SOMETIMES, "run confirm-off");
}

static void add_policy_objects(Builder *builder, const Config *config) {
    add(builder, (Right){ POLICY_GROUP, POLICY_RESOURCE, READ, .purpose = "obey CrashLoopPolicies" });
    add(builder, (Right){ POLICY_GROUP, POLICY_RESOURCE "/status", "patch", .purpose = "write their status",
                          .need = NEED_SOMETIMES });
    add_lookups(builder, &any_policy_object);
    add_workloads(builder, WORKLOAD_KINDS, builder->cluster->dry_run ? NEED_WHEN_LIVE : NEED_NOW,
                  config->daemon.capture_logs);
}

static void add_events(Builder *builder) {
    Right right = { "", "events", "create", .purpose = "post Events", .need = NEED_SOMETIMES };
    add_where_watched(builder, right);
    allow(builder, "CREATE", "events",
          "involvedObject message reason type action count source reporting* *Timestamp eventTime");
    /* Where the Events of a CrashLoopPolicy go, since it has no namespace. */
    right.namespace = "default";
    if (builder->cluster->namespaces && builder->cluster->crash_loop_policies)
        add(builder, right);
}

/* RBAC cannot limit a create to one name, so the admission policy does. */
static void add_election(Builder *builder, const char *group, const char *resource, const char *changes) {
    const char *namespace = builder->cluster->lease_namespace, *purpose = "take turns with a standby";
    add(builder, (Right){ group, resource, "get update", namespace, "reapd", purpose, NEED_NOW });
    add(builder, (Right){ group, resource, "create", namespace, NULL, purpose, NEED_NOW });
    allow(builder, "CREATE", resource, changes);
    allow(builder, "UPDATE", resource, changes);
}

Rights rights_needed(const Config *config, const ClusterConfig *cluster) {
    Builder builder = { .rights.changes = json_new_object(), .cluster = cluster };
    Cluster outline = { .settings = config, .config = cluster };
    ARRAY_FOREACH(policy, config->policies, config->n_policies)
        if (policy_applies(policy, cluster) && !policy_is_idle(&outline, policy))
            *APPEND(outline.policies, outline.n_policies) = policy;

    add_reading(&builder, cluster_kinds(&outline));
    ARRAY_FOREACH(policy, outline.policies, outline.n_policies)
        add_policy(&builder, config, *policy);
    if (cluster->crash_loop_policies)
        add_policy_objects(&builder, config);
    ARRAY_FOREACH(fence, config->fences, config->n_fences)
        if (config_names_cluster(fence->clusters, cluster->name) && !cluster->namespaces)
            add_tainting(&builder, NEED_SOMETIMES, "run fence");
    if (cluster->events && (outline.n_policies > 0 || cluster->crash_loop_policies))
        add_events(&builder);
    if (cluster->leader_elect) {
        add_election(&builder, kind_info(KIND_LEASE)->group, kind_info(KIND_LEASE)->resource, "spec.*");
        add_election(&builder, "", "configmaps", "data.*");
    } else if ((outline.n_policies > 0 || cluster->crash_loop_policies || config->n_fences > 0) &&
               (!cluster->namespaces || strv_contains(cluster->namespaces, cluster->lease_namespace)))
        add(&builder,
            (Right){ kind_info(KIND_LEASE)->group, kind_info(KIND_LEASE)->resource, "get", cluster->lease_namespace,
                     "reapd", "tell whether another host acts", cluster->dry_run ? NEED_WHEN_LIVE : NEED_NOW });
    free(outline.policies);
    return builder.rights;
}

void rights_done(Rights *rights) {
    free(rights->items);
    json_object_put(rights->changes);
}
