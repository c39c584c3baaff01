/* reapctl show */
#include <errno.h>
#include <inttypes.h>

#include "reapctl/object.h"

typedef struct EndSearch {
    const Record *hold;
    Record *end;
} EndSearch;

/* The newest record that names the hold, or else the first that came after it. */
static int note_end(void *userdata, const Record *record) {
    EndSearch *search = userdata;
    if (record->id <= search->hold->id)
        return 1;
    record_free(search->end);
    search->end = record_copy(record);
    return record->detail.hold == search->hold->id;
}

static int find_end(Store *store, EndSearch *search) {
    const Record *hold = search->hold;
    if (hold->held || hold->result != RESULT_DONE || !(BIT(hold->action) & actions_that_hold()))
        return 0;
    const RecordFilter filter = {
        .cluster = hold->cluster,
        .uid = hold->uid,
        .actions = BIT(ACTION_RESTORE) | BIT(ACTION_RELEASE) | BIT(ACTION_RELEASED),
        .results = BIT(RESULT_DONE),
    };
    return store_each_record(store, &filter, note_end, search);
}

static const char *describe_end(const Record *end) {
    const char *how = end->action == ACTION_RELEASED
                          ? end->message
                          : textf("%sd by %s", action_name(end->action), or_else(end->actor, "reapd"));
    return textf("%s: %s, in record %" PRId64, format_both(end->time), how, end->id);
}

static const char *describe_healthy(json_object *healthy) {
    int64_t count = json_get_integer(healthy, "replicas", 0);
    Usec until = json_get_time(healthy, "time");
    const char *revision = json_get_string(healthy, "revision");
    return textf("%s, with %" PRId64 " replica%s%s%s", or_else(json_get_string(healthy, "images"), "-"), count,
                 plural(count), until ? textf(", until %s", format_local_full(until).text) : "",
                 revision ? textf(", in revision %s", revision) : "");
}

static const char *describe_changes(json_object *healthy) {
    if (json_get_bool(healthy, "same_template"))
        return "nothing in its pod template";
    Buffer text = { 0 };
    json_object *each = NULL;
    JSON_FOREACH(each, json_get_array(healthy, "changes"))
        buffer_printf(&text, "%s%s", text.size ? ", " : "", json_object_get_string(each));
    return until_exit(text.data);
}

static const char *describe_nodes(json_object *containers) {
    CLEANUP_STRV char **nodes = NULL;
    json_object *each = NULL;
    JSON_FOREACH(each, containers)
        if (json_get_string(each, "node"))
            strv_add_new(&nodes, json_get_string(each, "node"));
    strv_sort(nodes);
    return nodes ? until_exit(strv_join(nodes, ", ")) : NULL;
}

/* NULL unless the last healthy template is another, and its revision has a number. */
static const char *rollback_command(const Record *record) {
    json_object *healthy = json_get_object(record->detail.evidence, "last_healthy");
    int64_t revision = record->detail.revision;
    if (!revision && !json_get_bool(healthy, "same_template"))
        (void)parse_integer(or_else(json_get_string(healthy, "revision"), ""), &revision);
    CLEANUP_FREE char *target = revision > 0 ? kubectl_target(record->kind, record->namespace, record->name) : NULL;
    return target ? textf("kubectl rollout undo %s --to-revision=%" PRId64, target, revision) : NULL;
}

static void print_fields(const Record *record, const Record *end) {
    Table table = { .whole = true };
    const char *finding = record->detail.finding;
    json_object *healthy = json_get_object(record->detail.evidence, "last_healthy");

    table_add_field(&table, "Record:", textf("%" PRId64, record->id));
    table_add_field(&table, "Time:", format_both(record->time));
    table_add_field(&table, "Cluster:", record->cluster);
    table_add_field(&table, "Object:", record->name || record->namespace ? until_exit(record_object(record)) : NULL);
    table_add_field(&table, "UID:", record->uid);
    table_add_field(&table, "Action:", action_name(record->action));
    table_add_field(&table, "Result:", record->held ? "done, and still held" : result_name(record->result));
    table_add_field(&table, "By:", record->actor);
    table_add_field(&table, "Policy:", record->policy);
    table_add_field(&table, "Reason:", record->reason);
    table_add_field(&table, "Guard:", guard_name(record->guard));
    table_add_field(&table, "Why:", record->message);
    table_add_field(&table, "Was due:", streq(finding, record->message) ? NULL : finding);
    table_add_field(&table,
                    "Had replicas:", record->previous_replicas >= 0 ? textf("%d", record->previous_replicas) : NULL);
    table_add_field(&table, "Hold ended:", end ? describe_end(end) : NULL);
    table_add_field(&table, "Images:", json_get_string(record->detail.evidence, "images"));
    table_add_field(&table, "Revision:", json_get_string(record->detail.evidence, "revision"));
    table_add_field(&table, "Last healthy:", healthy ? describe_healthy(healthy) : NULL);
    table_add_field(&table, "Changed since:", describe_changes(healthy));
    table_add_field(&table, "Nodes:", describe_nodes(json_get_array(record->detail.evidence, "containers")));
    table_print(&table);
}

static void print_containers(json_object *containers) {
    if (json_length(containers) == 0)
        return;
    Table table = { "Failing containers:", .indent = 2, .whole = true };
    TABLE_ROW(&table, "POD", "CONTAINER", "STATE", "RESTARTS", "EXIT", "MESSAGE");

    json_object *each = NULL;
    JSON_FOREACH(each, containers) {
        const char *code = member_text(each, "exit_code");
        const char *exit = code ? textf("%s %s", code, or_else(json_get_string(each, "last_reason"), "")) : NULL;
        CLEANUP_FREE char *message = xstrdup(json_get_string(each, "message"));
        TABLE_ROW(&table, json_get_string(each, "pod"), json_get_string(each, "container"),
                  or_else(json_get_string(each, "reason"), json_get_string(each, "state")),
                  or_else(member_text(each, "restarts"), "0"), exit, message ? text_trim(message) : NULL);
    }
    table_print(&table);
}

