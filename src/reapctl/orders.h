/* orders.h: what the commands that change a cluster share: asking first, and going on after a refusal. */
#pragma once

#include "reapctl/object.h"

/* What --allow takes. */
static inline Mask guards_to_allow(const Command *command) {
    return BIT(GUARD_CORDONED) | BIT(GUARD_CONTROL_PLANE_FENCE) | BIT(GUARD_SAME_MACHINE) |
           (command && streq(command->name, "repair") ? BIT(GUARD_LAST_COPY) : 0);
}

/* clang-format off */
#define ORDER_FLAGS                                             \
    { "dry-run", NULL, "Check everything, and change nothing" }, \
    { "yes", NULL, "Do not ask first", 'y' }
#define NODE_ORDER_FLAGS                                        \
    { "selector", "SELECTOR", "The nodes with these labels", 'l' }, \
    ORDER_FLAGS
/* clang-format on */

/* Asks QUESTION at the terminal, unless --yes or --dry-run was given. It returns only after a yes. */
void confirm(const Invocation *invocation, const char *question);
json_object *find_nodes(const Invocation *invocation); /* those that the words or --selector name */

/* Orders ACTION for each of TARGETS, prints what came of it, and returns an exit status. */
int run_orders(const Invocation *invocation, ActionType action, json_object *targets, int32_t replicas);
/* The two halves of run_orders' printing. The first returns whether it went well, and the second an exit status. */
bool print_order_outcome(const Invocation *invocation, json_object *outcome, const char *verb);
int conclude_orders(const Invocation *invocation, json_object *outcomes, size_t failures, size_t total);
