#include "config/crd.h"

#include <errno.h>

#include "base/text.h"
#include "config/form.h"
#include "config/spelling.h"

typedef enum FieldType {
    FIELD_BOOL,
    FIELD_INTEGER,
    FIELD_DURATION,
    FIELD_CHOICE,
    FIELD_LIST,
    FIELD_LIST_OR_DEFAULT, /* [] stands for the default */
    FIELD_SELECTOR,
} FieldType;

/* Keys match without regard to case, so each field is also the key of its setting. */
static const struct {
    const char *key;
    FieldType type;
} fields[] = {
    { "watchReasons", FIELD_LIST_OR_DEFAULT },
    { "watchTerminationReasons", FIELD_LIST },
    { "restartWindow", FIELD_DURATION },
    { "restartThreshold", FIELD_INTEGER },
    { "durationThreshold", FIELD_DURATION },
    { "allReplicasFailing", FIELD_BOOL },
    { "failureCorrelation", FIELD_CHOICE },
    { "targets", FIELD_LIST_OR_DEFAULT },
    { "namespaceSelector", FIELD_SELECTOR },
    { "excludeNamespaces", FIELD_LIST },
    { "excludeWorkloadSelector", FIELD_SELECTOR },
    { "reconcileInterval", FIELD_DURATION },
    { "dryRun", FIELD_BOOL },
};

static int expect(json_object *value, json_type type, char **error) {
    if (json_object_is_type(value, type))
        return 0;
    return fail(error, -EINVAL, "expected %s, found %s", json_type_to_name(type),
                json_type_to_name(json_object_get_type(value)));
}

/* Checked one by one, so that no word can bring syntax into the text that they are joined into. */
static int add_word(char ***words, json_object *value, char **error) {
    int r = expect(value, json_type_string, error);
    if (r == 0)
        r = form_identifier(json_object_get_string(value), error);
    if (r == 0)
        strv_add(words, json_object_get_string(value));
    return r;
}

static int join_words(json_object *array, char **ret, char **error) {
    CLEANUP_STRV char **words = NULL;
    json_object *item;

    int r = array ? expect(array, json_type_array, error) : 0;
    JSON_FOREACH(item, array)
        if (r == 0)
            r = add_word(&words, item, error);
    if (r == 0)
        *ret = strv_join(words, ",");
    return r;
}

static int add_match_label(char ***terms, const char *key, json_object *value, char **error) {
    CLEANUP_STRV char **words = NULL;
    int r = form_key(key, error);
    if (r == 0)
        r = add_word(&words, value, error);
    if (r < 0)
        return r;

    CLEANUP_FREE char *term = xasprintf("%s=%s", key, json_object_get_string(value));
    strv_add(terms, term);
    return 0;
}

static int add_expression(char ***terms, json_object *expression, char **error) {
    const char *key = or_else(json_get_string(expression, "key"), "");
    const char *test = json_get_string(expression, "operator");
    json_object *values = json_object_object_get(expression, "values");
    CLEANUP_FREE char *list = NULL, *term = NULL;

    int r = form_key(key, error);
    if (r == 0)
        r = join_words(values, &list, error);
    if (r < 0)
        return r;

    if ((streq(test, "In") || streq(test, "NotIn")) && json_length(values) > 0)
        term = xasprintf("%s %s (%s)", key, streq(test, "In") ? "in" : "notin", list);
    else if ((streq(test, "Exists") || streq(test, "DoesNotExist")) && json_length(values) == 0)
        term = xasprintf("%s%s", streq(test, "Exists") ? "" : "!", key);
    else
        return fail(error, -EINVAL, "%s needs In or NotIn with values, or Exists or DoesNotExist without", key);
    strv_add(terms, term);
    return 0;
}

static int selector_as_text(json_object *selector, char **ret, char **error) {
    json_object *labels = json_get_object(selector, "matchLabels");
    json_object *expressions = json_get_array(selector, "matchExpressions");
    CLEANUP_STRV char **terms = NULL;
    json_object_iter member;
    json_object *expression;

    /* A part that went unread would widen the selector. */
    json_object_object_foreachC(selector, member)
        if (member.val && member.val != labels && member.val != expressions)
            return fail(error, -EINVAL, "a selector has only the map matchLabels and the list matchExpressions");

    int r = 0;
    if (labels)
        json_object_object_foreachC(labels, member)
            if (r == 0)
                r = add_match_label(&terms, member.key, member.val, error);
    JSON_FOREACH(expression, expressions)
        if (r == 0)
            r = add_expression(&terms, expression, error);
    if (r == 0)
        *ret = strv_join(terms, ",");
    return r;
}

static int field_as_text(json_object *value, FieldType type, char **ret, char **error) {
    static const json_type json_types[] = {
        [FIELD_BOOL] = json_type_boolean,    [FIELD_INTEGER] = json_type_int, [FIELD_DURATION] = json_type_string,
        [FIELD_CHOICE] = json_type_string,   [FIELD_LIST] = json_type_array,  [FIELD_LIST_OR_DEFAULT] = json_type_array,
        [FIELD_SELECTOR] = json_type_object,
    };

    int r = expect(value, json_types[type], error);
    if (r < 0)
        return r;
    if (type == FIELD_SELECTOR)
        return selector_as_text(value, ret, error);
    if (json_types[type] == json_type_array)
        return join_words(value, ret, error);
    *ret = xstrdup(json_object_get_string(value));
    return 0;
}

/* As the original reads them. A duration that is too long to hold is no slip, though, and must not become 30m. */
static bool means_default(const char *key, FieldType type, const char *text, bool stored) {
    Usec duration = 0;
    int r = type == FIELD_DURATION ? duration_parse(text, &duration, NULL) : 0;

    if (r < 0)
        return stored && r != -ERANGE;
    if (type == FIELD_CHOICE)
        return stored && !streq(text, "Container");
    return (type == FIELD_LIST_OR_DEFAULT && isempty(text)) || (streq(key, "reconcileInterval") && duration < MSEC);
}

static int set_field(Policy *policy, const char *key, FieldType type, json_object *value, bool stored, char **error) {
    CLEANUP_FREE char *text = NULL;
    int r = field_as_text(value, type, &text, error);
    if (r < 0)
        return r;

    if (means_default(key, type, text, stored))
        return 0;
    /* In a file the empty selector is unset. Here it excludes every workload. */
    if (isempty(text) && streq(key, "excludeWorkloadSelector"))
        return selector_parse("", &policy->crash_loop.exclude_workload_selector, error);
    return policy_set(policy, key, text, error);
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
        if (value && set_field(policy, field->key, field->type, value, stored, &cause) < 0)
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

    int r = set_spec(&policy, json_object_object_get(object, "spec"), stored, error);
    if (r == 0)
        r = set_annotation(&policy, metadata, "reapd/allow", "Allow", error);
    if (r == 0)
        r = set_annotation(&policy, metadata, "reapd/max-actions", "MaxActions", error);
    if (r < 0)
        return r;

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
