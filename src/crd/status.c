#include "crd/status.h"

#include "base/text.h"

#define ACTIVE_LIMIT 1000
#define MESSAGE_LIMIT 1024

void policy_state_done(PolicyState *state) {
    free(state->held);
    free(state->first_error);
}

static int compare_objects(const void *a, const void *b) {
    const Object *first = *(const Object *const *)a, *second = *(const Object *const *)b;
    int order = strcmp(first->namespace, second->namespace);
    return order != 0 ? order : strcmp(first->name, second->name);
}

static void add_entries(json_object *list, Kind kind, json_object *before, const PolicyState *state) {
    json_object *entry;

    if (state->unread & BIT(kind)) {
        JSON_FOREACH(entry, json_get_array(before, "activeScaledDown"))
            if (streq(json_get_string(entry, "kind"), kind_info(kind)->name))
                json_append(list, json_object_get(entry));
        return;
    }
    ARRAY_FOREACH(object, state->held, state->n_held) {
        if ((*object)->kind != kind)
            continue;
        entry = json_append(list, json_new_object());
        json_set_string(entry, "kind", kind_info(kind)->name);
        json_set_string(entry, "namespace", (*object)->namespace);
        json_set_string(entry, "name", (*object)->name);
    }
}

/* Returns how many there are, listed or not. */
static size_t set_active(json_object *status, json_object *before, PolicyState *state) {
    CLEANUP_JSON json_object *list = json_new_array();

    if (state->held)
        qsort(state->held, state->n_held, sizeof(const Object *), compare_objects);
    KIND_FOREACH(kind, WORKLOAD_KINDS)
        add_entries(list, kind, before, state);

    size_t count = json_length(list);
    if (count > ACTIVE_LIMIT) {
        json_object_array_del_idx(list, ACTIVE_LIMIT, count - ACTIVE_LIMIT);
        json_set_integer(status, "activeScaledDownTruncated", (int64_t)(count - ACTIVE_LIMIT));
    }
    if (count > 0)
        json_set(status, "activeScaledDown", MOVE(list));
    return count;
}

static json_object *find_condition(json_object *status, const char *type) {
    json_object *condition;
    JSON_FOREACH(condition, json_get_array(status, "conditions"))
        if (streq(json_get_string(condition, "type"), type))
            return condition;
    return NULL;
}

typedef struct Condition {
    const char *type;
    bool holds;
    const char *reason, *message;
} Condition;

static void add_condition(json_object *status, json_object *before, Condition condition) {
    json_object *json = json_append(json_get_array(status, "conditions"), json_new_object());
    json_object *old = find_condition(before, condition.type);
    const char *value = condition.holds ? "True" : "False";
    const char *since =
        streq(json_get_string(old, "status"), value) ? json_get_string(old, "lastTransitionTime") : NULL;
    CLEANUP_FREE char *printable = text_printable(condition.message);
    CLEANUP_FREE char *message = text_utf8(printable, strlen(printable), MESSAGE_LIMIT);

    json_set_string(json, "type", condition.type);
    json_set_string(json, "status", value);
    json_set_string(json, "reason", condition.reason);
    json_set_string(json, "message", message);
    json_set_integer(json, "observedGeneration", json_get_integer(status, "observedGeneration", 0));
    json_set_string(json, "lastTransitionTime", or_else(since, json_get_string(status, "lastEvaluationTime")));
}

static void add_ready(json_object *status, json_object *before, const PolicyState *state) {
    Condition ready = { "Ready", true, "ReconcileSucceeded", "reapd evaluates this policy without errors" };
    CLEANUP_FREE char *message = NULL;

    if (state->invalid) {
        message = xasprintf("reapd does nothing under this policy: %s", state->invalid);
        ready = (Condition){ "Ready", false, "InvalidPolicy", message };
    } else if (state->errors > 0) {
        message = xasprintf("%zu error%s: %s%s", state->errors, plural((int64_t)state->errors), state->first_error,
                            state->errors > 1 ? ", and more" : "");
        ready = (Condition){ "Ready", false, "ReconcilePartiallyFailed", message };
    }
    add_condition(status, before, ready);
}

static void add_degraded(json_object *status, json_object *before, size_t held) {
    Condition degraded = { "Degraded", false, "NoFailingWorkloads", "no workload is held" };
    CLEANUP_FREE char *message =
        xasprintf("%zu workload%s scaled down or suspended; see reapctl history --held", held, plural((int64_t)held));

    if (held > 0)
        degraded = (Condition){ "Degraded", true, "WorkloadsScaledDown", message };
    add_condition(status, before, degraded);
}

json_object *policy_status_next(json_object *before, PolicyState *state, Usec now) {
    json_object *status = json_new_object();
    json_object *conditions = json_set(status, "conditions", json_new_array());
    json_object *condition;

    bool evaluated = !state->invalid || streq(json_get_string(before, "phase"), "Active");
    json_set_string(status, "phase", evaluated ? "Active" : "Pending");
    json_set_integer(status, "observedGeneration", state->generation);
    json_set_time(status, "lastEvaluationTime", now);
    if (state->scaled_down > 0)
        json_set_integer(status, "scaledDownWorkloads", MIN(state->scaled_down, INT32_MAX));

    add_ready(status, before, state);
    add_degraded(status, before, set_active(status, before, state));
    JSON_FOREACH(condition, json_get_array(before, "conditions"))
        if (!find_condition(status, json_get_string(condition, "type")))
            json_append(conditions, json_object_get(condition));
    return status;
}

static bool same_but_for(json_object *a, json_object *b, const char *keys) {
    json_object_iter member;

    if (!a || !b || json_object_object_length(a) != json_object_object_length(b))
        return false;
    json_object_object_foreachC(a, member)
        if (!word_in(member.key, keys) && !json_object_equal(member.val, json_object_object_get(b, member.key)))
            return false;
    return true;
}

bool policy_status_same(json_object *a, json_object *b) {
    static const char *const types[] = { "Ready", "Degraded" };

    ARRAY_FOREACH(type, types, ELEMENTSOF(types))
        if (!same_but_for(find_condition(a, *type), find_condition(b, *type), "lastTransitionTime"))
            return false;
    return same_but_for(a, b, "conditions lastEvaluationTime");
}

json_object *policy_status_patch(json_object *status, const char *version) {
    static const char *const optional[] = { "scaledDownWorkloads", "activeScaledDown", "activeScaledDownTruncated" };
    json_object *patch = json_new_object();
    json_object *fields = json_set(patch, "status", json_new_object());
    json_object_iter member;

    json_set_string(json_set(patch, "metadata", json_new_object()), "resourceVersion", version);
    ARRAY_FOREACH(key, optional, ELEMENTSOF(optional))
        json_set(fields, *key, NULL);
    json_object_object_foreachC(status, member)
        json_set(fields, member.key, json_object_get(member.val));
    return patch;
}
