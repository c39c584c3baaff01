/* reapctl explain */
#include "reapctl/object.h"

static void print_next_step(json_object *explanation) {
    const char *action = json_get_string(explanation, "action");
    Usec due = json_get_time(explanation, "due");
    if (!action)
        return;

    const char *dry_run = json_get_bool(explanation, "dry_run") ? " It is a dry run, so it is only reported." : "";
    if (due)
        print_text(0, "The %s %s due at %s.%s", action, due > clock_wall() ? "is" : "fell", format_both(due), dry_run);
    else
        print_text(0, "Time alone will not make the %s due.", action);
}

static void print_node(json_object *node) {
    const char *reason = json_get_string(node, "reason"), *message = json_get_string(node, "message");
    print_text(2, "Ready is %s%s%s%s%s", or_else(json_get_string(node, "ready"), "not reported"), reason ? ": " : "",
               or_else(reason, ""), message ? ": " : "", or_else(message, ""));

    Usec renewed = json_get_time(node, "lease_renewed");
    if (json_get_string(node, "kubelet_error"))
        print_text(2, "Whether its kubelet is alive is not known: %s", json_get_string(node, "kubelet_error"));
    else if (!renewed)
        print_text(2, "Its kubelet has no Lease, so nothing shows that it is alive");
    else
        print_text(2, "Its kubelet is %s: it last renewed its Lease at %s",
                   json_get_bool(node, "kubelet_alive") ? "alive" : "silent", format_local_full(renewed).text);
}

static void print_checks(json_object *checks) {
    Table table = { .indent = 2, .whole = true };
    json_object *check = NULL;
    bool has_thresholds = false;
    JSON_FOREACH(check, checks) {
        const char *policy = json_get_string(check, "policy"), *limit = json_get_string(check, "limit");
        const char *heading = policy ? textf("Checks of %s %s:", member_text(check, "type"), policy) : "Checks:";
        if (!streq(heading, table.heading))
            table_print(&table);
        table.heading = heading;
        const char *observed = or_else(json_get_string(check, "observed"), "-");
        has_thresholds |= streq(json_get_string(check, "name"), "DurationThreshold");
        TABLE_ROW(&table, json_get_bool(check, "passed") ? "met" : "NOT MET", json_get_string(check, "name"),
                  limit ? textf("%s (setting: %s)", observed, limit) : observed);
    }
    table_print(&table);
    if (has_thresholds)
        print_heading("Of RestartThreshold and DurationThreshold, one is enough.");
}

static void print_verdict(json_object *explanation) {
    const char *guard = json_get_string(explanation, "guard"), *policy = json_get_string(explanation, "policy");
    const char *message = json_get_string(explanation, "message"), *finding = json_get_string(explanation, "finding");

    print_text(0, "%s: %s is %s%s%s", json_get_string(explanation, "cluster"), object_text(explanation),
               json_get_string(explanation, "verdict"), guard ? textf(" by the guard %s", guard) : "",
               policy ? textf(" (policy %s)", policy) : "");
    if (!isempty(finding))
        print_text(2, "%s", finding);
    if (!isempty(message) && !streq(message, finding))
        print_text(2, "%s", message);
    if (json_get_object(explanation, "node"))
        print_node(json_get_object(explanation, "node"));
    print_next_step(explanation);
    if (json_get_string(explanation, "stale"))
        print_text(0, "This may be out of date: %s", json_get_string(explanation, "stale"));
    print_checks(json_get_array(explanation, "checks"));
}

static int run(const Invocation *invocation) {
    print_answer(invocation, send_request(invocation, request_about(invocation, "explain")), print_verdict);
    return 0;
}

const Command command_explain = {
    .name = "explain",
    .arguments = "OBJECT",
    .summary = "Show why reapd acts on an object or not, and when",
    .details = "Lists every check of every policy, with what was observed beside the setting.\n" OBJECT_HELP,
    .min_words = 1,
    .max_words = 2,
    .run = run,
};
