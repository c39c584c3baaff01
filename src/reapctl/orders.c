#include "reapctl/orders.h"

#include <stdio.h>
#include <unistd.h>

void confirm(const Invocation *invocation, const char *question) {
    if (flag_given(invocation, "yes") || flag_given(invocation, "dry-run"))
        return;
    if (!isatty(STDIN_FILENO))
        die(EXIT_FAILURE, "nothing was changed: there is no terminal to ask at. To go ahead, add --yes");

    CLEANUP_FREE char *line = NULL;
    size_t size = 0;
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s [y/N] ", question);
    bool answered = getline(&line, &size, stdin) > 0;
    if (!answered)
        (void)fputc('\n', stderr);
    if (!answered || (strcasecmp(text_trim(line), "y") != 0 && strcasecmp(text_trim(line), "yes") != 0))
        die(EXIT_FAILURE, "nothing was changed");
}

bool print_order_outcome(const Invocation *invocation, json_object *outcome, const char *verb) {
    Result result = parse_name(result_name, json_get_string(outcome, "result"));
    const char *message = or_else(json_get_string(outcome, "message"), "");
    bool well = result == RESULT_DONE || result == RESULT_DRY_RUN;

    if (result == RESULT_UNKNOWN)
        print_error(0, "%s: %s", json_get_string(outcome, "cluster"), message);
    else if (!well)
        print_error(0, "%s: cannot %s %s: %s", json_get_string(outcome, "cluster"), verb, object_text(outcome),
                    message);
    else if (!invocation->json)
        print_text(0, "%s", message);
    return well;
}

int conclude_orders(const Invocation *invocation, json_object *outcomes, size_t failures, size_t total) {
    if (invocation->json)
        print_json(outcomes);
    if (failures > 0 && total > 1)
        print_error(0, "%zu of %zu failed", failures, total);
    return failures > 0 ? EXIT_FAILURE : 0;
}

int run_orders(const Invocation *invocation, ActionType action, json_object *targets, int32_t replicas) {
    CLEANUP_JSON json_object *outcomes = json_new_array();
    const char *verb = action == ACTION_CONFIRM_OFF ? "confirm" : action_name(action);
    size_t failures = 0;
    json_object *order = request_new(invocation, "order");
    json_set_string(order, "action", action_name(action));
    json_set_integer(order, "replicas", replicas);
    json_set_string(order, "reason", flag_reason(invocation));
    json_set_bool(order, "dry_run", flag_given(invocation, "dry-run"));

    json_object *each = NULL;
    JSON_FOREACH(each, targets) {
        Target target = target_from_json(each);
        json_set_target(order, &target);
        json_set_integer(order, "record", json_get_integer(each, "id", 0));

        json_object *outcome = NULL;
        int status = try_request(invocation, order, &outcome);
        if (status > EXIT_FAILURE)
            return status;
        failures +=
            status != 0 || !print_order_outcome(invocation, json_append(outcomes, json_object_get(outcome)), verb);
    }

    return conclude_orders(invocation, outcomes, failures, json_length(targets));
}

json_object *find_nodes(const Invocation *invocation) {
    json_object *request = request_new(invocation, "nodes");
    const char *selector = flag_value(invocation, "selector");
    if (!selector == !invocation->words)
        usage_error(invocation, "name the nodes or give -l SELECTOR%s", selector ? ", not both" : "");
    json_set_string(request, "selector", selector);

    json_object *names = json_set(request, "names", json_new_array());
    STRV_FOREACH(word, invocation->words) {
        const char *slash = strchr(*word, '/');
        CLEANUP_FREE char *kind = slash ? xstrndup(*word, (size_t)(slash - *word)) : NULL;
        const char *name = kind && kind_parse(kind) == KIND_NODE ? slash + 1 : *word;
        if (!valid_dns_subdomain(name))
            usage_error(invocation, "\"%s\" cannot be the name of a node", *word);
        json_append(names, json_new_string(name));
    }
    return json_get_array(send_request(invocation, request), "targets");
}
