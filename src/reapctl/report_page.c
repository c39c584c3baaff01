/* A summary as one HTML page, with no script and nothing from elsewhere. The charts differ by pattern, not by colour.
 */
#include <inttypes.h>
#include <stdio.h>

#include "reapctl/report.h"
#include "summary/summary.h"

#define TIMELINE_ROWS 12
#define CHART_ROWS 20
#define CLUSTERS_UNFOLDED 3
#define ROWS_UNFOLDED 15

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<title>reapd report</title><style>\n"
    "body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 68em; margin: auto;"
    " padding: 1em; overflow-wrap: anywhere }\n"
    "h2, summary { font-size: 1.1em; font-weight: 600; margin: 1.4em 0 .4em }\n"
    "summary { border-top: 1px solid #ccd; padding-top: .6em; margin-top: .6em; cursor: pointer }\n"
    "summary span, small { font-weight: 400; color: #4a5565; font-size: 13px }\n"
    "table { border-collapse: collapse; width: 100%; font-size: 14px }\n"
    "th, td { text-align: left; vertical-align: top; padding: .3em .8em .3em 0; border-bottom: 1px solid #e2e5ea }\n"
    "th { font-size: 11px; color: #4a5565 }\n"
    "@media (min-width: 46em) { th, td:not(:last-child) { overflow-wrap: normal } td:first-child { white-space: nowrap "
    "} }\n"
    "@media (max-width: 46em) { thead { display: none } tr { display: block; padding: .4em 0; border-bottom: 1px solid "
    "#e2e5ea }"
    " td { display: block; border: 0; padding: 0 } td::before { content: attr(data-name) ' '; font-size: 11px; color: "
    "#4a5565 } }\n"
    "svg text { font-size: 12px; fill: #1c2430 }\n"
    "rect { stroke: #24405f; fill: #24405f } .node { fill: url(#hatch) } .withheld { fill: #fff; stroke-dasharray: 3 2 "
    "}\n"
    "</style></head><body>\n"
    "<svg width=\"0\" height=\"0\" aria-hidden=\"true\" style=\"position: absolute\"><pattern id=\"hatch\" width=\"5\" "
    "height=\"5\""
    " patternUnits=\"userSpaceOnUse\"><path d=\"M0 5L5 0\" stroke=\"#24405f\"/></pattern></svg>";

/* For an element's text, or an attribute in double quotes. */
static const char *escape(const char *text) {
    CLEANUP_FREE char *printable = text_printable(or_else(text, "-"));
    Buffer out = { 0 };
    for (const char *c = printable; *c; c++)
        buffer_printf(&out, strchr("<>&\"'", *c) ? "&#%d;" : "%c", *c);
    return until_exit(buffer_take(&out));
}

static void print_table(Table *table) {
    size_t rows = table->n_cells / table->n_columns - 1;
    if (rows > ROWS_UNFOLDED)
        printf("<details><summary>%s <span>%zu rows</span></summary>\n<table><thead>", escape(table->heading), rows);
    else
        printf("<h2>%s</h2>\n<table><thead>", escape(table->heading));
    for (size_t i = 0; i < table->n_cells; i++) {
        size_t column = i % table->n_columns;
        printf("%s%s", i == table->n_columns ? "</thead><tbody>" : "", column == 0 ? "\n<tr>" : "");
        if (i < table->n_columns)
            printf("<th>%s</th>", escape(table->cells[i]));
        else
            printf("<td data-name=\"%s\">%s</td>", escape(table->cells[column]), escape(table->cells[i]));
    }
    printf("</tbody></table>%s\n", rows > ROWS_UNFOLDED ? "</details>" : "");
    for (size_t i = 0; i < table->n_cells; i++)
        free(table->cells[i]);
    free(table->cells);
}

static void print_legend(void) {
    printf(
        "<svg width=\"100%%\" height=\"24\" aria-hidden=\"true\">"
        "<rect x=\"1\" y=\"6\" width=\"18\" height=\"10\"/><text x=\"24\" y=\"15\">workload stopped</text>"
        "<rect class=\"node\" x=\"140\" y=\"6\" width=\"18\" height=\"10\"/><text x=\"163\" y=\"15\">node away</text>"
        "<rect class=\"withheld\" x=\"240\" y=\"6\" width=\"18\" height=\"10\"/><text x=\"263\" "
        "y=\"15\">withheld</text></svg>\n");
}

/* From 0 to 99, in percent of the chart's width. */
static double place_of(json_object *summary, Usec time) {
    Usec since = json_get_time(summary, "since"), until = json_get_time(summary, "until");
    return 99 * (double)(MIN(MAX(time, since), until) - since) / (double)MAX(until - since, 1);
}

static size_t row_of(char ***objects, const char *object) {
    size_t row = 0;
    STRV_FOREACH(known, *objects) {
        if (streq(*known, object))
            break;
        row++;
    }
    if (row < TIMELINE_ROWS)
        strv_add_new(objects, object);
    return row;
}

static void add_bars(Buffer *bars, char ***objects, json_object *summary, json_object *list) {
    json_object *entry = NULL;
    JSON_FOREACH(entry, list) {
        const char *type = json_get_string(entry, "type");
        size_t row = row_of(objects, json_get_string(entry, "object"));
        Usec began = json_get_time(entry, "began");
        /* The end of a withheld action may be unknown. An outage without one goes on. */
        double from = place_of(summary, began),
               to = place_of(summary, json_get_time_or(entry, "ended", type ? NEVER : began));
        if (row < TIMELINE_ROWS)
            buffer_printf(bars, "<rect class=\"%s\" x=\"%.2f%%\" y=\"%zu\" width=\"%.2f%%\" height=\"10\"/>\n",
                          !type                    ? "withheld"
                          : streq(type, "stopped") ? "stopped"
                                                   : "node",
                          from, row * 32 + 17, MAX(to - from, 0.8));
    }
}

