/* reapctl reload */
#include "reapctl/output.h"
#include "reapctl/preview.h"
#include "reapctl/session.h"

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
    CLEANUP_JSON json_object *request = request_new(invocation, dry_run ? "preview" : "reload"), *answer = NULL;
    int status = request_once(invocation, request, &answer);
    if (status != 0)
        return status;
    if (invocation->json)
        print_json(answer);
    else
        print_changes(answer, dry_run);
    print_warnings(json_get_array(answer, "warnings"));

    json_object *unread = NULL;
    JSON_FOREACH(unread, json_get_array(answer, "unread"))
        status = print_error(EXIT_FAILURE, "%s", json_object_get_string(unread));
    return status;
}

const Command command_reload = {
    .name = "reload",
    .summary = "Apply a changed configuration",
    .details = "It lists the settings that changed. If the configuration has an error, reapd keeps its previous "
               "settings, and this prints the error and exits with 78.",
    .flags =
        (const Flag[]){
            { "dry-run", NULL, "List what would change, and what live rules would then do" },
            { 0 },
        },
    .run = run,
};
