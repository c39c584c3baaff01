/* replay.h: puts a recording to the real rules in simulated time. It needs no cluster, state directory or daemon. */
#pragma once

#include "config/config.h"
#include "store/store.h"

typedef struct ReplayOptions {
    const char *path;
    /* Whose settings apply. NULL is the cluster that the recording names, else the only one configured. */
    const char *cluster;
    /* Where time stops, before or after the last event, whose state then lasts. With neither, at that event. */
    Usec until;
    Usec duration; /* from the first event */
} ReplayOptions;

typedef struct Replayed {
    size_t events;
    Usec from, to;
} Replayed;

/* Takes CONFIG over, and leaves the records of what it would have done in STORE, a temporary one. */
int replay(Config *config, const ReplayOptions *options, Store *store, Replayed *ret, char **error);
