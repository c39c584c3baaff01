/* pause_answer.h: the answer to pause and resume: {record, sentences, warnings}. It is the call's state. */
#pragma once

#include "control/target.h"

void answer_begin(Call *call);
void answer_add(Call *call, const char *list, const char *format, ...) PRINTF(3, 4);
/* For a ReportSaved, after call_hold. False if the call is gone, or has failed because the change was not saved. */
bool answer_take_record(Call *call, const Record *record, int result);
/* An Exchanged that answers, or fails if the other hosts were not told. */
void answer_when_shared(Call *call, char *const *failures);

char *describe_pause(const Pause *pause); /* by ada until resumed: disk swap */
