/* status.h: the status of a CrashLoopPolicy, in crashloop-operator's shape. No I/O. */
#pragma once

#include "base/json.h"
#include "view/facts.h"

typedef struct PolicyState {
    int64_t generation;
    const char *invalid; /* why the policy cannot be obeyed, or NULL */
    int64_t scaled_down;
    const Object **held; /* in any order */
    size_t n_held;
    Mask unread; /* kinds that cannot be read: their entries stay as they were */
    size_t errors;
    char *first_error;
} PolicyState;

void policy_state_done(PolicyState *state);

/* The status that follows BEFORE, which may be NULL. Sorts what is held. */
json_object *policy_status_next(json_object *before, PolicyState *state, Usec now);
/* Whether two say the same, at whatever times. Either may be NULL. */
bool policy_status_same(json_object *a, json_object *b);
/* A merge patch that makes STATUS the whole status of the object, if that still has VERSION. */
json_object *policy_status_patch(json_object *status, const char *version);
