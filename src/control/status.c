/* status: how every cluster stands, from what the daemon already knows. */
#include "base/text.h"
#include "config/crd.h"
#include "control/handlers.h"
#include "monitor/health.h"
#include "standby/standby.h"

/* A failed zone has thousands of pods, and the loop waits while the answer is built. */
#define LIST_LIMIT 1000
/* What the guards have looked up may be this old, and the answer waits this long for what they have not. */
#define LOOKUP_AGE MINUTE
#define LOOKUP_TIMEOUT (2 * SECOND)
/* The same for a control plane that is gone. A BMC takes a few seconds. */
#define PROBE_TIMEOUT (8 * SECOND)
#define PROBE_POLL (500 * MSEC)

/* One list of a cluster's status. What does not fit is counted under `omitted`. */
typedef struct Listing {
    json_object *status;
    const char *key, *namespace;
    size_t limit;
} Listing;

static Listing listing_new(const Call *call, json_object *status, const char *key) {
    json_set(status, key, json_new_array());
    json_set_integer(json_get_object(status, "omitted"), key, 0);
    int64_t limit = json_get_integer(call->request, "limit", LIST_LIMIT);
    return (Listing){ status, key, json_get_string(call->request, "namespace"),
                      (size_t)MAX(MIN(limit, LIST_LIMIT), 0) };
}

/* The list, if an entry about NAMESPACE is to be added to it. */
static json_object *listing_admit(const Listing *listing, const char *namespace) {
    if (listing->namespace && !streq(listing->namespace, namespace))
        return NULL;
    json_object *list = json_get_array(listing->status, listing->key);
    if (json_length(list) < listing->limit)
        return list;
    json_object *omitted = json_get_object(listing->status, "omitted");
    json_set_integer(omitted, listing->key, json_get_integer(omitted, listing->key, 0) + 1);
    return NULL;
}

/* A listing that needs more than the entry itself. */
typedef struct ClusterListing {
    Listing listing;
    const Cluster *cluster;
} ClusterListing;

static void add_retry(json_object *hold, const Cluster *cluster, const Object *object) {
    const Workload *workload = as_workload(object);
    const Marks *marks = workload ? workload_marks(workload, tracker_workload(cluster->tracker, object->uid)) : NULL;
    bool running = marks && marks_show_retry(marks) && !workload->stopped;
    Usec next = marks && !running ? judge_object(&member_of(cluster)->judge, object, (JudgeOptions){ 0 }).due : NEVER;
    json_set_integer(hold, "retries", marks ? marks->retries : 0);
    json_set_time(hold, "retrying_since", running ? usec_of(marks->retry_started) : 0);
    json_set_time(hold, "next_retry", next);
}

static int add_hold(void *userdata, const Record *record) {
    const ClusterListing *held = userdata;
    json_object *list = listing_admit(&held->listing, record->namespace);
    if (list)
        add_retry(json_append(list, record_to_json(record)), held->cluster,
                  view_get(held->cluster->view, record->kind, uid_parse(record->uid)));
    return 0;
}

static void add_adopted(const Call *call, const Cluster *cluster, json_object *status) {
    Listing listing = listing_new(call, status, "adopted");
    const Object *object = NULL;
    KIND_FOREACH(kind, WORKLOAD_KINDS)
        SET_FOREACH(object, view_all(cluster->view, kind)) {
            CLEANUP_JSON json_object *hold = adopted_hold(cluster, object);
            json_object *list = hold ? listing_admit(&listing, object->namespace) : NULL;
            if (list)
                add_retry(json_append(list, MOVE(hold)), cluster, object);
        }
}

static void add_stranded(void *userdata, const Pod *pod) {
    const ClusterListing *stranded = userdata;
    const Node *node = as_node(view_find(stranded->cluster->view, KIND_NODE, NULL, pod->node));
    json_object *list = listing_admit(&stranded->listing, pod->object.namespace);
    if (!list)
        return;
    json_object *entry = json_append(list, json_new_object());
    json_set_string(entry, "namespace", pod->object.namespace);
    json_set_string(entry, "name", pod->object.name);
    json_set_string(entry, "node", pod->node);
    json_set_bool(entry, "off", node_is_known_off(stranded->cluster, node));
}

static void add_absent_node(void *userdata, const AbsentNode *node) {
    json_object *list = listing_admit(userdata, NULL);
    if (!list)
        return;
    json_object *entry = json_append(list, json_new_object());
    json_set_string(entry, "name", node->name);
    json_set_string(entry, "state", node->state);
    json_set_time(entry, "time", node->since);
    json_set_count(entry, "id", node->record ? node->record->id : -1);
    json_set_string(entry, "message", node->record ? node->record->message : NULL);
}

