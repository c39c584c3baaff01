/* reflector.h: lists a collection in pages, then watches it, for ever. It hands over one object at a time and
 * keeps none. A bad reply is an error that is retried, never an empty list. */
#pragma once

#include "kube/client.h"
#include "kube/stream.h"

typedef struct ReflectorOptions {
    const char *path;            /* of a collection, or with `single` of one object */
    const char *labels, *fields; /* selectors; may be NULL */
    bool json;                   /* do not ask for protobuf */
    bool single;                 /* GET it (every 10 s unless `once`); gone is an empty list */
    bool once;                   /* one list or one failure, and no watch */
    bool numerous; /* a long list may come whole from the server's cache, which can lag; not with `once` */

    /* These five may run inside libcurl: they must not start or cancel requests. */
    void (*list_begin)(void *userdata); /* can come again before list_end, when a list starts over */
    /* Negative: not even its identity could be read, which fails the list or watch. */
    int (*put)(void *userdata, const RawObject *object);
    int (*remove)(void *userdata, const RawObject *object);
    void (*list_end)(void *userdata); /* whatever was not put since list_begin is gone */
    /* Optional: whether the owner has that object. A watch resumes only on a server that shows one of them. */
    bool (*holds)(void *userdata, Uid uid);

    /* The state changed. Runs from the loop, and may free the reflector. */
    void (*changed)(void *userdata);
    void *userdata;
} ReflectorOptions;

typedef struct ReflectorState {
    bool settled;      /* has been fresh, or has failed, at least once */
    bool fresh;        /* wholly listed, and watched without a gap; a routine renewal of the watch is no gap */
    Usec fresh_at;     /* clock_boot() when it was last known to be fresh, or 0 */
    int status;        /* HTTP status of the present failure, or 0 */
    const char *error; /* why it is not fresh; NULL if it is, or before it has settled */
} ReflectorState;

typedef struct Reflector Reflector;

Reflector *reflector_new(KubeClient *client, const ReflectorOptions *options);
void reflector_free(Reflector *reflector); /* takes NULL */
ReflectorState reflector_state(const Reflector *reflector);

/* Versions are opaque in theory. Those that are not numbers are never taken as older. */
bool version_is_older(const char *version, const char *other);
