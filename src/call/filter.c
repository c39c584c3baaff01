/* history's filters, as members of a request. */
#include "call/target.h"

void filter_to_json(const RecordFilter *filter, json_object *request) {
    json_set_string(request, "cluster", filter->cluster);
    json_set_string(request, "namespace", filter->namespace);
    json_set_string(request, "policy", filter->policy);
    json_set_string(request, "actor", filter->actor);
    json_set_integer(request, "since", filter->since);
    json_set_integer(request, "until", filter->until);
    json_set_integer(request, "limit", filter->limit);

    /* By name, since the daemon may be of another release. */
    json_object *actions = json_set(request, "actions", json_new_object());
    for (ActionType action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        json_set_bool(actions, action_name(action), filter->actions & BIT(action));
    json_object *results = json_set(request, "results", json_new_object());
    for (Result result = RESULT_NONE + 1; result < RESULT_COUNT; result++)
        json_set_bool(results, result_name(result), filter->results & BIT(result));
}

RecordFilter filter_from_json(json_object *request) {
    RecordFilter filter = {
        .cluster = json_get_string(request, "cluster"),
        .namespace = json_get_string(request, "namespace"),
        .policy = json_get_string(request, "policy"),
        .actor = json_get_string(request, "actor"),
        .since = json_get_integer(request, "since", 0),
        .until = json_get_integer(request, "until", 0),
        .limit = json_get_integer(request, "limit", 0),
    };
    for (ActionType action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        if (json_get_bool(json_get_object(request, "actions"), action_name(action)))
            filter.actions |= BIT(action);
    for (Result result = RESULT_NONE + 1; result < RESULT_COUNT; result++)
        if (json_get_bool(json_get_object(request, "results"), result_name(result)))
            filter.results |= BIT(result);
    return filter;
}
