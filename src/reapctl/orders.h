/* orders.h: what the commands that change a cluster share: asking first, and going on after a refusal. */
#pragma once

#include "reapctl/session.h"

/* clang-format off */
#define ORDER_FLAGS                                             \
    { "dry-run", NULL, "Check everything, and change nothing" }, \
    { "yes", NULL, "Do not ask first", 'y' }
#define NODE_ORDER_FLAGS                                        \
    { "selector", "SELECTOR", "The nodes with these labels", 'l' }, \
    ORDER_FLAGS
/* clang-format on */

/* These return an exit status, having printed the error if it is not 0. */

/* Asks QUESTION at the terminal, unless --yes or --dry-run was given. */
int confirm(const Invocation *invocation, const char *question);
/* Sends ORDER for each of TARGETS, and prints what came of it. VERB is for "cannot VERB node/n". */
int run_orders(const Invocation *invocation, Session *session, json_object *order, json_object *targets,
               const char *verb);

/* The nodes that the words or --selector name, as "targets" in *RET. */
int find_nodes(const Invocation *invocation, Session *session, json_object **ret);

typedef struct NodeOrder {
    ActionType action;
    const char *verb, *question;
} NodeOrder;

/* Lists the nodes that the words or --selector name, asks, and orders. */
int order_nodes(const Invocation *invocation, const NodeOrder *order);
