/* reapctl explain */
#include "base/text.h"
#include "reapctl/object.h"
#include "reapctl/output.h"
#include "reapctl/session.h"
#include "reapctl/table.h"
#include "reapctl/when.h"

static void print_next_step(json_object *explanation) {
    const char *action = json_get_string(explanation, "action");
    Usec due = json_get_time(explanation, "due"), now = clock_wall();
    if (!action)
        return;

    const char *dry_run = json_get_bool(explanation, "dry_run") ? " It is a dry run, so it is only reported." : "";
    if (due)
        print_text(0, "The %s %s due at %s (%s).%s", action, due > now ? "is" : "fell", format_local_full(due).text,
                   format_relative(due, now).text, dry_run);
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

static void print_verdict(json_object *explanation) {
    CLEANUP_FREE char *object = object_text(explanation);
    const char *guard = json_get_string(explanation, "guard"), *policy = json_get_string(explanation, "policy");
    const char *message = json_get_string(explanation, "message"), *finding = json_get_string(explanation, "finding");

    print_text(0, "%s: %s is %s%s%s%s%s%s", json_get_string(explanation, "cluster"), object,
               json_get_string(explanation, "verdict"), guard ? " by the guard " : "", or_else(guard, ""),
               policy ? " (policy " : "", or_else(policy, ""), policy ? ")" : "");
    if (!isempty(finding))
        print_text(2, "%s", finding);
    if (!isempty(message) && !streq(message, finding))
        print_text(2, "%s", message);
    if (json_get_object(explanation, "node"))
        print_node(json_get_object(explanation, "node"));
    print_next_step(explanation);
    if (json_get_string(explanation, "stale"))
        print_text(0, "This may be out of date: %s", json_get_string(explanation, "stale"));
}

static void print_checks(json_object *checks) {
    CLEANUP(table_done) Table table = { .indent = 2, .whole = true };
    json_object *check = NULL;
    bool has_thresholds = false;
    JSON_FOREACH(check, checks) {
        const char *policy = json_get_string(check, "policy"), *limit = json_get_string(check, "limit");
        if (index_check == 0 ||
            !streq(policy, json_get_string(json_object_array_get_idx(checks, index_check - 1), "policy"))) {
            table_print(&table);
            table_done(&table);
            table = (Table){ .indent = 2, .whole = true };
            print_heading("Checks%s%s:", policy ? " of policy " : "", or_else(policy, ""));
        }
        CLEANUP_FREE char *observed = xasprintf("%s%s%s%s", or_else(json_get_string(check, "observed"), "-"),
                                                limit ? " (setting: " : "", or_else(limit, ""), limit ? ")" : "");
        has_thresholds |= streq(json_get_string(check, "name"), "DurationThreshold");
        TABLE_ROW(&table, json_get_bool(check, "passed") ? "met" : "NOT MET", json_get_string(check, "name"), observed);
    }
    table_print(&table);
    if (has_thresholds)
        print_heading("Of RestartThreshold and DurationThreshold, one is enough.");
}

static int run(const Invocation *invocation) {
    CLEANUP_JSON json_object *request = NULL, *explanation = NULL;
    int status = request_about(invocation, "explain", &request);
    if (status == 0)
        status = request_once(invocation, request, &explanation);
    if (status != 0)
        return status;

    if (invocation->json) {
        print_json(explanation);
    } else {
        print_verdict(explanation);
        print_checks(json_get_array(explanation, "checks"));
    }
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
