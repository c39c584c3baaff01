/* history.h: a list of records, as history and replay print it. */
#pragma once

#include "reapctl/command.h"
#include "store/history.h"

/* A table has the newest MOST; JSON has all. Returns an exit status, having printed the error if it is not 0. */
int print_records(const Invocation *invocation, Store *store, const RecordFilter *filter, size_t most);
