/* reapctl reload */
#include "reapctl/output.h"
#include "reapctl/session.h"

static int run(const Invocation *invocation) {
    CLEANUP_JSON json_object *request = request_new(invocation, "reload"), *answer = NULL;
    int status = request_once(invocation, request, &answer);
    if (status != 0)
        return status;
    if (invocation->json)
        print_json(answer);
    else
        print_line("reapd has reloaded its configuration.");
    print_warnings(json_get_array(answer, "warnings"));
    return 0;
}

const Command command_reload = {
    .name = "reload",
    .summary = "Apply a changed configuration",
    .details = "If it has an error, reapd keeps its previous settings, and this prints the error and exits with 78.",
    .run = run,
};
