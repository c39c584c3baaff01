/* A copy is {uid, version, steps, began, rule, off, quarantined}. Until the view is past the version of the last
 * write, the Node may show any of the steps. */
#include "judge/repair_copy.h"

#include "base/text.h"
#include "judge/repair_count.h"
#include "rules/rules.h"

#define PREFIX "repair: "
/* A write that keeps failing adds one with each try. */
#define STEPS_KEPT 8

static char *key_of(const char *name) {
    return xasprintf(PREFIX "%s", name);
}

static json_object *find_copy(const Cluster *cluster, const char *name) {
    CLEANUP_FREE char *key = key_of(name);
    return quotas_value(cluster->quotas, key);
}

static void set_copy(Cluster *cluster, const char *name, json_object *copy, Usec now) {
    CLEANUP_FREE char *key = key_of(name);
    quotas_set_value(cluster->quotas, key, copy, now);
}

static bool is_of(json_object *copy, const Node *node) {
    return node && streq(json_get_string(copy, "uid"), format_uid(node->object.uid).text);
}

static int64_t version_of(const Node *node) {
    int64_t version = 0;
    (void)parse_integer(or_else(object_version(&node->object), ""), &version);
    return version;
}

/* Without its time, which only sets the timeouts of a step that has been allowed. */
static char *text_of(Repair repair) {
    repair.since = 0;
    return repair_format(&repair);
}

static bool lists(json_object *copy, const Repair *repair) {
    CLEANUP_FREE char *text = text_of(*repair);
    json_object *step;
    JSON_FOREACH(step, json_get_array(copy, "steps"))
        if (streq(json_object_get_string(step), text))
            return true;
    return false;
}

/* An operator may declare the machine off on a host that does not lead, which cannot share its copy. That step only
 * waits for a person, so it is believed if it follows from one in the copy. A kubelet cannot add the taint. */
static bool follows_by_order(json_object *copy, const Node *node) {
    Repair before = node->repair;
    bool quarantined = before.step == REPAIR_QUARANTINED;
    if ((!quarantined && before.step != REPAIR_LEFT_OFF) || before.powered_on ||
        !node_taint(node, OUT_OF_SERVICE_TAINT))
        return false;
    for (before.step = REPAIR_REQUESTED; before.step <= REPAIR_QUARANTINED; before.step++) {
        Repair powered = before;
        powered.powered_on = true;
        if ((before.step == REPAIR_QUARANTINED) == quarantined && (lists(copy, &before) || lists(copy, &powered)))
            return true;
    }
    return false;
}

static bool has_step(json_object *copy, const Node *node) {
    return is_of(copy, node) && (lists(copy, &node->repair) || follows_by_order(copy, node));
}

static void add_step(json_object *steps, const Repair *repair) {
    CLEANUP_FREE char *text = text_of(*repair);
    json_append(steps, json_new_string(text));
}

static json_object *new_copy(const Node *node, int64_t version, const Repair *repair, bool off) {
    json_object *copy = json_new_object();
    json_set_string(copy, "uid", format_uid(node->object.uid).text);
    json_set_integer(copy, "version", version);
    json_set_time(copy, "began", repair->began);
    json_set_string(copy, "rule", repair->rule);
    json_set_bool(copy, "off", off);
    json_set_bool(copy, "quarantined", repair->step == REPAIR_QUARANTINED);
    return copy;
}

bool repair_is_known(const Cluster *cluster, const Node *node) {
    /* A recording comes without copies, and nothing is done to it. */
    return node->repair.step && (!cluster->client || has_step(find_copy(cluster, node->object.name), node));
}

bool repair_is_ordered(const Cluster *cluster, const Node *node) {
    return node->repair.by && repair_is_known(cluster, node);
}

