/* reapctl status */
#include <inttypes.h>

#include "reapctl/node_orders.h"

#define ROWS_IN_FLEET 10
#define ROWS 30
#define CLUSTERS_IN_FULL 3

static const char *describe_view(json_object *cluster) {
    int64_t age = json_get_integer(cluster, "view_age_seconds", -1);
    if (json_get_bool(cluster, "fresh"))
        return "current";
    return age < 0 ? "not yet read" : textf("stale for %s", format_duration(age * SECOND).text);
}

static const char *describe_rules(json_object *cluster, bool dry_run) {
    Buffer text = { 0 };
    json_object *rule = NULL;
    JSON_FOREACH(rule, json_get_array(cluster, "rules"))
        if (json_get_bool(rule, "dry_run") == dry_run)
            buffer_printf(&text, "%s%s %s", text.size ? ", " : "", json_get_string(rule, "type"),
                          json_get_string(rule, "name"));
    return until_exit(text.data);
}

static void print_facts(json_object *cluster) {
    Table table = { .indent = 2, .whole = true };
    json_object *counts = json_get_object(cluster, "counts");
    Usec expiry = json_get_time(cluster, "credential_expiry");

    table_add_field(&table, "Error:", json_get_string(cluster, "error"));
    table_add_field(&table, "Live rules:", or_else(describe_rules(cluster, false), "none"));
    table_add_field(&table, "Dry run:", describe_rules(cluster, true));
    table_add_field(&table, "Watching:",
                    textf("nodes %s, workloads %s, pods %s", member_text(counts, "nodes"),
                          member_text(counts, "workloads"), member_text(counts, "pods")));
    table_add_field(&table, "Credentials end:", expiry ? format_both(expiry) : NULL);
    json_object *warning = NULL;
    JSON_FOREACH(warning, json_get_array(cluster, "warnings"))
        TABLE_ROW(&table, "Warning:", json_object_get_string(warning));
    table_print(&table);
}

static const char *describe_retry(json_object *hold) {
    Usec next = json_get_time(hold, "next_retry");
    if (json_get_time(hold, "retrying_since"))
        return "being retried";
    if (!next)
        return "no retry";
    return next > clock_wall() ? textf("retry %s", format_relative(next).text) : "retry due";
}

static void add_hold(Table *table, json_object *hold) {
    TABLE_ROW(table, member_text(hold, "id"), format_local(json_get_time(hold, "time")).text, object_text(hold),
              describe_retry(hold), member_text(hold, "message"));
}

static void add_absent_node(Table *table, json_object *node) {
    TABLE_ROW(table, member_text(node, "id"), format_local(json_get_time(node, "time")).text,
              textf("node/%s", member_text(node, "name")), member_text(node, "state"), member_text(node, "message"));
}

static void add_repair(Table *table, json_object *repair) {
    TABLE_ROW(table, textf("node/%s", member_text(repair, "name")), member_text(repair, "step"),
              format_local(json_get_time(repair, "since")).text, repair_state(repair));
}

static void add_withheld(Table *table, json_object *item) {
    TABLE_ROW(table, object_text(item), action_text(item), member_text(item, "guard"), member_text(item, "message"));
}

/* One cause can withhold many actions, and its sentence is printed once. */
static void shorten_repeats(json_object *list) {
    CLEANUP_JSON json_object *first_by_message = json_new_object();
    json_object *item = NULL;
    JSON_FOREACH(item, list) {
        const char *message = or_else(json_get_string(item, "message"), "");
        const char *first = json_get_string(first_by_message, message);
        if (first)
            json_set_string(item, "message", textf("as for %s", first));
        else
            json_set_string(first_by_message, message, object_text(item));
    }
}

static void add_due(Table *table, json_object *item) {
    Usec due = json_get_time(item, "due");
    TABLE_ROW(table, object_text(item),
              textf("%s%s", member_text(item, "action"), json_get_bool(item, "dry_run") ? " (dry run)" : ""),
              due > clock_wall() ? format_relative(due).text : "now", member_text(item, "message"));
}

static void add_failing(Table *table, json_object *item) {
    TABLE_ROW(
        table, object_text(item), format_local(json_get_time(item, "since")).text,
        textf("%s%s", json_get_bool(item, "in_rollout") ? "its rollout is stuck: " : "", member_text(item, "message")));
}

static void add_stranded(Table *table, json_object *pod) {
    TABLE_ROW(table, textf("%s/pod/%s", member_text(pod, "namespace"), member_text(pod, "name")),
              member_text(pod, "node"));
}