static void add_repairs(const Call *call, const Cluster *cluster, json_object *status, Reads *reads) {
    Listing listing = listing_new(call, status, "repairs");
    const Node *node;
    SET_FOREACH(node, view_all(cluster->view, KIND_NODE)) {
        json_object *list = node->repair.step ? listing_admit(&listing, NULL) : NULL;
        if (list)
            json_append(list, describe_repair(cluster, node, reads));
    }
}

typedef struct OpenCase {
    const Object *object;
    Verdict verdict;
} OpenCase;

static int compare_cases(const void *left, const void *right) {
    const OpenCase *a = left, *b = right;
    if (a->verdict.due != b->verdict.due)
        return a->verdict.due < b->verdict.due ? -1 : 1;
    return strcmp(a->object->name, b->object->name);
}

static json_object *case_to_json(const OpenCase *open) {
    const Verdict *verdict = &open->verdict;
    json_object *entry = json_new_object();
    json_set_string(entry, "kind", kind_info(open->object->kind)->name);
    json_set_string(entry, "namespace", open->object->namespace);
    json_set_string(entry, "name", open->object->name);
    json_set_string(entry, "action", action_name(verdict->action));
    json_set_string(entry, "policy", verdict->policy ? verdict->policy->name : NULL);
    json_set_string(entry, "guard", guard_name(verdict->guard));
    json_set_string(entry, "message", or_else(verdict->obstacle, verdict->finding));
    json_set_bool(entry, "dry_run", verdict->dry_run);
    json_set_time(entry, "due", verdict->due);
    return entry;
}

static bool is_listed(Outcome outcome, Usec due) {
    return outcome >= OUTCOME_WITHHELD || (outcome == OUTCOME_WAITING && due != NEVER);
}

/* Each is judged anew, so that its text is current. */
static void add_cases(const Call *call, const Cluster *cluster, json_object *status, Reads *reads) {
    Listing withheld = listing_new(call, status, "withheld"), due = listing_new(call, status, "due");
    CLEANUP_FREE OpenCase *cases = NULL;
    size_t count = 0;

    const Case *item = NULL;
    SET_FOREACH(item, agenda_cases(member_of(cluster)->agenda)) {
        bool open = is_listed(item->outcome, item->due) || item->turn_began;
        const Object *object = open ? view_get(cluster->view, item->kind, item->uid) : NULL;
        if (!object || (due.namespace && !streq(due.namespace, object->namespace)))
            continue;
        const JudgeOptions options = { .reads = reads,
                                       .ahead = true,
                                       .quota_paid = actions_lock(&member_of(cluster)->remedies.actions, object) };
        Verdict verdict = judge_object(&member_of(cluster)->judge, object, options);
        bool in_repairs = as_node(object) && as_node(object)->repair.step && verdict.outcome != OUTCOME_WITHHELD;
        if (is_listed(verdict.outcome, verdict.due) && !in_repairs)
            *APPEND(cases, count) = (OpenCase){ object, verdict };
    }
    if (cases)
        qsort(cases, count, sizeof *cases, compare_cases);

    ARRAY_FOREACH(open, cases, count) {
        json_object *list =
            listing_admit(open->verdict.outcome == OUTCOME_WITHHELD ? &withheld : &due, open->object->namespace);
        if (list)
            json_append(list, case_to_json(open));
    }
}

/* Such as a rollout whose new pods crash while the old ones serve. */
static void add_failing(const Call *call, const Cluster *cluster, json_object *status) {
    Listing listing = listing_new(call, status, "failing");
    const WorkloadMemory *memory;
    SET_FOREACH(memory, tracker_failing(cluster->tracker)) {
        const Case *item = set_get(agenda_cases(member_of(cluster)->agenda), &memory->uid);
        const Object *object = view_get(cluster->view, memory->kind, memory->uid);
        bool quiet = object && item && item->outcome == OUTCOME_WAITING && item->due == NEVER;
        json_object *list = quiet ? listing_admit(&listing, object->namespace) : NULL;
        if (!list)
            continue;
        OpenCase open = { object, judge_object(&member_of(cluster)->judge, object, (JudgeOptions){ 0 }) };
        json_object *entry = json_append(list, case_to_json(&open));
        json_set_time(entry, "since", memory->failing_since);
        json_set_bool(entry, "in_rollout", !as_workload(object)->rolled_out);
    }
}

static void add_rules(const Cluster *cluster, json_object *status) {
    json_object *rules = json_set(status, "rules", json_new_array());
    ARRAY_FOREACH(policy, cluster->policies, cluster->n_policies) {
        json_object *rule = json_append(rules, json_new_object());
        json_set_string(rule, "type", (*policy)->object_uid ? POLICY_KIND : policy_type_name((*policy)->type));
        json_set_string(rule, "name", (*policy)->name);
        json_set_bool(rule, "dry_run", cluster_dry_run(cluster, *policy));
    }
}

