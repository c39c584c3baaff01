/* journal.h: records and alerts as journal entries. systemd/reapd.catalog explains each MESSAGE_ID. */
#pragma once

#include "report/report.h"

typedef struct JournalEvent {
    const char *name;
    const char *message_id; /* published: never change one */
    int priority;
} JournalEvent;

JournalEvent journal_event_of_record(ActionType action, Result result);
JournalEvent journal_event_of_alert(Alert alert);

void journal_record(const Record *record);
void journal_alert(Alert alert, const char *cluster, const char *sentence);
