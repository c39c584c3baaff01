/* feed.h: keeps a view filled from a cluster, and knows how current each kind is. */
#pragma once

#include "view/view.h"

typedef struct Feed Feed;

typedef struct FeedOptions {
    /* If set, namespaced kinds are read in each of these, and the Namespace objects one by one. */
    char *const *namespaces;
    bool once;                       /* list, and do not watch */
    void (*changed)(void *userdata); /* some kind's state changed; runs from the loop */
    /* Optional: sees each object that was put into the view. It may run inside libcurl. */
    void (*tap)(void *userdata, Kind kind, const RawObject *raw);
    void *userdata;
} FeedOptions;

Feed *feed_new(KubeClient *client, View *view, const FeedOptions *options);
void feed_free(Feed *feed);

/* Starts the kinds that are new, and stops those no longer wanted and empties them. The others go on unlisted. */
void feed_follow(Feed *feed, Mask kinds);
Mask feed_kinds(const Feed *feed);

/* The worst state among what serves KIND in NAMESPACE (NULL is everywhere). A kind that is not followed is settled
 * and not fresh. */
ReflectorState feed_state(const Feed *feed, Kind kind, const char *namespace);