static void add_counts(const Cluster *cluster, json_object *status) {
    size_t workloads = 0;
    KIND_FOREACH(kind, WORKLOAD_KINDS)
        workloads += view_all(cluster->view, kind)->count;

    json_object *counts = json_set(status, "counts", json_new_object());
    json_set_integer(counts, "pods", (int64_t)view_all(cluster->view, KIND_POD)->count);
    json_set_integer(counts, "nodes", (int64_t)view_all(cluster->view, KIND_NODE)->count);
    json_set_integer(counts, "workloads", (int64_t)workloads);
}

/* Those of CLUSTER, and those of every cluster. Without a cluster, only the latter. */
static json_object *pauses_in_force(const Fleet *fleet, const char *cluster) {
    json_object *list = json_new_array();
    for (size_t i = 0; i < pauses_count(fleet->pauses); i++) {
        const Pause *pause = pauses_at(fleet->pauses, i);
        if (pause->until > clock_wall() && (!pause->scope.cluster || streq(pause->scope.cluster, cluster)))
            json_append(list, pause_to_json(pause));
    }
    return list;
}

static json_object *cluster_status(const Call *call, const Cluster *cluster, Reads *reads, bool *probing) {
    CLEANUP(health_done) Health health = cluster_health(cluster);
    json_object *status = json_new_object();
    json_set_string(status, "name", cluster->name);
    json_set_string(status, "server", kube_server(cluster->client));
    json_set_bool(status, "connected", health.connected);
    json_set_bool(status, "fresh", health.fresh);
    json_set_count(status, "view_age_seconds", health.view_age == NEVER ? -1 : health.view_age / SECOND);
    json_set_string(status, "error", health.error);
    json_set(status, "control_plane", cluster_outage(cluster, &health, probing));
    json_set_bool(status, "leader_elect", cluster->config->leader_elect);
    json_set_bool(status, "leader", cluster_leads(cluster));
    json_set_string(status, "holder", standby_holder(cluster));
    json_set_integer(status, "clock_skew_seconds", kube_clock_skew(cluster->client) / SECOND);
    json_set_time(status, "credential_expiry", kube_credential_expiry(cluster->client));
    add_rules(cluster, status);
    add_counts(cluster, status);
    json_object *warnings = json_set(status, "warnings", json_new_strv(health.warnings));
    json_set(status, "pauses", pauses_in_force(call->fleet, cluster->name));
    json_set(status, "omitted", json_new_object());

    ClusterListing held = { listing_new(call, status, "held"), cluster };
    if (store_each_record(cluster->store, &(RecordFilter){ .cluster = cluster->name, .held = true }, add_hold, &held) <
        0)
        json_append(warnings, json_new_string("the database cannot be read, so what is held is not listed"));
    add_adopted(call, cluster, status);
    Listing absent = listing_new(call, status, "absent_nodes");
    if (cluster_absent_nodes(cluster, add_absent_node, &absent) < 0)
        json_append(warnings,
                    json_new_string("the database cannot be read, so nodes that were removed are not listed"));
    add_repairs(call, cluster, status, reads);
    add_cases(call, cluster, status, reads);
    add_failing(call, cluster, status);
    ClusterListing stranded = { listing_new(call, status, "stranded"), cluster };
    cluster_stranded(cluster, add_stranded, &stranded);
    return status;
}

static void try_again(Call *call, UNUSED Cluster *cluster) {
    handle_status(call);
}

static void try_later(void *call) {
    handle_status(call);
}

void handle_status(Call *call) {
    const char *named = json_get_string(call->request, "cluster");
    if (named && !call_cluster(call, named))
        return;

    CLEANUP_JSON json_object *answer = json_new_object();
    json_object *clusters = json_set(answer, "clusters", json_new_array());
    const Cluster *awaited = NULL;
    bool probing = false;
    ARRAY_FOREACH(cluster, call->fleet->clusters, call->fleet->n_clusters) {
        Reads reads = { .since = call->began - LOOKUP_AGE };
        if (!named || streq(named, (*cluster)->name))
            json_append(clusters, cluster_status(call, *cluster, &reads, &probing));
        awaited = reads.awaited ? *cluster : awaited;
    }
    if (awaited && clock_boot() - call->began < LOOKUP_TIMEOUT) {
        call_await_lookups(call, awaited->name, try_again);
        return;
    }

    /* One cluster's outage must not hold up the status of others. */
    if (probing && json_length(clusters) == 1 && clock_boot() - call->began < PROBE_TIMEOUT) {
        timer_start(call_timer(call, try_later, call), PROBE_POLL);
        return;
    }

    CLEANUP_STRV char **warnings = fleet_warnings(call->fleet);
    json_set(answer, "pauses", pauses_in_force(call->fleet, NULL));
    json_set(answer, "warnings", json_new_strv(warnings));
    call_answer(call, MOVE(answer));
}
