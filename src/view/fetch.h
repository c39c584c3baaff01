/* fetch.h: reads a few things anew, straight from the API server, into a view of their own. */
#pragma once

#include "view/view.h"

typedef struct Fetch Fetch;

/* Runs from the loop, once, and may free the fetch. ERROR is NULL only if every read was whole. */
typedef void (*FetchDone)(void *userdata, const View *fresh, const char *error);

/* Add at least one read before the loop turns. They run together. */
Fetch *fetch_new(KubeClient *client, FetchDone done, void *userdata);
void fetch_free(Fetch *fetch); /* takes NULL; cancels what is left */

/* An object that is gone is no error: it is absent from the view. */
void fetch_get(Fetch *fetch, Kind kind, const char *namespace, const char *name);
/* NAMESPACE and both selectors may be NULL. They are plain text, and escaped here. */
void fetch_list(Fetch *fetch, Kind kind, const char *namespace, const char *labels, const char *fields);
