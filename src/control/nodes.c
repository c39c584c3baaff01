/* The nodes that an order is to be about: by name or by selector, and all in one cluster. */
#include "base/text.h"
#include "control/handlers.h"

static bool is_named(const Call *call, const char *name) {
    json_object *each = NULL;
    JSON_FOREACH(each, json_get_array(call->request, "names"))
        if (streq(json_object_get_string(each), name))
            return true;
    return false;
}

static json_object *describe(Call *call, const Cluster *cluster, const Object *object) {
    static const char *const states[] = {
        [READY_ABSENT] = "never reported",
        [READY_TRUE] = "Ready",
        [READY_FALSE] = "NotReady",
        [READY_UNKNOWN] = "unreachable",
    };
    const Selector *selector = call->state;
    if (selector ? !selector_matches(selector, object->labels) : !is_named(call, object->name))
        return NULL;

    json_object *node = object_to_json(cluster, object);
    json_set_string(node, "state", states[as_node(object)->ready]);
    json_set_time(node, "since", usec_of(as_node(object)->ready_changed));
    return node;
}

static const char *first_missing(const Call *call, json_object *nodes) {
    json_object *name = NULL, *node = NULL;
    JSON_FOREACH(name, json_get_array(call->request, "names")) {
        bool found = false;
        JSON_FOREACH(node, nodes)
            found |= streq(json_get_string(node, "name"), json_object_get_string(name));
        if (!found)
            return json_object_get_string(name);
    }
    return NULL;
}

static void on_searched(Call *call, json_object *nodes, const char *unread) {
    CLEANUP_STRV char **clusters = NULL;
    json_object *node = NULL;
    JSON_FOREACH(node, nodes)
        strv_add_new(&clusters, json_get_string(node, "cluster"));

    const char *named = call_target(call).cluster, *missing = first_missing(call, nodes);
    CLEANUP_FREE char *choices = strv_join(clusters, ", ");
    if (unread) {
        call_fail(call, EXIT_FAILURE, "cannot read the nodes of %s", unread);
        if (!named)
            call_hint(call, "To look in one cluster only, add --cluster NAME");
    } else if (strv_length(clusters) > 1) {
        call_fail(call, EXIT_FAILURE, "there are such nodes in %s; choose one with --cluster", choices);
    } else if (missing) {
        call_fail(call, EXIT_FAILURE, "there is no node %s in %s", missing, or_else(named, "any cluster"));
    } else if (!clusters) {
        call_fail(call, EXIT_FAILURE, "no node in %s matches the selector", or_else(named, "any cluster"));
    } else {
        json_object *answer = json_new_object();
        json_set(answer, "targets", json_object_get(nodes));
        call_answer(call, answer);
    }
}

static void release_selector(void *pointer) {
    selector_free(pointer);
}

void handle_nodes(Call *call) {
    const char *text = json_get_string(call->request, "selector");
    CLEANUP_FREE char *error = NULL;
    Selector *selector = NULL;
    if (text && consists_of(text, WHITESPACE))
        error = xstrdup("it is blank, which would be every node");
    if (error || (text && selector_parse(text, &selector, &error) < 0)) {
        call_fail(call, EXIT_USAGE, "bad selector: %s", error);
        return;
    }
    if (selector)
        call->state = call_defer(call, release_selector, selector);
    call_search(call, (Search){ BIT(KIND_NODE), describe, on_searched });
}
