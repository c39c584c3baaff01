/* table.h: columns that fit the terminal, and are never cut when there is none. The last column is for prose: it
 * wraps, or moves below its row, before any other is shortened. */
#pragma once

#include "base/memory.h"

/* Zero is an empty table. The names of the columns are a row like any other. */
typedef struct Table {
    const char *heading; /* optional; printed only if there are rows */
    size_t indent;
    bool whole; /* the last column gets as many lines as it needs, not just a few */
    char **cells;
    size_t n_cells, n_columns;
} Table;

/* Copies the cells, of which every row has as many as the first. NULL is shown as "-". */
#define TABLE_ROW(table, ...)                                                                                          \
    table_add((table), (const char *const[]){ __VA_ARGS__ }, ELEMENTSOF(((const char *const[]){ __VA_ARGS__ })))
void table_add(Table *table, const char *const *cells, size_t count);
void table_print(Table *table); /* and takes its rows out */
