/* Tables: see output.h. */
#include <assert.h>

#include "reapctl/output.h"

#define GAP 2
#define ELLIPSIS "..."
#define NARROWEST_CELL 4
#define NARROWEST_PROSE 28
#define PROSE_LINES 3
#define PROSE_INDENT 4 /* when it is below its row */

void table_add(Table *table, const char *const *cells, size_t count) {
    assert(count > 0 && (table->n_columns == 0 || table->n_columns == count));
    table->n_columns = count;
    for (size_t i = 0; i < count; i++)
        *APPEND(table->cells, table->n_cells) = text_printable(cells[i] ? cells[i] : "-");
}

void table_add_field(Table *table, const char *label, const char *value) {
    if (!isempty(value))
        TABLE_ROW(table, label, value);
}

typedef struct Layout {
    size_t *widths;
    size_t last;   /* the index of the prose */
    size_t margin; /* where the prose starts */
    bool below;
} Layout;

static Layout lay_out(const Table *table) {
    Layout layout = { .widths = xcalloc(table->n_columns, sizeof(size_t)), .last = table->n_columns - 1 };
    size_t *widths = layout.widths, room = output_width();

    for (size_t i = 0; i < table->n_cells; i++) {
        size_t width = text_width(table->cells[i]);
        widths[i % table->n_columns] = MAX(widths[i % table->n_columns], width);
    }
    for (size_t i = 0; table->widths && i < layout.last; i++)
        widths[i] = table->widths[i] = MAX(widths[i], table->widths[i]);
    layout.margin = table->indent;
    for (size_t i = 0; i < layout.last; i++)
        layout.margin += widths[i] + GAP;

    layout.below = layout.last > 0 && layout.margin + MIN(widths[layout.last], NARROWEST_PROSE) > room;
    if (!layout.below)
        return layout;

    for (size_t used = layout.margin - GAP; used > room; used--) {
        size_t widest = 0;
        for (size_t i = 1; i < layout.last; i++)
            if (widths[i] > widths[widest])
                widest = i;
        if (widths[widest] <= NARROWEST_CELL)
            break;
        widths[widest]--;
    }
    layout.margin = table->indent + PROSE_INDENT;
    return layout;
}

static char *with_ellipsis(const char *text, size_t width) {
    return xasprintf("%.*s" ELLIPSIS, (int)text_fit(text, width - strlen(ELLIPSIS)), text);
}

static void flush_line(Buffer *line) {
    while (line->size > 0 && line->data[line->size - 1] == ' ')
        line->size--;
    if (line->size > 0)
        print_line("%.*s", (int)line->size, line->data);
    buffer_done(line);
}

static void print_row(const Table *table, const Layout *layout, char *const *cells) {
    Buffer line = { 0 };
    buffer_printf(&line, "%*s", (int)table->indent, "");
    for (size_t i = 0; i < layout->last; i++) {
        size_t room = layout->widths[i];
        CLEANUP_FREE char *text = text_width(cells[i]) > room ? with_ellipsis(cells[i], room) : xstrdup(cells[i]);
        buffer_printf(&line, "%s%*s", text, (int)(room + GAP - text_width(text)), "");
    }
    if (layout->below)
        flush_line(&line);

    size_t width = output_width() - layout->margin;
    CLEANUP_STRV char **prose = text_wrap(cells[layout->last], width);
    for (size_t i = 0; prose[i] && (table->whole || i < PROSE_LINES); i++) {
        bool cut = !table->whole && i == PROSE_LINES - 1 && prose[i + 1];
        CLEANUP_FREE char *text = cut ? with_ellipsis(prose[i], width) : xstrdup(prose[i]);
        buffer_printf(&line, "%*s%s", i > 0 || layout->below ? (int)layout->margin : 0, "", text);
        flush_line(&line);
    }
}

void table_print(Table *table) {
    if (table->n_cells == 0)
        return;
    if (table->heading)
        print_heading("%s", table->heading);
    Layout layout = lay_out(table);
    for (size_t i = 0; i < table->n_cells; i += table->n_columns)
        print_row(table, &layout, table->cells + i);

    free(layout.widths);
    while (table->n_cells > 0)
        free(table->cells[--table->n_cells]);
    free(MOVE(table->cells));
}
