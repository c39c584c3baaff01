/* handlers.h: every request that a call can be. A "target" is the members cluster, namespace, kind and name. */
#pragma once

#include "call/target.h"

const Handler *handler_find(const char *name);

void handle_status(Call *call);   /* cluster, namespace, limit (of each list) */
void handle_opt_outs(Call *call); /* cluster, namespace */
void handle_config(Call *call);
void handle_rename(Call *call);   /* name, to */
void handle_forget(Call *call);   /* name, dry_run */
void handle_approval(Call *call); /* id, reason, overrule: for the commands approve and deny */
void handle_reload(Call *call);
void handle_preview(Call *call); /* cluster: a reload's dry run, under a name that no older daemon takes for one */
void handle_accept(Call *call);  /* cluster */
void handle_explain(Call *call); /* target */
void handle_pause(Call *call);   /* target, begins, duration, reason */
void handle_resume(Call *call);  /* target, all, planned */

/* These two find what an order is to be about, so that the operator can be asked first. */
void handle_holds(Call *call); /* id; or target; or all, adopted and a filter */
void handle_nodes(Call *call); /* cluster, and names or selector */
void handle_order(Call *call); /* action, target, record, replicas, reason, dry_run */

void handle_node_pods(Call *call); /* cluster, names (of nodes) */
void handle_fence(Call *call);     /* the same, allow, dry_run; also for a repair */
void handle_progress(Call *call);  /* of a repair: target, and the record that began it */

/* An entry of `repairs` in status. READS may be NULL. */
json_object *describe_repair(const Cluster *cluster, const Node *node, Reads *reads);

/* Adds what came of an order to OUTCOME. RECORD is NULL if it was refused; without an ERROR it speaks for itself. */
void describe_outcome(json_object *outcome, const Record *record, const char *error);

#define JUDGED_KINDS (WORKLOAD_KINDS | BIT(KIND_POD) | BIT(KIND_NODE))

/* A workload that only its annotations show to be held, with the fields of a record that they give; or NULL. */
json_object *adopted_hold(const Cluster *cluster, const Object *object);
