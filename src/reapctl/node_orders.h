/* node_orders.h: what fence and repair share. */
#pragma once

#include "reapctl/orders.h"

/* Finds the nodes, and shows what runs on them. Returns a request that names them, and has the guards of --allow. */
json_object *preview_nodes(const Invocation *invocation, json_object **ret_nodes);

const char *repair_state(json_object *repair); /* an entry of `repairs` in words: how it stands, and what comes next */
