#include "config/crd.h"

#include <errno.h>

#include "base/text.h"
#include "config/form.h"
#include "config/spelling.h"

typedef struct Field {
    const char *key; /* also that of its setting, since those match without regard to case */
    json_type type;
    bool is_duration;
} Field;

static const Field fields[] = {
    { "watchReasons", json_type_array },
    { "watchTerminationReasons", json_type_array },
    { "restartWindow", json_type_string, .is_duration = true },
    { "restartThreshold", json_type_int },
    { "durationThreshold", json_type_string, .is_duration = true },
    { "allReplicasFailing", json_type_boolean },
    { "failureCorrelation", json_type_string },
    { "targets", json_type_array },
    { "namespaceSelector", json_type_object },
    { "excludeNamespaces", json_type_array },
    { "excludeWorkloadSelector", json_type_object },
    { "reconcileInterval", json_type_string, .is_duration = true },
    { "dryRun", json_type_boolean },
};

static int expect(json_object *value, json_type type, char **error) {
    if (json_object_is_type(value, type))
        return 0;
    return fail(error, -EINVAL, "expected %s, found %s", json_type_to_name(type),
                json_type_to_name(json_object_get_type(value)));
}

/* Each word is checked, so that none can bring syntax into the text that they are joined into. */
static int check_word(json_object *value, char **error) {
    int r = expect(value, json_type_string, error);
    return r < 0 ? r : form_identifier(json_object_get_string(value), error);
}

static int join_words(json_object *array, Buffer *out, char **error) {
    json_object *item;
    JSON_FOREACH(item, array) {
        if (check_word(item, error) < 0)
            return -EINVAL;
        buffer_printf(out, "%s%s", index_item > 0 ? "," : "", json_object_get_string(item));
    }
    return array ? expect(array, json_type_array, error) : 0;
}

static int add_expression(json_object *expression, Buffer *out, char **error) {
    const char *key = or_else(json_get_string(expression, "key"), "");
    const char *test = json_get_string(expression, "operator");
    CLEANUP_BUFFER Buffer values = { 0 };

    if (form_key(key, error) < 0 || join_words(json_object_object_get(expression, "values"), &values, error) < 0)
        return -EINVAL;
    if (word_in(test, "In NotIn") && values.data)
        buffer_printf(out, ",%s %s (%s)", key, streq(test, "In") ? "in" : "notin", values.data);
    else if (word_in(test, "Exists DoesNotExist") && !values.data)
        buffer_printf(out, ",%s%s", streq(test, "Exists") ? "" : "!", key);
    else
        return fail(error, -EINVAL, "%s needs In or NotIn with values, or Exists or DoesNotExist without", key);
    return 0;
}

static int selector_as_text(json_object *selector, Buffer *out, char **error) {
    json_object *labels = json_get_object(selector, "matchLabels");
    json_object *expressions = json_get_array(selector, "matchExpressions"), *expression;
    json_object_iter member;

    /* A part that went unread would widen the selector. */
    json_object_object_foreachC(selector, member)
        if (member.val && member.val != labels && member.val != expressions)
            return fail(error, -EINVAL, "a selector has only the map matchLabels and the list matchExpressions");

    if (labels)
        json_object_object_foreachC(labels, member) {
            if (form_key(member.key, error) < 0 || check_word(member.val, error) < 0)
                return -EINVAL;
            buffer_printf(out, ",%s=%s", member.key, json_object_get_string(member.val));
        }
    JSON_FOREACH(expression, expressions)
        if (add_expression(expression, out, error) < 0)
            return -EINVAL;
    buffer_drop(out, strlen(","));
    return 0;
}

/* The values that crashloop-operator takes for the default. A duration that is too long is an error here instead. */
static bool means_default(const Field *field, const char *text, bool stored) {
    Usec duration = 0;
    int r = field->is_duration ? duration_parse(text, &duration, NULL) : 0;

    if (r < 0)
        return stored && r != -ERANGE;
    if (streq(field->key, "failureCorrelation"))
        return stored && !streq(text, "Container");
    return (word_in(field->key, "watchReasons targets") && !*text) ||
           (streq(field->key, "reconcileInterval") && duration < MSEC);
}

