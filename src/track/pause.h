/* pause.h: what operators have told reapd to leave alone, across all clusters. Times are this host's. */
#pragma once

#include "base/json.h"
#include "model/kind.h"
#include "store/store.h"

/* A NULL or KIND_NONE part is "any", so all-zero is everything. A whole namespace has no kind and no name. */
typedef struct PauseScope {
    const char *cluster, *namespace;
    Kind kind;
    const char *name;
    bool of_all; /* the part for CLUSTER of a pause of all clusters, which hosts share cluster by cluster */
    Usec from;   /* when a planned pause begins, or 0. It is kept beside other pauses of the same thing */
} PauseScope;

typedef struct Pause {
    PauseScope scope;
    Usec since, until; /* until is NEVER without --for */
    const char *reason, *actor;
} Pause;

typedef struct Pauses Pauses;

int pauses_new(Store *store, Pauses **ret);
void pauses_free(Pauses *pauses);

/* Both are saved with the next commit. A pause is copied, and replaces one of the same scope. */
void pauses_set(Pauses *pauses, const Pause *pause);
bool pauses_remove(Pauses *pauses, const PauseScope *scope);

/* Those that have run out are still listed until they are removed. */
size_t pauses_count(const Pauses *pauses);
size_t pauses_in_force_count(const Pauses *pauses, Usec now);
const Pause *pauses_at(const Pauses *pauses, size_t index);
/* Of those in force that cover TARGET, the one that lasts longest; or NULL. */
const Pause *pauses_find(const Pauses *pauses, const PauseScope *target, Usec now);
const Pause *pauses_get(const Pauses *pauses, const PauseScope *scope); /* of just that scope, or NULL */
bool pause_scope_covers(const PauseScope *scope, const PauseScope *target);

char *pause_terms(const Pause *pause);          /* "from TIME until TIME: REASON" */
json_object *pause_to_json(const Pause *pause); /* cluster, namespace, kind, name, from, since, until, reason, actor */
Pause pause_from_json(json_object *json);       /* borrows its strings */
