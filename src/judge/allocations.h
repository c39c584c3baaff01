/* allocations.h: tells what an operator set on a Node from what the cluster allocated to it. A removal frees the
 * latter for other nodes, so a restore must not bring it back. */
#pragma once

#include "base/json.h"
#include "view/view.h"

/* For a removal: the keys of NODE's labels and annotations that look allocated, but that other NODES have too. */
json_object *shared_keys(const Node *node, const Set *nodes);

/* A copy of SAVED, a removal's detail.node, with only what may come back. Each thing that is left out because another
 * of the NODES has it now adds a sentence to *TAKEN. */
json_object *without_allocations(json_object *saved, const char *name, const Set *nodes, char ***taken);

/* Globs for the annotations that a restore leaves out. Those with "!" before them are exceptions. */
extern const char *const annotations_of_others[];
