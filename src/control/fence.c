/* fence and repair: what runs on some nodes, so that the operator can be asked; and then the order, for all of them at
 * once. */
#include "base/text.h"
#include "control/handlers.h"
#include "power/device.h"
#include "track/contents.h"

/* The request's cluster, or NULL with the call failed. */
static Cluster *cluster_of_nodes(Call *call) {
    json_object *names = json_get_array(call->request, "names"), *name = NULL;
    bool valid = json_length(names) > 0 && json_get_string(call->request, "cluster");
    JSON_FOREACH(name, names)
        valid &= json_object_is_type(name, json_type_string) && valid_dns_subdomain(json_object_get_string(name));
    if (valid)
        return call_cluster(call, json_get_string(call->request, "cluster"));
    call_fail(call, EXIT_USAGE, "that is not an order that reapd takes");
    return NULL;
}

static int compare_pods(const void *a, const void *b) {
    json_object *first = *(json_object *const *)a, *second = *(json_object *const *)b;
    int order = json_get_bool(second, "stateful") - json_get_bool(first, "stateful");
    return order ? order : strcmp(json_get_string(first, "name"), json_get_string(second, "name"));
}

static json_object *describe_pods(const Pod *pods) {
    json_object *list = json_new_array();
    for (const Pod *pod = pods; pod; pod = LIST_NEXT(pod, neighbours)) {
        if (pod->finished)
            continue;
        CLEANUP_FREE char *name = xasprintf("%s/%s", pod->object.namespace, pod->object.name);
        const char *owner = pod->object.owner ? pod->object.owner->kind : "no controller";
        json_object *json = json_append(list, json_new_object());
        json_set_string(json, "name", name);
        json_set_string(json, "owner", pod->mirror ? "static" : owner);
        json_set_bool(json, "stateful", pod_is_stateful(pod));
    }
    json_object_array_sort(list, compare_pods);
    return list;
}

static json_object *describe_node(const Call *call, const View *fresh, const char *name) {
    const Node *node = as_node(view_find(fresh, KIND_NODE, NULL, name));
    const FenceConfig *device = fence_device(call->fleet->config, json_get_string(call->request, "cluster"), name);
    json_object *json = json_new_object();
    json_set_string(json, "device", device ? device->name : NULL);
    json_set_bool(json, "control_plane", node && (declared_roles(node, NULL) || view_roles_on(fresh, name)));
    json_set_bool(json, "cordoned", node && node->cordoned);
    json_set_bool(json, "ignored", node && object_opts_out(&node->object, clock_wall()));
    json_set(json, "pods", describe_pods(view_pods_on(fresh, name)));
    return json;
}

static void on_fetched(void *userdata, const View *fresh, const char *error) {
    Call *call = userdata;
    if (error) {
        call_fail(call, EXIT_FAILURE, "cannot tell what runs there: %s", error);
        return;
    }
    json_object *answer = json_new_object(), *name = NULL;
    JSON_FOREACH(name, json_get_array(call->request, "names"))
        json_set(answer, json_object_get_string(name), describe_node(call, fresh, json_object_get_string(name)));
    call_answer(call, answer);
}

void handle_node_pods(Call *call) {
    const Cluster *cluster = cluster_of_nodes(call);
    if (!cluster)
        return;

    Fetch *fetch = call_fetch(call, cluster->config, on_fetched, call);
    json_object *name = NULL;
    JSON_FOREACH(name, json_get_array(call->request, "names")) {
        CLEANUP_FREE char *on_node = xasprintf("spec.nodeName=%s", json_object_get_string(name));
        fetch_get(fetch, KIND_NODE, NULL, json_object_get_string(name));
        fetch_list(fetch, KIND_POD, NULL, NULL, on_node);
    }
}

static ActionType action_of(const Call *call) {
    return parse_name(action_name, json_get_string(call->request, "command"));
}

typedef struct Pending {
    Call *call;
    size_t index;
} Pending;

static void on_done(void *userdata, const Record *record, const char *error) {
    CLEANUP_FREE Pending *pending = userdata;
    Call *call = pending->call;
    if (!call_unhold(call))
        return;

    json_object *outcomes = call->state, *outcome = json_object_array_get_idx(outcomes, pending->index);
    json_set_string(outcome, "action", action_name(record ? record->action : action_of(call)));
    /* Only the record's own sentence says which step failed. */
    describe_outcome(outcome, record, record && !record_is_open(record) ? NULL : error);

    JSON_FOREACH(outcome, outcomes)
        if (!json_get_string(outcome, "result"))
            return;
    json_object *answer = json_new_object();
    json_set(answer, "outcomes", json_object_get(outcomes));
    call_answer(call, answer);
}

void handle_fence(Call *call) {
    Cluster *cluster = cluster_of_nodes(call);
    if (!cluster)
        return;

    Order order = {
        .action = action_of(call),
        .kind = KIND_NODE,
        .dry_run = json_get_bool(call->request, "dry_run"),
        .actor = call->actor,
        .done = on_done,
    };
    json_object *each = NULL;
    JSON_FOREACH(each, json_get_array(call->request, "allow"))
        order.allow |= BIT(parse_name(guard_name, json_object_get_string(each)));

    call->state = call_keep(call, json_new_array());
    JSON_FOREACH(each, json_get_array(call->request, "names")) {
        Pending *pending = order.userdata = NEW(Pending);
        *pending = (Pending){ call_hold(call), json_length(call->state) };
        order.name = json_object_get_string(each);
        json_append(call->state, target_to_json(&(Target){ cluster->name, NULL, KIND_NODE, order.name }));
        remedy_order(&member_of(cluster)->remedies, &order);
    }
}
