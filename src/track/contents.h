/* contents.h: what a node does for the control plane, and the data that it holds. Pure functions. */
#pragma once

#include "view/view.h"

/* What its labels, annotations and taints say. Of Role. *RET_SIGN, if asked for, is the first that says anything. */
Mask declared_roles(const Node *node, const char **ret_sign);

/* Each gives words that follow the node's name, such as "holds the local volume pv-1", or NULL. */
/* VOLUMES is the view that has the PersistentVolumes. */
char *data_of_pod(const Pod *pod, const View *volumes);
char *data_of_pods(const Pod *pods, const View *volumes);
char *data_declared(const Node *node);
/* A bound volume or a waiting pod that can go to no other of NODES. */
char *data_pinned(const Node *node, const Set *volumes, const Pod *waiting, const Set *nodes);
