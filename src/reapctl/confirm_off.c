/* reapctl confirm-off */
#include "reapctl/orders.h"

static int run(const Invocation *invocation) {
    static const NodeOrder order = {
        .action = ACTION_CONFIRM_OFF,
        .verb = "confirm",
        .question = "Their pods and volumes will move. If one of these machines still runs, data can be corrupted. "
                    "Have you seen that each is powered off?",
    };
    return order_nodes(invocation, &order);
}

const Command command_confirm_off = {
    .name = "confirm-off",
    .arguments = "NODE...",
    .summary = "State that dead nodes are powered off",
    .details = "Adds the out-of-service taint, so that Kubernetes moves each node's pods and volumes, and lifts the "
               "guards volume-attached and unfenced. A node whose kubelet is alive is refused.\n"
               "reapd removes the taint once the node is Ready again and its old pods and attachments are gone.",
    .flags = (const Flag[]){ NODE_ORDER_FLAGS, { 0 } },
    .max_words = SIZE_MAX,
    .run = run,
};
