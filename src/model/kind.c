#include "model/kind.h"

#include <strings.h>

#include "base/text.h"

static const KindInfo infos[KIND_COUNT] = {
#define KIND(constant, reducer, ...) [constant] = { __VA_ARGS__ },
#include "model/kinds.def"
};

const KindInfo *kind_info(Kind kind) {
    return &infos[kind < KIND_COUNT ? kind : KIND_NONE];
}

Mask kinds_that(Mask traits) {
    Mask found = 0;
    KIND_FOREACH(kind, ALL_BITS)
        found |= kind_is(kind, traits) ? BIT(kind) : 0;
    return found;
}

Mask kinds_behind_all(Mask kinds) {
    KIND_FOREACH(kind, kinds & WORKLOAD_KINDS)
        kinds |= BIT(kind_info(kind)->via);
    return (kinds | BIT(KIND_NAMESPACE) | BIT(KIND_POD)) & ~BIT(KIND_NONE);
}

/* What may follow a name: nothing, .GROUP or .VERSION.GROUP. */
static bool is_qualifier(const KindInfo *info, const char *text) {
    if (!*text)
        return true;

    const char *slash = strchr(info->api_version, '/');
    const char *group = startswith(text + 1, slash ? slash + 1 : info->api_version);
    return strcasecmp(group && *group == '.' ? group + 1 : text + 1, info->group) == 0;
}

Kind kind_parse(const char *text) {
    if (!text)
        return KIND_NONE;

    size_t length = strcspn(text, ".");
    KIND_FOREACH(kind, ALL_BITS) {
        const KindInfo *info = kind_info(kind);
        const char *names[] = { info->name, info->label, info->resource, info->short_name };
        ARRAY_FOREACH(name, names, ELEMENTSOF(names))
            if (*name && strlen(*name) == length && strncasecmp(text, *name, length) == 0 &&
                is_qualifier(info, text + length))
                return kind;
    }
    return KIND_NONE;
}

Kind kind_next(Mask mask, Kind previous) {
    for (Kind kind = previous + 1; kind < KIND_COUNT; kind++)
        if (mask & BIT(kind))
            return kind;
    return KIND_NONE;
}

char *object_spelling(Kind kind, const char *namespace, const char *name) {
    const KindInfo *info = kind_info(kind);
    if (kind == KIND_NONE || isempty(name))
        return isempty(namespace) ? NULL : xasprintf("%s/%s", kind_info(KIND_NAMESPACE)->label, namespace);
    if (info->namespaced && !isempty(namespace))
        return xasprintf("%s/%s/%s", namespace, info->label, name);
    return xasprintf("%s/%s", info->label, name);
}

char *kubectl_target(Kind kind, const char *namespace, const char *name) {
    return xasprintf("%s/%s -n %s", kind_info(kind)->label, name, namespace);
}
