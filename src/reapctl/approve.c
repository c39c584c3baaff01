/* reapctl approve and deny */
#include "reapctl/orders.h"

static int run(const Invocation *invocation) {
    const char *verb = invocation->command->name;
    json_object *request = request_new(invocation, verb), *outcomes = until_exit(json_new_array());
    json_set_string(request, "reason", flag_reason(invocation));
    json_set_bool(request, "overrule", flag_given(invocation, "overrule"));
    STRV_FOREACH(word, invocation->words)
        (void)parse_record_id(invocation, *word);

    size_t failures = 0;
    STRV_FOREACH(word, invocation->words) {
        json_object *outcome = NULL;
        json_set_integer(request, "id", parse_record_id(invocation, *word));
        int status = try_request(invocation, request, &outcome);
        if (status > EXIT_FAILURE)
            return status;
        failures +=
            status != 0 || !print_order_outcome(invocation, json_append(outcomes, json_object_get(outcome)), "act on");
        const char *advice = json_get_string(outcome, "advice");
        if (advice && !strstr(json_get_string(outcome, "message"), advice))
            print_note("%s", advice);
    }
    return conclude_orders(invocation, outcomes, failures, invocation->n_words);
}

const Command command_approve = {
    .name = "approve",
    .arguments = "ID...",
    .summary = "Let an action go ahead that waits for approval",
    .details = "With Approve=yes, a rule asks before it acts. The ID is in that message, and in status. The object is "
               "judged anew, and the approval is for that very object and for one action.",
    .flags =
        FLAGS({ "reason", "TEXT", "Why, for the history" }, { "overrule", NULL, "Even though it has been denied" }),
    .min_words = 1,
    .max_words = SIZE_MAX,
    .run = run,
};

const Command command_deny = {
    .name = "deny",
    .arguments = "ID...",
    .summary = "Refuse an action that waits for approval",
    .details = "reapd leaves the object alone until its trouble ends, and asks again if that comes back.",
    .flags = FLAGS({ "reason", "TEXT", "Why, for the history" }),
    .min_words = 1,
    .max_words = SIZE_MAX,
    .run = run,
};
