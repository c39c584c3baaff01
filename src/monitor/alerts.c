/* Tells the operator, once, of a cluster that is lost or back, a credential that runs out, stranded pods,
 * unfinished work and incidents. What was told is stored, so that neither a restart nor each run of --once repeats it.
 */
#include "base/text.h"
#include "monitor/health.h"
#include "standby/standby.h"
#include "store/notes.h"

#define TOPIC "cluster"
#define KEY "alerts"
#define CHECK_PERIOD (20 * SECOND)
#define LOST_AFTER (5 * MINUTE)
/* Kubernetes itself waits this long before it evicts pods from a silent node. */
#define STRANDED_AFTER (5 * MINUTE)
#define PODS_NAMED 5

typedef struct Alerts {
    Cluster *cluster;
    json_object
        *told; /* {lost_since, lost, credential_at, stranded: {"UID" or "UID off": true}, unfinished, incidents} */
    Timer timer;
    bool check_asked;
} Alerts;

static void check_connection(const Alerts *alerts, json_object *next) {
    const Cluster *cluster = alerts->cluster;
    CLEANUP(health_done) Health health = cluster_connection(cluster);
    Usec since = json_get_integer(alerts->told, "lost_since", clock_wall());
    Usec lasted = MAX(clock_wall() - since, 0);
    bool told = json_get_bool(alerts->told, "lost");

    if (health.fresh && !standby_error(cluster)) {
        if (told)
            report_alert(cluster->reporter, ALERT_CLUSTER_BACK, cluster->name, "can be read again after %s",
                         format_duration(lasted).text);
        return;
    }
    if (!told && lasted >= LOST_AFTER && health.fresh)
        report_alert(cluster->reporter, ALERT_CLUSTER_LOST, cluster->name,
                     "this host has not been able to act for %s: %s", format_duration(lasted).text,
                     standby_error(cluster));
    else if (!told && lasted >= LOST_AFTER)
        report_alert(cluster->reporter, ALERT_CLUSTER_LOST, cluster->name,
                     "has not been read in full for %s: %s. reapd withholds what depends on it, and keeps trying",
                     format_duration(lasted).text, or_else(health.error, "it is still being listed"));
    json_set_integer(next, "lost_since", since);
    json_set_bool(next, "lost", told || lasted >= LOST_AFTER);
}

static void check_credential(const Alerts *alerts, json_object *next) {
    const Cluster *cluster = alerts->cluster;
    CLEANUP_FREE char *warning = credential_warning(cluster);
    if (!warning)
        return;

    Usec at = json_get_integer(alerts->told, "credential_at", 0);
    bool last_week = kube_credential_expiry(cluster->client) - clock_wall() < 7 * DAY;
    if (clock_wall() - at >= (last_week ? DAY : 7 * DAY)) {
        report_alert(cluster->reporter, ALERT_CREDENTIAL_EXPIRY, cluster->name, "%s", warning);
        at = clock_wall();
    }
    json_set_integer(next, "credential_at", at);
}

static void add_name(void *userdata, const Pod *pod) {
    char ***names = userdata;
    CLEANUP_FREE char *name = xasprintf("%s/%s", pod->object.namespace, pod->object.name);
    if (strv_length(*names) < PODS_NAMED)
        strv_add(names, name);
}

static void tell_stranded(const Cluster *cluster, const Node *node, Usec silence) {
    CLEANUP_STRV char **names = NULL;
    size_t count = node_stranded(cluster, node, add_name, &names);
    CLEANUP_FREE char *list = strv_join(names, ", ");
    if (node_is_known_off(cluster, node)) {
        report_alert(
            cluster->reporter, ALERT_STRANDED_PODS, cluster->name,
            "node %s is off, but its taint does not evict pods that tolerate it: %s%s. To move them, take that "
            "toleration out of their workloads, and delete them. For the commands: reapctl status --cluster %s",
            node->object.name, list, count > PODS_NAMED ? " and others" : "", cluster->name);
        return;
    }
    report_alert(cluster->reporter, ALERT_STRANDED_PODS, cluster->name,
                 "node %s has been silent for %s, and %zu stateful pod%s cannot move until it is known to be off: "
                 "%s%s. Power it off, then: reapctl confirm-off %s --cluster %s",
                 node->object.name, format_duration(silence).text, count, plural((int64_t)count), list,
                 count > PODS_NAMED ? " and others" : "", node->object.name, cluster->name);
}

/* For a check that is skipped. */
static void keep_told(const Alerts *alerts, json_object *next, const char *key) {
    json_object *told = json_get_object(alerts->told, key);
    json_set(next, key, told ? json_object_get(told) : json_new_object());
}

