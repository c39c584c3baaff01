/* reapctl fence */
#include "reapctl/orders.h"

static void parse_allow(const Invocation *invocation, json_object *request) {
    CLEANUP_STRV char **names = strv_split(or_else(flag_value(invocation, "allow"), ""), ", ");
    STRV_FOREACH(name, names)
        if (!(BIT(parse_name(guard_name, *name)) & LIFTABLE_GUARDS))
            usage_error(invocation, "--allow takes cordoned, control-plane-fence and same-machine, not \"%s\"", *name);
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

/* Names NODES in REQUEST, shows what runs on them, and asks. */
static void show_and_ask(const Invocation *invocation, json_object *request, json_object *nodes) {
    json_object *names = json_set(request, "names", json_new_array()), *node = NULL;
    size_t running = 0;
    JSON_FOREACH(node, nodes) {
        json_set_string(request, "cluster", json_get_string(node, "cluster"));
        json_append(names, json_new_string(json_get_string(node, "name")));
        running += streq(json_get_string(node, "state"), "Ready");
    }

    json_object *details = send_request(invocation, request);
    JSON_FOREACH(node, nodes)
        print_node(node, json_get_object(details, json_get_string(node, "name")));

    confirm(invocation, textf("Cut the power of %zu machine%s, without a shutdown?", json_length(nodes),
                              plural((int64_t)json_length(nodes))));
    if (running && !flag_given(invocation, "dry-run"))
        print_note("A node that is Ready takes about a minute to count as silent. reapd waits for that.");
}

static int print_outcomes(const Invocation *invocation, json_object *outcomes) {
    size_t failures = 0;
    json_object *outcome = NULL;
    JSON_FOREACH(outcome, outcomes) {
        /* The message of a failed step is a whole sentence. */
        Result result = parse_name(result_name, json_get_string(outcome, "result"));
        bool failed = result == RESULT_FAILED || (result == RESULT_UNKNOWN && json_get_string(outcome, "advice"));
        if (failed)
            print_error(0, "%s", or_else(json_get_string(outcome, "message"), ""));
        failures += failed || !print_order_outcome(invocation, outcome, "fence");
    }
    return conclude_orders(invocation, outcomes, failures, json_length(outcomes));
}

static int run(const Invocation *invocation) {
    json_object *request = request_new(invocation, "tenants");
    parse_allow(invocation, request);
    show_and_ask(invocation, request, find_nodes(invocation));

    json_set_string(request, "command", "fence");
    json_set_bool(request, "dry_run", flag_given(invocation, "dry-run"));
    return print_outcomes(invocation, json_get_array(send_request(invocation, request), "outcomes"));
}

const Command command_fence = {
    .name = "fence",
    .arguments = "NODE...",
    .summary = "Power nodes off, so that their stateful pods can move",
    .details = "Shows what runs on each node, and asks. It then powers the nodes off through their [Fence] sections, "
               "and once a separate reading says off, goes on as confirm-off does.\n"
               "A pause, a rate limit or a mass failure does not stop it. To power a node on again: reapctl restore "
               "node/NAME",
    .flags = FLAGS(NODE_ORDER_FLAGS, { "allow", "GUARDS", "Lift cordoned, control-plane-fence or same-machine" }),
    .max_words = SIZE_MAX,
    .run = run,
};