/* The bar marks it as the container's text, whatever it claims to be. */
static void print_log_lines(const char *text) {
    while (*text) {
        size_t length = strcspn(text, "\n");
        CLEANUP_BUFFER Buffer line = { 0 };
        for (size_t i = 0; i < length; i++)
            if (text[i] == '\t')
                buffer_add_text(&line, "    ");
            else if (text[i] != '\r' || i + 1 < length)
                buffer_add(&line, text + i, 1);
        print_line("  | %s", or_else(line.data, ""));
        text += length + (text[length] == '\n');
    }
}

static void print_logs(json_object *logs) {
    const char *previous = NULL;
    json_object *log = NULL;
    JSON_FOREACH(log, logs) {
        const char *text = json_get_string(log, "text");
        print_heading("Last log lines of %s in %s:", or_else(json_get_string(log, "container"), "-"),
                      or_else(json_get_string(log, "pod"), "-"));
        if (isempty(text))
            print_text(2, "none: %s", or_else(json_get_string(log, "error"), "the log was empty"));
        else if (streq(text, previous))
            print_text(2, "the same as above");
        else
            print_log_lines(text);
        previous = text;
    }
}

static void add_pairs(Table *table, const char *label, json_object *pairs) {
    if (!pairs)
        return;
    json_object_object_foreach(pairs, key, value) {
        TABLE_ROW(table, label, textf("%s=%s", key, or_else(json_object_get_string(value), "")));
        label = "";
    }
}

static void print_node(json_object *node) {
    Table table = { "The node as it was:", .indent = 2, .whole = true };
    add_pairs(&table, "Labels:", json_get_object(node, "labels"));
    add_pairs(&table, "Annotations:", json_get_object(node, "annotations"));

    json_object *each = NULL;
    JSON_FOREACH(each, json_get_array(node, "taints")) {
        const char *value = json_get_string(each, "value");
        CLEANUP_FREE char *taint = xasprintf("%s%s%s:%s", or_else(json_get_string(each, "key"), ""), value ? "=" : "",
                                             or_else(value, ""), or_else(json_get_string(each, "effect"), ""));
        TABLE_ROW(&table, index_each == 0 ? "Taints:" : "", taint);
    }
    JSON_FOREACH(each, json_get_array(node, "podCIDRs"))
        TABLE_ROW(&table, index_each == 0 ? "Pod CIDRs:" : "", json_object_get_string(each));
    table_add_field(&table, "Provider ID:", json_get_string(node, "providerID"));
    table_add_field(&table, "Created:", json_get_string(node, "created"));
    table_print(&table);
}

static void print_as_text(const Record *record, const Record *end, const char *undo) {
    print_fields(record, end);
    print_containers(json_get_array(record->detail.evidence, "containers"));
    print_logs(record->logs);
    print_node(record->detail.node);

    if (record->detail.advice)
        print_heading("Next: %s", record->detail.advice);
    if (rollback_command(record))
        print_heading("To go back to the last healthy template: %s", rollback_command(record));
    if (undo)
        print_heading("To undo it: %s", undo);
}

static void print_as_json(const Record *record, const Record *end, const char *undo) {
    json_object *evidence = json_object_get(record->detail.evidence);
    json_object *node = record->detail.node;
    if (!evidence && node)
        evidence = json_new_object();
    if (node)
        json_set(evidence, "node", json_object_get(node));
    else if (evidence)
        json_set(evidence, "logs", json_object_get(record->logs));

    CLEANUP_JSON json_object *json = record_to_json(record);
    json_set_string(json, "finding", record->detail.finding);
    json_set(json, "evidence", evidence);
    json_set_string(json, "advice", record->detail.advice);
    json_set_string(json, "undo", undo);
    json_set_string(json, "rollback", rollback_command(record));
    json_set(json, "ended", end ? record_to_json(end) : NULL);
    print_json(json);
}

static int run(const Invocation *invocation) {
    bool by_id = invocation->n_words == 1 && !strchr(invocation->words[0], '/');
    RecordFilter filter =
        by_id ? (RecordFilter){ .id = parse_record_id(invocation, invocation->words[0]) } : parse_filter(invocation);
    CLEANUP(store_closep) Store *store = open_history(invocation);
    CLEANUP(record_freep) Record *record = NULL;
    int r = store_find_record(store, &filter, &record);
    if (r == -ENOENT)
        die(EXIT_FAILURE, "there is no record %s%s. To list them: reapctl history", by_id ? "" : "of ",
            (char *)until_exit(strv_join(invocation->words, "/")));
    EndSearch search = { record };
    if (r < 0 || find_end(store, &search) < 0)
        die(EXIT_FAILURE, "%s", store_read_error(store));

    CLEANUP_FREE char *undo = record_undo_command(record);
    (invocation->json ? print_as_json : print_as_text)(record, until_exit(search.end), undo);
    return 0;
}

const Command command_show = {
    .name = "show",
    .arguments = "ID|OBJECT",
    .summary = "Show one record, its evidence and how to undo it",
    .details = "The ID is in the first column of history. For an OBJECT, its newest record is shown. Captured logs are "
               "shown only to root and the service user.",
    .min_words = 1,
    .max_words = 2,
    .run = run,
};
