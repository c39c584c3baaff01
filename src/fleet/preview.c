#include "fleet/preview.h"

#include "base/text.h"
#include "judge/facts.h"
#include "monitor/health.h"

struct Preview {
    const Fleet *running;
    Store *store;
    Fleet *fleet;
    Cluster **clusters; /* those in which a rule may act */
    size_t n_clusters;
};

int preview_new(Config *config, const Fleet *running, const char *cluster, Preview **ret, char **error) {
    Preview *preview = NEW(Preview);
    preview->running = running;
    int r = store_open(NULL, STORE_TEMPORARY, &preview->store, error);
    if (r >= 0)
        r = fleet_new(MOVE(config), preview->store, (FleetOptions){ .mode = &mode_manual }, &preview->fleet, error);
    if (r < 0) {
        config_free(config);
        preview_free(preview);
        return r;
    }

    ARRAY_FOREACH(each, preview->fleet->clusters, preview->fleet->n_clusters) {
        const ClusterConfig *settings = (*each)->config;
        bool may_act = cluster_is_live(*each) || (settings->crash_loop_policies && !settings->dry_run);
        if (may_act && !(running && running->read_only) && (!cluster || streq(cluster, settings->name))) {
            fleet_follow(*each);
            *APPEND(preview->clusters, preview->n_clusters) = *each;
        }
    }
    *ret = preview;
    return 0;
}

void preview_free(void *pointer) {
    Preview *preview = pointer;
    fleet_free(preview->fleet);
    store_close(preview->store);
    free(preview->clusters);
    free(preview);
}

static void describe_object(const Cluster *cluster, const Object *object, Reads *reads, json_object *answer) {
    Verdict verdict = judge_object(&member_of(cluster)->judge, object, (JudgeOptions){ .reads = reads, .ahead = true });
    bool later = verdict.outcome == OUTCOME_WAITING ? verdict.due != NEVER : BIT(verdict.guard) & GUARDS_THAT_DEFER;
    if (verdict.dry_run || (verdict.outcome != OUTCOME_DUE && !later))
        return;

    json_object *entry = json_append(json_get_array(answer, later ? "later" : "at_once"), json_new_object());
    json_set_string(entry, "cluster", cluster->name);
    json_set_string(entry, "namespace", object->namespace);
    json_set_string(entry, "kind", kind_info(object->kind)->name);
    json_set_string(entry, "name", object->name);
    json_set_string(entry, "action", action_name(verdict.action));
    json_set_string(entry, "policy", verdict.policy ? verdict.policy->name : NULL);
    json_set_string(entry, "message", verdict.guard ? verdict.obstacle : verdict.finding);
    json_set_time(entry, "due", verdict.guard ? NEVER : verdict.due);
}

/* A real reload keeps the daemon's pauses, quotas and timers, so the preview uses them too. */
static void use_running_state(Cluster *cluster, const Fleet *running) {
    cluster->store = running->store;
    cluster->pauses = running->pauses;
    const Cluster *known = fleet_find(running, cluster->name);
    if (!known)
        return;
    cluster->tracker = known->tracker;
    cluster->quotas = known->quotas;
    cluster->episodes = known->episodes;
    cluster->identity = known->identity;
    /* A new client's estimate of the server's clock can be a second behind. */
    if (cluster_now(known) > cluster_now(cluster))
        cluster->client = known->client;
    Share limit = cluster->config->max_unhealthy, old = known->config->max_unhealthy;
    if (running->mode->watches && limit.value == old.value && limit.percent == old.percent)
        cluster->node_counts = known->node_counts;
    count_troubled_nodes(cluster, cluster->view, &cluster->node_counts);
}

static void describe_cluster(Cluster *cluster, const Fleet *running, Reads *reads, json_object *answer) {
    CLEANUP(health_done) Health health = cluster_health(cluster);
    CLEANUP_FREE char *unread =
        xasprintf("cannot tell all that would be done in %s: %s", cluster->name, or_else(health.error, "no answer"));
    if (!health.fresh)
        json_append(json_get_array(answer, "unread"), json_new_string(unread));

    const Cluster own = *cluster;
    if (running)
        use_running_state(cluster, running);
    CLEANUP_FREE char *mismatch = cluster_mismatch(cluster, cluster->view);
    cluster->wrong_cluster = mismatch;
    const Object *object;
    KIND_FOREACH(kind, WORKLOAD_KINDS | BIT(KIND_POD) | BIT(KIND_NODE))
        SET_FOREACH(object, view_all(cluster->view, kind))
            if (kind != KIND_POD || object->deleted)
                describe_object(cluster, object, reads, answer);
    *cluster = own;
}

static int compare_entries(const void *a, const void *b) {
    return strcmp(json_text(*(json_object *const *)a), json_text(*(json_object *const *)b));
}

static void describe(const Preview *preview, Reads *reads, json_object *answer) {
    json_object *at_once = json_set(answer, "at_once", json_new_array());
    json_object *later = json_set(answer, "later", json_new_array());
    json_set(answer, "unread", json_new_array());
    ARRAY_FOREACH(cluster, preview->clusters, preview->n_clusters)
        describe_cluster(*cluster, preview->running, reads, answer);
    json_object_array_sort(at_once, compare_entries);
    json_object_array_sort(later, compare_entries);
}

bool preview_is_ready(void *userdata) {
    Preview *preview = userdata;
    ARRAY_FOREACH(cluster, preview->clusters, preview->n_clusters)
        if (!cluster_settled(*cluster) || !agenda_idle(member_of(*cluster)->agenda))
            return false;
    /* Only the verdicts tell what the guards have to look up. */
    CLEANUP_JSON json_object *draft = json_new_object();
    Reads reads = { 0 };
    describe(preview, &reads, draft);
    return !reads.awaited;
}

void preview_describe(Preview *preview, json_object *answer) {
    describe(preview, NULL, answer);
}
