/* presence.h: whether an object or namespace exists, with or without a view. */
#pragma once

#include "control/target.h"

/* DOUBT is NULL if it exists in a cluster that TARGET covers; otherwise a sentence. */
typedef void (*PresenceDone)(Call *call, const char *doubt);

/* DONE comes within a few seconds, whether or not the clusters answer. TARGET must last as long as the call. */
void call_look_for(Call *call, Target target, PresenceDone done);
