/* episodes.h: what has been said and decided about an object for as long as its trouble lasts, across restarts too.
 * So each dry run and each withheld action is recorded once. */
#pragma once

#include "store/history.h"
#include "track/tracker.h"

typedef struct Episode {
    Uid uid;
    Kind kind;
    Atom namespace, action;
    char **recorded; /* for that action: the names of guards, and "dry-run" */
    Atom approved_by, denied_by;
    Usec warned_at, warned_of; /* when the last warning Event was sent, and the time that it named */
} Episode;

typedef struct Memories Episodes;

/* *RET is to be freed after a failure too. CLUSTER must outlive it. */
int episodes_new(Store *store, const char *cluster, Episodes **ret);
void episodes_free(Episodes *episodes);
const Episode *episodes_get(const Episodes *episodes, Uid uid); /* or NULL */

/* True the first time in this object's episode. GUARD_NONE stands for the dry run. */
bool episodes_first(Episodes *episodes, const Object *object, ActionType action, Guard guard);
void episodes_end(Episodes *episodes, Uid uid);
void episodes_sweep(Episodes *episodes, const View *view, TrackerSees sees, void *userdata);
void episodes_note_warning(Episodes *episodes, const Object *object, Usec now, Usec due);

bool episode_asks(const Episode *episode, ActionType action);            /* approval has been asked for; takes NULL */
const char *episode_approver(const Episode *episode, ActionType action); /* or NULL; takes NULL */
void episodes_answer(Episodes *episodes, Uid uid, bool approved, const char *actor); /* one that asks */
void episodes_drop_approval(Episodes *episodes, Uid uid); /* if it has one. The next action asks anew */