static int set_field(Policy *policy, const Field *field, json_object *value, bool stored, char **error) {
    CLEANUP_BUFFER Buffer out = { 0 };
    int r = expect(value, field->type, error);
    if (r == 0 && field->type == json_type_object)
        r = selector_as_text(value, &out, error);
    else if (r == 0 && field->type == json_type_array)
        r = join_words(value, &out, error);
    else
        buffer_add_text(&out, json_object_get_string(value));

    const char *text = or_else(out.data, "");
    if (r < 0 || means_default(field, text, stored))
        return r;
    /* In a file the empty selector is unset. Here it excludes every workload. */
    if (!*text && streq(field->key, "excludeWorkloadSelector"))
        return selector_parse("", &policy->crash_loop.exclude_workload_selector, error);
    return policy_set(policy, field->key, text, error);
}

static int refuse_unknown_fields(json_object *spec, char **error) {
    CLEANUP_STRV char **keys = NULL;
    json_object_iter member;

    ARRAY_FOREACH(field, fields, ELEMENTSOF(fields))
        strv_add(&keys, field->key);
    json_object_object_foreachC(spec, member)
        if (!strv_contains(keys, member.key)) {
            const char *nearest = nearest_key(member.key, keys);
            CLEANUP_FREE char *advice = nearest ? xasprintf("; did you mean %s?", nearest) : NULL;
            return fail(error, -EINVAL, "spec.%s is not known%s", member.key, or_else(advice, ""));
        }
    return 0;
}

static int set_spec(Policy *policy, json_object *spec, bool stored, char **error) {
    if (spec && !json_object_is_type(spec, json_type_object))
        return fail(error, -EINVAL, "spec is not an object");

    ARRAY_FOREACH(field, fields, ELEMENTSOF(fields)) {
        json_object *value = json_object_object_get(spec, field->key);
        CLEANUP_FREE char *cause = NULL;
        if (value && set_field(policy, field, value, stored, &cause) < 0)
            return fail(error, -EINVAL, "spec.%s: %s", field->key, cause);
    }
    return spec && !stored ? refuse_unknown_fields(spec, error) : 0;
}

static int set_annotation(Policy *policy, json_object *metadata, const char *name, const char *key, char **error) {
    json_object *value = json_object_object_get(json_get_object(metadata, "annotations"), name);
    CLEANUP_FREE char *cause = NULL;

    if (value && policy_set(policy, key, json_object_get_string(value), &cause) < 0)
        return fail(error, -EINVAL, "annotation %s: %s", name, cause);
    return 0;
}

static int convert(json_object *object, bool stored, Policy *ret, char **error) {
    json_object *metadata = json_get_object(object, "metadata");
    const char *name = json_get_string(metadata, "name");
    if (!name || !valid_dns_subdomain(name))
        return fail(error, -EINVAL, "metadata.name is missing or not a valid name");

    CLEANUP(policy_done) Policy policy;
    policy_init(&policy, POLICY_CRASH_LOOP, name);
    policy.object_uid = xstrdup(json_get_string(metadata, "uid"));
    policy.dry_run = false;
    policy.crash_loop.min_failing = 0;

    if (policy_set(&policy, "WatchReasons", ORIGINAL_WATCH_REASONS, error) < 0 ||
        set_spec(&policy, json_object_object_get(object, "spec"), stored, error) < 0 ||
        set_annotation(&policy, metadata, "reapd/retry-after", "RetryAfter", error) < 0 ||
        set_annotation(&policy, metadata, "reapd/probation", "Probation", error) < 0 ||
        set_annotation(&policy, metadata, "reapd/failed-jobs", "FailedJobs", error) < 0 ||
        set_annotation(&policy, metadata, "reapd/allow", "Allow", error) < 0 ||
        set_annotation(&policy, metadata, "reapd/max-actions", "MaxActions", error) < 0)
        return -EINVAL;

    policy.crash_loop.restore_on_change = policy.crash_loop.retry_after != NEVER;
    *ret = policy;
    policy = (Policy){ 0 };
    return 0;
}

int policy_from_crd(json_object *object, Policy *ret, char **error) {
    return convert(object, true, ret, error);
}

int policy_from_manifest(json_object *object, Policy *ret, char **error) {
    return convert(object, false, ret, error);
}
