/* reapctl confirm-off */
#include "reapctl/orders.h"

static void list_nodes(json_object *nodes) {
    Table table = { 0 };
    TABLE_ROW(&table, "CLUSTER", "NODE", "STATE", "SINCE");
    json_object *node = NULL;
    JSON_FOREACH(node, nodes) {
        Usec since = json_get_time(node, "since");
        TABLE_ROW(&table, json_get_string(node, "cluster"), json_get_string(node, "name"),
                  json_get_string(node, "state"), since ? format_relative(since).text : NULL);
    }
    table_print(&table);
}

static int run(const Invocation *invocation) {
    json_object *nodes = find_nodes(invocation);
    if (!flag_given(invocation, "yes") || flag_given(invocation, "selector"))
        list_nodes(nodes);
    confirm(invocation, "Their pods and volumes will move. If one of these machines still runs, data can be corrupted. "
                        "Have you seen that each is powered off?");
    return run_orders(invocation, ACTION_CONFIRM_OFF, nodes, 0);
}

const Command command_confirm_off = {
    .name = "confirm-off",
    .arguments = "NODE...",
    .summary = "State that dead nodes are powered off",
    .details = "Adds the out-of-service taint, so that Kubernetes moves each node's pods and volumes, and lifts the "
               "guards volume-attached and unfenced. A node whose kubelet is alive is refused.\n"
               "reapd removes the taint once the node is Ready again and its old pods and attachments are gone.",
    .flags = FLAGS(NODE_ORDER_FLAGS),
    .max_words = SIZE_MAX,
    .run = run,
};
