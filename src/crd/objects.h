/* objects.h: a cluster's CrashLoopPolicy objects. objects.c follows them, and writer.c keeps
 * their status true. Private to this module. */
#pragma once

#include "member/member.h"

typedef struct PolicyObject {
    char *uid;
    char *name, *version;
    int64_t generation;
    json_object *spec, *annotations, *status;
    Policy policy; /* zero while it is invalid */
    char *invalid;
    bool listed;

    /* The writer's own. */
    json_object *sent;  /* the last status that it tried to write */
    char *written_over; /* the version that this replaced, which the watch may still show */
    char *refusal;
    unsigned repeats;
    Usec sent_at;
} PolicyObject;

typedef struct PolicyWriter {
    Timer timer;
    KubeCall *call;
    char *uid, *version; /* of the object that the call is about */
    bool pausing;        /* the timer waits to repeat a write */
    bool stopped;
} PolicyWriter;

typedef struct PolicyObjects {
    PolicySource source;
    Cluster *cluster;
    const RunMode *mode;
    Reflector *reflector;
    Set objects; /* by uid */
    bool absent; /* the cluster has no such resource; objects stay, unused, since the watch may yet resume */
    PolicyWriter writer;
} PolicyObjects;

char **invalid_policy_names(const Cluster *cluster);

void policy_writer_wake(PolicySource *source);
void policy_writer_count(PolicySource *source, const Record *hold);
void policy_writer_forget_counts(PolicyObjects *policies); /* of policies that are gone */
void policy_writer_done(PolicyWriter *writer);
