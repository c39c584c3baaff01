/* report.h: a summary as tables, which the text and the page share. */
#pragma once

#include "reapctl/object.h"

/* Gets each table that has rows. The first row names the columns. */
typedef void (*TableSink)(Table *table);

const char *report_scope(json_object *summary); /* "all clusters", and the like */
void report_overview(json_object *summary, TableSink sink);
void report_cluster(json_object *cluster, TableSink sink);
void print_report_page(json_object *summary);
