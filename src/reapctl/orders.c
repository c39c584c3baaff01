#include "reapctl/orders.h"

#include <unistd.h>

#include "base/text.h"
#include "reapctl/object.h"
#include "reapctl/output.h"
#include "reapctl/table.h"
#include "reapctl/when.h"

int confirm(const Invocation *invocation, const char *question) {
    if (flag_given(invocation, "yes") || flag_given(invocation, "dry-run"))
        return 0;
    if (!isatty(STDIN_FILENO))
        return print_error(EXIT_FAILURE, "nothing was changed: there is no terminal to ask at. To go ahead, add --yes");
    return ask("%s", question) ? 0 : print_error(EXIT_FAILURE, "nothing was changed");
}

/* Returns whether it went well. */
static bool print_outcome(const Invocation *invocation, json_object *outcome, const char *verb) {
    Result result = result_parse(json_get_string(outcome, "result"));
    const char *message = or_else(json_get_string(outcome, "message"), "");
    bool well = result == RESULT_DONE || result == RESULT_DRY_RUN;

    CLEANUP_FREE char *object = object_text(outcome);
    if (result == RESULT_UNKNOWN)
        print_error(0, "%s: %s", json_get_string(outcome, "cluster"), message);
    else if (!well)
        print_error(0, "%s: cannot %s %s: %s", json_get_string(outcome, "cluster"), verb, object, message);
    else if (!invocation->json)
        print_text(0, "%s", message);
    return well;
}

int run_orders(const Invocation *invocation, Session *session, json_object *order, json_object *targets,
               const char *verb) {
    CLEANUP_JSON json_object *outcomes = json_new_array();
    size_t failures = 0;
    json_set_bool(order, "dry_run", flag_given(invocation, "dry-run"));

    json_object *each = NULL;
    JSON_FOREACH(each, targets) {
        Target target = target_from_json(each);
        request_set_target(order, &target);
        json_set_integer(order, "record", json_get_integer(each, "id", 0));

        json_object *outcome = NULL;
        int status = session_request(session, order, &outcome);
        if (status > EXIT_FAILURE)
            return status;
        failures += status != 0 || !print_outcome(invocation, json_append(outcomes, outcome), verb);
    }

    if (invocation->json)
        print_json(outcomes);
    if (failures > 0 && json_length(targets) > 1)
        print_error(0, "%zu of %zu failed", failures, json_length(targets));
    return failures > 0 ? EXIT_FAILURE : 0;
}

static int name_nodes(const Invocation *invocation, json_object *request) {
    const char *selector = flag_value(invocation, "selector");
    if (!selector == !invocation->words)
        return usage_error(invocation, "name the nodes or give -l SELECTOR%s", selector ? ", not both" : "");
    json_set_string(request, "selector", selector);

    json_object *names = json_set(request, "names", json_new_array());
    STRV_FOREACH(word, invocation->words) {
        const char *slash = strchr(*word, '/');
        CLEANUP_FREE char *kind = slash ? xstrndup(*word, (size_t)(slash - *word)) : NULL;
        const char *name = kind && kind_parse(kind) == KIND_NODE ? slash + 1 : *word;
        if (!valid_dns_subdomain(name))
            return usage_error(invocation, "\"%s\" cannot be the name of a node", *word);
        json_append(names, json_new_string(name));
    }
    return 0;
}

static void list_nodes(json_object *nodes) {
    CLEANUP(table_done) Table table = { 0 };
    TABLE_ROW(&table, "CLUSTER", "NODE", "STATE", "SINCE");
    json_object *node = NULL;
    JSON_FOREACH(node, nodes) {
        Usec since = json_get_time(node, "since");
        TABLE_ROW(&table, json_get_string(node, "cluster"), json_get_string(node, "name"),
                  json_get_string(node, "state"), since ? format_relative(since, clock_wall()).text : NULL);
    }
    table_print(&table);
}

int find_nodes(const Invocation *invocation, Session *session, json_object **ret) {
    CLEANUP_JSON json_object *request = request_new(invocation, "nodes");
    int status = name_nodes(invocation, request);
    return status != 0 ? status : session_request(session, request, ret);
}

int order_nodes(const Invocation *invocation, const NodeOrder *order) {
    CLEANUP(session_freep) Session *session = session_new(invocation);
    CLEANUP_JSON json_object *found = NULL;
    int status = find_nodes(invocation, session, &found);
    if (status != 0)
        return status;

    json_object *nodes = json_get_array(found, "targets");
    if (!flag_given(invocation, "yes") || flag_given(invocation, "selector"))
        list_nodes(nodes);
    status = confirm(invocation, order->question);
    if (status != 0)
        return status;

    CLEANUP_JSON json_object *each = request_new(invocation, "order");
    json_set_string(each, "action", action_name(order->action));
    return run_orders(invocation, session, each, nodes, order->verb);
}