void repair_copy_note(Cluster *cluster, const Node *node, const Repair *repair) {
    json_object *old = find_copy(cluster, node->object.name);
    json_object *earlier = is_of(old, node) ? json_get_array(old, "steps") : NULL;
    bool off = repair_may_have_left_off(repair->step == REPAIR_QUARANTINED ? &node->repair : repair);
    json_object *copy = new_copy(node, version_of(node), repair, off),
                *steps = json_set(copy, "steps", json_new_array());
    for (size_t i = json_length(earlier) - MIN(json_length(earlier), STEPS_KEPT); i < json_length(earlier); i++)
        json_append(steps, json_object_get(json_object_array_get_idx(earlier, i)));
    if (has_step(old, node) && !has_step(copy, node))
        add_step(steps, &node->repair);
    add_step(steps, repair);
    set_copy(cluster, node->object.name, copy, cluster_now(cluster));
}

/* What has ended the repair behind reapd's back, if its machine may still be off. */
static const char *cause_of_loss(json_object *copy, const Node *node) {
    if (!json_get_bool(copy, "off"))
        return NULL;
    if (!node || node->object.deleted ||
        (!is_of(copy, node) && node->ready != READY_TRUE && node->ready != READY_FALSE))
        return "its Node was deleted";
    Usec restored = 0;
    (void)time_parse(or_else(labels_get(node->annotations, RESTORED_AT_KEY), ""), &restored);
    bool removed = !node->repair.step && node_is_fenced(node) && node->ready == READY_UNKNOWN;
    return removed && restored + SECOND < json_get_time(copy, "began") ? "its annotation " REPAIR_KEY " was removed"
                                                                       : NULL;
}

static void tell_of_loss(Cluster *cluster, const char *name, json_object *copy, const char *cause) {
    Record *record = record_new(ACTION_POWER_ON, RESULT_FAILED);
    record->kind = KIND_NODE;
    record->name = xstrdup(name);
    record->uid = xstrdup(json_get_string(copy, "uid"));
    record->policy = xstrdup(json_get_string(copy, "rule"));
    record->reason = xstrdup(REASON_REPAIR_LOST);
    record->message = xasprintf("%s during its repair, which may have left the machine off", cause);
    record->detail.advice = xasprintf("To power it on: reapctl restore node/%s --cluster %s", name, cluster->name);
    cluster_report(cluster, record);
}

void repair_copy_review(Cluster *cluster, const char *name) {
    json_object *copy = find_copy(cluster, name);
    const Node *node = as_node(view_find(cluster->view, KIND_NODE, NULL, name));
    int64_t version = json_get_integer(copy, "version", 0);
    if (!copy || (node && node->object.damaged) || (is_of(copy, node) && version_of(node) <= version))
        return;

    if (node && !node->object.deleted && has_step(copy, node)) {
        if (json_length(json_get_array(copy, "steps")) == 1 && lists(copy, &node->repair))
            return;
        bool off = node->repair.step == REPAIR_QUARANTINED ? json_get_bool(copy, "off")
                                                           : repair_may_have_left_off(&node->repair);
        json_object *shorter = new_copy(node, version, &node->repair, off);
        add_step(json_set(shorter, "steps", json_new_array()), &node->repair);
        set_copy(cluster, name, shorter, 0);
        return;
    }
    /* The restore that ends a quarantine may have been given on another host. */
    if (cluster->config->leader_elect && json_get_bool(copy, "quarantined"))
        repair_count_reset(cluster, name);
    const char *cause = cause_of_loss(copy, node);
    /* Where no rule is live, no host may hold the Lease. */
    if (cause && !cluster_leads(cluster) && cluster_is_live(cluster))
        return;
    if (cause)
        tell_of_loss(cluster, name, copy, cause);
    set_copy(cluster, name, NULL, cause ? cluster_now(cluster) : 0);
}

char **repair_copy_nodes(const Cluster *cluster) {
    CLEANUP_STRV char **keys = quotas_keys(cluster->quotas);
    char **names = NULL;
    STRV_FOREACH(key, keys)
        if (startswith(*key, PREFIX))
            strv_add(&names, startswith(*key, PREFIX));
    return names;
}
