/* What a team writes on its objects to keep reapd away, or to make it wait. Each may be a label or an annotation. */
#include "view/reduce.h"

#define VALUE_LIMIT 64

static bool opts_out(const ProtobufCBinaryData *value) {
    return value && (!means_no(text_in(value)) || strlen(text_in(value)) < value->len);
}

/* These three give -1 for what they cannot read. A date lasts to the end of that day in UTC. */
static int64_t parse_until(const char *text) {
    CLEANUP_FREE char *midnight = xasprintf("%sT00:00:00Z", text);
    Usec time = 0;
    if (time_parse(midnight, &time) >= 0)
        time += DAY;
    else if (time_parse(text, &time) < 0)
        return -1;
    return MIN(MAX((time + SECOND - 1) / SECOND, 1), UNREADABLE_TIME - 1);
}

static int64_t parse_count(const char *text) {
    int64_t count = 0;
    return parse_integer(text, &count) < 0 || count < 0 ? -1 : count;
}

static int64_t parse_duration(const char *text) {
    Usec duration = 0;
    return duration_parse(text, &duration, NULL) < 0 ? -1 : duration;
}

/* Of a label and an annotation, the one that protects more. */
static int64_t read_value(const Wire__Meta *meta, const char *key, int64_t (*parse)(const char *text)) {
    const ProtobufCBinaryData *values[] = { label_of(meta, key), annotation_of(meta, key) };
    int64_t most = 0;
    ARRAY_FOREACH(value, values, ELEMENTSOF(values)) {
        if (!*value)
            continue;
        CLEANUP_FREE char *text = text_utf8(text_in(*value), (*value)->len, VALUE_LIMIT);
        int64_t parsed = (*value)->len > VALUE_LIMIT ? -1 : parse(text_trim(text));
        if (parsed < 0)
            return -1;
        most = MAX(most, parsed);
    }
    return most;
}

static Patience *patience_in(const Object *object) {
    if (object && object->kind == KIND_NAMESPACE)
        return &((Namespace *)object)->patience;
    return object && kind_is_workload(object->kind) ? &((Workload *)object)->patience : NULL;
}

Patience object_patience(const Object *object) {
    const Patience *patience = patience_in(object);
    return patience ? *patience : (Patience){ 0 };
}

void read_opt_outs(Object *object, const Wire__Meta *meta) {
    object->ignored = opts_out(label_of(meta, IGNORE_KEY)) || opts_out(annotation_of(meta, IGNORE_KEY));
    int64_t until = read_value(meta, IGNORE_UNTIL_KEY, parse_until);
    object->ignored_until = until < 0 ? UNREADABLE_TIME : (Seconds)until;

    Patience *patience = patience_in(object);
    if (patience)
        *patience = (Patience){ read_value(meta, RESTART_THRESHOLD_KEY, parse_count),
                                read_value(meta, DURATION_THRESHOLD_KEY, parse_duration) };
}