static void check_stranded(const Alerts *alerts, json_object *next) {
    Cluster *cluster = alerts->cluster;
    json_object *told = json_get_object(alerts->told, "stranded");
    if (cluster->wrong_cluster || !(standby_may_report(cluster) || standby_error(cluster)) ||
        cluster_stale(cluster, BIT(KIND_NODE) | BIT(KIND_POD), NULL)) {
        keep_told(alerts, next, "stranded");
        return;
    }

    json_object *stranded = json_set(next, "stranded", json_new_object());
    Usec now = cluster_now(cluster);
    const Object *node;
    SET_FOREACH(node, view_all(cluster->view, KIND_NODE)) {
        if (!node_stranded(cluster, as_node(node), NULL, NULL))
            continue;
        Usec silence = now - tracker_node(cluster->tracker, as_node(node), now).since;
        if (silence < STRANDED_AFTER)
            continue;
        CLEANUP_FREE char *key =
            xasprintf("%s%s", format_uid(node->uid).text, node_is_known_off(cluster, as_node(node)) ? " off" : "");
        if (!json_get_bool(told, key))
            tell_stranded(cluster, as_node(node), silence);
        json_set_bool(stranded, key, true);
    }
}

static bool may_tell_of_whole_view(const Cluster *cluster) {
    return !cluster->wrong_cluster && standby_may_report(cluster) &&
           !cluster_stale(cluster, cluster_needs(cluster, cluster_kinds(cluster)), NULL);
}

static void check_unfinished(const Alerts *alerts, json_object *next) {
    const Cluster *cluster = alerts->cluster;
    json_object *told = json_get_object(alerts->told, "unfinished");
    if (!may_tell_of_whole_view(cluster)) {
        keep_told(alerts, next, "unfinished");
        return;
    }
    json_object *unfinished = json_set(next, "unfinished", cluster_unfinished(cluster));
    json_object_object_foreach(unfinished, uid, text) {
        if (!json_get_string(told, uid))
            report_alert(cluster->reporter, ALERT_UNFINISHED, cluster->name, "%s", json_object_get_string(text));
    }
}

static void check_for_incidents(const Alerts *alerts, json_object *next) {
    const Cluster *cluster = alerts->cluster;
    if (!member_of(cluster)->fleet->mode->watches || !may_tell_of_whole_view(cluster) ||
        !agenda_idle(member_of(cluster)->agenda)) {
        keep_told(alerts, next, "incidents");
        return;
    }
    json_object *told = json_get_object(alerts->told, "incidents"), *incidents = NULL;
    if (told)
        end_if_out_of_memory(json_object_deep_copy(told, &incidents, NULL) < 0);
    check_incidents(cluster, json_set(next, "incidents", incidents ? incidents : json_new_object()));
}

static void check(void *userdata) {
    Alerts *alerts = userdata;
    Cluster *cluster = alerts->cluster;
    alerts->check_asked = false;
    timer_start(&alerts->timer, CHECK_PERIOD);
    /* Until the Lease has been tried, a failing host looks well, and each start would reset its time in trouble. */
    if (!cluster_settled(cluster) || standby_is_undecided(cluster))
        return;

    CLEANUP_JSON json_object *next = json_new_object();
    check_connection(alerts, next);
    check_credential(alerts, next);
    check_stranded(alerts, next);
    check_unfinished(alerts, next);
    check_for_incidents(alerts, next);
    if (json_object_equal(next, alerts->told))
        return;
    json_replace(&alerts->told, json_object_get(next));
    store_remember(cluster->store, cluster->name, TOPIC, KEY, MOVE(next));
}

static void review(void *state) {
    Alerts *alerts = state;
    alerts->check_asked = true;
    timer_start(&alerts->timer, 0);
}

static void configure(Cluster *cluster, void **state) {
    if (*state) {
        review(*state);
        return;
    }
    Alerts *alerts = *state = NEW(Alerts);
    *alerts = (Alerts){ .cluster = cluster, .timer = { .fire = check, .userdata = alerts } };
    /* Without the note an alert is repeated, and none is lost. */
    (void)store_get_note(cluster->store, cluster->name, TOPIC, KEY, &alerts->told);
}

static void warn(const void *state, char ***warnings) {
    const Cluster *cluster = ((const Alerts *)state)->cluster;
    CLEANUP_JSON json_object *unfinished =
        standby_may_report(cluster) ? cluster_unfinished(cluster) : json_new_object();
    json_object_iter entry;
    json_object_object_foreachC(unfinished, entry)
        strv_add(warnings, json_object_get_string(entry.val));
}

static bool idle(const void *state) {
    return !((const Alerts *)state)->check_asked;
}

static void alerts_free(void *state) {
    Alerts *alerts = state;
    timer_done(&alerts->timer);
    json_object_put(alerts->told);
    free(alerts);
}

const ClusterPart part_alerts = {
    .configure = configure, .review = review, .warn = warn, .idle = idle, .free = alerts_free
};
