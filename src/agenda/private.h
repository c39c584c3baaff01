/* private.h: what the files of the agenda share. */
#pragma once

#include "agenda/agenda.h"
#include "base/loop.h"

/* These two sort before every real deadline. */
#define WAKE_NOW 0
#define WAKE_AFTER_CHANGES 1

struct CaseHandler {
    void (*carry_out)(Agenda *agenda, Case *item, const Object *object, const Verdict *verdict);
    Usec (*annotate)(Agenda *agenda, Case *item, const Workload *workload); /* optional; returns when to come again */
    void (*warn)(Agenda *agenda, Case *item, const Object *object, const Verdict *verdict); /* optional; any verdict */
};

typedef struct Unreviewed {
    Uid uid;
    Kind kind;
} Unreviewed;

struct Agenda {
    Cluster *cluster;
    Judge *judge;
    Remedies *remedies;
    const CaseHandler *handler;
    bool repeats;
    Set cases;
    Heap wakes;
    Unreviewed *unreviewed; /* last first. A Case for each at once would be the peak of reapd's memory */
    size_t n_unreviewed;
    Timer timer, sync_timer;
    AgendaStats stats;

    bool stopped, woken;
    bool review_asked, reviewing, told_current;
    bool identity_changed, node_counts_changed;
    Mask guards_to_review;
    Usec review_began, next_count; /* on clock_boot() */
};

/* Makes sure that the object is judged soon. */
Case *agenda_add(Agenda *agenda, Kind kind, Uid uid);
void agenda_review_guards(Agenda *agenda, Mask guards); /* the same for all that they withhold */

void agenda_count_nodes(Agenda *agenda);

/* Judges it and does what follows. Returns when to do so again. */
Usec case_handle(Agenda *agenda, Case *item);
bool case_is_open(const Case *item);             /* status has something to say about it */
void review_deleted_nodes(const Agenda *agenda); /* tells of those that a repair has left off */
void case_free(void *item);
void report_history(void *cluster, Record *record); /* a HistorySink */
/* For Remedies. */
void case_note_ended(void *userdata, const Action *ended, Ending ending);
void case_note_outdated(void *agenda, const Action *action);

void warn_team(Agenda *agenda, Case *item, const Object *object, const Verdict *verdict); /* by an Event */

/* As in terminating-pod-reaper, each evaluation counts, not each pod. */
void count_verdict(const Cluster *cluster, const Object *object, const Verdict *verdict);
void count_failure(const Cluster *cluster, const Record *record);
