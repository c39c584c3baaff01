/* target.h: what a request is about, and finding it when the operator has named only a part. */
#pragma once

#include "call/call.h"

/* A NULL or KIND_NONE part was not given. */
typedef PauseScope Target;

Target target_from_json(json_object *json); /* borrows its strings */
void json_set_target(json_object *json, const Target *target);
json_object *target_to_json(const Target *target);
json_object *object_to_json(const Cluster *cluster, const Object *object); /* the same for an object */
char *target_text(const Target *target);                                   /* shop/deploy/web */

void filter_to_json(const RecordFilter *filter, json_object *request);
RecordFilter filter_from_json(json_object *request); /* borrows its strings */

/* The request's target. With one cluster configured, that cluster is filled in. */
Target call_target(const Call *call);
bool target_is_whole(const Target *target);

/* Fails the call unless MATCHES are exactly one. UNREAD is as for SearchDone. */
json_object *call_single(Call *call, json_object *matches, const char *unread);

/* MATCHES last as long as the call. UNREAD is NULL, or says which cluster could not be searched and why. */
typedef void (*SearchDone)(Call *call, json_object *matches, const char *unread);

typedef struct Search {
    Mask kinds;
    /* Optional. Gives a match with whatever more is wanted, or NULL to pass the object over. */
    json_object *(*describe)(Call *call, const Cluster *cluster, const Object *object);
    SearchDone done;
} Search;

/* Looks within the request's target: in the views that are followed, and otherwise at the API servers. */
void call_search(Call *call, Search search);
/* What VIEW has of KIND within the request's target. */
void collect_matches(Call *call, const Search *search, const Cluster *cluster, const View *view, Kind kind,
                     json_object *matches);