static void print_list(json_object *cluster, const char *key, const char *heading,
                       void (*add)(Table *table, json_object *item)) {
    Table table = { .indent = 4, .whole = add == add_withheld || add == add_repair };
    json_object *item = NULL;
    JSON_FOREACH(item, json_get_array(cluster, key))
        add(&table, item);
    if (table.n_cells == 0)
        return;

    print_text(2, "%s", heading);
    table_print(&table);
    int64_t omitted = json_get_integer(json_get_object(cluster, "omitted"), key, 0);
    if (omitted > 0)
        print_text(4, "and %" PRId64 " more; see --json", omitted);
}

static void advise_on_stranded(json_object *cluster) {
    CLEANUP_STRV char **nodes = NULL;
    json_object *pod = NULL;
    JSON_FOREACH(pod, json_get_array(cluster, "stranded"))
        if (json_get_bool(pod, "off"))
            print_text(
                4,
                "%s is off, but this pod tolerates its taint, and so would its replacement. Take that toleration "
                "out of its workload, then: kubectl delete pod %s -n %s --wait=false",
                member_text(pod, "node"), member_text(pod, "name"), member_text(pod, "namespace"));
        else
            strv_add_new(&nodes, json_get_string(pod, "node"));
    STRV_FOREACH(node, nodes)
        print_text(4, "Once that machine is off: reapctl confirm-off %s --cluster %s", *node,
                   member_text(cluster, "name"));
}

static void print_pause(size_t indent, json_object *pause) {
    const char *reason = json_get_string(pause, "reason");
    Usec until = json_get_time(pause, "until");
    bool planned = json_get_time(pause, "from") > clock_wall();
    print_text(indent, "%s: %s%s, by %s %s %s, until %s%s%s", planned ? "Planned pause" : "Paused", object_text(pause),
               json_get_string(pause, "cluster") ? "" : " in all clusters",
               or_else(json_get_string(pause, "actor"), "-"), planned ? "from" : "since",
               format_local(json_get_time(pause, "since")).text, until ? format_local(until).text : "resumed",
               reason ? ": " : "", or_else(reason, ""));
}

static void print_control_plane(json_object *cluster) {
    json_object *report = json_get_object(cluster, "control_plane"), *each = NULL;
    Table table = { .indent = 4, .whole = true };
    if (!report)
        return;
    print_text(2, "Its control plane, as reapd last knew it:");
    JSON_FOREACH(each, json_get_array(report, "machines")) {
        const char *name = member_text(each, "name"), *power = json_get_string(each, "power");
        const char *note = streq(power, "off") ? textf("To power it on: reapctl restore node/%s --cluster %s", name,
                                                       member_text(cluster, "name"))
                                               : json_get_string(each, "error");
        TABLE_ROW(&table, textf("node/%s", name), power ? textf("is %s", power) : "unknown", or_else(note, ""));
    }
    JSON_FOREACH(each, json_get_array(report, "endpoints")) {
        const char *state = json_get_bool(each, "ready") ? "answers" : "answers, but is not ready";
        TABLE_ROW(&table, json_get_string(each, "server"), json_get_bool(each, "answers") ? state : "does not answer",
                  or_else(json_get_string(each, "error"), ""));
    }
    table_print(&table);
}

static void print_cluster(json_object *cluster) {
    bool just_started = !json_get_string(cluster, "error") && json_get_integer(cluster, "view_age_seconds", -1) < 0;
    const char *connection = json_get_bool(cluster, "connected") ? "connected"
                             : just_started                      ? "connecting"
                                                                 : "NOT CONNECTED";
    const char *server = json_get_string(cluster, "server");
    const char *role = json_get_bool(cluster, "leader") ? ", leader" : ", standby";
    print_heading("%s: %s%s%s, view %s%s", member_text(cluster, "name"), connection, server ? " to " : "",
                  or_else(server, ""), describe_view(cluster), json_get_bool(cluster, "leader_elect") ? role : "");
    if (!json_get_bool(cluster, "leader") && json_get_string(cluster, "holder"))
        print_text(2, "The Lease is held by %s", json_get_string(cluster, "holder"));
    print_facts(cluster);
    print_control_plane(cluster);

    json_object *pause = NULL;
    JSON_FOREACH(pause, json_get_array(cluster, "pauses"))
        if (json_get_string(pause, "cluster"))
            print_pause(2, pause);
    print_list(cluster, "held", "Held (to bring one back: reapctl restore ID):", add_hold);
    print_list(cluster, "adopted", "Held according to annotations (reapctl restore OBJECT):", add_hold);
    print_list(cluster, "absent_nodes",
               "Nodes that are off or removed (to bring one back: reapctl restore node/NAME):", add_absent_node);
    print_list(cluster, "repairs", "Nodes under repair (to undo one: reapctl restore node/NAME):", add_repair);
    shorten_repeats(json_get_array(cluster, "withheld"));
    print_list(cluster, "withheld", "Withheld:", add_withheld);
    print_list(cluster, "due", "Due:", add_due);
    print_list(cluster, "failing", "Failing, but left alone for now:", add_failing);
    print_list(cluster, "stranded", "Pods stranded on dead nodes:", add_stranded);
    advise_on_stranded(cluster);
}

