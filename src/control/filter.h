/* filter.h: history's filters, as members of a request. */
#pragma once

#include "store/history.h"

void filter_to_json(const RecordFilter *filter, json_object *request);
RecordFilter filter_from_json(json_object *request); /* borrows its strings */
