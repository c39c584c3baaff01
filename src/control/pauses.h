/* pauses.h: what pause and resume share. Their answer, {record, sentences, warnings}, is the call's state. */
#pragma once

#include "control/handlers.h"

void answer_begin(Call *call);
void answer_add(Call *call, const char *list, const char *format, ...) PRINTF(3, 4);
/* For a ReportSaved, after call_hold. False if the call is gone, or has failed because the change was not saved. */
bool answer_take_record(Call *call, const Record *record, int result);
/* An Exchanged that answers, or fails if the other hosts were not told. */
void answer_when_shared(Call *call, char *const *failures);

char *describe_pause(const Pause *pause); /* by ada until resumed: disk swap */

/* FAILURES has a line for each cluster where that did not work, and is NULL if there is none. */
typedef void (*Exchanged)(Call *call, char *const *failures);
/* Waits until this host's pauses and those that CLUSTER (NULL is each) keeps for its other hosts are the same. */
void call_exchange_pauses(Call *call, const char *cluster, Exchanged next);

/* presence.c: answers within a few seconds, with a warning unless TARGET exists. TARGET must last as long as the call.
 */
void answer_if_present(Call *call, Target target);
