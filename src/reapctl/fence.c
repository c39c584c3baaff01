/* reapctl fence */
#include "reapctl/node_orders.h"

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
    json_object *nodes = NULL, *node = NULL, *request = preview_nodes(invocation, &nodes);
    confirm(invocation, textf("Cut the power of %zu machine%s, without a shutdown?", json_length(nodes),
                              plural((int64_t)json_length(nodes))));
    bool running = false;
    JSON_FOREACH(node, nodes)
        running |= streq(json_get_string(node, "state"), "Ready");
    if (running && !flag_given(invocation, "dry-run"))
        print_note("A node that is Ready takes about a minute to count as silent. reapd waits for that.");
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
