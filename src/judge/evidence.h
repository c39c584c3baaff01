/* evidence.h: what a record keeps of its object, for whoever has to understand or undo the action later. */
#pragma once

#include "cluster/cluster.h"
#include "rules/verdict.h"

/* A record of VERDICT with its evidence, for a dry run or a withheld action as for a real one. */
Record *record_of_verdict(const Cluster *cluster, const Object *object, const Verdict *verdict, Result result);
void describe_verdict(Record *record, const Cluster *cluster, const View *source, const Object *object,
                      const Verdict *verdict);
json_object *taints_to_json(const Node *node, const char *but_key);
