/* reapctl check */
#include <inttypes.h>

#include "reapctl/session.h"

static void print_findings(json_object *answer) {
    Table table = { .whole = true };
    TABLE_ROW(&table, "CLUSTER", "CHECK", "RESULT", "FINDING");
    int64_t problems = 0, warnings = 0;
    bool lacks_rights = false;

    json_object *finding = NULL;
    JSON_FOREACH(finding, json_get_array(answer, "findings")) {
        const char *result = member_text(finding, "result");
        problems += streq(result, "problem");
        warnings += streq(result, "warning");
        lacks_rights |= streq(member_text(finding, "check"), "permissions") && !streq(result, "ok");
        TABLE_ROW(&table, member_text(finding, "cluster"), member_text(finding, "check"),
                  streq(result, "problem") ? "PROBLEM" : result, member_text(finding, "message"));
    }
    table_print(&table);

    print_heading("%" PRId64 " problem%s, %" PRId64 " warning%s.", problems, plural(problems), warnings,
                  plural(warnings));
    if (lacks_rights)
        print_text(0, "To grant what is missing: reapctl enroll CLUSTER --kubeconfig ADMIN_FILE");
    if (!json_get_bool(answer, "daemon"))
        print_text(0, "reapd is not running, so this ran outside its sandbox.");
}

static int run(const Invocation *invocation) {
    json_object *request = request_new(invocation, "check");
    json_set_bool(request, "notify", flag_given(invocation, "notify"));
    json_object *answer = send_request(invocation, request);
    print_answer(invocation, answer, print_findings);
    return json_get_bool(answer, "ok") ? 0 : EXIT_FAILURE;
}

const Command command_check = {
    .name = "check",
    .summary = "Find what would stop reapd, before it does",
    .details =
        "Tries the configuration, and each cluster's connection, credentials, clock, identity, permissions, "
        "confinement, Prometheus and fence devices. It changes nothing, and exits with 1 if it finds a problem.\n"
        "While reapd runs, the check runs inside it, and so meets the same sandbox.",
    .flags = FLAGS({ "notify", NULL, "Also send a test message to each [Notify] section" }),
    .run = run,
};