static void print_timeline(json_object *summary, json_object *cluster) {
    CLEANUP_STRV char **objects = NULL;
    CLEANUP_BUFFER Buffer bars = { 0 };
    add_bars(&bars, &objects, summary, json_get_array(cluster, "outages"));
    add_bars(&bars, &objects, summary, json_get_array(cluster, "withheld"));
    size_t height = 32 * strv_length(objects);
    if (!objects)
        return;

    printf("<svg width=\"100%%\" height=\"%zu\" role=\"img\" aria-label=\"A timeline of the tables below\">\n",
           height + 20);
    STRV_FOREACH(object, objects) {
        size_t y = 32 * (size_t)(object - objects);
        printf("<text y=\"%zu\">%s</text><line x2=\"100%%\" y1=\"%zu\" y2=\"%zu\" stroke=\"#ccd\"/>\n", y + 13,
               escape(*object), y + 22, y + 22);
    }
    Usec since = json_get_time(summary, "since"), until = json_get_time(summary, "until");
    printf("%s<text y=\"%zu\">%s</text>", bars.data, height + 14, format_local(since).text);
    printf("<text x=\"50%%\" y=\"%zu\" text-anchor=\"middle\">%s</text>", height + 14,
           format_local(since + (until - since) / 2).text);
    printf("<text x=\"100%%\" y=\"%zu\" text-anchor=\"end\">now</text></svg>\n", height + 14);
    print_legend();
    if (strv_length(objects) == TIMELINE_ROWS)
        printf("<br><small>The timeline shows at most %d objects. The tables have the rest.</small>\n", TIMELINE_ROWS);
}

static void count_kinds(json_object *cluster, int64_t counts[3]) {
    json_object *totals = json_get_object(cluster, "totals");
    counts[0] = json_get_integer(totals, "stopped", 0);
    counts[1] = json_get_integer(totals, "repaired", 0) + json_get_integer(totals, "out_of_service", 0) +
                json_get_integer(totals, "removed", 0);
    counts[2] = json_get_integer(totals, "withheld", 0);
}

static int64_t activity(json_object *cluster) {
    int64_t counts[3];
    count_kinds(cluster, counts);
    return counts[0] + counts[1] + counts[2];
}

static int compare_activity(const void *a, const void *b) {
    int64_t order = activity(*(json_object *const *)b) - activity(*(json_object *const *)a);
    return (order > 0) - (order < 0);
}

static void print_busiest(json_object *clusters) {
    static const char *const classes[] = { "stopped", "node", "withheld" };
    CLEANUP_JSON json_object *busy = json_new_array();
    json_object *cluster = NULL;
    JSON_FOREACH(cluster, clusters)
        if (activity(cluster))
            json_append(busy, json_object_get(cluster));
    size_t rows = MIN(json_length(busy), CHART_ROWS);
    if (rows < 2)
        return;
    json_object_array_sort(busy, compare_activity);

    printf("<h2>The busiest clusters</h2>\n<svg width=\"100%%\" height=\"%zu\">\n", 32 * rows);
    for (size_t row = 0; row < rows; row++) {
        int64_t counts[3];
        double x = 0.2, unit = 99 / (double)activity(json_object_array_get_idx(busy, 0));
        cluster = json_object_array_get_idx(busy, row);
        count_kinds(cluster, counts);
        printf("<text y=\"%zu\">%s: %" PRId64 " stopped, %" PRId64 " away, %" PRId64 " withheld</text>", row * 32 + 13,
               escape(json_get_string(cluster, "name")), counts[0], counts[1], counts[2]);
        for (size_t i = 0; i < 3; i++) {
            printf("<rect class=\"%s\" x=\"%.2f%%\" y=\"%zu\" width=\"%.2f%%\" height=\"10\"/>\n", classes[i], x,
                   row * 32 + 17, (double)counts[i] * unit);
            x += (double)counts[i] * unit;
        }
    }
    printf("</svg>\n");
    print_legend();
}

static const char *sentence_of(json_object *parent) {
    return escape(until_exit(summary_sentence(json_get_object(parent, "totals"))));
}

void print_report_page(json_object *summary) {
    json_object *clusters = json_get_array(summary, "clusters"), *cluster = NULL;
    printf("%s\n<h1>What reapd did in %s</h1>\n", head, escape(report_scope(summary)));
    printf("<small>From %s", escape(format_local_full(json_get_time(summary, "since")).text));
    printf(" to %s</small>\n<p>In all: %s.</p>\n", escape(format_local_full(json_get_time(summary, "until")).text),
           sentence_of(summary));
    report_overview(summary, print_table);
    print_busiest(clusters);
    JSON_FOREACH(cluster, clusters) {
        printf("<details%s><summary>%s <span>%s</span></summary>\n",
               json_length(clusters) <= CLUSTERS_UNFOLDED ? " open" : "", escape(json_get_string(cluster, "name")),
               sentence_of(cluster));
        print_timeline(summary, cluster);
        report_cluster(cluster, print_table);
        printf("</details>\n");
    }
    printf("</body></html>\n");
}
