/* One message for all that one cause holds back, and one when that is over. */
#include "base/text.h"
#include "monitor/health.h"

#define UPDATE_AFTER (10 * MINUTE)
#define NODES_DOWN "nodes"
#define SAME_MOMENT "moment"
/* The workloads that wait for NODES_DOWN. A team hears of no nodes, so it is told of these. */
#define AFTER_NODES "after nodes"

/* A registry's name, SAME_MOMENT, AFTER_NODES, or NULL if its failure is its own. */
static const char *cause_of(const Cluster *cluster, const WorkloadMemory *memory, bool *ret_withheld) {
    const Case *item = set_get(agenda_cases(member_of(cluster)->agenda), &memory->uid);
    *ret_withheld = item && (item->guard == GUARD_SHARED_FAILURE || item->guard == GUARD_MASS_FAILURE);
    if (*ret_withheld && item->guard == GUARD_MASS_FAILURE)
        return AFTER_NODES;
    if (memory->marks.reason || (!*ret_withheld && memory->shared_until != NEVER))
        return NULL;
    return or_else(memory->failing_registry, SAME_MOMENT);
}

static void add_member(json_object *causes, const char *cause, const Object *object, bool withheld) {
    CLEANUP_FREE char *name = object_spelling(object->kind, object->namespace, object->name);
    json_object *found = json_get_object(causes, cause);
    found = found ? found : json_set(causes, cause, json_new_object());
    json_object *members = json_get_object(found, "members");
    json_set_string(members ? members : json_set(found, "members", json_new_object()), format_uid(object->uid).text,
                    name);
    json_set_bool(found, "withholds", withheld || json_get_bool(found, "withholds"));
}

static bool many_nodes_are_down(const Cluster *cluster) {
    return cluster->node_counts.too_many_down || cluster->node_counts.quiet_until == NEVER;
}

/* By cause: {members: {UID: name}, withholds}. */
static json_object *present_causes(const Cluster *cluster) {
    json_object *causes = json_new_object();
    const WorkloadMemory *memory;
    SET_FOREACH(memory, tracker_failing(cluster->tracker)) {
        bool withheld = false;
        const char *cause = cause_of(cluster, memory, &withheld);
        const Object *object = view_get(cluster->view, memory->kind, memory->uid);
        if (cause && object)
            add_member(causes, cause, object, withheld);
    }
    if (!many_nodes_are_down(cluster))
        return causes;

    bool withheld = false;
    const Case *item;
    SET_FOREACH(item, agenda_cases(member_of(cluster)->agenda))
        withheld |= item->guard == GUARD_MASS_FAILURE;
    const Node *node;
    SET_FOREACH(node, view_all(cluster->view, KIND_NODE))
        if (node_is_unhealthy(node))
            add_member(causes, NODES_DOWN, &node->object, withheld);
    return causes;
}

static char *describe_cause(const char *cause) {
    if (streq(cause, AFTER_NODES))
        return xstrdup("workloads are failing after many nodes went down");
    if (word_in(cause, NODES_DOWN " " SAME_MOMENT))
        return xstrdup(streq(cause, NODES_DOWN) ? "many nodes are not Ready at once"
                                                : "workloads began failing together");
    return xasprintf("images cannot be pulled from %s", cause);
}

/* Adds those of FOUND that INCIDENT lacks, and announces them. */
static void tell_members(const Cluster *cluster, const char *cause, json_object *incident, json_object *found) {
    json_object *known = json_get_object(incident, "members");
    bool first = json_object_object_length(known) == 0;
    CLEANUP_STRV char **news = NULL;
    json_object_object_foreach(json_get_object(found, "members"), uid, name) {
        if (!json_get_string(known, uid))
            strv_add(&news, json_object_get_string(name));
        json_set(known, uid, json_object_get(name));
    }
    if (!news)
        return;
    strv_sort(news);
    CLEANUP_FREE char *what = describe_cause(cause);
    CLEANUP_FREE char *before = xasprintf("%s, %s: ", what, first ? "which points to one cause" : "and now also");
    bool for_teams = streq(cause, AFTER_NODES);
    CLEANUP_FREE char *after = xasprintf(
        ". reapd holds back (guard %s), and says when it is over. For more: reapctl status --cluster %s",
        guard_name(for_teams || streq(cause, NODES_DOWN) ? GUARD_MASS_FAILURE : GUARD_SHARED_FAILURE), cluster->name);
    report_incident(cluster->reporter, ALERT_INCIDENT, cluster->name,
                    &(IncidentText){ before, news, after, for_teams });
    json_set_integer(incident, "told", clock_wall());
}

/* False while it lasts. A workload that outlasts the others is stopped in the end, and then no longer counts. */
static bool tell_end(const Cluster *cluster, const char *cause, json_object *incident) {
    json_object *members = json_get_object(incident, "members");
    CLEANUP_STRV char **names = NULL, **well = NULL;
    json_object_object_foreach(members, text, name) {
        Uid uid = uid_parse(text);
        const WorkloadMemory *memory = set_get(tracker_failing(cluster->tracker), &uid);
        const Node *node = as_node(view_get(cluster->view, KIND_NODE, uid));
        if (memory ? !memory->marks.reason : streq(cause, NODES_DOWN) && many_nodes_are_down(cluster))
            return false;
        if (memory || (node && node_is_unhealthy(node)))
            strv_addf(&names, "%s (still down)", json_object_get_string(name));
        else
            strv_add(&well, json_object_get_string(name));
    }
    /* Those that are still down come first, since a long list is cut. */
    strv_sort(names);
    strv_sort(well);
    STRV_FOREACH(each, well)
        strv_add(&names, *each);
    Usec lasted = MAX(clock_wall() - json_get_integer(incident, "began", 0), 0) / SECOND * SECOND;
    CLEANUP_FREE char *what = describe_cause(cause);
    CLEANUP_FREE char *before =
        xasprintf("the incident is over after %s (%s). It affected ", format_duration(lasted).text, what);
    report_incident(cluster->reporter, ALERT_INCIDENT_OVER, cluster->name,
                    &(IncidentText){ before, names, "", streq(cause, AFTER_NODES) });
    return true;
}

void check_incidents(const Cluster *cluster, json_object *incidents) {
    CLEANUP_JSON json_object *causes = present_causes(cluster);
    json_object_object_foreach(causes, cause, found) {
        json_object *incident = json_get_object(incidents, cause);
        if (!incident && json_get_bool(found, "withholds")) {
            incident = json_set(incidents, cause, json_new_object());
            json_set_integer(incident, "began", clock_wall());
            json_set(incident, "members", json_new_object());
        }
        if (incident && clock_wall() - json_get_integer(incident, "told", 0) >= UPDATE_AFTER)
            tell_members(cluster, cause, incident, found);
    }
    json_object_object_foreach(incidents, known, incident) {
        if (!json_get_object(causes, known) && tell_end(cluster, known, incident))
            json_object_object_del(incidents, known);
    }
}
