/* reapctl rename and forget */
#include <inttypes.h>

#include "config/form.h"
#include "reapctl/orders.h"

static json_object *request_for_name(const Invocation *invocation) {
    CLEANUP_FREE char *error = NULL;
    STRV_FOREACH(name, invocation->words)
        if (form_cluster_name(*name, &error) < 0)
            usage_error(invocation, "%s", error);
    if (invocation->namespace)
        usage_error(invocation, "%s is for a whole cluster", invocation->command->name);
    check_cluster_word(invocation, invocation->words[0]);
    json_object *request = request_new(invocation, invocation->command->name);
    json_set_string(request, "name", invocation->words[0]);
    return request;
}

static const char *describe_kept(json_object *answer) {
    int64_t records = json_get_integer(answer, "records", 0);
    size_t held = json_length(json_get_array(answer, "held")), pauses = json_length(json_get_array(answer, "pauses"));
    return textf("%" PRId64 " record%s, %zu hold%s and %zu pause%s", records, plural(records), held,
                 plural((int64_t)held), pauses, plural((int64_t)pauses));
}

static int run_rename(const Invocation *invocation) {
    if (streq(invocation->words[0], invocation->words[1]))
        usage_error(invocation, "the two names are the same");
    json_object *request = request_for_name(invocation);
    json_set_string(request, "to", invocation->words[1]);
    json_object *answer = send_request(invocation, request);
    if (invocation->json)
        print_json(answer);
    else
        print_text(0, "%s is now %s, with its %s.", invocation->words[0], invocation->words[1], describe_kept(answer));
    print_notes("Warning: ", json_get_array(answer, "warnings"));
    return 0;
}

static int run_forget(const Invocation *invocation) {
    const char *name = invocation->words[0];
    json_object *request = request_for_name(invocation), *hold = NULL;
    json_set_bool(request, "dry_run", true);
    json_object *answer = send_request(invocation, request);

    print_text(0, "Forgetting %s drops its %s, and the logs that were captured.", name, describe_kept(answer));
    Table table = { "These stay stopped, and only their annotations will tell why:", .indent = 2 };
    JSON_FOREACH(hold, json_get_array(answer, "held"))
        TABLE_ROW(&table, member_text(hold, "id"), object_text(hold), member_text(hold, "message"));
    table_print(&table);
    confirm(invocation, "This cannot be undone. Forget it?");

    if (!flag_given(invocation, "dry-run")) {
        json_set_bool(request, "dry_run", false);
        answer = send_request(invocation, request);
        print_text(0, "%s is forgotten.", name);
    }
    if (invocation->json)
        print_json(answer);
    return 0;
}

const Command command_rename = {
    .name = "rename",
    .arguments = "OLD NEW",
    .summary = "Keep a cluster's history, holds and pauses under a new name",
    .details = "First give the cluster its new name in the configuration, and do not reload. This then moves all that "
               "reapd has kept, and reloads.",
    .min_words = 2,
    .max_words = 2,
    .run = run_rename,
};

const Command command_forget = {
    .name = "forget",
    .arguments = "NAME",
    .summary = "Drop all that is kept of a retired cluster",
    .details = "First take the cluster out of the configuration, and reload. This shows what would be dropped, and "
               "asks. It changes nothing in the cluster.",
    .flags = FLAGS(ORDER_FLAGS),
    .min_words = 1,
    .max_words = 1,
    .run = run_forget,
};
