/* private.h: what the files of the summary share. */
#pragma once

#include "base/set.h"
#include "base/text.h"
#include "summary/summary.h"

/* One workload or node. The history is read newest first, so each member tells what came after the record at hand. */
typedef struct Subject {
    char *key;
    char *cluster, *namespace, *name, *object;
    Kind kind;
    Record *end;         /* of the outage whose beginning is yet to be read */
    Record *recovery;    /* of a node, which is that end if someone took its taint off by hand */
    json_object *outage; /* the one whose beginning was read last */
    int64_t retries;
    bool rebooted;      /* by reapd, before that end */
    bool in_quarantine; /* that was the next step of its outage */
    Usec next_event;    /* the next thing that was done to it, or its recovery */
    Usec next_recovery, next_failure;
    bool changed_before_recovery;

    int64_t failures, deploys, broken_deploys;
    int64_t lone_failures; /* for a node: of workloads whose pods on other nodes were fine */
} Subject;

typedef struct Summary {
    const SummaryScope *scope;
    Store *store;
    json_object *json, *clusters; /* the second by name */
    Set subjects;
} Summary;

bool summary_admits(const Summary *summary, const Record *record);
Subject *subject_of(Summary *summary, const char *cluster, Kind kind, const char *namespace, const char *name);
void subject_free(void *item);
json_object *cluster_entry(const Summary *summary, const char *name);
void count_up(json_object *counts, const char *key);
void count_total(const Summary *summary, const char *cluster, const char *key); /* for it, and for all clusters */
json_object *entry_about(const Record *record);                                 /* its cluster, object and ID */
/* Takes ENTRY over. NULL if the list is full: then it is only counted. */
json_object *add_listed(json_object *parent, const char *key, json_object *entry);

/* outages.c */
void note_outage(Summary *summary, Subject *subject, const Record *record);
int close_outages(Summary *summary); /* those that began before the period */
/* findings.c */
void note_pattern(Summary *summary, Subject *subject, const Record *record);
void add_findings(Summary *summary);
void add_finding_about(const Summary *summary, const char *type, const Subject *subject, int64_t count,
                       const char *format, ...) PRINTF(5, 6);
/* open.c */
int add_open(Summary *summary);
