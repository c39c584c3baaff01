#include "reapctl/node_orders.h"

static void parse_allow(const Invocation *invocation, json_object *request) {
    CLEANUP_STRV char **names = strv_split(or_else(flag_value(invocation, "allow"), ""), ", ");
    Mask liftable = guards_to_allow(invocation->command);
    STRV_FOREACH(name, names)
        if (!(BIT(parse_name(guard_name, *name)) & liftable))
            usage_error(invocation, "--allow takes cordoned, control-plane-fence%s and same-machine, not \"%s\"",
                        liftable & BIT(GUARD_LAST_COPY) ? ", last-copy" : "", *name);
    json_set(request, "allow", json_new_strv(names));
}

static void print_node(json_object *node, json_object *details) {
    json_object *pods = json_get_array(details, "pods"), *pod = NULL;
    print_heading("%s: node %s is %s%s%s%s, and has %zu pod%s", json_get_string(node, "cluster"),
                  json_get_string(node, "name"), json_get_string(node, "state"),
                  json_get_bool(details, "control_plane") ? ", of the CONTROL PLANE" : "",
                  json_get_bool(details, "cordoned") ? ", cordoned" : "",
                  json_get_bool(details, "ignored") ? ", marked reapd/ignore" : "", json_length(pods),
                  plural((int64_t)json_length(pods)));
    if (!json_get_string(details, "device"))
        print_text(2, "No [Fence] section names it, so it cannot be powered off.");

    Table table = { .indent = 2 };
    JSON_FOREACH(pod, pods)
        TABLE_ROW(&table, json_get_string(pod, "name"), json_get_string(pod, "owner"),
                  json_get_bool(pod, "stateful") ? "stateful" : "");
    table_print(&table);
}

json_object *preview_nodes(const Invocation *invocation, json_object **ret_nodes) {
    json_object *request = request_new(invocation, "tenants");
    parse_allow(invocation, request);
    json_object *nodes = *ret_nodes = find_nodes(invocation);
    json_object *names = json_set(request, "names", json_new_array()), *node = NULL;
    JSON_FOREACH(node, nodes) {
        json_set_string(request, "cluster", json_get_string(node, "cluster"));
        json_append(names, json_new_string(json_get_string(node, "name")));
    }

    json_object *details = send_request(invocation, request);
    JSON_FOREACH(node, nodes)
        print_node(node, json_get_object(details, json_get_string(node, "name")));
    json_set_string(request, "command", invocation->command->name);
    json_set_bool(request, "dry_run", flag_given(invocation, "dry-run"));
    return request;
}

const char *repair_state(json_object *repair) {
    const char *message = member_text(repair, "message"), *next = json_get_string(repair, "next");
    Usec due = json_get_time(repair, "due");
    if (!next || json_get_string(repair, "guard"))
        return next ? textf("%s is withheld: %s", next, message) : message;
    return textf("%s. %s %s%s%s%s", message, streq(next, "quarantine") ? "If that lasts:" : "Next:", next,
                 json_get_bool(repair, "dry_run") ? " (dry run)" : "", due > clock_wall() ? " " : "",
                 due > clock_wall() ? format_relative(due).text : "");
}
