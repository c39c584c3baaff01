/* reapctl fence */
#include "base/text.h"
#include "reapctl/orders.h"
#include "reapctl/output.h"
#include "reapctl/table.h"

static int parse_allow(const Invocation *invocation, json_object *request) {
    CLEANUP_STRV char **names = strv_split(or_else(flag_value(invocation, "allow"), ""), ", ");
    STRV_FOREACH(name, names)
        if (!(BIT(parse_name(guard_name, *name)) &
              (BIT(GUARD_CORDONED) | BIT(GUARD_CONTROL_PLANE_FENCE) | BIT(GUARD_SAME_MACHINE))))
            return usage_error(invocation, "--allow takes cordoned, control-plane-fence and same-machine, not \"%s\"",
                               *name);
    json_set(request, "allow", json_new_strv(names));
    return 0;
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

    CLEANUP(table_done) Table table = { .indent = 2 };
    JSON_FOREACH(pod, pods)
        TABLE_ROW(&table, json_get_string(pod, "name"), json_get_string(pod, "owner"),
                  json_get_bool(pod, "stateful") ? "stateful" : "");
    if (json_length(pods))
        table_print(&table);
}

/* Names NODES in REQUEST, shows what runs on them, and asks. */
static int show_and_ask(const Invocation *invocation, Session *session, json_object *request, json_object *nodes) {
    json_object *names = json_set(request, "names", json_new_array()), *node = NULL;
    size_t running = 0;
    JSON_FOREACH(node, nodes) {
        json_set_string(request, "cluster", json_get_string(node, "cluster"));
        json_append(names, json_new_string(json_get_string(node, "name")));
        running += streq(json_get_string(node, "state"), "Ready");
    }

    CLEANUP_JSON json_object *details = NULL;
    int status = session_request(session, request, &details);
    if (status != 0)
        return status;
    JSON_FOREACH(node, nodes)
        print_node(node, json_get_object(details, json_get_string(node, "name")));

    CLEANUP_FREE char *question = xasprintf("Cut the power of %zu machine%s, without a shutdown?", json_length(nodes),
                                            plural((int64_t)json_length(nodes)));
    status = confirm(invocation, question);
    if (status == 0 && running && !flag_given(invocation, "dry-run"))
        print_note("A node that is Ready takes about a minute to count as silent. reapd waits for that.");
    return status;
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
    CLEANUP(session_freep) Session *session = session_new(invocation);
    CLEANUP_JSON json_object *request = request_new(invocation, "tenants"), *found = NULL, *answer = NULL;
    int status = parse_allow(invocation, request);
    if (status == 0)
        status = find_nodes(invocation, session, &found);
    if (status == 0)
        status = show_and_ask(invocation, session, request, json_get_array(found, "targets"));
    if (status != 0)
        return status;

    json_set_string(request, "command", "fence");
    json_set_bool(request, "dry_run", flag_given(invocation, "dry-run"));
    status = session_request(session, request, &answer);
    return status != 0 ? status : print_outcomes(invocation, json_get_array(answer, "outcomes"));
}

const Command command_fence = {
    .name = "fence",
    .arguments = "NODE...",
    .summary = "Power nodes off, so that their stateful pods can move",
    .details = "Shows what runs on each node, and asks. It then powers the nodes off through their [Fence] sections, "
               "and once a separate reading says off, goes on as confirm-off does.\n"
               "A pause, a rate limit or a mass failure does not stop it. To power a node on again: reapctl restore "
               "node/NAME",
    .flags =
        (const Flag[]){
            NODE_ORDER_FLAGS,
            { "allow", "GUARDS", "Lift cordoned, control-plane-fence or same-machine" },
            { 0 },
        },
    .max_words = SIZE_MAX,
    .run = run,
};
