/* reapctl reload */
#include "reapctl/object.h"

static void print_changes(json_object *answer, bool dry_run) {
    json_object *changes = json_get_array(answer, "changes"), *change = NULL;
    if (dry_run)
        print_line(json_length(changes) ? "A reload would change these settings:" : "A reload would change nothing.");
    else
        print_line("reapd has reloaded its configuration. %s", json_length(changes) ? "Changed:" : "Nothing changed.");
    JSON_FOREACH(change, changes)
        print_text(2, "%s", json_object_get_string(change));
    if (dry_run)
        print_preview(answer);
}

static int run(const Invocation *invocation) {
    bool dry_run = flag_given(invocation, "dry-run");
    json_object *answer = send_request(invocation, request_new(invocation, dry_run ? "preview" : "reload"));
    if (invocation->json)
        print_json(answer);
    else
        print_changes(answer, dry_run);
    print_notes("Warning: ", json_get_array(answer, "warnings"));
    print_notes("reapctl: ", json_get_array(answer, "unread"));
    return json_length(json_get_array(answer, "unread")) > 0 ? EXIT_FAILURE : 0;
}

const Command command_reload = {
    .name = "reload",
    .summary = "Apply a changed configuration",
    .details = "It lists the settings that changed. If the configuration has an error, reapd keeps its previous "
               "settings, and this prints the error and exits with 78.",
    .flags = FLAGS({ "dry-run", NULL, "List what would change, and what live rules would then do" }),
    .run = run,
};