static int64_t count_listed(json_object *cluster, const char *key) {
    return (int64_t)json_length(json_get_array(cluster, key)) +
           json_get_integer(json_get_object(cluster, "omitted"), key, 0);
}

static const char *first_trouble(json_object *cluster) {
    json_object *pause = NULL, *warnings = json_get_array(cluster, "warnings");
    if (json_get_string(cluster, "error"))
        return json_get_string(cluster, "error");
    if (json_length(json_get_array(cluster, "stranded")) > 0)
        return "pods are stranded on dead nodes";
    if (json_length(json_get_array(cluster, "repairs")) > 0)
        return "nodes are under repair";
    if (json_length(warnings) > 0)
        return json_object_get_string(json_object_array_get_idx(warnings, 0));
    JSON_FOREACH(pause, json_get_array(cluster, "pauses"))
        if (json_get_string(pause, "cluster"))
            return json_get_time(pause, "from") > clock_wall() ? "a pause is planned" : "it has a pause";
    return json_get_bool(cluster, "leader") ? "" : "standby";
}

static void print_overview(json_object *clusters) {
    Table table = { 0 };
    TABLE_ROW(&table, "CLUSTER", "VIEW", "LIVE RULES", "HELD", "NODES AWAY", "WITHHELD", "DUE", "NOTE");
    json_object *cluster = NULL, *rule = NULL;
    JSON_FOREACH(cluster, clusters) {
        size_t live = 0;
        JSON_FOREACH(rule, json_get_array(cluster, "rules"))
            live += !json_get_bool(rule, "dry_run");
        TABLE_ROW(&table, member_text(cluster, "name"), describe_view(cluster),
                  textf("%zu of %zu", live, json_length(json_get_array(cluster, "rules"))),
                  textf("%" PRId64, count_listed(cluster, "held") + count_listed(cluster, "adopted")),
                  textf("%" PRId64, count_listed(cluster, "absent_nodes")),
                  textf("%" PRId64, count_listed(cluster, "withheld")), textf("%" PRId64, count_listed(cluster, "due")),
                  first_trouble(cluster));
    }
    table_print(&table);
    print_heading("For more about one: reapctl status --cluster NAME");
}

static void print_fleet(json_object *answer, bool wide) {
    json_object *each = NULL;
    JSON_FOREACH(each, json_get_array(answer, "warnings"))
        print_text(0, "Warning: %s", json_object_get_string(each));
    JSON_FOREACH(each, json_get_array(answer, "pauses"))
        print_pause(0, each);
    json_object *clusters = json_get_array(answer, "clusters");
    if (json_length(clusters) > CLUSTERS_IN_FULL && !wide)
        print_overview(clusters);
    else
        JSON_FOREACH(each, clusters)
            print_cluster(each);
}

static void print_opt_outs(json_object *answer) {
    Table table = { .whole = true };
    json_object *list = json_get_array(answer, "ignored"), *each = NULL;
    if (json_length(list) == 0)
        print_note("Nothing has opted out.");
    else
        TABLE_ROW(&table, "CLUSTER", "OBJECT", "OPT-OUT", "VALUE");
    JSON_FOREACH(each, list)
        TABLE_ROW(&table, member_text(each, "cluster"), object_text(each), member_text(each, "key"),
                  or_else(member_text(each, "value"), "cannot be read, and so protects"));
    table_print(&table);
}

static int run(const Invocation *invocation) {
    bool ignored = flag_given(invocation, "ignored");
    json_object *request = request_new(invocation, ignored ? "opt-outs" : "status");
    if (!invocation->json && !invocation->wide)
        json_set_integer(request, "limit", invocation->cluster ? ROWS : ROWS_IN_FLEET);
    json_object *answer = send_request(invocation, request);
    if (invocation->json || ignored)
        print_answer(invocation, answer, print_opt_outs);
    else
        print_fleet(answer, invocation->wide);
    print_notes("Warning: ", json_get_array(answer, "unread"));
    return 0;
}

const Command command_status = {
    .name = "status",
    .summary = "Show how each cluster stands",
    .details = "For each cluster: the connection, which rules are live, and what is paused, held, withheld or due. "
               "-n limits the lists to one namespace. With more than three clusters, each gets one line unless "
               "--cluster names it.",
    .flags = FLAGS({ "ignored", NULL, "List every opt-out instead" }),
    .run = run,
};
