/* sickness.h: which of a node's conditions make it sick, and since when. Pure functions. */
#pragma once

#include "track/node.h"

typedef struct Sickness {
    const char *condition; /* of those asked for, the one that has held longest; NULL if none holds */
    Usec since;            /* it has held since; without one, none has */
} Sickness;

/* CONDITIONS are Type=Status. */
Sickness node_sickness(const Node *node, const NodeMemory *memory, char *const *conditions, Usec now);
/* For each update of a node. A machine's own timestamps are not taken as earlier than this. */
void node_note_conditions(NodeMemory *memory, const Node *before, const Node *after, Usec now);
